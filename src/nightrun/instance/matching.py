"""Match steps' output against their `return_codes` in short slices, so that no pattern holds up the dispatcher."""

import time
from collections import deque
from collections.abc import Iterator, Mapping

from nightrun.instance.process import Process
from nightrun.model.messages import Report, Stream
from nightrun.rules.output_patterns import OutputPatterns
from nightrun.rules.return_codes import Ok, raise_to

_PIECE_BYTES = 8192  # for which the worst pattern takes a few milliseconds
_SLICE_SECONDS = 0.002
_BUSY_REST_SECONDS = 0.02
_BEHIND_BYTES = 128 * 1024  # then the step's pipes go unread, which makes the step wait


class Matcher:
    """One step's patterns, and the output that they have yet to see."""

    def __init__(
        self, codes: Mapping[str, int], ok: Ok, skip_codes: list[int] | None, process: Process
    ) -> None:
        self.report: Report | None = None  # it waits here for the rest of the output
        self.behind = 0
        self._patterns, self._ok, self._process = OutputPatterns(codes), ok, process
        self._skip_codes = skip_codes
        self._pieces: deque[tuple[int, Iterator[None]]] = deque()

    def add(self, stream: Stream, data: bytes) -> None:
        for start in range(0, len(data), _PIECE_BYTES):
            piece = data[start : start + _PIECE_BYTES]
            self._pieces.append((len(piece), self._patterns.searches(stream, piece)))
        self.behind += len(data)
        if self.behind > _BEHIND_BYTES:
            self._process.read_output(False)

    def work(self, until: float) -> None:
        while self._pieces:
            size, searches = self._pieces[0]
            if any(time.monotonic() >= until for _ in searches):
                return
            self._pieces.popleft()
            self.behind -= size
        self._process.read_output(True)

    def drop(self) -> None:
        self._pieces.clear()
        self.behind = 0
        self._process.read_output(True)

    def judge(self, report: Report) -> Report:
        if self._patterns.highest:
            raise_to(report, *self._patterns.highest, self._ok, self._skip_codes)
        return report


class Matching:
    def __init__(self) -> None:
        self.waiting: deque[Matcher] = deque()
        self._worked = 0.0

    def feed(self, matcher: Matcher, stream: Stream, data: bytes) -> None:
        if matcher not in self.waiting:
            self.waiting.append(matcher)
        matcher.add(stream, data)

    def work(self, *, is_busy: bool) -> list[Report]:
        """Give one step a slice, and give its report if that has become complete."""
        now = time.monotonic()
        if is_busy and now < self._worked + _BUSY_REST_SECONDS:
            return []
        matcher, self._worked = self.waiting.popleft(), now
        matcher.work(now + _SLICE_SECONDS)
        if matcher.behind:
            self.waiting.append(matcher)
        elif matcher.report:
            return [matcher.judge(matcher.report)]
        return []
