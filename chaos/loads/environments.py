"""Jobs that share a module, and differ in `env`: no run sees another's value, on import or later."""

import os
from collections.abc import Iterator

from msgspec import json

import nightrun
from chaos.evidence import Evidence, Violation, finished, params
from chaos.request import Request
from chaos.work import marked

WEIGHT = 1.5
_VARIABLE = "CHAOS_TARGET"
_ON_IMPORT = os.environ.get(_VARIABLE, "none")
_JOB = {"overlap": "allow", "program": f"{__name__}:look", "params": {"target": ""}}
DEFINITIONS = {
    "jobs": {
        "env-none": _JOB,
        "env-prod": {**_JOB, "env": {_VARIABLE: "prod"}},
        "env-given": {**_JOB, "env": {_VARIABLE: "{{ params.target }}"}},
    }
}


@nightrun.program
def look(target: str, tag: str = "") -> list[str]:
    """`target` is what it ought to see."""
    with marked():
        return [_ON_IMPORT, os.environ.get(_VARIABLE, "none")]


def act(request: Request) -> None:
    """Two in a row, so that the second is likely to find the first one's process warm."""
    for target in request.random.sample(["none", "prod", "red", "blue"], 2):
        _start(request.part(target), target)


def _start(request: Request, target: str) -> None:
    job = f"env-{target}" if target in ("none", "prod") else "env-given"
    request.ask(lambda: request.client.start(job, {"tag": request.tag, "target": target}))


def check(evidence: Evidence) -> Iterator[Violation]:
    for run in (run for job in DEFINITIONS["jobs"] for run in evidence.of_job(job)):
        target = params(run)["target"]
        if run.reason == "error" or (finished(run) and json.decode(run.result or "null") != [target] * 2):
            yield Violation("wrong env", f"run {run.id} has {target!r}, and gave {run.result or run.message}")
