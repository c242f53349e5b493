"""What a backfill would do."""

import datetime as dt

from msgspec import Struct

from nightrun.model.occurrence import State


class BackfillStart(Struct, kw_only=True):
    job: str
    date: dt.date
    due: dt.datetime
    state: State | None  # of its occurrence at present, if there is one
    run: int | None  # the one that decides that state
