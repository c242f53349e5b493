"""The state of the night: what needs attention, and what ran where."""

import datetime as dt
from typing import Literal

from msgspec import Struct

from nightrun.model.run import Run

Trouble = Literal["approval", "failed", "tasks", "late", "at risk", "ready for long", "predecessor"]


class Attention(Struct, kw_only=True):
    """The runs of one job that have the same trouble."""

    trouble: Trouble
    count: int
    run: Run  # the latest of them
    tree: str | None  # the tree run whose job that is


class Span(Struct, kw_only=True, gc=False):
    """A run in a work process or on an engine. It has several if it was retried, waited for children, or rested."""

    run: int
    job: str
    outcome: str  # active, finished, or the reason for which it was cancelled
    instance: str
    process: int | None  # None on an engine
    started: dt.datetime
    ended: dt.datetime | None
    engine: str | None = None


class Tonight(Struct, kw_only=True):
    since: dt.datetime
    counts: dict[str, int]  # by status, with 'failed': those that had not ended by `since`
    attention: list[Attention]  # the most urgent first
    attention_left_out: int
    spans: list[Span]
    spans_since: dt.datetime | None  # if there were too many, those that ended earlier are left out
