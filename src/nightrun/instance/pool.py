"""Work processes for the dispatcher: hand a step to one, stop it, and see that it ends with one report."""

import logging
import os
import selectors
import time
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from math import inf
from pathlib import Path

from nightrun.instance.active_step import ActiveRun, ActiveStep, Timeout
from nightrun.instance.collector import Collector, Polled, add_usage
from nightrun.instance.keeper import Keeper
from nightrun.instance.matching import Matcher
from nightrun.instance.process import Process
from nightrun.instance.processes import Processes
from nightrun.ipc.framing import frame
from nightrun.ipc.journal import open_journal
from nightrun.model.messages import (
    Assignment,
    Done,
    Forked,
    Gone,
    Lift,
    Lifted,
    Limit,
    LiveUntil,
    Measured,
    Ping,
    Preloaded,
    Progressing,
    Report,
    Spare,
    Stale,
    Stop,
    Switching,
    Terms,
)
from nightrun.model.run import Reason
from nightrun.process_tree import KEEPER_VARIABLE, signal_name
from nightrun.rules.masking import Secrets
from nightrun.secrets import secret_variables
from nightrun.secrets.values import PRIVATE_VARIABLES

log = logging.getLogger("nightrun")

# How often a step is handed to a process that dies before it has read it.
_HANDOUTS = 3
_PING_SECONDS = 1.0


class Pool:
    def __init__(
        self,
        home: Path,
        *,
        kill_grace: float,
        preload: Sequence[str] = (),
        keep_open: Sequence[int] = (),
        environment: Mapping[str, str] = {},
        secrets: Sequence[str] = (),
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`secrets` are nightrun's own."""
        environment = {KEEPER_VARIABLE: os.urandom(8).hex(), **environment}
        if private := secret_variables.holding(secrets, os.environ | environment):
            environment[PRIVATE_VARIABLES] = " ".join(private)
        new_keeper = partial(Keeper, home.absolute(), kill_grace, preload, keep_open, environment)
        self.on_heartbeat: Callable[[], object] = lambda: None  # when the keeper has answered a ping
        self._clock = clock
        self._secrets = Secrets(secrets) if any(secrets) else None
        self._selector = selectors.DefaultSelector()
        self._processes = Processes(new_keeper, self._selector, clock)
        self._runs: dict[int, ActiveRun] = {}
        self._steps: dict[int, ActiveStep] = {}  # by run
        self._step_in: dict[Process, ActiveStep] = {}
        self._collector = Collector(
            self._processes.progress_file,
            lambda run, message: self.stop(run, Reason.ERROR, message, final=True),
        )
        self._pulses = self._collector.pulses
        self._ping_at = 0.0
        self._due = inf  # on its own clock: nothing expires before this

    @property
    def size(self) -> int:
        return self._processes.size

    @property
    def idle(self) -> int:
        return max(self.size - len(self._runs), 0)

    def resize(self, size: int) -> None:
        self._processes.size = size
        self._processes.trim()
        with suppress(OSError):  # the run that needs it will try again, and report the cause
            self._processes.start_keeper()

    def start(
        self, assignment: Assignment, kind: Hashable, timeout: Timeout | None = None, spool_bytes: int = 0
    ) -> None:
        """Start a step in a process of this kind. `spool_bytes` is how much its run has written before."""
        number = assignment.run
        run = self._runs.get(number)
        if run is None:
            run = self._runs[number] = ActiveRun(spool_bytes, self._secrets)
        step = self._steps[number] = ActiveStep(number, run, assignment, kind)
        if timeout or run.timeout:
            self._set_timeout(run, timeout)
        if run.timeout and self._clock() >= run.due:
            self._report(step, Done(Report(number)), is_late=True)
        else:
            self._hand_out(step)

    def release(self, run: int) -> None:
        self._runs.pop(run, None)

    def stop(
        self, run: int, reason: Reason, message: str, *, at_once: bool = False, final: bool = False
    ) -> None:
        """End the run's step and all its processes. The report comes once they are gone.

        `at_once` skips the grace period, or cuts short that of an earlier stop, whose reason stands.
        `final` rules out a retry.
        """
        step = self._steps.get(run)
        if step and step.process and (at_once or not step.stopped):
            step.stopped = step.stopped or Report(run, reason, message, final=final)
            self._processes.tell_keeper(Stop(step.process.number, at_once))

    def live_until(self, monotonic: float, longer: Mapping[int, float] = {}) -> None:
        """From then on the keeper forks no work process, and kills all, even if this process is frozen.

        `longer` has the runs whose steps may go on beyond that.
        """
        by_process = {
            process.number: longer[step.number]
            for process, step in self._step_in.items()
            if step.number in longer
        }
        self._processes.live_until(LiveUntil(monotonic, by_process))

    def withhold(self, names: Iterable[str]) -> None:
        """Keep these variables from the steps that do not name them, by replacing the processes that have them."""
        new = [name for name in names if name not in self._processes.withheld and os.getenv(name, "").strip()]
        if new:
            self._processes.withhold(new)
            for step in self._steps.values():
                step.mask(map(os.environ.__getitem__, new))

    def leave_unread(self, runs: Collection[int]) -> None:
        """Make these runs wait with their output, until a call leaves them out or their steps end."""
        self._collector.leave_unread([self._steps[run] for run in runs if run in self._steps])

    def watch(self, descriptor: int) -> None:
        self._selector.register(descriptor, selectors.EVENT_READ)

    def poll(self, timeout: float) -> Polled:
        """Wait for a report, a chunk, a pulse or a watched descriptor, but no longer than `timeout` seconds."""
        collector, pulses = self._collector, self._pulses
        now = time.monotonic()
        end = now + timeout
        while True:
            until = min(end, self._ping_at, collector.due, pulses.due if self._steps else inf)
            for key, events in self._selector.select(until - now):
                self._serve(key, events)
            collector.work()
            now = time.monotonic()
            if now >= pulses.due:
                for question in pulses.look(self._steps.values(), now):
                    self._processes.tell_keeper(question)
            if now >= self._ping_at:
                self._ping_at = now + _PING_SECONDS
                self._ping()
            if self._clock() >= self._due:
                self._stop_late_steps()
            if (polled := collector.take()) or now >= end:
                return polled or Polled()

    def close(self) -> None:
        """Kill all work processes and their descendants, and wait until they are gone."""
        self._processes.close()
        self._selector.close()

    def _set_timeout(self, run: ActiveRun, timeout: Timeout | None) -> None:
        """That of an earlier step stands, so that a clock which is set meanwhile changes nothing."""
        if not timeout:
            run.due = run.until = inf
        elif not (run.timeout and run.timeout.expires == timeout.expires):
            run.due, run.until = self._clock() + timeout.seconds, time.monotonic() + timeout.seconds
        run.timeout, self._due = timeout, min(self._due, run.due)

    def _stop_late_steps(self) -> None:
        """The keeper stops them by itself. From here on, though, no other reason can take the timeout's place."""
        now, self._due = self._clock(), inf
        # If this process was held up since it last listened, a step may have ended in time unheard.
        for process, step in list(self._step_in.items()):
            if now >= step.run.due and not step.done:
                self._read_process(step, process)
        for step in self._steps.values():
            if now < step.run.due:
                self._due = min(self._due, step.run.due)
            elif (timeout := step.run.timeout) and not (step.done or step.stopped):
                self.stop(step.number, timeout.reason, timeout.message)
                self._collector.polled.timed_out.append(Report(step.number, timeout.reason, timeout.message))

    def _ping(self) -> None:
        self._processes.trim()
        if self._processes.keeper:
            self._processes.keeper.ping()

    def _serve(self, key: selectors.SelectorKey, events: int) -> None:
        source = key.data
        if source is None:
            self._collector.polled.woken.append(key.fd)
        elif isinstance(source, Keeper):
            self._read_keeper(source)
        elif source.number in self._processes.by_number:  # unless it was dismissed in this same round
            step = self._step_in.get(source)
            if key.fd != source.channel:
                stream, data = source.streams[key.fd], source.read(key.fd)
                if step:
                    self._collector.capture(step, stream, data)
            elif events == selectors.EVENT_WRITE:
                source.send_rest()
            elif step:
                self._read_process(step, source)
            else:
                source.receive()

    def _read_process(self, step: ActiveStep, process: Process) -> None:
        answer = self._answer(step, process)
        if isinstance(answer, Stale) and not step.stopped:
            self._hand_out(step)
        elif isinstance(answer, Done):
            process.cpu_seconds += answer.report.cpu_seconds
            self._collector.drain(step, process)
            step.done = answer
            if step.stopped or answer.then == "exit":
                return
            if step.is_limited:
                self._processes.tell_keeper(Lift(process.number))
            else:
                self._finish(step, process, answer)

    def _answer(self, step: ActiveStep, process: Process) -> Done | Stale | None:
        """How the step ended, if the process has said so. What it says before that is dealt with here."""
        while messages := process.receive():
            for message in messages:
                match message:
                    case Done() | Stale():
                        return message
                    case Switching(failure):
                        step.switch_failure = failure
                        process.send(frame(step.assignment))
                    case Terms():
                        self._accept(step, process, message)
                        process.send(b"!")
                    case Progressing():
                        self._pulses.follow_progress(step)
        return None

    def _accept(self, step: ActiveStep, process: Process, terms: Terms) -> None:
        if terms.secrets:
            step.mask(map(os.fsdecode, terms.secrets))
        if terms.return_codes:
            step.matcher = Matcher(terms.return_codes, terms.ok, terms.skip_codes, process)
        if terms.memory:
            self._limit(
                step, Limit(process.number, step.run.until, terms.memory, terms.external, terms.uncounted)
            )
        if terms.journal:
            if step.journal:  # of a process that has settled all its tasks
                step.journal.close()
                step.journal = None
            try:
                step.journal = open_journal(terms.journal)
            except OSError as error:
                message = f"Its journal cannot be opened: {error.strerror}."
                self.stop(step.number, Reason.ERROR, message, at_once=True)
        self._pulses.accept(step, terms)

    def _limit(self, step: ActiveStep, limit: Limit) -> None:
        """The keeper enforces it, since this process may be waiting for the database when the time comes."""
        step.is_limited = True
        self._processes.tell_keeper(limit)

    def _read_keeper(self, keeper: Keeper) -> None:
        answers = keeper.receive()
        if answers is None:
            self._replace_keeper(keeper)
        for answer in answers or ():
            if isinstance(answer, Ping):
                self.on_heartbeat()
            elif isinstance(answer, Preloaded):
                _log_unshared(answer)
            elif process := self._processes.by_number.get(answer.process):
                step = self._step_in.get(process)
                match answer:
                    case Forked():
                        process.pid = answer.pid
                    case Measured() if step and not step.done:
                        self._pulses.measured(step, answer, process.cpu_seconds)
                    case Lifted() if step and step.done and not step.stopped:
                        self._finish(step, process, step.done)
                    case Gone():
                        self._on_gone(process, answer)

    def _replace_keeper(self, keeper: Keeper) -> None:
        ending = _ending(self._processes.end_keeper())
        failure = f"The keeper of the work processes {'was frozen' if keeper.was_frozen else ending}."
        log.warning("%s The active runs end as lost, and a new keeper takes over.", failure)
        for process in list(self._processes.by_number.values()):
            if process not in self._step_in:
                self._processes.dismiss(process)
        for process in list(self._step_in):
            self._on_gone(process, Gone(process.number, failure=failure))
        # One that cannot even start is tried again only for a run.
        if keeper.has_answered or keeper.was_frozen:
            self.resize(self.size)

    def _on_gone(self, process: Process, gone: Gone) -> None:
        """A process and its descendants are gone."""
        step = self._step_in.get(process)
        if not step:
            self._processes.dismiss(process)
            return None
        answer = step.done or self._answer(step, process)
        self._collector.drain(step, process)
        is_late = (
            min(answer.at if isinstance(answer, Done) else inf, gone.at, time.monotonic()) >= step.run.until
        )
        if not (step.stopped or is_late):
            if isinstance(answer, Done) and answer.tree_progress:
                return self._move(step, answer)
            if not answer and step.switch_failure and process.missed_assignment:
                answer = Done(Report(step.number, Reason.ERROR, step.switch_failure))
            unstarted = isinstance(answer, Stale) or (not answer and process.missed_assignment)
            if unstarted and step.handed_out < _HANDOUTS:
                return self._hand_out(step)
        if step.measurements:
            step.measurements.note_counted(gone.memory)
        was_stopped = bool(step.stopped or is_late or gone.memory)
        done = answer if isinstance(answer, Done) else _unreported(step.number, gone, was_stopped)
        self._report(step, done, is_late=is_late)
        self._processes.dismiss(process)
        return None

    def _move(self, step: ActiveStep, done: Done) -> None:
        """Let a tree job go on in a clean process."""
        add_usage(done.report, step.earlier)
        step.assignment.tree_progress, step.earlier = done.tree_progress, done.report
        step.done, step.handed_out = None, 0
        self._hand_out(step)

    def _hand_out(self, step: ActiveStep) -> None:
        """If a process has had the step already, that is dismissed, and a clean one gets it."""
        if unfit := step.process:
            del self._step_in[unfit]
            self._processes.dismiss(unfit)
        step.process = step.switch_failure = None
        step.handed_out += 1
        self._pulses.begin(step)
        try:
            process = step.process = self._processes.take(step.kind, clean=bool(unfit))
        except OSError as error:
            failure = f"No work process could be started: {error.strerror}."
            self._report(step, _unreported(step.number, Gone(0, failure=failure), False))
            return
        self._step_in[process] = step
        if step.run.timeout:
            self._limit(step, Limit(process.number, step.run.until, 0, False))
        process.send(frame(step.assignment))

    def _finish(self, step: ActiveStep, process: Process, done: Done) -> None:
        """The step has ended, and its process lives on."""
        self._report(step, done, is_late=done.at >= step.run.until)
        if done.then == "leave running":
            self._processes.tell_keeper(Spare(process.number))
            self._processes.dismiss(process)
        else:
            self._processes.put_back(process)

    def _report(self, step: ActiveStep, done: Done, *, is_late: bool = False) -> None:
        del self._steps[step.number]
        if step.process:
            del self._step_in[step.process]
            if self._processes.lease.longer.pop(step.process.number, None):  # it is not for the next step
                self._processes.live_until(self._processes.lease)
        self._collector.report(step, done, is_late=is_late)


def _log_unshared(library: Preloaded) -> None:
    if library.failure:
        log.warning(
            "The library %r cannot be preloaded: %s. Programs run without it. "
            "Install it, or correct `preload` in nightrun.toml, and restart the instance.",
            library.name,
            library.failure.rstrip("."),
        )
    else:
        log.info(
            "The library %r makes random state on import that processes must not share, so each imports it anew.",
            library.name,
        )


def _unreported(run: int, gone: Gone, was_stopped: bool) -> Done:
    """What to say of a step whose process ended without a word."""
    if was_stopped:
        return Done(Report(run, Reason.LOST))  # the reason for the stop takes its place
    if gone.exit_code is not None and gone.exit_code >= 0:
        message = f"The program ended its work process with exit code {gone.exit_code}, as os._exit() does."
        return Done(Report(run, Reason.ERROR, message, gone.exit_code), notes=[message])
    message = gone.failure or f"The work process {_ending(gone.exit_code or 0)}."
    return Done(Report(run, Reason.LOST, message), notes=[message])


def _ending(exit_code: int) -> str:
    return f"was ended by {signal_name(-exit_code)}" if exit_code < 0 else f"ended with exit code {exit_code}"
