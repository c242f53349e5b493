"""Act on runs and jobs."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from nightrun.lifecycle import bypass as bypassing
from nightrun.lifecycle import control, leases, series
from nightrun.lifecycle.advance import advance
from nightrun.model import limits
from nightrun.model.errors import BadInput, Refused
from nightrun.model.night_change import DONE, NightChange
from nightrun.model.run import Run
from nightrun.model.state import RunState
from nightrun.operations import approvals, arguments, lookup, views
from nightrun.operations.call import Call
from nightrun.operations.lookup import RunName
from nightrun.operations.operation import Cli, Section, operation
from nightrun.store.administration import audit
from nightrun.store.transaction import Transaction
from nightrun.store.work import night_changes

Change = Callable[[Transaction, Sequence[RunState]], None]


@operation(
    "operator",
    route="POST /runs/{run}/hold",
    patterns="lookup",
    cli=Cli("hold", Section.CONTROL, 10, layout="runs:state"),
)
def hold(call: Call, run: RunName, *, reason: str | None = None) -> Run:
    """Keep a waiting run from starting until it is released.

    Parameters:
        run: A run's number, or a job's name for its only waiting run.
        reason: Why, for the audit trail.

    Example:
        nightrun hold billing --reason "prices are not loaded yet"
        nightrun hold billing --date 2027-03-31
    """
    return _act(call, "hold", lookup.find_waiting, run, control.hold, reason)


@operation(
    "operator",
    route="POST /runs/{run}/release",
    patterns="lookup",
    cli=Cli("release", Section.CONTROL, 20, layout="runs:state"),
)
def release(call: Call, run: RunName, *, now: bool = False, reason: str | None = None) -> Run:
    """Lift a run's hold, or take back a bypass that is still to come.

    Parameters:
        run: A run's number, or a job's name for its only waiting run.
        now: Also waive its start condition. It still waits for its locks.
        reason: Why, for the audit trail.

    Example:
        nightrun release billing --now
        nightrun release billing --date 2027-03-31
    """
    action = "release now" if now else "release"
    return _act(call, action, lookup.find_waiting, run, partial(_release, now=now), reason)


@operation(
    "operator",
    route="POST /runs/{run}/cancel",
    patterns="lookup",
    cli=Cli("cancel", Section.CONTROL, 30, layout="runs:state"),
)
def cancel(call: Call, run: RunName, *, reason: str | None = None) -> Run:
    """Withdraw a run that has not started. Its job goes on with the next time.

    Parameters:
        run: A run's number, or a job's name for its only waiting run.
        reason: Why, for the audit trail.

    Example:
        nightrun cancel 812 815
        nightrun cancel billing --from 2027-12-24 --to 2027-12-31
    """
    return _act(call, "cancel", lookup.find_waiting, run, control.withdraw, reason)


@operation("operator", patterns="lookup")
def hold_runs(call: Call, runs: Sequence[RunName], *, reason: str | None = None) -> list[Run]:
    """Hold several runs, or none if one of them cannot be held.

    Parameters:
        runs: Each a run's number, or a job's name for its only waiting run.
        reason: Why, for the audit trail.
    """
    return _act_on_all(call, "hold", runs, control.hold, reason)


@operation("operator", patterns="lookup")
def release_runs(
    call: Call, runs: Sequence[RunName], *, now: bool = False, reason: str | None = None
) -> list[Run]:
    """Release several runs, or none if one of them cannot be released.

    Parameters:
        runs: Each a run's number, or a job's name for its only waiting run.
        now: Also waive their start conditions.
        reason: Why, for the audit trail.
    """
    return _act_on_all(call, "release now" if now else "release", runs, partial(_release, now=now), reason)


@operation("operator", patterns="lookup")
def cancel_runs(call: Call, runs: Sequence[RunName], *, reason: str | None = None) -> list[Run]:
    """Withdraw several runs, or none if one of them cannot be withdrawn.

    Parameters:
        runs: Each a run's number, or a job's name for its only waiting run.
        reason: Why, for the audit trail.
    """
    return _act_on_all(call, "cancel", runs, control.withdraw, reason)


@operation(
    "operator",
    route="POST /runs/{run}/bypass",
    patterns="lookup",
    check="check_result",
    cli=Cli("bypass", Section.CONTROL, 34, layout="runs:state"),
)
def bypass(call: Call, run: RunName, *, result: Any = None, reason: str | None = None) -> Run:
    """Let a run count as finished without doing its work, so that what follows it goes on.

    A cancelled run is bypassed at once, by a new run. A waiting one is bypassed when its start condition is met.

    Parameters:
        run: A run's number, or a job's name for its latest run if that failed, else for its only waiting one.
        result: The result that it is to have, for the members and jobs that read it.
        reason: Why, for the audit trail.

    Example:
        nightrun bypass 812 --reason "loaded by hand"
        nightrun bypass close/bank --date tomorrow --result '{"rows": 0}'
    """
    zone, text = call.zone, arguments.result_json(result)
    with call.write(reason) as tx:
        found = lookup.find_to_bypass(tx, run)
        if not approvals.is_needed(tx, found, "bypass"):
            return views.run_view(bypass_and_audit(tx, found, text), zone)
        bypassing.require_unstarted(tx, found)
        pending = approvals.ask(tx, found, "bypass", text)
    raise pending


@operation(
    "operator",
    route="POST /runs/{run}/dismiss",
    patterns="lookup",
    cli=Cli("dismiss", Section.CONTROL, 36, layout="runs:dismissed"),
)
def dismiss(call: Call, run: RunName, *, all_failures: bool = False, reason: str | None = None) -> Run:
    """Take a failure out of what needs attention. It stays failed.

    Parameters:
        run: A run's number, or a job's name for its latest run.
        all_failures: Also dismiss every other failure of its job.
        reason: Why, for the audit trail.

    Example:
        nightrun dismiss 812 --reason "tomorrow's run covers it"
    """
    action, change = ("dismiss all", control.dismiss_jobs) if all_failures else ("dismiss", control.dismiss)
    return _act(call, action, lookup.find_failed, run, change, reason)


@operation("operator", route="POST /runs/{run}/kill", patterns="lookup", cli=Cli("kill", Section.CONTROL, 40))
def kill(call: Call, run: RunName, *, reason: str | None = None) -> Run:
    """End an active run and all its processes: SIGTERM, a grace period, SIGKILL.

    The run stays active until they are gone. For a protected job, this only asks for a second user's approval.

    Parameters:
        run: A run's number, or a job's name for its latest run.
        reason: Why, for the audit trail.

    Example:
        nightrun kill billing --reason "wrong price list"
    """
    return _act(call, "kill", lookup.find_started, run, partial(_kill, call), reason)


@operation(
    "operator", route="POST /runs/{run}/approve", patterns="lookup", cli=Cli("approve", Section.CONTROL, 60)
)
def approve(call: Call, run: RunName, *, reason: str | None = None) -> Run:
    """Approve another user's request to end a protected run, and so end it.

    Parameters:
        run: A run's number, or a job's name for its latest run.
        reason: Why, for the audit trail.

    Example:
        nightrun approve 812
    """
    zone = call.zone
    with call.write(reason) as tx:
        found = lookup.find_started(tx, run)
        request = approvals.grant(tx, found)
        if request.action == "bypass":
            return views.run_view(bypass_and_audit(tx, found, request.result), zone)
        change = partial(_kill, call) if request.action == "kill" else control.withdraw
        return views.run_view(change_and_audit(tx, request.action, found, change), zone)


@operation(
    "operator", route="POST /runs/{run}/decline", patterns="lookup", cli=Cli("decline", Section.CONTROL, 62)
)
def decline(call: Call, run: RunName, *, reason: str | None = None) -> Run:
    """Decline another user's request to end a protected run, which goes on.

    Parameters:
        run: A run's number, or a job's name for its latest run.
        reason: Why, for the audit trail.

    Example:
        nightrun decline 812 --reason "the month is right"
    """
    zone = call.zone
    with call.write(reason) as tx:
        found = lookup.find_started(tx, run)
        approvals.close(tx, found, approvals.of_another(tx, found), "decline")
        return views.run_view(found, zone)


@operation(
    "operator",
    route="POST /runs/{run}/withdraw-request",
    patterns="lookup",
    cli=Cli("withdraw-request", Section.CONTROL, 64),
)
def withdraw_request(call: Call, run: RunName, *, reason: str | None = None) -> Run:
    """Withdraw your own request to end a protected run, which goes on.

    Parameters:
        run: A run's number, or a job's name for its latest run.
        reason: Why, for the audit trail.

    Example:
        nightrun withdraw-request 812
    """
    zone = call.zone
    with call.write(reason) as tx:
        found = lookup.find_started(tx, run)
        approvals.close(tx, found, approvals.own(tx, found), "withdraw")
        return views.run_view(found, zone)


def require_releasable(tx: Transaction, run: RunState, *, now: bool) -> NightChange | None:
    """A job's next run may have a change that waits for its date. If that is a hold, give it."""
    changes = night_changes.in_force(tx, run.job) if run.standing and run.for_date else {}
    change = changes.get((run.for_date or "", ""))
    dated_hold = change if change and change.action == "hold" else None
    if change and not dated_hold and (now or not run.held):
        raise Refused(
            f"Job '{run.job}' is {DONE[change.action]} on {change.date}. "
            f"To take that back: nightrun release {run.job} --date {change.date}"
        )
    control.require_releasable(tx, run, now=now, held=bool(dated_hold))
    return dated_hold


def _release(tx: Transaction, chosen: Sequence[RunState], *, now: bool) -> None:
    for run in chosen:
        if dated_hold := require_releasable(tx, run, now=now):
            night_changes.remove(tx, [dated_hold])
            run.held = True
    control.release(tx, chosen, now=now)


def _kill(call: Call, tx: Transaction, chosen: Sequence[RunState]) -> None:
    control.kill(tx, chosen)
    leases.reap_owners(tx, call.database, chosen)


@operation(
    "operator",
    route="POST /jobs/{job}/disable",
    patterns="lookup",
    cli=Cli("disable", Section.CONTROL, 70, done="Job '{job}' is disabled."),
)
def disable(call: Call, job: str, *, reason: str | None = None) -> None:
    """Drop a job's times and events until it is enabled. It can still be started by hand.

    Parameters:
        job: The job's name.
        reason: Why, for the audit trail.

    Example:
        nightrun disable billing --reason "the ledger is being moved"
    """
    _set_disabled(call, job, True, reason)


@operation(
    "operator",
    route="POST /jobs/{job}/enable",
    patterns="lookup",
    cli=Cli("enable", Section.CONTROL, 80, done="Job '{job}' is enabled."),
)
def enable(call: Call, job: str, *, reason: str | None = None) -> None:
    """Let a disabled job go on with its next time or event.

    Parameters:
        job: The job's name.
        reason: Why, for the audit trail.

    Example:
        nightrun enable billing
    """
    _set_disabled(call, job, False, reason)


def _set_disabled(call: Call, name: str, disabled: bool, reason: str | None) -> None:
    with call.write(reason) as tx:
        if series.set_disabled(tx, lookup.find_job(tx, name), disabled):
            audit.add(tx, "disable" if disabled else "enable", f"job {name}", job=name)


def _act(
    call: Call,
    action: str,
    find: Callable[[Transaction, RunName], RunState],
    name: RunName,
    change: Change,
    reason: str | None,
) -> Run:
    zone = call.zone
    with call.write(reason) as tx:
        run = find(tx, name)
        if not approvals.is_needed(tx, run, action):
            return views.run_view(change_and_audit(tx, action, run, change), zone)
        pending = approvals.ask(tx, run, action)
    raise pending


def _act_on_all(
    call: Call, action: str, names: Sequence[RunName], change: Change, reason: str | None
) -> list[Run]:
    if isinstance(names, str) or not 1 <= len(names) <= limits.CONTROLLED_RUNS:
        raise BadInput(f"Name from 1 to {limits.CONTROLLED_RUNS:,} runs, in a list.")
    zone = call.zone
    with call.write(reason) as tx:
        lookup.load(tx, names)
        chosen = list({run.id: run for run in (lookup.find_waiting(tx, name) for name in names)}.values())
        approvals.refuse_several(tx, chosen, action)
        change(tx, chosen)
        for run in chosen:
            audit.add(tx, action, run)
        advance(tx, [run for run in chosen if run.wake_at and run.wake_at <= tx.now])
        return [views.run_view(run, zone) for run in chosen]


def change_and_audit(tx: Transaction, action: str, run: RunState, change: Change) -> RunState:
    change(tx, [run])
    audit.add(tx, action, run)
    if run.wake_at and run.wake_at <= tx.now:
        advance(tx, [run])
    return run


def bypass_and_audit(tx: Transaction, run: RunState, result: str | None) -> RunState:
    done = bypassing.bypass(tx, run, result)
    audit.add(tx, "bypass", done)
    if done is run:
        advance(tx, [run])
    else:
        audit.add(tx, f"bypass as run {done.id}", run)
    return done
