"""Jobs of many parts: steps, members and sub-jobs."""

import csv
from pathlib import Path
from typing import Any

import nightrun
from benchmarks.growth.cases.looks import look_at_run
from benchmarks.growth.cases.sample_jobs import GATE, NEEDS_FILE, NOTHING, PROGRAMS, in_hours, reporting
from benchmarks.growth.spelling import filled_in
from benchmarks.growth.sweep import Sweep, job_file
from benchmarks.running import closed_gate, expect, seconds_until


def steps(sweep: Sweep, size: int) -> None:
    """steps in one job"""
    job = {"steps": [*map(reporting, range(size)), NEEDS_FILE]}
    path = job_file({"vars": {"out": "/srv"}, "jobs": {"long": job}})
    _apply(sweep, path)
    sweep.look("job_parameters", job="long")
    sweep.get("/jobs/{job}/start", job="long")
    form = filled_in(sweep.get("/jobs/{job}/edit", job="long"))
    sweep.post("/jobs/-/preview", **form)
    sweep.post("/jobs/-/rows", **form, do="steps add program")
    sweep.post("/jobs/-/save", **form | {"job.description": ["From the form"]})
    form = filled_in(sweep.get("/jobs/{job}/text", job="long"))
    sweep.post("/jobs/{job}/text", job="long", **form | {"text": form["text"][0].replace("the form", "text")})
    for name, via in sweep.interfaces("edit"):
        text = sweep.client.export(["long"]).partition("jobs:")[2].replace("long:", f"{name}:", 1)
        via("edit", text=f"jobs:{text}")
    _fail_and_restart(sweep, "long")
    sweep.command("run", path, "long")


def wide_chain(sweep: Sweep, size: int) -> None:
    """members side by side in a chain"""
    middle = {f"m{number}": _member(number, "first") for number in range(size)}
    last = NOTHING | {"start": {"after": list(middle)}}
    members = {"first": NOTHING, **middle, "bad": NEEDS_FILE, "last": last}
    _chain(sweep, members)

    client = sweep.client
    sweep.apply({"jobs": {"plain": {"members": members}, "guarded": {"members": members, "protected": True}}})
    client.add_user("asker", role="operator")
    asker = nightrun.connect(sweep.url, token=client.create_token("asker"))
    _occupy(sweep)
    for _, via in sweep.interfaces():
        via("start", job="plain")
        via("kill", run=(number := _active(sweep, "plain")))
        sweep.wait(number, "killed")
        via("restart", run=number)
        client.kill(number := _active(sweep, "plain"))
        sweep.wait(number, "killed")
        via("repeat", run=number)
        client.kill(number := _active(sweep, "plain"))
        sweep.wait(number, "killed")
        client.start("guarded")
        try:
            asker.kill(number := _active(sweep, "guarded"), reason="The prices are wrong.")
        except nightrun.Refused:
            via("approve", run=number)
        sweep.wait(number, "killed")


def deep_chain(sweep: Sweep, size: int) -> None:
    """members one after another in a chain"""
    members = {f"m{number}": _member(number, f"m{number - 1}") for number in range(1, size)}
    members[f"m{size // 2}"] |= NEEDS_FILE
    _chain(sweep, {"m0": NOTHING, **members})
    _occupy(sweep)
    with sweep.work("start"):
        sweep.client.start("chain")
        number = _active(sweep, "chain")
    sweep.look("why", "waiting", run=f"chain/m{size - 1}")
    sweep.get("/runs/{run}", "waiting", run=number)
    with sweep.work("kill"):
        sweep.client.kill(number)
        sweep.wait(number, "killed")


def parallel(sweep: Sweep, size: int) -> None:
    """sub-jobs of a parallel step"""
    with open("documents.csv", "w") as file:
        csv.writer(file).writerows([("key", "weight"), *((2 * key, 1) for key in range(10 * size))])
    worklist = {"csv": "documents.csv", "weight": "weight"}
    split = {"at_once": size // 4, "split": "key", "worklist": worklist, "workload_per_job": 10}
    job = {"program": f"{PROGRAMS}:part", "parallel": split}
    sweep.apply({"jobs": {"split": job, "stuck": job | {"parallel": split | {"target": "absent"}}}})
    sweep.look("plan", job="split")
    with sweep.work("start to end"):
        sweep.wait(number := sweep.client.start("split"))
    look_at_run(sweep, number)
    number = sweep.client.start("stuck")
    seconds_until(lambda: sweep.client.runs(parent=number, status="ready", limit=1))
    for turn, (_, via) in enumerate(sweep.interfaces(), 1):
        via("resize", run=number, at_once=size // 4 + turn * (size // 10))


def _member(number: int, after: str) -> dict[str, Any]:
    return reporting(number) | {"start": {"after": after}}


def _chain(sweep: Sweep, members: dict[str, Any]) -> None:
    chain = {"members": members, "deadline": "2h", "start": {"time": in_hours(6)}, "timezone": "UTC"}
    _apply(sweep, job_file({"vars": {"out": "/srv"}, "jobs": {"chain": chain}}))
    sweep.look("forecast")
    _fail_and_restart(sweep, "chain")


def _apply(sweep: Sweep, path: Path) -> None:
    """The case `job_files` has the other interfaces."""
    _, via = next(sweep.interfaces())
    expect("changes", bool(via("apply", paths=[path]).changes), True)


def _fail_and_restart(sweep: Sweep, job: str) -> None:
    sweep.look("job_show", job=job)
    sweep.get("/jobs/{job}", job=job)
    with sweep.work("start to end"):
        sweep.wait(number := sweep.client.start(job), "error")
    look_at_run(sweep, number)
    sweep.get("/")
    Path("mended").touch()
    with sweep.work("restart to end"):
        sweep.wait(sweep.client.restart(number).id)


def _occupy(sweep: Sweep) -> None:
    """Every work process, so that a chain begins and no member does."""
    with closed_gate(4):
        sweep.client.submit_many(GATE, [{"number": 0}] * 4)


def _active(sweep: Sweep, job: str) -> int:
    number = sweep.latest(job)
    seconds_until(lambda: sweep.client.get(number).status == "active")
    return number
