"""A load and a report that follows it, and ways to live through their nights."""

import datetime as dt
import json

from nightrun.store.work import runs

# It fails without the file `input`, and is active for as long as the file `gate` is missing.
LOAD = 'steps: [{program: "work:block"}, {program: "work:need", params: {file: input}}]'


def jobs(load, report, both=""):
    return f"""
        jobs:
          load: {{start: {{{load}}}, {LOAD}, {both}}}
          report: {{start: {{{report}}}, program: "work:ok", {both}}}
    """


def begin(system, load, report, both="", at="2027-03-01 12:00"):
    load, report = (f'time: "{each}"' if each[0].isdigit() else each for each in (load, report))
    system.write("input", "")
    system.write("gate", "")
    system.clock.set(at)
    applied = system.apply(jobs(load, report if "after" in report else f"{report}, after: load", both))
    system.start(work_processes=4)
    return applied


def live(system, until):
    """Stop at each due time on the way, as a running instance does."""
    end = dt.datetime.fromisoformat(until).replace(tzinfo=dt.UTC)
    system.settle()
    while True:
        dues = [run.due for run in system.runs() if run.due and run.due.timestamp() > system.clock.now]
        later = dt.datetime.fromtimestamp(system.clock.now, dt.UTC) + dt.timedelta(days=1)
        system.at(min([end, later, *dues]).isoformat())
        if system.clock.now == end.timestamp():
            return


def remove(system, name):
    (system.folder / name).unlink()


def nights(system, job="report"):
    """Each run that has ended: its date, how it went, and the due time of the run that it took."""
    ended = [run for run in system.runs(job) if run.ended]
    return [(f"{run.date:%d}", str(run.reason or run.status), taken_by(system, run)) for run in ended]


def taken_by(system, run):
    with system.database.transaction("read") as tx:
        event = runs.get(tx, run.id).event
    return event and f"{dt.datetime.fromtimestamp(json.loads(event)['due'], dt.UTC):%d %H:%M}"
