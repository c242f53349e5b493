"""Look at the active steps when their measurements are due, and collect the pulses that result."""

import time
from collections.abc import Iterable, Iterator
from math import inf

from nightrun.instance.active_step import ActiveStep
from nightrun.instance.measurements import FIRST_USAGE_SECONDS, PROGRESS_SECONDS, Measurements
from nightrun.ipc.progress_file import ProgressFile
from nightrun.model.messages import Done, Measure, Measured, Pulse, Terms


class Pulses:
    def __init__(self, progress_file: ProgressFile) -> None:
        self._progress_file = progress_file
        self.due = inf  # no step needs a look before this
        self.collected: list[Pulse] = []

    def begin(self, step: ActiveStep) -> None:
        step.measurements = None  # a process that did not start the step will never be measured
        step.started = time.monotonic()
        if self.due > step.started + FIRST_USAGE_SECONDS:
            self.due = step.started + FIRST_USAGE_SECONDS

    def accept(self, step: ActiveStep, terms: Terms) -> None:
        _measurements(step).terms = terms

    def follow_progress(self, step: ActiveStep) -> None:
        self.due = _measurements(step).progress_at = 0

    def look(self, steps: Iterable[ActiveStep], now: float) -> Iterator[Measure]:
        """Read the progress that is due, and give the questions for the keeper."""
        self.due = inf
        for step in steps:
            assert step.process
            measurements = _measurements(step)
            if now >= measurements.progress_at:
                measurements.progress_at = now + PROGRESS_SECONDS
                self._read_progress(step, measurements)
            if question := measurements.question(step.process.number, now):
                yield question
            self.due = min(self.due, measurements.due)

    def measured(self, step: ActiveStep, answer: Measured, earlier_cpu_seconds: float) -> None:
        measurements = _measurements(step)
        if pulse := measurements.measured(answer, earlier_cpu_seconds, time.monotonic()):
            self.collected.append(pulse)
        self.due = min(self.due, measurements.due)

    def end(self, step: ActiveStep, measurements: Measurements, done: Done) -> None:
        if measurements.progress_at < inf:
            self._read_progress(step, measurements)
        measurements.complete(done)

    def _read_progress(self, step: ActiveStep, measurements: Measurements) -> None:
        assert step.process
        if progress := self._progress_file.read(step.process.place, step.number):
            fraction, text = progress
            if text and step.run.secrets:
                text = step.run.secrets.mask_text(text)
            if pulse := measurements.progressed(fraction, text):
                self.collected.append(pulse)


def _measurements(step: ActiveStep) -> Measurements:
    step.measurements = step.measurements or Measurements(step.number, step.started)
    return step.measurements
