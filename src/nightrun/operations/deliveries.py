"""List what has left the system or is about to, and decide on what could not."""

from collections.abc import Sequence
from zoneinfo import ZoneInfo

from msgspec import structs

from nightrun.delivery.tracking import tracked
from nightrun.lifecycle.outbox import drop
from nightrun.model.errors import BadInput, Forbidden, NotFound, Refused
from nightrun.model.outbox import UNDELIVERED, OutboxRow, Stage
from nightrun.model.views.deliveries import Delivery
from nightrun.model.wildcards import covers
from nightrun.operations import arguments, lookup, views
from nightrun.operations.call import Call
from nightrun.operations.lookup import RunName
from nightrun.operations.operation import Cli, Section, operation
from nightrun.store.administration import audit
from nightrun.store.reports import history
from nightrun.store.results import outbox, output_notes
from nightrun.store.transaction import Transaction
from nightrun.store.work import runs
from nightrun.timing.wall_clock import local

_STATUSES = {str(stage): [stage] for stage in Stage if stage != Stage.NEW} | {"undelivered": [*UNDELIVERED]}
_STUCK = (Stage.HELD, Stage.FAILED)


@operation(
    "viewer", patterns="lookup", cli=Cli("deliveries", Section.DELIVERIES, 10, layout="runs:deliveries")
)
def deliveries(
    call: Call,
    *,
    run: RunName | None = None,
    status: str | None = None,
    before: int | None = None,
    limit: int = 50,
) -> list[Delivery]:
    """List mail, prints and alerts, newest first.

    Parameters:
        run: Only those of this run and its children.
        status: Only staged, waiting, held, failed, sent or dropped ones; 'undelivered' is waiting, held or failed.
        before: Only those with a lower number, for the next page.
        limit: At most this many.

    Example:
        nightrun deliveries --status undelivered
    """
    if status is not None and status not in _STATUSES:
        raise BadInput(f"A delivery has no status {status[:40]!r}. There are {', '.join(_STATUSES)}.")
    zone, most = call.zone, arguments.limit(limit)
    below = arguments.before(before)
    with call.read() as tx:
        found = _find(tx, run, _STATUSES[status] if status else [None], most, below)
    return [view(call, row, zone) for row in found[:most]]


@operation(
    "operator",
    patterns="lookup",
    cli=Cli("resend", Section.DELIVERIES, 20, layout="runs:deliveries", spellings={"ids": "ID"}),
)
def resend(
    call: Call,
    ids: Sequence[int] = (),
    *,
    run: RunName | None = None,
    all_: bool = False,
    reason: str | None = None,
) -> list[Delivery]:
    """Send deliveries again, to the same addresses.

    One that has been sent or dropped must be named by its number. For a document, that takes an admin.

    Parameters:
        ids: The deliveries' numbers.
        run: This run's failed and held deliveries.
        all_: All failed and held deliveries.
        reason: Why, for the audit trail.

    Example:
        nightrun resend 17
        nightrun resend --run payroll
    """
    zone = call.zone
    with call.write(reason) as tx:
        rows = _chosen(tx, ids, run, all_)
        for row in rows:
            if row.status in (Stage.STAGED, Stage.WAITING):
                raise Refused(f"Delivery {row.id} is {row.status}, and leaves by itself.")
            if row.kind == "document" and row.status != Stage.FAILED:
                _require_admin(call, row, "send")
            if row.kind == "spool" and (cause := _lost_output(tx, row)):
                raise Refused(f"Delivery {row.id} cannot be sent again. {cause}")
            if row.status == Stage.SENT:
                row.token = outbox.new_token()  # or a mail program would hide it as a duplicate
                row.seal(structs.replace(tracked(row), accepted=[]))
            row.status, row.next_try, row.failures = Stage.WAITING, tx.now, 0
            row.ended = row.error = None
        _store(tx, rows, "resend")
    return [view(call, row, zone) for row in rows]


@operation(
    "operator",
    patterns="lookup",
    cli=Cli("discard", Section.DELIVERIES, 30, layout="runs:deliveries", spellings={"ids": "ID"}),
)
def discard(
    call: Call,
    ids: Sequence[int] = (),
    *,
    run: RunName | None = None,
    all_: bool = False,
    reason: str | None = None,
) -> list[Delivery]:
    """Give up deliveries that have not been sent. For a document, that takes an admin.

    Parameters:
        ids: The deliveries' numbers.
        run: This run's failed and held deliveries.
        all_: All failed and held deliveries.
        reason: Why, for the audit trail.

    Example:
        nightrun discard 17 --reason "handed over on paper"
    """
    zone = call.zone
    with call.write(reason) as tx:
        rows = _chosen(tx, ids, run, all_)
        for row in rows:
            if row.ended:
                raise Refused(f"Delivery {row.id} has been {row.status} already.")
            if row.kind == "document":
                _require_admin(call, row, "discard")
            drop(tx, row, f"Discarded by {call.user}.")
        _store(tx, rows, "discard")
    return [view(call, row, zone) for row in rows]


def view(call: Call, row: OutboxRow, zone: ZoneInfo) -> Delivery:
    envelope, is_open = row.opened(), row.kind != "document" or call.actor.has("admin")
    return Delivery(
        id=row.id,
        kind=row.kind,
        status=Stage(row.status),
        run=row.run,
        job=row.job or None,
        to=envelope.destination if is_open else None,
        subject=(envelope.subject or envelope.topic) if is_open else None,
        created=local(row.created, zone),
        attempts=row.attempts,
        next_try=views.moment(row.next_try, zone),
        ended=views.moment(row.ended, zone),
        error=row.error if is_open else None,
    )


def _find(
    tx: Transaction,
    run: RunName | None,
    statuses: Sequence[Stage | None],
    limit: int,
    before: int | None = None,
) -> list[OutboxRow]:
    number = None if run is None else lookup.find(tx, run).id
    jobs: Sequence[str | None] = history.seen_names(tx) if tx.jobs and number is None else [None]
    pages = [
        outbox.query_page(limit, run=number, status=each, job=job, before=before)
        for each in statuses
        for job in jobs
    ]
    return sorted(outbox.pages(tx, pages), key=lambda row: -row.id)


def _chosen(tx: Transaction, ids: Sequence[int], run: RunName | None, all_: bool) -> list[OutboxRow]:
    if bool(ids) + (run is not None) + bool(all_) != 1:
        raise BadInput("Give deliveries' numbers, --run or --all: one of the three.")
    if not ids:
        return _find(tx, run, _STUCK, arguments.MOST_ROWS)
    stored = outbox.load(tx, [number for number in ids if 0 < number < arguments.PAST_NUMBERS])
    found = {row.id: row for row in stored if row.lane != "new" and (not tx.jobs or _is_seen(tx, row))}
    for number in ids:
        if number not in found:
            raise NotFound(f"There is no delivery {str(number)[:30]}. To list them: nightrun deliveries")
    return list(found.values())


def _lost_output(tx: Transaction, row: OutboxRow) -> str | None:
    run = runs.get(tx, row.run or 0)
    if run is None:
        return f"Run {row.run} has been deleted."
    causes = [output_notes.deletion(tx, each.id, "spool") for each in runs.lineage(tx, run)]
    causes += [output_notes.deletion(tx, run.id, "log")] if row.opened().with_log else []
    return next(filter(None, causes), None)


def _is_seen(tx: Transaction, row: OutboxRow) -> bool:
    return bool(row.job) and covers(tx.jobs, row.job)


def _require_admin(call: Call, row: OutboxRow, verb: str) -> None:
    if not call.actor.has("admin"):
        raise Forbidden(f"Delivery {row.id} is a {row.status} document, which only an admin may {verb}.")


def _store(tx: Transaction, rows: Sequence[OutboxRow], action: str) -> None:
    outbox.save(tx, rows)
    by_job: dict[str, list[str]] = {}
    for row in rows:
        by_job.setdefault(row.job, []).append(str(row.id))
    for job, numbers in by_job.items():
        audit.add(tx, action, f"delivery {', '.join(numbers)}", job=job or None)
