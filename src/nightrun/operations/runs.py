"""Look at runs, and wait for them."""

import datetime as dt
from collections.abc import Sequence
from zoneinfo import ZoneInfo

from msgspec import structs
from msgspec.json import decode

from nightrun.model.errors import BadInput
from nightrun.model.event import Event
from nightrun.model.job import JobClass
from nightrun.model.run import Run, RunDetail, Status
from nightrun.model.state import RunState
from nightrun.operations import arguments, lookup, views
from nightrun.operations.arguments import Moment
from nightrun.operations.call import Call
from nightrun.operations.lookup import RunName
from nightrun.operations.operation import Cli, Section, operation
from nightrun.operations.polling import polls
from nightrun.store.administration import audit
from nightrun.store.reports import history, search
from nightrun.store.results import output
from nightrun.store.transaction import Transaction
from nightrun.store.work import approvals, children, definitions, splits

_STATUSES = (*Status, history.FAILED, history.INTERCEPTED, history.HELD, *history.TAKEN_UP)


@operation("viewer", patterns="filter", cli=Cli("runs", Section.LOOK, 10, layout="runs:runs"))
def runs(
    call: Call,
    *,
    job: str | None = None,
    status: str | Sequence[str] = (),
    user: str | None = None,
    since: Moment | None = None,
    until: Moment | None = None,
    date: str | dt.date | None = None,
    parent: RunName | None = None,
    job_class: JobClass | None = None,
    instance: str | None = None,
    event: str | None = None,
    program: str | None = None,
    sort: search.Sort = "newest",
    reverse: bool = False,
    before: int | None = None,
    limit: int = 50,
) -> list[Run]:
    """List runs, newest first.

    Parameters:
        job: Only jobs with such a name; * and ? are wild.
        status: Only these statuses; 'failed', 'intercepted', 'held', 'restarted' and 'bypassed' count as such.
        user: Only this user's; * and ? are wild.
        since: Only runs that had not ended by this time, such as 12h or yesterday.
        until: Only runs that had started, or were due, by this time.
        date: Only runs for this date, such as yesterday, whenever they ran.
        parent: Only this run's children.
        job_class: Only this class.
        instance: Only runs that this instance has worked on last; * and ? are wild.
        event: Only runs that wait for this event, or were released by it; * and ? are wild.
        program: Only runs with a step that is such a program or predefined command; * and ? are wild.
        sort: The order. By status, start or took, it reads all runs that the filters leave, so give `since`.
        reverse: Turn the order round.
        before: The number of the last run of a page, for the next page.
        limit: At most this many.

    Example:
        nightrun runs --status failed --since 12h
        nightrun runs --date yesterday
    """
    statuses = arguments.statuses(status, _STATUSES, "There is")
    if sort not in search.ORDERS:
        raise BadInput(f"There is no order {str(sort)[:40]!r}. There are {', '.join(search.ORDERS)}.")
    zone = call.zone
    with call.read() as tx:
        wanted = history.Filter(
            arguments.text(job),
            statuses,
            arguments.text(user),
            None if since is None else arguments.instant(since, zone, tx.now, past=True),
            None if parent is None else lookup.find(tx, parent).id,
            arguments.before(before),
        )
        more = search.Search(
            job_class,
            arguments.text(instance),
            arguments.text(event),
            arguments.text(program),
            None if until is None else arguments.instant(until, zone, tx.now, past=True),
            sort,
            None if date is None else arguments.day(date, zone.key, tx.now),
            reverse,
        )
        return views.listed_views(tx, search.page(tx, wanted, more, arguments.limit(limit)), zone)


def has_more_than(
    call: Call, count: int, job: str | None, status: Sequence[str] | None, user: str | None
) -> bool:
    """Whether `runs` may have to read more runs than this, to sort them or for a filter that no index serves."""
    statuses = arguments.statuses(status or (), _STATUSES, "There is")
    with call.read() as tx:
        return search.has_more_than(
            tx, history.Filter(arguments.text(job), statuses, arguments.text(user)), count
        )


@operation("viewer", route="GET /runs/{run}", patterns="lookup")
def get(call: Call, run: RunName) -> Run:
    """One run.

    Parameters:
        run: A run's number, or a job's name for its latest run.
    """
    zone = call.zone
    with call.read() as tx:
        return _view(tx, lookup.find(tx, run), zone)


@operation(
    "viewer",
    route="GET /runs/{run}/detail",
    patterns="lookup",
    cli=Cli("show", Section.LOOK, 20, layout="runs:detail"),
)
def show(call: Call, run: RunName) -> RunDetail:
    """One run with its steps, its dump, and who did what to it.

    Parameters:
        run: A run's number, or a job's name for its latest run.

    Example:
        nightrun show billing
    """
    # Here, so that listing runs does not wait for them.
    from nightrun.explain.sub_jobs import step_progress
    from nightrun.model.views.deliveries import AttachedFile
    from nightrun.operations import deliveries
    from nightrun.operations.members import member_views
    from nightrun.rules.engines import engine_for, image_for
    from nightrun.store.results import attachments, outbox

    zone = call.zone
    with call.read() as tx:
        tx.remember_answers()
        found = lookup.find(tx, run)
        sent, actions = outbox.query_page(20, run=found.id), audit.query_of_run(found.id, 100)
        tx.ask(
            [
                sent,
                actions,
                outbox.query_count(found.id),
                output.query_last(found.id, "dump"),
                splits.query_part(found),
                attachments.query_of_run(found.id),
                approvals.EVERY,
            ]
        )
        job = definitions.get(tx, found.definition).job
        dump = output.last(tx, found.id, "dump") if found.status != Status.FINISHED else b""
        earlier = children.tries(tx, found)[:-1]
        members, left_out = member_views(tx, found, zone)
        ahead = step_progress(tx, found)
        found = structs.replace(found, progress=ahead.progress) if ahead else found
        step = job.all_steps[: found.step + 1][-1]
        detail = RunDetail(
            **views.run_fields(found, zone),
            sub_job=views.sub_job_view(splits.part_of(tx, found)),
            at_once=ahead.at_once if ahead else None,
            seconds_left=ahead.seconds_left if ahead else None,
            saved=definitions.get(tx, found.definition).saved,
            tree=views.tree_of(tx, found),
            owner=job.owner,
            condition=job.condition,
            code=found.code,
            engine=engine_for(job, step),
            image=image_for(job, step),
            event=views.event_view(decode(found.event, type=Event), zone) if found.event else None,
            restart_of=max(earlier, default=None),
            steps=views.step_views(found, job, zone),
            members=members,
            members_left_out=left_out,
            dump=dump.decode() or None,
            files=[AttachedFile(name=name, size=size) for name, size, _ in attachments.of_run(tx, found.id)],
            deliveries=[deliveries.view(call, row, zone) for row in outbox.pages(tx, [sent])[::-1]],
            delivery_counts=outbox.count_of_run(tx, found.id),
            approval=views.open_requests(tx, [found], zone).get(found.id),
            history=[views.audit_view(row, zone) for row in reversed(tx.rows(*actions))],
        )
        return views.with_successors(tx, [found], [detail])[0]


@operation("viewer", route="GET /runs/{run}/wait", patterns="lookup")
def wait(call: Call, run: RunName, *, timeout: float | None = None) -> Run:
    """Wait until a run has ended, whether finished or cancelled. Raises TimeoutError if it has not in time.

    Parameters:
        run: A run's number, or a job's name for its latest run.
        timeout: How many seconds to wait at most.

    Example:
        nightrun wait 812 --timeout 600
    """
    zone = call.zone
    for _ in polls(timeout):
        with call.read() as tx:
            found = lookup.find(tx, run)
            if found.ended is not None:
                return _view(tx, found, zone)
        run = found.id
    waited = f" after {timeout:g} s" if timeout else ""
    raise TimeoutError(f"Run {found.id} ({found.job}) is still {found.status}{waited}.")


def _view(tx: Transaction, run: RunState, zone: ZoneInfo) -> Run:
    return views.with_successors(tx, [run], [views.run_view(run, zone)])[0]
