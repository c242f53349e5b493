"""The jobs and values that several cases fill the system with."""

import datetime as dt
from typing import Any

PROGRAMS = "programs.for_nightrun"
NOOP, REPORT, GATE = (f"{PROGRAMS}:{name}" for name in ("noop", "report", "gate"))
NOTHING: dict[str, Any] = {"program": NOOP, "params": {"number": 0}}
NEEDS_FILE: dict[str, Any] = {"program": f"{PROGRAMS}:need", "params": {"file": "mended"}}


def reporting(number: int) -> dict[str, Any]:
    """It needs the var `out`."""
    return {
        "program": REPORT,
        "params": {"lines": 1, "customers": [number], "title": "{{ date }} {{ vars.out }}"},
    }


def numbered(count: int) -> list[dict[str, int]]:
    return [{"number": number} for number in range(count)]


def in_hours(hours: int) -> str:
    return f"{dt.datetime.now(dt.UTC) + dt.timedelta(hours=hours):%H:%M}"
