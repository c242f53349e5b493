"""Which return codes `ok` accepts, and what a line of output does to a step's code."""

import operator
import re
from collections.abc import Callable
from functools import lru_cache

from nightrun.model import limits
from nightrun.model.errors import BadInput
from nightrun.model.messages import Report
from nightrun.model.run import Reason, Run

Ok = list[int] | str | None
_Test = Callable[[int], bool]

_COMPARISONS = {
    **dict.fromkeys(("=", "=="), operator.eq),
    **dict.fromkeys(("!=", "<>"), operator.ne),
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_WORD = re.compile(r"[A-Z]+|[0-9]+|[=!<>]+|\S")


def accepts(ok: Ok, code: int) -> bool:
    return condition(ok)(code) if isinstance(ok, str) else code in (ok or (0,))


def raise_to(report: Report, code: int, pattern: str, ok: Ok, skip_codes: list[int] | None = None) -> None:
    """The output has matched a pattern with this code. That never hides a failure of the step's own."""
    own = report.return_code
    if own is None or own >= code or report.reason not in (None, Reason.ERROR, Reason.SKIPPED):
        return
    cause = f"Its output matches {pattern!r} of 'return_codes', which gives return code {code}."
    if code in (skip_codes or ()):
        if report.reason != Reason.ERROR or own == 0:
            report.reason, report.message, report.return_code = Reason.SKIPPED, cause, code
    elif not accepts(ok, code):
        report.reason, report.message = Reason.ERROR, " ".join(filter(None, (report.message, cause)))
        report.return_code = code
    elif not report.reason or own == 0:
        report.reason, report.message, report.return_code = None, None, code


def exit_code(run: Run) -> int:
    """An ended run's return code as a process can exit with it. It is never 0 for a cancelled run."""
    code = run.return_code or 0
    if run.reason and (run.reason != Reason.ERROR or code == 0):
        return 1
    return code if 0 <= code <= limits.RETURN_CODE else limits.RETURN_CODE


@lru_cache(maxsize=256)
def condition(text: str) -> _Test:
    if len(text) > limits.EXPRESSION_LENGTH or text.count("(") > limits.NESTING:
        raise BadInput(
            f"a condition has at most {limits.EXPRESSION_LENGTH} characters and {limits.NESTING} brackets."
        )
    reader = _Reader(text)
    test = reader.either()
    reader.expect(not reader.words, "AND, OR or the end")
    return test


class _Reader:
    """NOT binds before AND, and AND before OR."""

    def __init__(self, text: str) -> None:
        self.words: list[str] = _WORD.findall(text.upper())

    def either(self) -> _Test:
        tests = [self._both()]
        while self._skip("OR"):
            tests.append(self._both())
        return lambda code: any(test(code) for test in tests)

    def _both(self) -> _Test:
        tests = [self._single()]
        while self._skip("AND"):
            tests.append(self._single())
        return lambda code: all(test(code) for test in tests)

    def _single(self) -> _Test:
        if self._skip("NOT"):
            opposite = self._single()
            return lambda code: not opposite(code)
        if self._skip("("):
            test = self.either()
            self.expect(self._skip(")"), "')'")
            return test
        self.expect(self._skip("RC"), "RC")
        self.expect(self._next in _COMPARISONS, "one of = != < <= > >=")
        compare = _COMPARISONS[self.words.pop(0)]
        self.expect(self._next.isascii() and self._next.isdigit(), "a number")
        number = int(self.words.pop(0))
        return lambda code: bool(compare(code, number))

    @property
    def _next(self) -> str:
        return self.words[0] if self.words else ""

    def _skip(self, word: str) -> bool:
        return self._next == word and bool(self.words.pop(0))

    def expect(self, holds: bool, wanted: str) -> None:
        if not holds:
            found = repr(self._next) if self.words else "the end"
            raise BadInput(f"expected {wanted}, not {found}. Write it like (RC=0) OR (RC=4), or as [0, 4].")
