"""Look at the active steps when their vitals are due, and collect the pulses that result."""

import time
from collections.abc import Iterable, Iterator
from math import inf

from nightrun.instance.active_step import ActiveStep
from nightrun.instance.vitals import FIRST_USAGE_SECONDS, PROGRESS_SECONDS, Vitals
from nightrun.ipc.progress_file import ProgressFile
from nightrun.model.messages import Done, Measure, Measured, Pulse, Terms


class Pulses:
    def __init__(self, progress_file: ProgressFile) -> None:
        self._progress_file = progress_file
        self.due = inf  # no step needs a look before this
        self.collected: list[Pulse] = []

    def begin(self, step: ActiveStep) -> None:
        step.vitals = None  # a process that did not start the step will never be measured
        step.started = time.monotonic()
        if self.due > step.started + FIRST_USAGE_SECONDS:
            self.due = step.started + FIRST_USAGE_SECONDS

    def accept(self, step: ActiveStep, terms: Terms) -> None:
        _vitals(step).terms = terms

    def follow_progress(self, step: ActiveStep) -> None:
        self.due = _vitals(step).progress_at = 0

    def look(self, steps: Iterable[ActiveStep], now: float) -> Iterator[Measure]:
        """Read the progress that is due, and give the questions for the keeper."""
        self.due = inf
        for step in steps:
            assert step.process
            vitals = _vitals(step)
            if now >= vitals.progress_at:
                vitals.progress_at = now + PROGRESS_SECONDS
                self._read_progress(step, vitals)
            if question := vitals.question(step.process.number, now):
                yield question
            self.due = min(self.due, vitals.due)

    def measured(self, step: ActiveStep, answer: Measured, earlier_cpu_seconds: float) -> None:
        vitals = _vitals(step)
        if pulse := vitals.measured(answer, earlier_cpu_seconds, time.monotonic()):
            self.collected.append(pulse)
        self.due = min(self.due, vitals.due)

    def end(self, step: ActiveStep, vitals: Vitals, done: Done) -> None:
        if vitals.progress_at < inf:
            self._read_progress(step, vitals)
        vitals.complete(done)

    def _read_progress(self, step: ActiveStep, vitals: Vitals) -> None:
        assert step.process
        if progress := self._progress_file.read(step.process.place, step.number):
            fraction, text = progress
            if text and step.run.secrets:
                text = step.run.secrets.mask_text(text)
            if pulse := vitals.progressed(fraction, text):
                self.collected.append(pulse)


def _vitals(step: ActiveStep) -> Vitals:
    step.vitals = step.vitals or Vitals(step.number, step.started)
    return step.vitals
