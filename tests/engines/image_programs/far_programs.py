"""Programs for the steps of test_programs.py. The tests' Python image has this folder mounted."""

import datetime as dt
import logging
import os
import sys
import time
from pathlib import Path

import nightrun
from nightrun import current


@nightrun.program
def facts(day: dt.date, count: int = 1):
    run = current()
    print("listed", os.environ["KEY"])
    logging.info("aside")
    run.progress(1, 2)
    run.set_return_code(4)
    return {
        "id": run.id,
        "job": run.job,
        "same": day == run.date,
        "count": count,
        "has": os.getenv("PRIVATE"),
    }


@nightrun.program
def ends(how: str):
    if how == "skip":
        raise nightrun.Skip("Nothing today.")
    if how == "exit":
        sys.exit(3)
    if how == "crash":
        os._exit(9)
    if how == "large":
        return "x" * 1_048_570
    if how == "submit":
        current().submit(ends, {"how": "skip"})
    raise ValueError("first " + "ü\n" * 100_000 + "last")


@nightrun.program
def patient():
    print("begun")
    while not current().stopping:
        time.sleep(0.02)
    print("bye")


@nightrun.program
def customers():
    return [{"customer": f"c{number}"} for number in range(4)]


@nightrun.program
def bill(customer: nightrun.Selection[str]):
    print(*(each for each in ("c0", "c1", "c2", "c3") if each in customer))


@nightrun.program
def bill_but_one(customer: nightrun.Selection[str] = nightrun.Selection[str](["!c2"])):  # noqa: B008
    bill(customer)


@nightrun.program
def child(number: int = 0):
    print("child", number)
    return [sys.orig_argv[3], os.getenv("KEY") == "canary-4711", os.getenv("DAY")]


def _wait_for(name):
    print("waiting for", name)
    while not Path(name).exists():
        time.sleep(0.02)


@nightrun.program
def parent():
    run = current()
    run.progress(1, 4, "working")
    first = run.submit(child, {"number": 1})
    run.client().wait(first)
    run.submit_many(child, [{"number": 2}], after=first)
    _wait_for("gate")
    run.attach(b"\xff\0", "raw.bin")
    run.raise_event("DONE", "today")
    sent = [run.send(b"due", to="ann@example.com", name="bill.txt", key=7) for _ in range(2)]
    listed = len(run.client().runs(parent=run.id))
    return [run.client().spool(first).decode(), listed, sent, run.submit(child, detached=True)]


@nightrun.program
def refused(other: int):
    run, causes = current(), []
    Path("token").write_text(run._api.token)
    print(run._api.token)
    for attempt in (
        lambda: run.client().pause(),
        lambda: run.client().get(other),
        lambda: run.client().runs(),
        lambda: run.submit(child, after=other),
        lambda: run.submit(child, target="one"),
        lambda: run.submit(
            bill, parallel={"split": "customer", "worklist": {"program": "far_programs:customers"}}
        ),
        lambda: run.raise_event("CHOOSE", "true"),
        lambda: run.submit(child, {"number": os.environ["KEY"]}),
        lambda: run.attach(b"", os.environ["KEY"]),
        lambda: run.attach(os.environ["KEY"].encode(), "key.txt"),
    ):
        try:
            attempt()
        except nightrun.NightrunError as error:
            causes.append(str(error))
    run.submit("imported:anything", detached=True)
    _wait_for("gate")
    return causes
