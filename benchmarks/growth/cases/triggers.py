"""What starts runs: events, files, other jobs, calendars and modes."""

import datetime as dt
from pathlib import Path

from benchmarks.growth.cases.ageing import delete_ended_runs
from benchmarks.growth.cases.sample_jobs import NOOP, NOTHING, in_hours, numbered
from benchmarks.growth.sweep import Sweep
from benchmarks.running import expect
from nightrun.model.follows.messages import EventWait


def events(sweep: Sweep, size: int) -> None:
    """events in a burst, and runs that wait for events"""
    client = sweep.client
    defined = {f"E{number}": {"description": "A plant is done."} for number in range(size)}
    sweep.apply({"events": defined, "jobs": {"listener": NOTHING | {"start": {"event": "TICK"}}}})
    with sweep.work("one listener"):
        _raise(sweep, "TICK", size)
        sweep.wait_for_count(size, job="listener", status="finished")
    with sweep.work("one raise"):
        waiting = client.submit_many(NOOP, numbered(size), event="GO")
        client.raise_event("GO")
        sweep.wait(waiting[-1])
    waiting = [client.submit(**NOTHING, event="ITEM", event_param=str(number)) for number in range(size)]
    sweep.look("why", run=waiting[-1])
    sweep.look("events", name="TICK", limit=size)
    sweep.look("next_events", name="TICK", limit=size)
    sweep.look("event_definitions")
    sweep.get("/events")
    sweep.get("/")
    with sweep.same_work():
        sweep.look("raise_event", name="ITEM", param="other")
        sweep.look("event_mark")
        sweep.command("sapevt", "ITEM", "-p", "other")
        sweep.command("wait", "--event", "TICK", "--history", label="event")
    with sweep.work("one for each"):
        _raise(sweep, "ITEM", size)
        sweep.wait(waiting[-1])
    sweep.command("r3batch", "-t", "PI", "-c", "LOCAL", "--", " -t CE -evtid TICK")

    waits = [EventWait(name="ITEM", param=str(number), since=0) for number in range(size)]
    sweep.look("followed_events", waits=waits)
    sweep.look("keep_events", follower="far", waits=waits)
    sweep.look("followers")
    for _, via in sweep.interfaces("forget_follower"):
        client.keep_events("far", waits)
        via("forget_follower", follower="far")
    client.reorganise_events(older_than="1ms")
    for _, via in sweep.interfaces():
        _raise(sweep, "E0", size)
        via("commit_events", name="E0")
        via("reorganise_events", older_than="1ms")
        expect("events that are left", len(client.events("E0")) <= 1, True)


def _raise(sweep: Sweep, name: str, count: int) -> None:
    for number in range(count):
        sweep.client.raise_event(name, str(number))


def files(sweep: Sweep, size: int) -> None:
    """files that arrive at once"""
    Path("in").mkdir()
    arrived = [Path(f"in/{number}.csv") for number in range(size)]
    sweep.apply({"jobs": {"load": NOTHING | {"start": {"file": {"path": "in/*.csv", "stable": "1s"}}}}})
    with sweep.work("load"):
        for path in arrived:
            path.write_text("1\n")
        sweep.wait_for_count(size, job="load", status="finished")
    sweep.look("why", run=sweep.latest("load"))
    delete_ended_runs(sweep)
    for turn, (_, via) in enumerate(sweep.interfaces("forget_files")):
        for path in arrived[turn::2]:
            path.unlink()
        expect("files forgotten", via("forget_files") >= size // 3, True)


def successors(sweep: Sweep, size: int) -> None:
    """jobs that each come after the one before"""
    jobs = {f"job{number}": NOTHING | {"start": {"after": f"job{number - 1}"}} for number in range(1, size)}
    first = NOTHING | {"start": {"time": in_hours(6)}, "timezone": "UTC"}
    jobs[last := f"job{size - 1}"]["deadline"] = "2h"
    with sweep.work("apply"):
        sweep.apply({"jobs": {"job0": first, **jobs}})
    sweep.look("forecast")
    sweep.look("why", run=last)
    sweep.get("/jobs/{job}", job=last)
    sweep.get("/")
    with sweep.work("start to end"):
        sweep.client.start("job0")
        sweep.wait_for_count(1, job=last, status="finished")


def timetables(sweep: Sweep, size: int) -> None:
    """modes, calendars, closed days of a calendar, and days to catch up on"""
    today = dt.date.today()
    days = [str(today - dt.timedelta(days=back)) for back in range(1, 2 * size + 1)]
    calendars = {f"plant{number}": {"closed": days[number : number + 5]} for number in range(size)}
    calendars["de"] = {"holidays": "DE-BY", "closed": days[::2]}
    modes = {f"mode{n}": {"from": "{:02}:{:02}".format(*divmod(7 * n, 60))} for n in range(size)}
    job = NOTHING | {"start": {"time": "03:00"}, "target": "absent"}
    jobs = {name: job for name, _ in sweep.interfaces("backfill")}
    jobs["workdays"] = job | {"calendar": "de", "start": {"cron": "0 3 * * *", "on_closed_day": "next"}}
    sweep.apply({"calendars": calendars, "modes": modes, "jobs": jobs})
    sweep.look("calendar", name="de", year=today.year)
    sweep.get("/calendars", name="de")
    sweep.look("forecast", job="workdays", count=size)
    sweep.look("modes")
    sweep.get("/modes")
    for _, via in sweep.interfaces():
        via("switch_mode", "switch", name="mode1")
        via("follow_timetable")
    sweep.client.switch_mode("mode1")
    sweep.command("mode", "--timetable", label="timetable")
    for name, via in sweep.interfaces("backfill"):
        via("backfill", "backfill", job=name, from_=days[size - 1], to=days[0])
