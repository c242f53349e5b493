"""From what a user typed, a number or a job's name, to the run or job that it means."""

from collections.abc import Sequence

from nightrun.model import limits
from nightrun.model.errors import NotFound, Refused, did_you_mean
from nightrun.model.run import FAILURES, WAITING
from nightrun.model.state import JobState, RunState
from nightrun.model.values import clean_text
from nightrun.model.wildcards import covers
from nightrun.readiness.plan import Plan
from nightrun.store.applied import jobs
from nightrun.store.reports import history
from nightrun.store.transaction import Transaction
from nightrun.store.work import children, definitions, runs

RunName = int | str

_LISTED = 10


def find(tx: Transaction, run: RunName) -> RunState:
    """A name means the latest run that fell due, else the next."""
    if _is_number(run):
        found = runs.get(tx, number) if (number := as_number(run)) else None
        if found is None or not history.sees_run(tx, found):
            raise NotFound(f"There is no run {str(run)[:30]}. To list runs: nightrun runs")
        return found
    name = clean_text(str(run), (limits.NAME_LENGTH + 1) * (limits.CHAIN_NESTING + 1))
    chain, _, member = name.rpartition("/")
    if chain:
        latest = find(tx, chain)  # one that only queues has no members yet
        return _find_member(tx, latest if latest.started else find_started(tx, chain), member)
    job = jobs.get(tx, name) if covers(tx.jobs, name) else None
    if job and job.last_run and (found := runs.get(tx, job.last_run)):
        return found
    own = history.Filter(name, exact=True)
    recent = history.page(tx, own, 1) if name else []
    if recent and not recent[0].fell_due:
        recent = history.page(tx, own, 100)
    if job and not recent:
        raise NotFound(
            f"Job '{name}' has no run, and no time left to start at. To start it: nightrun start {name}"
        )
    if not recent:
        raise NotFound(f"There is no run or job named '{name}'.{did_you_mean(name, jobs.seen(tx))}")
    waiting = [each for each in recent if each.ended is None]
    return next((each for each in recent if each.fell_due), waiting[-1] if waiting else recent[0])


def _find_member(tx: Transaction, chain: RunState, name: str) -> RunState:
    if found := children.latest_member(tx, chain, name):
        return found
    written = definitions.get(tx, chain.definition).job.members
    if name in written:
        raise NotFound(
            f"Run {chain.id} ({chain.job}) has not started, so its member '{name}' has no run. "
            f"To see why: nightrun why {chain.id}"
        )
    raise NotFound(f"Run {chain.id} ({chain.job}) has no member '{name}'.{did_you_mean(name, written)}")


def load(tx: Transaction, named: Sequence[RunName]) -> list[RunState]:
    """Those that are named by number, at once. A write transaction then has them at hand."""
    return runs.load(tx, [number for run in named if (number := as_number(run))])


def find_all(tx: Transaction, named: Sequence[RunName]) -> list[RunState]:
    """Each run once."""
    found = {run.id: run for run in load(tx, named) if history.sees_run(tx, run)}
    for run in named:
        if run not in found:
            other = find(tx, run)
            found.setdefault(other.id, other)
    return list(found.values())


def find_waiting(tx: Transaction, run: RunName) -> RunState:
    """A name means the only waiting run."""
    latest = find(tx, run)
    if _is_number(run) or _is_number(str(run).partition("/")[0]):
        return latest
    waiting = [each for each in runs.open_of(tx, [latest.job]) if each.status in WAITING]
    if len(waiting) == 1:
        return waiting[0]
    if not waiting:
        raise Refused(f"'{run}' has no waiting run. Its latest, {latest.id}, is {latest.status}.")
    numbers = ", ".join(str(each.id) for each in waiting[:_LISTED]) + ", ..." * (len(waiting) > _LISTED)
    raise Refused(f"'{run}' has {len(waiting):,} waiting runs: {numbers}. Name one by its number.")


def find_failed(tx: Transaction, run: RunName) -> RunState:
    """As `find`, but a run for an older day does not hide the failure of its job's latest occurrence."""
    latest = find(tx, run)
    if run != latest.job or latest.reason in FAILURES:
        return latest
    tonight = Plan(tx).last_runs([latest.job]).get(latest.job)
    return runs.load(tx, [tonight.id])[0] if tonight and tonight.reason in FAILURES else latest


def find_to_bypass(tx: Transaction, run: RunName) -> RunState:
    """A name means the latest run if that failed, else the only waiting one."""
    latest = find_failed(tx, run)
    return latest if latest.reason in FAILURES else find_waiting(tx, run)


def find_started(tx: Transaction, run: RunName) -> RunState:
    """As `find`, but if the latest run only queues behind the one that is at work, that one is meant."""
    latest = find(tx, run)
    if _is_number(run) or (latest.started and latest.ended is None):
        return latest
    started = [each for each in runs.open_of(tx, [latest.job]) if each.started]
    return started[0] if len(started) == 1 else latest


def find_job(tx: Transaction, name: str) -> JobState:
    name = clean_text(name, 200)
    if covers(tx.jobs, name) and (job := jobs.get(tx, name)):
        return job
    advice = did_you_mean(name, jobs.seen(tx)) or " To list jobs: nightrun jobs"
    raise NotFound(f"There is no job '{name}'.{advice}")


def as_number(run: RunName) -> int | None:
    """None for a name, and for a number that is too large for the database."""
    return int(run) if _is_number(run) and len(str(run)) < 19 else None


def _is_number(run: RunName) -> bool:
    return isinstance(run, int) or (run.isascii() and run.isdigit())
