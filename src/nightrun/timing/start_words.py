"""A start condition in words."""

from collections.abc import Iterator

from nightrun.model.start import Start


def describe(start: Start) -> str:
    """The condition in a few words, for a table."""
    condition = " and ".join(filter(None, (_describe_times(start), *describe_triggers(start))))
    limits = (
        start.on_closed_day and _ON_CLOSED_DAY[start.on_closed_day],
        start.window and f"in {start.window}",
        start.start_within and f"within {start.start_within}",
        start.until and f"until {start.until}",
    )
    return ", ".join(filter(None, (condition or "by hand", *limits)))


_ON_CLOSED_DAY = {
    "skip": "not on closed days",
    "previous": "or the workday before",
    "next": "or the workday after",
    "run": "also on closed days",
}


def _describe_times(start: Start) -> str:
    if start.workday:
        day = {-1: "last workday"}.get(start.workday, f"workday {start.workday}")
        parts = (("at", start.time), ("every", start.every), ("from", start.at))
        return " ".join([day, *(f"{word} {value}" for word, value in parts if value)])
    origin = " ".join(filter(None, (start.at, start.time)))
    if start.cron or start.every:
        words = f"cron {start.cron}" if start.cron else f"every {start.every}"
        return words + (f" from {origin}" if origin else "")
    return f"daily at {origin}" if start.time else origin and f"at {origin}"


def describe_triggers(start: Start) -> Iterator[str]:
    for after in start.predecessors:
        yield f"after {after.job}" + (
            "" if after.when == "finished" else f" has {after.when.replace('_', ' ')}"
        )
    if event := start.on_event:
        yield f"on event {event.name}" + (f" ({event.param})" if event.param else "")
    if start.follows:
        yield f"following {start.follows}"
    if file := start.on_file:
        yield f"on file {file.path}"
    if start.mode:
        yield f"when mode {start.mode} begins"
