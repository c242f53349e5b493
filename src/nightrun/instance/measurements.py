"""Follow an active step's progress, CPU time and memory, and say when each is next worth a look."""

from math import inf

from msgspec import structs

from nightrun.model.messages import Done, Measure, Measured, Pulse, Terms
from nightrun.model.sizes import spell_excess

FIRST_USAGE_SECONDS = 2.0
USAGE_SECONDS = 5.0
PROGRESS_SECONDS = 1.0


class Measurements:
    """A quick step that has no memory limit and tells no progress never gets one."""

    def __init__(self, run: int, started: float) -> None:
        self.progress_at = inf
        self.terms = Terms()
        self._usage_at = started + FIRST_USAGE_SECONDS
        self._asked = False
        self._pulse = Pulse(run)
        self._peak = 0
        self._counted = 0  # the most that counted against the memory limit

    @property
    def due(self) -> float:
        return self.progress_at if self._asked else min(self.progress_at, self._usage_at)

    def progressed(self, fraction: float, text: str | None) -> Pulse | None:
        """A pulse, if this is news."""
        if (fraction, text) == (self._pulse.progress, self._pulse.text):
            return None
        self._pulse = structs.replace(self._pulse, progress=fraction, text=text)
        return self._pulse

    def question(self, process: int, now: float) -> Measure | None:
        """What to ask the keeper now, if anything."""
        if self._asked or now < self._usage_at:
            return None
        self._asked = True
        return Measure(process, self.terms.external)

    def measured(self, answer: Measured, earlier_cpu_seconds: float, now: float) -> Pulse | None:
        """The answer includes what the process used for earlier steps."""
        if not self._asked:  # it is about the step before
            return None
        self._asked, self._usage_at = False, now + USAGE_SECONDS
        self._peak = max(self._peak, answer.memory)
        cpu_seconds = max(answer.cpu_seconds - earlier_cpu_seconds, self._pulse.cpu_seconds or 0.0)
        self._pulse = structs.replace(self._pulse, cpu_seconds=cpu_seconds, memory=answer.memory)
        return self._pulse

    def note_counted(self, memory: int) -> None:
        self._counted = max(self._counted, memory)

    def complete(self, done: Done) -> None:
        """Join both views: a work process misses sums and its own death, a measurement a short peak."""
        report = done.report
        self.note_counted(done.counted_peak)
        report.peak_memory = max(report.peak_memory, self._peak, self._counted)
        report.cpu_seconds = max(report.cpu_seconds, self._pulse.cpu_seconds or 0.0)

    @property
    def excess(self) -> str | None:
        """The message, if the step has passed its memory limit."""
        if not 0 < self.terms.memory < self._counted:
            return None
        used, limit = spell_excess(self._counted, self.terms.memory)
        return (
            f"The step used {used} of memory, more than its limit of {limit}. "
            "Raise the job's `memory`, or work in smaller portions."
        )
