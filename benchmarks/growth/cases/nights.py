"""Many days of a job, many jobs in a night, and branches."""

import datetime as dt

from benchmarks.growth.cases.looks import look_at_run, look_at_system
from benchmarks.growth.cases.sample_jobs import NEEDS_FILE, NOTHING, in_hours
from benchmarks.growth.sweep import Sweep


def backfills(sweep: Sweep, size: int) -> None:
    """days of a backfill, for a job with a follower"""
    span = {"from_": _day(-size - 1), "to": _day(-2)}
    daily = NOTHING | {"start": {"time": in_hours(6)}, "timezone": "UTC"}
    stuck = {name: daily | {"target": "absent"} for name, _ in sweep.interfaces()}
    sweep.apply({"jobs": {**stuck, "load": daily, "report": NOTHING | {"start": {"after": "load"}}}})
    sweep.look("preview_backfill", job="load", **span)
    for name, via in sweep.interfaces():
        if name == "pages":
            sweep.post("/days/{job}/backfill", job=name, **span)
        else:
            via("backfill", job=name, **span)
        look_at_run(sweep, last := sweep.latest(name))
        if name == "python":
            numbers = [run.id for run in sweep.client.runs(job=name, status="released", limit=size // 2)]
            for _, other in sweep.interfaces("hold_runs"):
                other("hold_runs", runs=numbers)
                other("release_runs", runs=numbers)
                other("cancel_runs", runs=[numbers.pop() for _ in range(size // 10)])
        via("cancel_backfill", run=last)
    with sweep.work("backfill"):
        sweep.client.backfill("load", **span)
        sweep.wait_for_count(size, job="report", status="finished")
    sweep.look("preview_backfill", "missing", job="load", only="missing", **span)
    year = {"from_": _day(-size // 3), "to": _day(-2)}
    sweep.look("days", job="report", **year)
    sweep.get("/days/{job}", job="report", **year)
    look_at_system(sweep)


def coming_days(sweep: Sweep, size: int) -> None:
    """coming days that are held, bypassed or cancelled"""
    span = {"from_": _day(2), "to": _day(size + 1)}
    daily = NOTHING | {"start": {"time": in_hours(6)}, "timezone": "UTC"}
    sweep.apply({"jobs": {"load": daily, "report": NOTHING | {"start": {"after": "load"}}}})
    for _, via in sweep.interfaces("hold_days"):
        via("hold_days", job="load", **span)
        via("release_days", job="load", **span)
        via("bypass_days", job="load", **span)
        sweep.client.release_days("load", **span)
        via("cancel_days", job="load", **span)
        sweep.client.release_days("load", **span)
    sweep.client.hold_days("load", **span)
    sweep.look("days", **span)
    sweep.look("forecast", to=span["to"])
    sweep.look("why", run="load")
    sweep.get("/days/{job}", job="load", **span)
    sweep.get("/")


def wide_night(sweep: Sweep, size: int) -> None:
    """jobs that follow one that has failed, with a last job for every ten"""
    jobs = {"first": NEEDS_FILE | {"start": {"time": in_hours(6)}, "timezone": "UTC"}}
    jobs |= {f"job{number}": NOTHING | {"start": {"after": "first"}} for number in range(size)}
    for number in range(0, size, 10):
        start = {"time": in_hours(7), "after": [f"job{number + each}" for each in range(10)]}
        jobs[f"last{number}"] = NOTHING | {"start": start, "timezone": "UTC", "deadline": "2h"}
    sweep.apply({"jobs": jobs})
    sweep.look("night_graph", "planned", run="first")
    with sweep.work("fail"):
        number = sweep.client.start("first")
        sweep.wait_for_count(size + 1, status="cancelled")
    sweep.look("night_graph", run=number)
    sweep.get("/runs/{run}/graph", run=number)
    sweep.look("days")
    sweep.look("day_table", failed=True)
    sweep.get("/days")
    look_at_run(sweep, number)
    look_at_system(sweep)
    sweep.look("restart_choices", run=number)
    sweep.look("run_parameters", run=number)
    sweep.get("/runs/{run}/restart", run=number)
    for turn, (_, via) in enumerate(sweep.interfaces()):
        via("dismiss", run=f"job{turn}")
    with sweep.work("bypass"):
        sweep.client.bypass(number, reason="It was loaded by hand.")
        sweep.wait_for_count(size + 1, job="*", status="finished")


def branches(sweep: Sweep, size: int) -> None:
    """members with an `if` on an earlier result, and as many steps with one"""
    members = {"count": {"shell": 'echo 3 > "$NIGHTRUN_RESULT"'}}
    condition = "results.count is defined and date.year {} 2000"
    steps = [NOTHING | {"if": condition.format("<>"[number % 2])} for number in range(size)]
    members |= {f"m{number}": step | {"start": {"after": "count"}} for number, step in enumerate(steps)}
    jobs = {"chain": {"members": members}, "steps": {"steps": [members["count"] | {"name": "count"}, *steps]}}
    with sweep.work("apply"):
        sweep.apply({"jobs": jobs})
    for job in jobs:
        with sweep.work(job):
            sweep.wait(number := sweep.client.start(job))
        sweep.look("why", job, run=number)
        sweep.look("show", job, run=number)
        sweep.get("/runs/{run}", job, run=number)
        sweep.get("/jobs/{job}", job, job=job)


def _day(offset: int) -> str:
    return str(dt.datetime.now(dt.UTC).date() + dt.timedelta(days=offset))
