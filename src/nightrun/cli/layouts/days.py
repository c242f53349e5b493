"""How the days look: jobs down, dates across."""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterator, Sequence

from nightrun.cli import terminal
from nightrun.model.occurrence import State
from nightrun.model.text import printable
from nightrun.model.views.days import JobDay

# The gravest comes first. Each has a sign for a terminal that is too narrow for the words.
_SIGNS = {
    "failed": "F",
    "missed": "M",
    "active": "A",
    "waiting": "W",
    "to bypass": "b",
    "planned": "p",
    "bypassed": "B",
    "skipped": "s",
    "finished": "+",
}
_NONE = "-"


def days(found: Sequence[JobDay]) -> Iterator[str]:
    if not found:
        terminal.note("No such job has an occurrence on those days.")
        return
    words: defaultdict[str, defaultdict[dt.date, set[str]]] = defaultdict(lambda: defaultdict(set))
    for each in found:
        words[each.job][each.date].add(_word(each))
    first, last = min(each.date for each in found), max(each.date for each in found)
    dates = [first + dt.timedelta(days=count) for count in range((last - first).days + 1)]
    cells = {
        printable(job): [next((word for word in _SIGNS if word in own[date]), _NONE) for date in dates]
        for job, own in words.items()
    }
    in_words = list(_grid([f"{date:%a %m-%d}" for date in dates], cells, "  "))
    if not (columns := terminal.width()) or max(map(len, in_words)) <= columns:
        yield from in_words
    else:
        yield from _in_signs(dates, cells, columns)


def _word(day: JobDay) -> str:
    if day.bypassed and day.state == State.FINISHED:
        return "bypassed"
    return "to bypass" if day.bypassed and day.state == State.PLANNED else day.state


def _in_signs(dates: Sequence[dt.date], cells: dict[str, list[str]], columns: int) -> Iterator[str]:
    fitting = max((columns - max(map(len, ["JOB", *cells]))) // 3, 7)
    for start in range(0, len(dates), fitting):
        part = slice(start, start + fitting)
        signs = {job: [_SIGNS.get(word, word) for word in row[part]] for job, row in cells.items()}
        yield f"{dates[part][0]} to {dates[part][-1]}"
        yield from _grid([f"{date:%d}" for date in dates[part]], signs, " ")
        yield ""
    used = {word for row in cells.values() for word in row}
    yield from terminal.wrap(", ".join(f"{sign} {word}" for word, sign in _SIGNS.items() if word in used), 0)


def _grid(heading: list[str], cells: dict[str, list[str]], gap: str) -> Iterator[str]:
    rows = [["JOB", *heading], *([job, *row] for job, row in cells.items())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield gap.join(map(str.ljust, row, widths)).rstrip()
