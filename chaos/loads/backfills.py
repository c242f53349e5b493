"""Backfills of a few days: all or none, one run at a time and in order, and each followed once for its day."""

import datetime as dt
from collections.abc import Iterator
from itertools import pairwise

from chaos.evidence import Evidence, Violation, grouped, params, releasing_event
from chaos.request import Request
from chaos.work import PROGRAM

WEIGHT = 0.5
DAYS = 3
DEFINITIONS = {
    "jobs": {
        "backfilled": {"start": {"time": "03:00"}, "overlap": "allow", "program": PROGRAM},
        "after-backfilled": {"start": {"after": "backfilled"}, "overlap": "allow", "program": PROGRAM},
    }
}


def act(request: Request) -> None:
    first = dt.date(2020, 1, 1) + dt.timedelta(request.random.randrange(30))
    last = first + dt.timedelta(DAYS - 1)
    request.ask(
        lambda: request.client.backfill("backfilled", request.params(), from_=first, to=last, at_once=1)
    )


def check(evidence: Evidence) -> Iterator[Violation]:
    asked = [run for run in evidence.of_job("backfilled") if run.by_hand]
    for tag, runs in grouped(asked, lambda run: params(run)["tag"]).items():
        dates = sorted(run.date or "" for run in runs)
        if len(dates) != DAYS or len(set(dates)) != DAYS:
            yield Violation("backfill torn", f"{tag} has runs for {dates}")
        spans = [
            span for run in sorted(runs, key=lambda run: run.date or "") for span in evidence.spans[run.id]
        ]
        for earlier, later in pairwise(spans):
            if earlier.last > later.first:
                yield Violation("backfill out of order", f"run {later.run} did not wait for {earlier.run}")
    followers = grouped(
        evidence.of_job("after-backfilled"), lambda run: (event := releasing_event(run)) and event.run
    )
    for run in asked:
        if run.ended and (dates := [each.date or "" for each in followers[run.id]]) != [run.date]:
            yield Violation("backfill not followed", f"run {run.id} of {run.date} was followed for {dates}")
