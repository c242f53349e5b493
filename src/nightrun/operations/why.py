"""Ask why a run is where it is."""

from functools import partial

from nightrun.model.blocker import Advice, Why
from nightrun.model.run import FAILURES
from nightrun.model.state import RunState
from nightrun.operations import lookup
from nightrun.operations.call import Call
from nightrun.operations.lookup import RunName
from nightrun.operations.operation import Cli, Section, operation
from nightrun.readiness.plan import Plan
from nightrun.store.administration import instances, system
from nightrun.store.reports.history import sees_run
from nightrun.store.transaction import Transaction
from nightrun.store.work import approvals, runs
from nightrun.store.work.damaged_runs import DamagedRun

_NOT_SEEN = "That run is of another job, so it takes a user who may work on that job."


@operation(
    "viewer",
    route="GET /runs/{run}/why",
    patterns="lookup",
    cli=Cli("why", Section.LOOK, 30, layout="runs:why"),
)
def why(call: Call, run: RunName) -> Why:
    """Say what keeps a run from starting, what it is doing, or why it was cancelled, and what to do about it.

    Parameters:
        run: A run's number, or a job's name for its latest run.

    Example:
        nightrun why billing
    """
    from nightrun.explain.facts import Facts
    from nightrun.explain.why.answer import explain
    from nightrun.operations import offers

    zone = call.zone
    with call.read() as tx:
        tx.remember_answers()
        tx.ask([system.STATE, instances.EVERY, approvals.EVERY])
        facts, found = Facts(tx, call.database, zone), lookup.find(tx, run)
        answer = explain(facts, found, partial(_refusal, tx))
        answer.possible = offers.possible(tx, found)
        if isinstance(found, DamagedRun) and found.note not in answer.text:
            answer.text += f"\n{found.note}"
            for cause in answer.causes[:1]:
                cause.details = [*cause.details, found.note]
        for other in _also_of_interest(tx, found) if run == found.job and found.ended else ():
            answer.text += f"\n\n{explain(facts, other, partial(_refusal, tx)).text}"
        return answer


def _refusal(tx: Transaction, advice: Advice) -> str | None:
    from nightrun.operations import offers

    if not (advice.operation and "run" in advice.arguments):
        return None
    target = runs.get(tx, advice.arguments["run"])
    assert target
    action = advice.operation + " now" * ("now" in advice.arguments)
    return offers.refusal(tx, target, action) if sees_run(tx, target) else _NOT_SEEN


def _also_of_interest(tx: Transaction, ended: RunState) -> list[RunState]:
    """To whoever names a job whose last run is over: a failure of its latest night, and what waits."""
    job = ended.job
    latest = Plan(tx).last_runs([job]).get(job)
    failed = [latest] if latest and latest.id != ended.id and latest.reason in FAILURES else []
    in_line = [run for run in runs.open_of(tx, [job]) if run.for_due and not (run.standing or run.fell_due)]
    return [*failed, *in_line[:1], *runs.standing(tx, [job]).values()]
