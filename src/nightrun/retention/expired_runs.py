"""Which runs are past their retention, and needed by nothing.

A restart finds what it keeps through parents, lineage and edges. So runs that are tied in these ways form a
family, which stays until all of it can go. The run that decides an occurrence goes only with those that would
change its state by staying.
"""

from collections.abc import Sequence

from nightrun.model.job import Definition
from nightrun.retention.needed_occurrences import NeededOccurrences
from nightrun.rules.occurrences import deciding
from nightrun.store.applied import jobs
from nightrun.store.maintenance import expiry
from nightrun.store.maintenance.expiry import Kin
from nightrun.store.reports import figures
from nightrun.store.transaction import Transaction
from nightrun.store.work import definitions, runs
from nightrun.timing import durations

_PAGE = 500


class ExpiredRuns:
    """Goes through the history once, from the oldest end, with a transaction for each page."""

    def __init__(self, tx: Transaction, retention: float) -> None:
        """`retention` is for the jobs that set none."""
        self._now, self._retention = tx.now, retention
        in_force = definitions.of_jobs(tx, jobs.every(tx).values())
        self._by_job = {name: self._kept_for(definition) for name, definition in in_force.items()}
        self._collected = figures.mark(tx)
        self._before = tx.now - min([retention, *self._by_job.values()])
        self._kept = expiry.last_runs(tx) | {runs.newest(tx)}  # whose number would be used again
        self._needed = NeededOccurrences(tx)
        self._place: figures.Mark = (0, 0)
        self._ahead: set[int] = set()  # judged already, with a run of an earlier page

    def next_page(self, tx: Transaction) -> list[list[int]] | None:
        """Families, each with its parents before their children. None at the end."""
        page = expiry.ended_after(tx, self._place, self._before, _PAGE)
        if not page:
            return None
        self._place = page[-1].ended or 0, page[-1].id
        families = _families(tx, [run for run in page if run.id not in self._ahead and self._is_old(tx, run)])
        numbers = [run.id for family in families for run in family]
        self._ahead = (self._ahead | set(numbers)) - {run.id for run in page}
        in_use = expiry.in_use(tx, numbers)
        return [
            [run.id for run in sorted(family, key=lambda run: (run.parent or 0, run.id))]
            for family in families
            if all(self._is_old(tx, run) and not (self._is_kept(run) or run.id in in_use) for run in family)
        ]

    def _is_kept(self, run: Kin) -> bool:
        return run.id in self._kept or run in self._needed

    def _is_old(self, tx: Transaction, run: Kin) -> bool:
        if run.ended is None or (run.ended, run.id) > self._collected:
            return False
        retention = self._by_job.get(run.job.partition("/")[0])
        if retention is None and run.parent:  # it goes by the run that submitted it
            return True
        return run.ended < self._now - (retention or self._kept_for(definitions.get(tx, run.definition)))

    def _kept_for(self, definition: Definition) -> float:
        return durations.seconds(definition.job.retention) if definition.job.retention else self._retention


def _outranked(tx: Transaction, some: Sequence[Kin]) -> list[tuple[int, int]]:
    pairs = expiry.other_outcomes(tx, [run.id for run in some])
    found = {run.id: run for run in runs.load_listed(tx, list({number for pair in pairs for number in pair}))}
    return [(one, other) for one, other in pairs if deciding([found[one], found[other]]).id == one]


def _families(tx: Transaction, first: Sequence[Kin]) -> list[list[Kin]]:
    known = {run.id: run for run in first}
    tied: dict[int, list[int]] = {}
    new = list(first)
    while new:
        ties = expiry.ties(tx, [run.id for run in new]) + _outranked(tx, new)
        ties += [(run.id, other) for run in new for other in (run.parent, run.origin) if other]
        for one, other in ties:
            tied.setdefault(one, []).append(other)
            tied.setdefault(other, []).append(one)
        new = expiry.load(tx, list({other for _, other in ties} - known.keys()))
        known |= {run.id: run for run in new}
    families = []
    while known:
        family = [known.popitem()[1]]
        for run in family:  # it grows meanwhile
            family += [known.pop(other) for other in tied.get(run.id, ()) if other in known]
        families.append(family)
    return families
