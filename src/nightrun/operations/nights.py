"""Hold, release, cancel or bypass a job's occurrences by their dates."""

import datetime as dt
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from nightrun.lifecycle import bypass, control
from nightrun.model import limits
from nightrun.model.errors import BadInput, NotFound, Refused, did_you_mean
from nightrun.model.job import Definition
from nightrun.model.night_change import DONE, Action, ChangedNight, NightChange
from nightrun.model.occurrence import Occurrence, State, slot_of
from nightrun.model.run import FAILURES, WAITING
from nightrun.model.state import RunState
from nightrun.model.values import clean_text
from nightrun.operations import approvals, arguments, lookup
from nightrun.operations.call import Call
from nightrun.operations.control import bypass_and_audit, change_and_audit
from nightrun.operations.operation import operation
from nightrun.readiness import dates
from nightrun.readiness.plan import Plan
from nightrun.rules import chains, past_times
from nightrun.rules.resolving import with_members
from nightrun.store.administration import audit
from nightrun.store.transaction import Transaction
from nightrun.store.work import children, definitions, night_changes, runs

Day = str | dt.date | None


@operation("operator", route="POST /jobs/{job}/hold", patterns="lookup")
def hold_days(
    call: Call, job: str, *, date: Day = None, from_: Day = None, to: Day = None, reason: str | None = None
) -> list[ChangedNight]:
    """Keep a job's coming occurrences from starting until they are released. Later ones wait behind them.

    Parameters:
        job: The job's name, or JOB/MEMBER.
        date: Their date.
        from_: The first of several dates.
        to: The last of them.
        reason: Why, for the audit trail.
    """
    return _change(call, "hold", job, (date, from_, to), None, reason)


@operation("operator", route="POST /jobs/{job}/cancel", patterns="lookup")
def cancel_days(
    call: Call, job: str, *, date: Day = None, from_: Day = None, to: Day = None, reason: str | None = None
) -> list[ChangedNight]:
    """Have a job's coming occurrences withdrawn when their time comes. What follows them is skipped.

    Parameters:
        job: The job's name, or JOB/MEMBER.
        date: Their date.
        from_: The first of several dates.
        to: The last of them.
        reason: Why, for the audit trail.
    """
    return _change(call, "cancel", job, (date, from_, to), None, reason)


@operation("operator", route="POST /jobs/{job}/bypass", patterns="lookup", check="check_result")
def bypass_days(
    call: Call,
    job: str,
    *,
    date: Day = None,
    from_: Day = None,
    to: Day = None,
    result: Any = None,
    reason: str | None = None,
) -> list[ChangedNight]:
    """Let a job's occurrences count as finished without their work: failed and missed ones at once.

    Parameters:
        job: The job's name, or JOB/MEMBER.
        date: Their date.
        from_: The first of several dates.
        to: The last of them.
        result: The result that they are to have, for the members and jobs that read it.
        reason: Why, for the audit trail.
    """
    return _change(call, "bypass", job, (date, from_, to), arguments.result_json(result), reason)


@operation("operator", route="POST /jobs/{job}/release", patterns="lookup")
def release_days(
    call: Call, job: str, *, date: Day = None, from_: Day = None, to: Day = None, reason: str | None = None
) -> list[ChangedNight]:
    """Lift the hold of a job's occurrences, or take back a cancel or bypass whose time has not come.

    Parameters:
        job: The job's name, or JOB/MEMBER.
        date: Their date.
        from_: The first of several dates.
        to: The last of them.
        reason: Why, for the audit trail.
    """
    with call.write(reason) as tx:
        named = _Named(tx, job, (date, from_, to))
        targets = list(named.targets())
        undone = [each for each in named.changes() if _can_be_undone(named.plan, each, targets)]
        stopped = [(each.date, each.run) for each in targets if each.run and _is_stopped(each.run)]
        if not (undone or stopped):
            raise Refused(
                f"'{named.name}' has no hold {named.span}, nor a cancel or bypass that is still to come. "
                f"To see its coming nights: nightrun forecast {named.job}"
            )
        night_changes.remove(tx, undone)
        named.audit("release", [each.date for each in undone])
        for _, run in stopped:
            run.bypassed, run.result = (False, None) if run.held else (run.bypassed, run.result)
            change_and_audit(tx, "release", run, partial(control.release, now=False))
        numbers = dict.fromkeys(each.date for each in undone) | {date: run.id for date, run in stopped}
        return [
            ChangedNight(job=named.name, date=dt.date.fromisoformat(date), change="released", run=number)
            for date, number in sorted(numbers.items())
        ]


class _Target(NamedTuple):
    occurrence: Occurrence
    run: RunState | None  # the job's or the member's, if it has been made
    lies_ahead: bool

    @property
    def date(self) -> str:
        return self.occurrence.slot.date


class _Named:
    """The job or member, and the dates, that a request names."""

    def __init__(self, tx: Transaction, name: str, days: tuple[Day, Day, Day]) -> None:
        self.tx, self.plan = tx, Plan(tx, releasing=True)
        job, slash, self.member = name.partition("/")
        self.copy = definitions.load(tx, lookup.find_job(tx, job).definition)
        audit.require_days_seen(tx, job)
        self.job, self.line = job, [self.copy.definition]
        for step in self.member.split("/") if slash else ():
            self.line.append(_member_of(self.line[-1], step))
        self.name = self.line[-1].name
        self.first, self.last = _days(days, self.plan.head(job).zone, tx.now)
        self.span = f"on {self.first}" if self.first == self.last else f"from {self.first} to {self.last}"

    def changes(self) -> list[NightChange]:
        first, last = self.first.isoformat(), self.last.isoformat()
        every = night_changes.of(self.tx, self.job)
        return [each for each in every if each.member == self.member and first <= each.date <= last]

    def targets(self) -> Iterator[_Target]:
        for found in dates.on_dates(self.plan, self.job, self.first, self.last):
            own = found.own_run
            run = runs.get(self.tx, own.id) if own and slot_of(own) == found.slot else None
            if not self.member:
                yield _Target(found, run, found.lies_ahead(self.tx.now))
                continue
            is_coming = run is None and found.lies_ahead(self.tx.now)
            for step in self.member.split("/"):
                is_coming = is_coming or bool(run and run.status in WAITING and not run.started)
                run = run and children.latest_member(self.tx, run, step)
            yield _Target(found, run, is_coming and run is None)

    @property
    def is_protected(self) -> bool:
        """As for runs: to leave out a member cuts a protected job short, to leave out the job does not."""
        jobs = (*(each.job for each in self.line), *with_members(self.line[-1].job))
        return bool(self.member) and any(job.protected for job in jobs)

    def audit(self, action: str, dates: Sequence[str]) -> None:
        if dates:
            span = f"on {dates[0]}" if dates[0] == dates[-1] else f"from {dates[0]} to {dates[-1]}"
            audit.add(self.tx, action, f"job {self.name} {span}", job=self.job)


def _member_of(chain: Definition, name: str) -> Definition:
    if name not in chain.job.members:
        name = clean_text(name, 200)
        advice = did_you_mean(name, chain.job.members) or f" To see the job: nightrun show {chain.name}"
        raise NotFound(f"'{chain.name}' has no member '{name}'.{advice}")
    return chains.member_definition(chain, name)


def _days(days: tuple[Day, Day, Day], zone: str, now: float) -> tuple[dt.date, dt.date]:
    date, first, last = (None if each is None else arguments.day(each, zone, now) for each in days)
    if date and not (first or last):
        return date, date
    if date or not (first and last):
        raise BadInput("Give either --date, or both --from and --to.")
    past_times.require_span(first, last)
    return first, last


def _change(
    call: Call, action: Action, job: str, days: tuple[Day, Day, Day], result: str | None, reason: str | None
) -> list[ChangedNight]:
    with call.write(reason) as tx:
        named = _Named(tx, job, days)
        targets = list(named.targets())
        at_once = [each for each in targets if not each.lies_ahead and _takes(action, each, named)]
        dates = {each.date for each in targets if each.lies_ahead}
        if action == "hold":  # the rest of that date waits behind a job's next run
            dates -= {each.date for each in at_once if each.run and each.run.standing}
        _require_some(named, action, targets, len(at_once), len(dates))
        approvals.refuse_several(tx, [each.run for each in at_once if each.run], action)
        why = reason and clean_text(reason, 1000)
        wanted = [
            NightChange(named.job, named.member, date, action, result, tx.user, tx.now, why)
            for date in sorted(dates)
        ]
        pending = _ask_second_user(named, wanted) if action != "hold" and named.is_protected else None
        if pending is None:
            night_changes.save(tx, wanted)
            named.audit(action, sorted(dates))
            changed = [(each.date, _change_now(named, action, each, result).id) for each in at_once]
            return [
                ChangedNight(job=named.name, date=dt.date.fromisoformat(date), change=DONE[action], run=run)
                for date, run in sorted([*changed, *dict.fromkeys(dates).items()], key=lambda each: each[0])
            ]
    raise pending


def _takes(action: Action, target: _Target, named: _Named) -> bool:
    """Whether the action applies to an occurrence whose time has come."""
    if (run := target.run) is None:
        return action == "bypass" and not named.member and target.occurrence.state == State.MISSED
    if action == "bypass":
        return run.reason in FAILURES or (run.status in WAITING and not run.started)
    return run.status in WAITING


def _require_some(named: _Named, action: Action, targets: list[_Target], at_once: int, ahead: int) -> None:
    if at_once > limits.BACKFILL_RUNS:
        raise BadInput(f"That would be more than {limits.BACKFILL_RUNS:,} runs. Name a shorter span.")
    if at_once or ahead:
        return
    if targets:
        last = targets[-1]
        state = last.run.status if last.run and named.member else last.occurrence.state
        cause = f"its time has come, and the one of {last.date} is {state}."
        advice = f" To see more: nightrun why {last.run.id}" if last.run else ""
        raise Refused(f"Cannot {action} '{named.name}' {named.span}: {cause}{advice}")
    if named.plan.timed_head(named.job):
        advice = f"To see its coming nights: nightrun forecast {named.job}"
    else:
        advice = (
            f"It has no times, and follows no job that has. To {action} its next run, leave the date out."
        )
    raise Refused(f"Job '{named.job}' has no occurrence {named.span}. {advice}")


def _change_now(named: _Named, action: Action, target: _Target, result: str | None) -> RunState:
    tx, run = named.tx, target.run
    if run is None:
        run = bypass.bypass_occurrence(tx, named.copy, target.occurrence.slot, result)
        audit.add(tx, action, run)
        return run
    if action == "bypass":
        return bypass_and_audit(tx, run, result)
    if run.ended:  # for the change of an earlier one
        return run
    return change_and_audit(tx, action, run, control.hold if action == "hold" else control.withdraw)


def _ask_second_user(named: _Named, wanted: list[NightChange]) -> Refused | None:
    """None if another user has asked for the same. Otherwise what to raise once the request is committed."""
    tx, asked = named.tx, {each.date: each for each in named.changes() if each.pending}
    agreed = [
        other
        for each in wanted
        if (other := asked.get(each.date))
        and (other.action, other.result) == (each.action, each.result)
        and other.username != tx.user
    ]
    if len(agreed) == len(wanted):
        night_changes.remove(tx, agreed)
        if agreed:
            tx.reason = f"{tx.reason or agreed[0].reason} (asked for by {agreed[0].username})"
            wanted[:] = [each._replace(reason=clean_text(tx.reason, 1000)) for each in wanted]
        return None
    if not (tx.reason or "").strip():
        raise Refused(
            f"'{named.name}' is protected: this takes a reason and a second user. To ask for it, add --reason TEXT."
        )
    night_changes.save(tx, [each._replace(pending=True) for each in wanted])
    named.audit(f"ask to {wanted[0].action}", [each.date for each in wanted])
    return Refused(
        f"'{named.name}' is protected, so it stays planned for now. Your request is recorded. "
        "Another user must approve it by giving the same command."
    )


def _is_stopped(run: RunState) -> bool:
    return run.status in WAITING and bool(run.held or run.bypassed)


def _can_be_undone(plan: Plan, change: NightChange, targets: list[_Target]) -> bool:
    own = [each for each in targets if each.date == change.date]
    if change.pending or change.action == "hold" or not own:
        return True
    if change.member:
        return any(each.run is None or each.run.ended is None for each in own)
    return dates.may_still_apply(change, dates.of_change(plan, change))
