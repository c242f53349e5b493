"""Housekeeping runs alongside. It keeps all events, and the runs of one chain, for a second.

The other loads notice if it takes an event or a run that they need.
"""

from collections import Counter
from collections.abc import Iterator
from unittest.mock import patch

import nightrun
from chaos import marks
from chaos.evidence import Evidence, Violation, releasing_event
from chaos.marks import Mark
from chaos.request import Request
from chaos.work import PROGRAM, marked, work

WEIGHT = 1
_KEPT = 3  # however old: the job's latest run that fell due, its latest that ran, and the newest of all
# A run stays until its figures are collected, for which it must have ended longer ago than most trials last.
_SETTLED_SECONDS = 8
_MEMBERS = {
    "first": {"program": f"{__name__}:member"},
    "second": {"program": f"{__name__}:member", "start": {"after": "first"}},
}
DEFINITIONS = {
    "jobs": {
        "brief": {"retention": "1s", "overlap": "allow", "members": _MEMBERS},
        "after-brief": {"start": {"after": {"job": "brief", "when": "ended"}}, "program": PROGRAM},
        "sweep": {"start": {"every": "2s"}, "class": "A", "program": f"{__name__}:sweep"},
    }
}


@nightrun.program
def member() -> None:
    marks.write(Mark("expiring", run=nightrun.current().id))
    work()


@nightrun.program
def sweep() -> None:
    with marked(), patch("nightrun.operations.stats._SETTLED", _SETTLED_SECONDS):
        client = nightrun.current().client()
        client.delete_runs()
        client.reorganise_events(older_than="1s")
        client.delete_deliveries(older_than="1s")
        client.forget_files()
        client.check_spool()


def act(request: Request) -> None:
    marks.write(Mark("expiring", run=request.client.start("brief"), tag=request.tag))


def check(evidence: Evidence) -> Iterator[Violation]:
    chains = evidence.of_job("brief")
    ends = Counter(event.run for run in evidence.of_job("after-brief") if (event := releasing_event(run)))
    started = {mark.run for mark in evidence.marked("expiring") if mark.tag} | {run.id for run in chains}
    for number in started:
        if ends[number] != 1:
            yield Violation("deleted too soon", f"run {number} of brief has {ends[number]} successors")
    members = [run for name in _MEMBERS for run in evidence.of_job(f"brief/{name}")]
    if Counter(run.parent for run in members) != {run.id: len(_MEMBERS) for run in chains}:
        yield Violation("deleted in part", f"{len(members)} members are left of {len(chains)} chains")
    if evidence.counted["brief"] != len(ends):
        yield Violation("wrong figures", f"{len(ends)} runs of brief ended, not {evidence.counted['brief']}")
    for run in evidence.of_job("sweep"):
        if run.reason == "error" and not (run.message or "").startswith("Unavailable"):
            yield Violation("housekeeping failed", f"run {run.id}: {run.message}")
    spans = [span for run in evidence.of_job("sweep") for span in evidence.spans[run.id] if span.complete]
    swept = max((evidence.marks[span.first - 1].time for span in spans), default=0)
    old = [run.id for run in chains if run.ended and run.ended < swept - 2 * _SETTLED_SECONDS]
    if len(old) > _KEPT:
        yield Violation("not deleted", f"runs {old} are past their retention")
