"""A tree job's step: load and work the activities under its root, until it has done all that it can for now."""

import os
import tempfile
import time
from contextlib import closing
from functools import partial

from nightrun.ipc.journal import JournalWriter
from nightrun.model.errors import BadInput, NightrunError
from nightrun.model.messages import Done, Report, Rest, Terms, TreeProgress
from nightrun.model.run import Reason
from nightrun.model.trees.definition import TreeWork, is_under
from nightrun.model.trees.state import ActivityState
from nightrun.rules.trees import activities as rules
from nightrun.rules.trees.task_filter import TaskFilter
from nightrun.store.trees import tree_runs
from nightrun.worker.current import CurrentRun
from nightrun.worker.program import raised
from nightrun.worker.reports import failed
from nightrun.worker.tasks.calls import NeedsCleanProcess, Tools, Worker
from nightrun.worker.tasks.chunk import work_chunks
from nightrun.worker.tasks.claims import Claims
from nightrun.worker.tasks.database import JobDatabase, StepEnded
from nightrun.worker.tasks.load import load

# In a tree of hundreds of small activities, reading them all after each one would take longer than their work.
# So a reading is used for a multiple of the time that it took.
_READINGS = 20
_STALE_SECONDS = 0.2


def run_tree_job(work: TreeWork, run: CurrentRun, tools: Tools) -> Done:
    try:
        with closing(_journal(tools)) as journal:
            return _Job(work, run, tools, journal).serve()
    except StepEnded as ended:
        return ended.done
    except NightrunError as error:
        return failed(run.id, str(error))
    except BaseException as error:
        return raised(run.id, error)


def _journal(tools: Tools) -> JournalWriter:
    try:
        with tempfile.TemporaryDirectory(prefix="nightrun-") as folder:
            journal = JournalWriter(folder)
            tools.channel.agree(Terms(journal=folder))
    except OSError as error:
        raise BadInput(f"Its journal cannot be made: {error.strerror}. Make room in $TMPDIR.") from None
    return journal


class _Job:
    def __init__(self, work: TreeWork, run: CurrentRun, tools: Tools, journal: JournalWriter) -> None:
        self._work, self._run, self._tools, self._journal = work, run, tools, journal
        self._database = JobDatabase(run)
        self._filter = TaskFilter(work.filter) if work.filter else None
        self._progress = run.assignment.tree_progress or TreeProgress()
        self._retries, self._worked = self._progress.retries, self._progress.worked

    def serve(self) -> Done:
        database = self._database
        database.record_pid(os.getpid())
        while True:
            began = time.monotonic()
            states = database.read(lambda tx: tree_runs.activities(tx, self._work.tree))
            now = time.monotonic()
            if not self._serve_due(states, now + min(_READINGS * (now - began), _STALE_SECONDS)):
                return self._end(self._left(states), states)

    def _left(self, states: rules.States) -> list[ActivityState]:
        root, worked = self._work.root, self._worked
        return [each for path, each in states.items() if path not in worked and is_under(path, root)]

    def _serve_due(self, states: dict[str, ActivityState], until: float) -> bool:
        """Serve activities for as long as the states are fresh. False if none was due."""
        served = False
        while not served or time.monotonic() < until:
            due = next(
                (each for each in self._left(states) if not each.loader and not rules.unmet(each, states)),
                None,
            )
            if due is None:
                break
            if self._serve_activity(due):
                self._worked.add(due.path)
            states[due.path], served = self._database.read(partial(tree_runs.activity, number=due.id)), True
        return served

    def _serve_activity(self, activity: ActivityState) -> bool:
        """False if another job is loading it."""
        database = self._database
        if rules.is_done(activity):
            return True
        database.leave_if_told()
        try:
            worker = Worker(activity, self._run, database, self._tools)
        except NeedsCleanProcess as needed:
            self._progress.startup = needed.startup
            raise StepEnded(Done(Report(self._run.id), tree_progress=self._progress)) from None
        try:
            if not activity.loaded:
                load(activity, worker, self._run, database)
                activity = database.read(lambda tx: tree_runs.activity(tx, activity.id))
                if not activity.loaded:
                    return False
                database.wake_others(self._work.tree)
            claims = Claims(
                activity, worker.retry, self._filter, self._work.keep_alive, database, self._journal
            )
            work_chunks(claims, worker, self._run, self._journal)
        finally:
            self._tools.clean.restore_descriptors()  # its output went to the journal, whatever its kind
            self._tools.reuse.reset(worker.step)
        self._retries += claims.next_retry()
        database.wake_others(self._work.tree)
        return True

    def _end(self, left: list[ActivityState], states: rules.States) -> Done:
        report = Report(self._run.id, return_code=0)
        waits_for = [each.path for each in left if rules.must_wait(each, states)]
        if self._retries:
            report.rest = Rest(seconds=min(self._retries) - self._database.read(lambda tx: tx.now))
        elif waits_for:
            report.rest = Rest(waits_for)
        elif left and (cause := rules.dead_end(left[0], states)):
            report.reason, report.return_code = Reason.PREDECESSOR, None
            report.message = (
                f"Activity {left[0].path!r} follows {cause.path!r}, which has tasks in error ({cause.error:,}) "
                f"or in doubt ({cause.in_doubt:,}). Reset or skip them, and execute it again."
            )
        return Done(report)
