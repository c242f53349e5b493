"""Collect the active steps' output, pulses and reports until the dispatcher takes them."""

import time
from collections.abc import Callable
from math import inf

from msgspec import Struct

from nightrun.instance.active_step import ActiveStep
from nightrun.instance.matching import Matching
from nightrun.instance.output import Output, spool_is_full
from nightrun.instance.process import Process
from nightrun.instance.pulses import Pulses
from nightrun.ipc.progress_file import ProgressFile
from nightrun.model import limits
from nightrun.model.engine import EngineStep
from nightrun.model.messages import Chunk, Done, Pulse, Report, Stream
from nightrun.model.run import Reason


class Polled(Struct, gc=False):
    reports: list[Report] = []
    chunks: list[Chunk] = []
    pulses: list[Pulse] = []
    woken: list[int] = []
    timed_out: list[Report] = []  # steps that are being stopped; their real reports follow
    engine_steps: list[EngineStep] = []  # as they stand after these chunks


class Collector:
    def __init__(self, progress_file: ProgressFile, stop_for_good: Callable[[int, str], None]) -> None:
        """`stop_for_good` ends a run, with a message and without a retry."""
        self.polled = Polled()
        self.pulses = Pulses(progress_file)
        self._stop_for_good = stop_for_good
        self._gathering: set[Output] = set()
        self._matching = Matching()
        self._unread: set[Process] = set()

    @property
    def due(self) -> float:
        """When there is next something to do, on the monotonic clock."""
        if self.polled.reports or self._matching.waiting:
            return 0.0
        return min(output.due for output in self._gathering) if self._gathering else inf

    def work(self) -> None:
        """Match a slice of output, and hand over the output that has waited long enough."""
        polled = self.polled
        if self._matching.waiting:
            polled.reports += self._matching.work(is_busy=bool(polled.reports or polled.woken))
        if self._gathering:
            now = time.monotonic()
            for output in [output for output in self._gathering if output.due <= now]:
                self._hand_over(output)

    def take(self) -> Polled | None:
        """All that was collected since the last time, if anything."""
        polled = self.polled
        if self.pulses.collected:
            polled.pulses, self.pulses.collected = self.pulses.collected, []
        if not (polled.reports or polled.chunks or polled.pulses or polled.woken or polled.timed_out):
            return None
        self.polled = Polled()
        return polled

    def leave_unread(self, steps: list[ActiveStep]) -> None:
        if steps or self._unread:
            unread = {step.process for step in steps if step.process}
            for process in self._unread | unread:
                process.read_output(process not in unread)
            self._unread = unread

    def drain(self, step: ActiveStep, process: Process) -> None:
        for stream, data in process.drain():
            self.capture(step, stream, data)

    def capture(self, step: ActiveStep, stream: Stream, data: bytes) -> None:
        if not data:
            return
        if stream == "spool":
            room = max(limits.SPOOL_BYTES - step.run.spool_bytes, 0)
            step.run.spool_bytes += len(data)
            if len(data) > room:
                data = data[:room]
                self._stop_for_good(step.number, spool_is_full())
        if step.matcher and not step.stopped:
            self._matching.feed(step.matcher, stream, data)
        output = step.output = step.output or Output(step.number, step.run.secrets)
        output.add(stream, data)
        if output.due:
            self._gathering.add(output)

    def report(self, step: ActiveStep, done: Done, *, is_late: bool) -> None:
        """Complete the report. The reason for a stop or a passed limit replaces the process's own."""
        report, secrets, stopped = done.report, step.run.secrets, step.stopped
        if step.output or done.notes:
            output = step.output or Output(step.number, secrets)
            output.end(done.notes)
            self._hand_over(output)
        if step.measurements:
            self.pulses.end(step, step.measurements, done)
            if not stopped and (excess := step.measurements.excess):
                stopped = Report(step.number, Reason.ERROR, excess)
        if is_late and not stopped and (timeout := step.run.timeout):
            stopped = Report(step.number, timeout.reason, timeout.message)
        if stopped:
            report.reason, report.message, report.final = stopped.reason, stopped.message, stopped.final
            report.result, report.return_code = None, report.return_code or None
        if secrets:
            secrets.mask_report(report)
        if step.journal:
            add_usage(report, step.earlier)
            report.journal = step.journal.read_and_close(secrets.mask_bytes if secrets else bytes)
        if step.matcher and stopped:
            step.matcher.drop()
        elif step.matcher and step.matcher.behind:
            step.matcher.report = report
            return
        elif step.matcher:
            step.matcher.judge(report)
        self.polled.reports.append(report)

    def _hand_over(self, output: Output) -> None:
        self._gathering.discard(output)
        self.polled.chunks += output.take()


def add_usage(report: Report, earlier: Report | None) -> None:
    if earlier:
        report.cpu_seconds += earlier.cpu_seconds
        report.peak_memory = max(report.peak_memory, earlier.peak_memory)
