"""Work an activity's tasks chunk by chunk, noting each in the journal."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import suppress
from time import monotonic, monotonic_ns

from nightrun.ipc.journal import JournalWriter
from nightrun.model.messages import TaskDetail
from nightrun.rules.trees import chunks
from nightrun.worker.current import CurrentRun, work_on
from nightrun.worker.tasks.calls import Worker
from nightrun.worker.tasks.claims import Chunk, Claims
from nightrun.worker.tasks.database import StepEnded

# After a task that took this long, a look for a stop is cheap. Otherwise the chunk's end is near.
_NOTICEABLE_NANOSECONDS = 5_000_000


def work_chunks(claims: Claims, worker: Worker, run: CurrentRun, journal: JournalWriter) -> None:
    """Until no task is left for this job. Meanwhile standard output and error go to the journal's file."""
    work_on(run, worker.step)
    worker.flush()
    os.dup2(journal.output, 1)
    os.dup2(journal.output, 2)
    size, done = 1, 0
    with _OverdueWatch(claims) as watch:
        while chunk := claims.next(size, done):
            activity = claims.activity
            run.progress(activity.total - activity.new - activity.running, activity.total, activity.path)
            done = _work(chunk, watch.begin_chunk(len(chunk)), claims, worker, run, journal)
            watch.end_chunk()
            if done:
                ended = journal.ends[done - 1]
                seconds, last = ((ended - journal.starts[place]) / 1e9 for place in (0, done - 1))
                size = chunks.next_size(done, seconds, last)


def _work(
    chunk: Chunk,
    places: Iterator[int],
    claims: Claims,
    worker: Worker,
    run: CurrentRun,
    journal: JournalWriter,
) -> int:
    """Give how many tasks it has done."""
    starts, ends, output, database = journal.starts, journal.ends, journal.output, claims.database
    perform, timeout, errors_allowed, done = worker.perform, worker.timeout, claims.errors_allowed, 0
    overdue = monotonic_ns() + chunks.OVERDUE_SECONDS * 1e9
    for place in places:
        if run.signalled:
            break
        starts[place] = began = monotonic_ns()
        if timeout:
            # The signal ends the process, which no stuck call can prevent, and it can hit no other task.
            signal.setitimer(signal.ITIMER_REAL, timeout)
        detail = perform(chunk[place][1])
        if timeout:
            signal.setitimer(signal.ITIMER_REAL, 0)
        if run.signalled:
            raise database.resting()  # it may have returned early, so it stays the task in hand
        goes_on = True
        if os.lseek(output, 0, os.SEEK_END):
            detail = detail or TaskDetail()
            detail.output = journal.take_output(worker.mask)
        if detail:
            errors_allowed -= detail.error is not None
            goes_on = journal.add(place, detail) and errors_allowed > 0
        ends[place] = ended = monotonic_ns()
        done += 1
        if not goes_on or ended > overdue:
            break
        if (
            ended - began > _NOTICEABLE_NANOSECONDS
            and done < len(chunk)
            and database.read(database.is_told_to_leave)
        ):
            break
    return done


class _OverdueWatch:
    """A thread that gives the rest of an overdue chunk back, so that no task waits behind a slow one.

    It also keeps the job's rate true meanwhile.
    """

    def __init__(self, claims: Claims) -> None:
        self._claims = claims
        self._lock, self._ending = threading.Lock(), threading.Event()
        self._watched: tuple[Iterator[int], int, float] | None = None
        self._in_chunk = False
        self._thread = threading.Thread(target=self._repeat, name="overdue", daemon=True)

    def __enter__(self) -> "_OverdueWatch":
        # A thread inherits this, and so leaves signals to the one that works the task.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        self._thread.start()
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
        return self

    def __exit__(self, *_: object) -> None:
        self._ending.set()
        self._thread.join()

    def begin_chunk(self, count: int) -> Iterator[int]:
        """The places of the chunk. Both threads draw from them, and each place goes to one."""
        places = iter(range(count))
        self._watched = (places, count, monotonic() + chunks.OVERDUE_SECONDS) if count > 1 else None
        self._in_chunk = True
        return places

    def end_chunk(self) -> None:
        with self._lock:
            self._watched, self._in_chunk = None, False

    def _repeat(self) -> None:
        while not self._ending.wait(chunks.OVERDUE_SECONDS / 2):
            with self._lock, suppress(StepEnded):
                if self._watched and monotonic() > self._watched[2]:
                    (places, count, _), self._watched = self._watched, None
                    self._claims.give_back(count - len(list(places)))
                if self._in_chunk:
                    self._claims.lower_rate()
