"""A run's members or children, as a tree."""

from zoneinfo import ZoneInfo

from nightrun.model.run import FAILURES, Member, Reason, Status
from nightrun.model.state import RunState
from nightrun.operations import views
from nightrun.store.transaction import Transaction
from nightrun.store.work import children, definitions, runs, splits

_SHOWN = 500


def member_views(tx: Transaction, run: RunState, zone: ZoneInfo) -> tuple[list[Member], int]:
    """With how many of them were left out."""
    tree = _Tree(tx, zone)
    return tree.below(run), tree.left_out


class _Tree:
    def __init__(self, tx: Transaction, zone: ZoneInfo) -> None:
        self._tx, self._zone, self._room, self.left_out = tx, zone, _SHOWN, 0

    def below(self, parent: RunState) -> list[Member]:
        written = definitions.get(self._tx, parent.definition).job.members
        parts: dict[int, splits.Part] = {}
        if written:
            latest = children.latest_members(self._tx, parent)
            found = {latest[name].id: latest[name] for name in written if name in latest}
            after = {latest[name].id: written[name].predecessors for name in written if name in latest}
        else:
            tries = children.tries(self._tx, parent)
            own = children.with_repeats(self._tx, children.of(self._tx, tries))
            parts = {part.run: part for part in splits.planned_by(self._tx, tries)} if own else {}
            found, after = {each.id: each for each in _standing(own, parts)}, {}
        shown = {run.id for run in sorted(found.values(), key=_is_unremarkable)[: self._room]}
        self._room -= len(shown)
        self.left_out += len(found) - len(shown)
        definitions.fetch(self._tx, [found[number].definition for number in shown] if written else [])
        parents = children.parents_among(self._tx, sorted(shown))
        return [
            Member(
                **views.run_fields(run, self._zone),
                sub_job=views.sub_job_view(parts.get(runs.first_try(run))),
                after=[need.job for need in after.get(run.id, ())],
                when={need.job: need.when for need in after.get(run.id, ()) if need.when != "finished"},
                members=self.below(run) if run.origin or run.id in parents else [],
                condition=definitions.get(self._tx, run.definition).job.condition if written else None,
            )
            for run in found.values()
            if run.id in shown
        ]


def _standing(own: list[RunState], parts: dict[int, splits.Part]) -> list[RunState]:
    """Of sub-jobs, only those of each step's last plan, each as its latest run, in the place of its first."""
    planners = {part.step: part.planner for part in parts.values()}
    found = {}
    for run in own:
        part = parts.get(runs.first_try(run))
        if part is None or part.planner == planners[part.step]:
            found[part.run if part else run.id] = run
    return list(found.values())


def _is_unremarkable(run: RunState) -> bool:
    return run.status != Status.ACTIVE and (run.reason not in FAILURES or run.reason == Reason.PREDECESSOR)
