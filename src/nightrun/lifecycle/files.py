"""Give a waiting run the file that a watcher has found for it."""

from nightrun.lifecycle import events
from nightrun.lifecycle.advance import advance
from nightrun.model.event import FILE, FILE_SOURCE, Event
from nightrun.model.run import Status
from nightrun.model.state import RunState
from nightrun.model.values import clean_text
from nightrun.rules.file_starts import is_asked_for
from nightrun.store.administration import system
from nightrun.store.transaction import Transaction
from nightrun.store.triggers import watches
from nightrun.store.work import definitions, runs

_TEXT_LENGTH = 2000


def give(tx: Transaction, seen: RunState, digest: str, path: str, date: str, trace: str) -> bool:
    """The file counts as taken only together with the run's taking it, so none is lost and none doubled."""
    run = _still_waiting(tx, seen)
    if run is None or run.not_before or system.read(tx).paused:
        return False
    if not is_asked_for(run) and watches.taken_files(tx, [digest]):
        return False
    if any(limit and limit <= tx.now for limit in (run.expires, run.start_by)):
        return False
    if not (is_asked_for(run) and _leaves_file(tx, run)):
        watches.take_file(tx, digest, run.id, trace)
    found = Event(0, FILE_SOURCE, None, tx.now, tx.user, run.id, date=date, path=path)
    events.bring(tx, run.job, FILE, [found])
    run.message = None
    advance(tx, [run])
    return True


def _leaves_file(tx: Transaction, run: RunState) -> bool:
    """A rehearsal leaves it to the real run, and so does a start ahead of the job's time on that date."""
    start = definitions.get(tx, run.definition).job.start
    is_ahead = run.for_date != run.date or (run.for_due or 0) > tx.now
    return bool(run.no_deliver or (start and start.timed and is_ahead))


def tell(tx: Transaction, seen: RunState, text: str) -> None:
    """Leave word for `why` of what the watcher sees."""
    if run := _still_waiting(tx, seen):
        run.message = clean_text(text, _TEXT_LENGTH)


def _still_waiting(tx: Transaction, seen: RunState) -> RunState | None:
    run = runs.get(tx, seen.id)
    same = run and (run.definition, run.due, run.target) == (seen.definition, seen.due, seen.target)
    return (
        run
        if run and same and run.awaits == FILE and run.status == Status.RELEASED and not run.stop
        else None
    )
