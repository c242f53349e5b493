"""Two real servers, of which one follows the other.

$NIGHTRUN_KILLS asks for more kills during the 1,000 raises than one of each server.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
from served import Served, free_port, until
from web_server import token_for

import nightrun
from nightrun.store.triggers import watches

RAISES = 1000
KILLS = int(os.environ.get("NIGHTRUN_KILLS", "2"))

# What is waited for, the event and parameter that are raised, and whether that resolves the wait.
TABLE = [
    ("-evtid SAP_TEST", None, None, False),
    ("-evtid SAP_TEST", "END_OF_JOB", None, False),
    ("-evtid SAP_TEST", "SAP_TEST", None, True),
    ("-evtid SAP_TEST", "SAP_TEST", "12345678", True),
    ("-evtid SAP_TEST -evtpar 12345678", "SAP_TEST", None, False),
    ("-evtid SAP_TEST -evtpar 12345678", "SAP_TEST", "12345678", True),
    ("-evtid SAP_TEST -evtpar 12345678", "SAP_TEST", "ABCDEFG", False),
]
PROGRAM = """
import nightrun

@nightrun.program
def note():
    with open("noted", "a") as file:
        file.write(f"{nightrun.current().event.param}\\n")
"""


class Servers:
    """`here` knows `there` twice: as V2 and as V3."""

    def __init__(self, folder):
        self.there = Served(folder / "there")
        self.token = token_for(self.there.client._call.database, "follower", "operator")
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        (folder / "here").mkdir()
        table = f'url = "{self.url}"\ntoken = {{from_env = "THERE_TOKEN"}}\n'
        (folder / "here" / "nightrun.toml").write_text(
            "work_processes = 2\n"
            + "".join(f"[workstations.V{n}]\n{table}xbpversion = {n}\n" for n in (2, 3))
        )
        self.here = Served(folder / "here")
        self.here.write("noting.py", PROGRAM)
        self.there.apply("jobs: {other: {run: 'true'}}")
        self.running = {}

    def start(self, side):
        if side is self.there:
            self.running[side] = side.begin("serve", "--port", self.port)
        else:
            self.running[side] = side.serve(env=os.environ | {"THERE_TOKEN": self.token})

    def follow(self, jobs, step="run: 'true'"):
        lines = (f"  {name}: {{start: {{follows: '{text}'}}, {step}}}\n" for name, text in jobs.items())
        self.here.apply("jobs:\n" + "".join(lines))

    def watch(self, job):
        with self.here.client._call.read() as tx:
            return watches.get(tx, job)

    def kill(self, side):
        """With its web process, which would otherwise finish the requests that it has."""
        instance = psutil.Process(self.running[side].pid)
        for process in [
            instance,
            *(each for each in instance.children() if "nightrun.web" in each.cmdline()),
        ]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.running[side].wait()

    def finished(self, job):
        return len(self.here.client.runs(job=job, status=["finished"], limit=5000))


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    made = Servers(tmp_path_factory.mktemp("across"))
    try:
        made.start(made.there)
        made.start(made.here)
        yield made
    finally:
        made.here.close()
        made.there.close()


@pytest.mark.parametrize("row", range(len(TABLE)))
def test_the_resolution_table(servers, row):
    """For both versions. Where the raise comes first, it resolves only the wait of version 3."""
    options, name, param, resolves = TABLE[row]
    here, there = servers.here.client, servers.there.client

    def raise_it():
        if name == "END_OF_JOB":
            there.wait(there.start("other"), timeout=60)
        elif name:
            there.raise_event(name, param)

    there.commit_events("SAP_TEST")
    early = {f"row{row}-early-{n}": f'V{n}::"{options}"' for n in (2, 3)}
    late = {f"row{row}-late-{n}": f'V{n}::"{options}"' for n in (2, 3)}
    servers.follow(early)
    raise_it()
    servers.follow(late)
    # Raises are fetched in order, so once this one is here, the one before has been judged.
    there.raise_event("SAP_TEST", "12345678")
    last = there.event_mark().last

    def has_caught_up(job):
        is_fetched = servers.watch(job).last_event >= last
        return is_fetched and here.why(here.runs(job=job, limit=1)[0].id).text.count("It waits for the event")

    def resolutions(job):
        until(lambda: has_caught_up(job))
        return len(here.runs(job=job)) - 2  # one run waits, and one is for the last raise

    assert [*map(resolutions, early | late)] == [resolves, resolves, False, resolves]
    for job in early | late:
        here.disable(job)


@pytest.mark.timeout(120 + 10 * KILLS)
def test_each_raise_starts_one_run_though_each_server_is_killed_in_turn(servers):
    here, there = servers.here, servers.there
    servers.follow({"load": 'V2::"-evtid LOAD -commit"'}, 'program: "noting:note"')
    share = RAISES // (KILLS + 1)

    def started():
        return [run for run in here.client.runs(job="load", limit=5000)[::-1] if run.ended]

    with nightrun.connect(servers.url, token=servers.token) as client, ThreadPoolExecutor(1) as raising:
        until(lambda: servers.watch("load").last_time is not None)
        client.event_mark()  # a client waits only for a server that it has reached before

        def raise_some(numbers):
            for number in numbers:
                client.raise_event("LOAD", str(number))

        for turn in range(KILLS):
            # The kill comes while raises are being made, fetched, run and committed.
            batch = raising.submit(raise_some, range(turn * share, (turn + 1) * share))
            until(lambda turn=turn: servers.finished("load") > turn * share, 60)
            side = (there, here)[turn % 2]
            servers.kill(side)
            servers.start(side)
            batch.result()
        raise_some(range(KILLS * share, RAISES))

    until(lambda: [each.state for each in there.client.events("LOAD", limit=1)] == ["committed"], 90)
    until(lambda: [run.status for run in here.client.runs(job="load", limit=2)] == ["released", "finished"])
    runs = started()
    assert [here.client.show(run.id).event.param for run in runs] == [*map(str, range(RAISES))]
    assert [each.state for each in there.client.events("LOAD", limit=5000)] == ["committed"] * RAISES
    # A run that was active at a kill is lost, and not started again.
    noted = (here.folder / "noted").read_text().split()
    lost = {str(index) for index, run in enumerate(runs) if run.status != "finished"}
    assert len(noted) == len(set(noted))
    assert {*noted, *lost} == {*map(str, range(RAISES))}
    assert len(lost) <= KILLS // 2
