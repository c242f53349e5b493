"""The system as a whole: its instances, locks and audit trail, and stopping and resuming starts."""

from zoneinfo import ZoneInfo

from msgspec import structs

from nightrun.lifecycle import control, leases
from nightrun.model.errors import BadInput, Forbidden, NotFound, Refused, did_you_mean
from nightrun.model.run import AuditEntry
from nightrun.model.state import InstanceRecord, RunState
from nightrun.model.views.system import EngineUse, InstanceState, LockState, SystemState, WorkProcess
from nightrun.model.wildcards import covers
from nightrun.operations import arguments, lookup, views
from nightrun.operations.arguments import Moment
from nightrun.operations.call import Call
from nightrun.operations.lookup import RunName
from nightrun.operations.operation import Cli, Section, operation
from nightrun.rules import clock_jumps
from nightrun.rules.engines import offers_of
from nightrun.rules.leases import allowed_silence
from nightrun.rules.locks import HOLDING
from nightrun.store.administration import audit as trail
from nightrun.store.administration import instances, system
from nightrun.store.applied import catalog
from nightrun.store.database import Database
from nightrun.store.reports import history
from nightrun.store.transaction import Transaction
from nightrun.store.work import engine_steps, runs
from nightrun.store.work import locks as lines
from nightrun.timing import durations
from nightrun.timing.wall_clock import local

_WAITERS_LISTED = 20


@operation(
    "viewer",
    patterns="filter",
    cli=Cli("status", Section.SYSTEM, 10, layout="system:status", rows="instances"),
)
def status(call: Call, *, brief: bool = False) -> SystemState:
    """The instances, what each work process is doing, and how many runs are waiting.

    Parameters:
        brief: Do not count the runs, which takes longer the more of them wait.

    Example:
        nightrun status
    """
    zone = call.zone
    with call.read() as tx:
        at_work, counts = _at_work(tx), {} if brief else history.count_open(tx)
        return SystemState(
            database=call.database.label,
            timezone=zone.key,
            paused=system.read(tx).paused,
            clock=clock_jumps.doubt(tx.clock_offset) if tx.clock_offset else None,
            instances=[
                _instance_view(tx, call.database, instance, at_work, zone) for instance in instances.every(tx)
            ],
            runs={str(each): count for each, count in counts.items()},
        )


@operation("operator", cli=Cli("pause", Section.SYSTEM, 60, done="No run starts until: nightrun resume"))
def pause(call: Call, *, reason: str | None = None) -> None:
    """Stop all starts. Active runs go on, and nothing is dropped.

    Parameters:
        reason: Why, for the audit trail.

    Example:
        nightrun pause --reason "database upgrade"
    """
    _set_paused(call, True, reason)


@operation("operator", cli=Cli("resume", Section.SYSTEM, 70, done="Runs start again."))
def resume(call: Call, *, reason: str | None = None) -> None:
    """End a pause. Times that passed meanwhile follow each job's `missed`.

    Parameters:
        reason: Why, for the audit trail.

    Example:
        nightrun resume
    """
    _set_paused(call, False, reason)


@operation("operator", cli=Cli("drain", Section.SYSTEM, 80, layout="system:instance_state"))
def drain(
    call: Call, instance: str, *, undo: bool = False, dead: bool = False, reason: str | None = None
) -> InstanceState:
    """Empty an instance for maintenance: it finishes its active runs and takes no others.

    It takes runs again after `--undo`, or when it is started anew.

    Parameters:
        instance: The instance's name.
        undo: Let it take runs again.
        dead: Its machine is off, so end its runs as lost, without a retry. For admins, with a reason.
        reason: Why, for the audit trail.

    Example:
        nightrun drain app01
    """
    if dead and (undo or not (reason or "").strip()):
        raise BadInput(
            "Declaring an instance dead cannot be undone. Give --dead with --reason, and without --undo."
        )
    zone = call.zone
    with call.write(reason) as tx:
        record = find_instance(tx, instance)
        alive = call.database.is_alive(record, tx.now)
        if dead:
            _declare_dead(call, tx, record, alive)
        else:
            record.drained = not undo
            instances.update(tx, record)
            system.revise(tx)
        trail.add(tx, "declare dead" if dead else "undo drain" if undo else "drain", f"instance {instance}")
        return _instance_view(tx, call.database, record, _at_work(tx), zone)


def find_instance(tx: Transaction, name: str) -> InstanceRecord:
    known = {each.name: each for each in instances.every(tx)}
    if name not in known:
        advice = did_you_mean(name, known) or " To list instances: nightrun status"
        raise NotFound(f"There is no instance {name!r}.{advice}")
    return known[name]


def _declare_dead(call: Call, tx: Transaction, record: InstanceRecord, is_alive: bool) -> None:
    if not call.actor.has("admin"):
        raise Forbidden(f"Only admins may declare an instance dead, and {call.user!r} is {call.actor.role}.")
    if is_alive or not instances.mark_out_of_touch(tx, record):
        seen = durations.spell(max(round(tx.now - record.renewed), 0))
        cause = f"renewed its lease {seen} ago" if record.lease else "is running"
        raise Refused(
            f"Instance '{record.name}' {cause}, so it cannot be declared dead. See: nightrun status"
        )
    leases.declare_dead(tx, record)


@operation("viewer", cli=Cli("locks", Section.SYSTEM, 40))
def locks(call: Call) -> list[LockState]:
    """List the locks, with the runs that hold each and those that are next.

    Example:
        nightrun locks
    """
    with call.read() as tx:
        capacities = {entry.name: int(entry.body) for entry in catalog.entries(tx, ["locks"])}
        found = {name: lines.line(tx, name, size + _WAITERS_LISTED) for name, size in capacities.items()}
        numbers = sorted({request.run for line in found.values() for request in line})
        jobs = {run.id: run.job for run in runs.load_listed(tx, numbers)}
    states = []
    for name, line in found.items():
        holders = [request for request in line if request.rank == HOLDING]
        waiters = line[len(holders) :]
        state = LockState(
            name=name,
            capacity=capacities[name],
            used=sum(request.units for request in holders),
            holders=[request.run for request in holders],
            holder_jobs=[jobs[request.run] for request in holders],
            waiters=[request.run for request in waiters],
            waiter_jobs=[jobs[request.run] for request in waiters],
        )
        states.append(state)
    return states


@operation("viewer", patterns="filter", cli=Cli("audit", Section.SYSTEM, 50))
def audit(
    call: Call,
    *,
    user: str | None = None,
    action: str | None = None,
    since: Moment | None = None,
    run: RunName | None = None,
    before: int | None = None,
    limit: int = 50,
) -> list[AuditEntry]:
    """List who changed what, when and why, newest first.

    Parameters:
        user: Only what this user did; * and ? are wild.
        action: Only this action, such as kill or apply; * and ? are wild.
        since: Only from this time on, such as 12h or yesterday.
        run: Only what was done to this run, also if it has been deleted.
        before: Only entries with a lower number, for the next page.
        limit: At most this many.

    Example:
        nightrun audit --action kill --since 7d
    """
    zone = call.zone
    with call.read() as tx:
        wanted = trail.Filter(
            arguments.text(user),
            arguments.text(action),
            None if since is None else arguments.instant(since, zone, tx.now, past=True),
            None if run is None else _audited_run(tx, run),
            arguments.before(before),
        )
        return [views.audit_view(row, zone) for row in trail.page(tx, wanted, arguments.limit(limit))]


def _audited_run(tx: Transaction, run: RunName) -> int:
    try:
        return lookup.find(tx, run).id
    except NotFound:
        job = trail.job_of_run(tx, number) if (number := lookup.as_number(run)) else None
        if job is None or not covers(tx.jobs, job):
            raise
        return int(run)


def _set_paused(call: Call, paused: bool, reason: str | None) -> None:
    with call.write(reason) as tx:
        if control.set_paused(tx, paused):
            trail.add(tx, "pause" if paused else "resume", "system")


def _at_work(tx: Transaction) -> list[RunState]:
    return [
        run if history.sees_run(tx, run) else structs.replace(run, job="(another job)")
        for run in runs.in_process(tx)
    ]


def _instance_view(
    tx: Transaction, database: Database, record: InstanceRecord, at_work: list[RunState], zone: ZoneInfo
) -> InstanceState:
    processes = {number: WorkProcess(process=number) for number in range(1, record.work_processes + 1)}
    for run in at_work:
        if run.instance == record.name and run.process:
            since = views.moment(run.step_started, zone)
            processes[run.process] = WorkProcess(process=run.process, run=run.id, job=run.job, since=since)
    alive, silence = database.is_alive(record, tx.now), tx.now - record.renewed
    is_waited_for = (
        record.lease
        and not database.has_died(record)
        and any(
            run.instance == record.name and silence < allowed_silence(record, run.started) for run in at_work
        )
    )
    offers = offers_of(record)
    busy = engine_steps.counts(tx, record.name) if offers else {}
    return InstanceState(
        name=record.name,
        host=record.host,
        pid=record.pid,
        state=("out of touch" if is_waited_for else "dead")
        if not alive
        else "stopping"
        if record.stopping
        else "drained"
        if record.drained
        else "running",
        groups=record.groups.split(),
        started=local(record.started, zone),
        mode=record.mode,
        work_processes=record.work_processes,
        reserved_for_a=record.reserved_for_a,
        processes=[processes[number] for number in sorted(processes)],
        engines=[
            EngineUse(name=name, at_once=each.at_once, busy=busy.get(name, 0), shared=each.outlives_instance)
            for name, each in offers.items()
        ],
    )
