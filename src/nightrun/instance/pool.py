"""Warm work processes for the dispatcher: start a step, stop it, and collect its output and its one report."""

import os
import selectors
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import count
from math import inf
from pathlib import Path

from msgspec import Struct

from nightrun.instance.keeper import Keeper
from nightrun.instance.matching import Matcher, Matching
from nightrun.instance.output import Output
from nightrun.instance.process import Process
from nightrun.instance.pulses import Pulses
from nightrun.instance.slots import ActiveStep, Slot, Slots
from nightrun.ipc.framing import frame
from nightrun.ipc.journal import open_journal
from nightrun.model import limits
from nightrun.model.messages import (
    Assignment,
    Chunk,
    Done,
    Fork,
    Forked,
    Gone,
    LiveUntil,
    Measured,
    Progressing,
    Pulse,
    Report,
    Spare,
    Stale,
    Stop,
    Stream,
    Switching,
    Terms,
    Withhold,
)
from nightrun.model.run import Reason
from nightrun.process_tree import KEEPER_VARIABLE, kill_session, kill_unkept, signal_name
from nightrun.rules.masking import Secrets

# How often a step is handed to a process that dies before it has read it.
_HANDOUTS = 3


class Polled(Struct, gc=False):
    reports: list[Report] = []
    chunks: list[Chunk] = []
    pulses: list[Pulse] = []
    woken: list[int] = []


class Pool:
    def __init__(
        self,
        home: Path,
        *,
        kill_grace: float,
        keep_open: Sequence[int] = (),
        environment: Mapping[str, str] = {},
        secrets: Sequence[str] = (),
    ) -> None:
        environment = {KEEPER_VARIABLE: os.urandom(8).hex(), **environment}
        self._kill_unkept = partial(kill_unkept, environment[KEEPER_VARIABLE])
        self._new_keeper = partial(Keeper, home.absolute(), kill_grace, keep_open, environment)
        self._keeper: Keeper | None = None
        self._lease = LiveUntil(inf)
        self._secrets = Secrets(secrets) if any(secrets) else None
        self._withheld: list[str] = []
        self._informed_from = 0  # the number of the first process that withholds them all
        self._selector = selectors.DefaultSelector()
        self._slots = Slots()
        self._slot_of_process: dict[int, Slot] = {}
        self._numbers = count(1)
        self._gathering: set[Output] = set()
        self._pulses = Pulses()
        self._matching = Matching()
        self._polled = Polled()

    @property
    def size(self) -> int:
        return self._slots.size

    @property
    def idle(self) -> int:
        return len(self._slots.idle)

    def resize(self, size: int) -> None:
        for slot in self._slots.resize(size):
            self._dismiss(slot)
        for slot in reversed(self._slots.idle):
            self._warm(slot)

    def start(self, assignment: Assignment) -> None:
        """Start a step in the slot that its run holds, or else in an idle one."""
        slot = self._slots.take(assignment.run)
        slot.secrets = slot.secrets or self._secrets
        slot.step = ActiveStep(assignment.run, frame(assignment))
        self._hand_out(slot, slot.step)

    def release(self, run: int) -> None:
        if dropped := self._slots.release(run):
            self._dismiss(dropped)

    def stop(self, run: int, reason: Reason, message: str, *, at_once: bool = False) -> None:
        """End the run's step and all its processes. The report comes once they are gone.

        `at_once` skips the grace period, or cuts short that of an earlier stop, whose reason stands.
        """
        slot = self._slots.held.get(run)
        if slot and slot.step and (at_once or not slot.step.stopped):
            slot.step.stopped = slot.step.stopped or Report(run, reason, message)
            if self._keeper and slot.process:
                self._keeper.send(Stop(slot.process.number, at_once))

    def live_until(self, monotonic: float) -> None:
        """From then on the keeper kills every work process and forks none, even if this process is frozen."""
        self._lease = LiveUntil(monotonic)
        if self._keeper:
            self._keeper.send(self._lease)

    def withhold(self, names: Iterable[str]) -> None:
        """Keep these variables from the steps that do not name them, by replacing the processes that have them."""
        # nightrun's own commands need those that are masked in every run.
        harmless = {"", *(value.strip() for value in (self._secrets.values if self._secrets else ()))}
        new = [
            name
            for name in names
            if name not in self._withheld and os.getenv(name, "").strip() not in harmless
        ]
        if not new:
            return
        self._withheld += new
        self._informed_from = next(self._numbers)
        if self._keeper:
            self._keeper.send(Withhold(new))
        for slot in list(self._slot_of_process.values()):
            if slot.step:
                self._mask(slot, slot.step, map(os.environ.__getitem__, new))
            else:
                self._dismiss(slot)

    def watch(self, descriptor: int) -> None:
        self._selector.register(descriptor, selectors.EVENT_READ)

    def poll(self, timeout: float | None) -> Polled:
        """Wait for a report, a chunk, a pulse or a watched descriptor, but no longer than `timeout` seconds."""
        polled, pulses = self._polled, self._pulses
        now = time.monotonic()
        end = now + (inf if timeout is None else timeout)
        while True:
            until = now if polled.reports or self._matching.waiting else end
            if pulses.due < until and self._slots.held:
                until = pulses.due
            if self._gathering:
                until = min(until, *(output.due for output in self._gathering))
            for key, events in self._selector.select(min(until - now, 86400)):
                self._serve(key, events)
            if self._matching.waiting:
                polled.reports += self._matching.work(is_busy=bool(polled.reports or polled.woken))
            now = time.monotonic()
            if self._gathering:
                for output in [output for output in self._gathering if output.due <= now]:
                    self._hand_over(output)
            if now >= pulses.due:
                for question in pulses.look(self._slots.held.values(), now):
                    assert self._keeper
                    self._keeper.send(question)
            if pulses.collected:
                polled.pulses, pulses.collected = pulses.collected, []
            if polled.reports or polled.chunks or polled.pulses or polled.woken or now >= end:
                self._polled = Polled()
                return polled

    def close(self) -> None:
        """Kill all work processes and their descendants, and wait until they are gone."""
        if self._keeper:
            if self._keeper.close():
                self._kill_unkept()
            self._keeper = None
        for slot in list(self._slot_of_process.values()):
            self._dismiss(slot)
        self._selector.close()
        self._pulses.progress_file.close()

    def _serve(self, key: selectors.SelectorKey, events: int) -> None:
        source = key.data
        if source is None:
            self._polled.woken.append(key.fd)
        elif isinstance(source, Keeper):
            self._hear_keeper(source)
        elif slot := self._slot_of_process.get(source.number):  # unless it was dismissed in this same round
            if key.fd != source.channel:
                self._capture(slot, source.streams[key.fd], source.read(key.fd))
            elif events == selectors.EVENT_WRITE:
                source.send_rest()
            else:
                self._hear_process(slot, source)

    def _hear_process(self, slot: Slot, process: Process) -> None:
        step = slot.step
        if not step:
            process.receive()
            return
        answer = self._answer(slot, process, step)
        if not answer:
            return
        if isinstance(answer, Stale):
            if not step.stopped:
                self._dismiss(slot)
                self._hand_out(slot, step)
            return
        process.cpu_seconds += answer.report.cpu_seconds
        self._drain(slot, process)
        if step.stopped or answer.then == "exit":
            step.done = answer
        else:
            self._report(slot, step, answer)
            if answer.then == "leave running":
                assert self._keeper
                self._keeper.send(Spare(process.number))
                self._dismiss(slot)
                self._warm(slot)

    def _answer(self, slot: Slot, process: Process, step: ActiveStep) -> Done | Stale | None:
        """How the step ended, if the process has said so. What it says before that is dealt with here."""
        while messages := process.receive():
            for message in messages:
                match message:
                    case Done() | Stale():
                        return message
                    case Switching(python):
                        step.python = python
                        process.send(step.assignment)
                    case Terms():
                        self._accept(slot, step, message)
                        process.send(b"!")
                    case Progressing():
                        self._pulses.follow_progress(step)
        return None

    def _mask(self, slot: Slot, step: ActiveStep, secrets: Iterable[str]) -> None:
        known = slot.secrets.values if slot.secrets else ()
        slot.secrets = Secrets([*known, *secrets])
        if step.output:
            step.output.mask(slot.secrets)

    def _accept(self, slot: Slot, step: ActiveStep, terms: Terms) -> None:
        if terms.secrets:
            self._mask(slot, step, map(os.fsdecode, terms.secrets))
        if terms.return_codes:
            assert slot.process
            step.matcher = Matcher(terms.return_codes, terms.ok, slot.process)
        if terms.journal:
            try:
                step.journal = open_journal(terms.journal)
            except OSError as error:
                self.stop(
                    step.run, Reason.ERROR, f"Its journal cannot be opened: {error.strerror}.", at_once=True
                )
        self._pulses.accept(step, terms)

    def _measured(self, step: ActiveStep | None, process: Process, answer: Measured) -> None:
        if step and step.vitals and not step.done:
            self._pulses.measured(step.vitals, answer, process.cpu_seconds)
            if excess := step.vitals.excess:
                self.stop(step.run, Reason.ERROR, excess, at_once=True)

    def _hear_keeper(self, keeper: Keeper) -> None:
        answers = keeper.receive()
        if answers is None:
            self._replace_keeper(keeper)
        for answer in answers or ():
            if (slot := self._slot_of_process.get(answer.process)) and slot.process:
                if isinstance(answer, Forked):
                    slot.process.pid = answer.pid
                elif isinstance(answer, Measured):
                    self._measured(slot.step, slot.process, answer)
                else:
                    self._bury(slot, slot.process, answer)

    def _replace_keeper(self, keeper: Keeper) -> None:
        self._selector.unregister(keeper.channel)
        failure = f"The keeper of the work processes {_ending(keeper.close())}."
        orphaned = [(slot, slot.process) for slot in self._slot_of_process.values() if slot.process]
        for _, process in orphaned:
            if process.pid:
                kill_session(process.pid)
        self._kill_unkept()
        self._keeper = None
        for slot, process in orphaned:
            self._bury(slot, process, Gone(process.number, failure=failure))
        if keeper.has_answered:  # one that cannot even start is tried again only for a run
            self.resize(self.size)

    def _bury(self, slot: Slot, process: Process, gone: Gone) -> None:
        """A process and its descendants are gone. An idle one is replaced only on demand, so nothing spins."""
        step = slot.step
        if not step:
            self._dismiss(slot)
            return
        answer = step.done or self._answer(slot, process, step)
        if not answer and step.python and process.missed_assignment and not step.stopped:
            message = (
                f"{step.python} cannot run programs; see the log. Install this version of nightrun for it."
            )
            answer = Done(Report(step.run, Reason.ERROR, message))
        unstarted = isinstance(answer, Stale) or (not answer and process.missed_assignment)
        if unstarted and not step.stopped and step.handed_out < _HANDOUTS:
            self._dismiss(slot)
            self._hand_out(slot, step)
            return
        self._drain(slot, process)
        self._report(slot, step, answer if isinstance(answer, Done) else _unreported(step, gone))
        self._dismiss(slot)
        if not gone.failure:
            self._warm(slot)

    def _hand_out(self, slot: Slot, step: ActiveStep) -> None:
        step.handed_out += 1
        step.python = None
        self._pulses.begin(step)
        try:
            process = slot.process or self._spawn(slot)
        except OSError as error:
            failure = f"No work process could be started: {error.strerror}."
            self._report(slot, step, _unreported(step, Gone(0, failure=failure)))
        else:
            process.send(step.assignment)

    def _warm(self, slot: Slot) -> None:
        try:
            if not slot.process:
                self._spawn(slot)
        except OSError:
            pass  # the run that needs it will try again, and report the cause

    def _spawn(self, slot: Slot) -> Process:
        if not self._keeper:
            self._keeper = self._new_keeper()
            self._keeper.send(self._lease)
            self._keeper.send(Withhold(self._withheld))
            self._selector.register(self._keeper.channel, selectors.EVENT_READ, self._keeper)
        self._pulses.progress_file.clear(slot.number)
        fork = Fork(next(self._numbers), slot.number)
        process = slot.process = Process(
            fork, self._pulses.progress_file.descriptor, self._keeper, self._selector
        )
        self._slot_of_process[process.number] = slot
        return process

    def _dismiss(self, slot: Slot) -> None:
        """Hang up on the slot's process, at which an idle one exits."""
        if slot.process:
            del self._slot_of_process[slot.process.number]
            slot.process.close()
            slot.process = None

    def _drain(self, slot: Slot, process: Process) -> None:
        for stream, data in process.drain():
            self._capture(slot, stream, data)

    def _capture(self, slot: Slot, stream: Stream, data: bytes) -> None:
        step = slot.step
        if not step or not data:
            return
        if stream == "spool":
            room = max(limits.SPOOL_BYTES - slot.spool_bytes, 0)
            slot.spool_bytes += len(data)
            if len(data) > room:
                data = data[:room]
                message = (
                    f"The spool passed its limit of {limits.SPOOL_BYTES:,} bytes. Write to a file instead."
                )
                self.stop(step.run, Reason.ERROR, message)
        if step.matcher and not step.stopped:
            self._matching.feed(step.matcher, stream, data)
        output = step.output = step.output or Output(step.run, slot.secrets)
        output.add(stream, data)
        if output.due:
            self._gathering.add(output)

    def _hand_over(self, output: Output) -> None:
        self._gathering.discard(output)
        self._polled.chunks += output.take()

    def _report(self, slot: Slot, step: ActiveStep, done: Done) -> None:
        report = done.report
        if step.output or done.notes:
            output = step.output or Output(step.run, slot.secrets)
            output.end(done.notes)
            self._hand_over(output)
        if step.vitals:
            self._pulses.end(slot, step.vitals, done)
            if not step.stopped and (excess := step.vitals.excess):
                step.stopped = Report(step.run, Reason.ERROR, excess)
        if step.stopped:
            report.reason, report.message = step.stopped.reason, step.stopped.message
            report.result, report.return_code = None, report.return_code or None
        if slot.secrets:
            slot.secrets.mask_report(report)
            if done.then == "continue" and slot.process and slot.process.number < self._informed_from:
                self._dismiss(slot)
        if step.journal:
            report.journal = step.journal.last_words(slot.secrets.mask_bytes if slot.secrets else bytes)
        slot.step = None
        if step.matcher and step.stopped:
            step.matcher.drop()
        elif step.matcher and step.matcher.behind:
            step.matcher.report = report
            return
        elif step.matcher:
            step.matcher.judge(report)
        self._polled.reports.append(report)


def _unreported(step: ActiveStep, gone: Gone) -> Done:
    """What to say of a step whose process ended without a word."""
    if step.stopped:
        return Done(step.stopped)
    if gone.exit_code is not None and gone.exit_code >= 0:
        message = f"The program ended its work process with exit code {gone.exit_code}, as os._exit() does."
        return Done(Report(step.run, Reason.ERROR, message, gone.exit_code), notes=[message])
    message = gone.failure or f"The work process {_ending(gone.exit_code or 0)}."
    return Done(Report(step.run, Reason.LOST, message), notes=[message])


def _ending(exit_code: int) -> str:
    return f"was ended by {signal_name(-exit_code)}" if exit_code < 0 else f"ended with exit code {exit_code}"
