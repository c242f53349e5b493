"""Submits over HTTP, while the web process is killed: one run for each Idempotency-Key."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import httpx

import nightrun
from chaos import marks
from chaos.evidence import Evidence, Violation, grouped, params
from chaos.marks import Mark
from chaos.request import Request
from chaos.work import PROGRAM

if TYPE_CHECKING:
    from nightrun.client.local import Client

WEIGHT = 4
URL, TOKEN = "CHAOS_URL", "CHAOS_TOKEN"  # variables
_TRIES = 20


@cache
def _remote() -> "Client":
    return nightrun.connect(os.environ[URL], token=os.environ[TOKEN])


@cache
def _plain() -> httpx.Client:
    headers = {"authorization": f"Bearer {os.environ[TOKEN]}"}
    return httpx.Client(base_url=f"{os.environ[URL]}/api/v1", headers=headers, trust_env=False, verify=False)


def act(request: Request) -> None:
    if request.random.random() < 0.5:
        _send_twice(request)
    else:  # nightrun's own client chooses the key, and when to try again
        remote = replace(request, client=_remote())
        marks.write(Mark("sending"))
        remote.submit("over-http", request.params())


def _send_twice(request: Request) -> None:
    body, answers = {"program": PROGRAM, "params": request.params(), "name": "over-http"}, 0
    for _ in range(_TRIES):
        marks.write(Mark("sending"))
        with suppress(httpx.TransportError):
            answer = _plain().post("/runs", json=body, headers={"idempotency-key": request.tag})
            if answer.status_code != httpx.codes.SERVICE_UNAVAILABLE:
                marks.write(Mark("acknowledged", tag=request.tag, runs=[answer.raise_for_status().json()]))
                if (answers := answers + 1) == 2:
                    return
        time.sleep(0.05)


def check(evidence: Evidence) -> Iterator[Violation]:
    for tag, runs in grouped(evidence.of_job("over-http"), lambda run: params(run)["tag"]).items():
        if len(runs) > 1:
            yield Violation("request doubled", f"{tag} made runs {[run.id for run in runs]}")
