"""Over a year with its clock changes, the lifecycle starts exactly what the forecast lists."""

import datetime as dt
import json
import random
from math import inf

import pytest
from harness import claim

from nightrun.lifecycle.advance import BATCH, advance
from nightrun.lifecycle.record import record
from nightrun.model.messages import Report
from nightrun.model.state import InstanceRecord
from nightrun.store.work import queue

ZONES = {
    "Europe/Berlin": "DE-BY",
    "America/New_York": "NYSE",
    "Australia/Lord_Howe": "AU-NSW",
    "America/Santiago": "CL",
}
INSTANCE = InstanceRecord("one", "token", "host", 1, 0, work_processes=64, reserved_for_a=0)
WORK = {"run": "true"}


def random_jobs(dice):
    """Their times lie in and around the hours in which these zones change their clocks."""

    def time():
        return f"{dice.choice([23, 0, 1, 2, 2, 3]):02}:{dice.choice([0, 15, 30, 45]):02}"

    def rule():
        return {"on_closed_day": dice.choice(["skip", "previous", "next", "run"])}

    starts = [
        {"time": time(), "on_closed_day": "run"},
        {"time": time(), "until": f"2027-{dice.randint(4, 12)}-15", **rule()},
        {"workday": dice.choice([1, 3, 22, -1, -2]), "time": time(), "every": dice.choice(["1mo", "3mo"])},
        {"at": f"2027-03-{dice.randint(26, 31)} {time()}", "every": "1mo", **rule()},
        {"at": f"2027-03-07 {time()}", "every": "1w", "on_closed_day": dice.choice(["previous", "next"])},
        {"cron": "*/30 23,0-2 1-14,25-31 3,4,9-11 */7", "on_closed_day": "run"},
        {"cron": f"30 0,2 {dice.randint(1, 28)} * sat", **rule()},
        {"every": f"{dice.randint(25, 90)}h", **rule()},
        {"every": f"{dice.choice([5, 7, 11])}h", "time": time(), "window": "23:30-02:30", **rule()},
    ]
    jobs = {f"job-{index}": {"calendar": "c", "start": start, **WORK} for index, start in enumerate(starts)}
    members = {"first": WORK, "second": {"start": {"after": "first", "time": time()}, **WORK}}
    return jobs | {
        "chain": {"start": {"after": "job-4"}, "members": members},
        "late": {"start": {"after": "job-3", "window": f"{time()}-05:00"}, **WORK},
    }


def turn(tx):
    """As a dispatcher whose runs take no time. Give when to look again."""
    while True:
        advance(tx, woken := queue.woken(tx, BATCH))
        claimed = claim(tx, INSTANCE, range(INSTANCE.work_processes), {})
        record(tx, [Report(run.id) for run in claimed], {run.id: run.claim for run in claimed})
        if not (woken or claimed):
            return None if (wake_at := queue.next_wake(tx)) == inf else wake_at


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize("zone", ZONES)
def test_what_starts_is_what_was_forecast(system, zone):
    jobs = {name: job | {"timezone": zone} for name, job in random_jobs(random.Random(zone)).items()}
    system.apply(json.dumps({"calendars": {"c": {"holidays": ZONES[zone]}}, "jobs": jobs}))
    end = dt.datetime(2028, 3, 1, 12, tzinfo=dt.UTC)
    promised = system.client.forecast(to=end)

    while system.clock.now <= end.timestamp() + 3 * 86400:
        with system.database.transaction("write") as tx:
            wake_at = turn(tx)
        system.clock.now = wake_at

    ran = [run for run in system.client.runs(limit=10_000) if run.due and run.due <= end]
    assert {run.status for run in ran} == {"finished"}
    assert len(ran) > 600
    assert sorted((run.job, run.due.timestamp(), run.date, run.started.timestamp()) for run in ran) == sorted(
        (each.job, each.due.timestamp(), each.date, each.start.timestamp()) for each in promised
    )
