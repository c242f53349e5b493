"""What a step asks of the database waits for as long as its run lives, and happens once."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count

import pytest
from harness import System
from postgres_server import DROP_CONNECTIONS, execute
from proxy import Proxy
from served import until

from nightrun import Unavailable
from nightrun.client.local import Client
from nightrun.operations.as_run import open_as_run
from nightrun.operations.call import Call
from nightrun.store.administration import system as system_row

# After `cut`, so many transactions of the work process lose their connection once they have begun.
_PROGRAMS = """
import os, socket
import nightrun
from nightrun.store.postgres.transaction import Connection

send = Connection._exchange


def cut_and_send(self, wire, statements, seconds):
    if not statements[0][0].startswith(b"BEGIN") and budget:
        budget.pop()
        with open("cuts", "a") as file:
            file.write("x")
        with socket.socket(fileno=os.dup(wire.socket)) as same:
            same.shutdown(socket.SHUT_RDWR)
    return send(self, wire, statements, seconds)


budget = []


def cut(times):
    budget[:] = range(times)
    Connection._exchange = cut_and_send


@nightrun.program
def documents():
    with open("planned", "a") as file:
        file.write("x")
    cut(2)
    return [{"document": number} for number in range(3)]


@nightrun.program
def part(document: nightrun.Selection[int]):
    print("part")


@nightrun.program
def task(document: int):
    with open("done", "a") as file:
        file.write(str(document))
    if document == 1:
        cut(2)


@nightrun.program
def parent():
    run = nightrun.current()
    for ask in (
        lambda: run.submit_many("work:ok", ({"value": value} for value in "ab"), name="child"),
        lambda: run.raise_event("DONE"),
        lambda: run.attach(b"data", "file"),
    ):
        cut(2)
        ask()
"""


@pytest.fixture
def proxy(postgres_url):
    with Proxy(postgres_url) as started:
        yield started


@pytest.fixture
def proxied(tmp_path, proxy):
    with closing(System(tmp_path / "home", proxy.url)) as made:
        made.write("cutting.py", _PROGRAMS)
        yield made


def test_a_parallel_step_whose_connection_breaks_plans_and_starts_once(proxied):
    proxied.apply("""
        jobs:
          split:
            program: cutting:part
            parallel:
              {at_once: 2, split: document, workload_per_job: 1, spool: always,
               worklist: {program: "cutting:documents"}}
    """)
    number = proxied.client.start("split")
    proxied.start()
    proxied.until(lambda: proxied.client.get(number).ended)
    assert [run.status for run in proxied.runs()] == ["finished"] * 4
    assert proxied.client.spool(number) == b"part\n" * 3
    assert [(proxied.folder / name).read_text() for name in ("planned", "cuts")] == ["x", "xx"]


def test_a_tree_job_whose_connection_breaks_loads_and_does_each_task_once(proxied):
    proxied.apply("""
        trees:
          big: {activities: {copy: {program: "cutting:task", tasks: {program: "cutting:documents"}}}}
    """)
    tree = proxied.client.tree_create("big")
    (number,) = proxied.client.tree_execute(tree)
    proxied.start()
    proxied.until(lambda: proxied.client.get(number).ended)
    assert [task.status for task in proxied.client.tree_tasks(tree, "copy")] == ["finished"] * 3
    files = [(proxied.folder / name).read_text() for name in ("planned", "done", "cuts")]
    assert files == ["x", "012", "xxxx"]


def test_a_program_s_calls_are_repeated_and_count_once(proxied):
    number = proxied.client.submit("cutting:parent")
    proxied.start()
    proxied.until(lambda: proxied.client.get(number).ended)
    assert [run.status for run in proxied.runs()] == ["finished"] * 3
    assert [event.name for event in proxied.client.events()].count("DONE") == 1
    assert proxied.client.file(number, "file") == b"data"
    assert (proxied.folder / "cuts").read_text() == "x" * 6


def test_a_lost_answer_is_asked_for_until_the_server_is_back(proxied, proxy):
    def lose_and_refuse():
        proxy.refusing, proxy.loses_commit = True, lambda: False
        return True

    database, home = open_as_run(proxied.folder)
    with Client(Call(database, home)) as client, ThreadPoolExecutor() as threads:
        database.timeouts.lock, proxy.loses_commit, before = 0.05, lose_and_refuse, proxy.connections
        submitted = threads.submit(client.submit, "work:ok")
        until(lambda: submitted.done() or proxy.connections > before + 6)
        proxy.refusing = False
        assert [submitted.result()] == [run.id for run in proxied.runs()]


def test_the_wait_for_a_server_ends_when_the_run_is_stopped(proxied, proxy):
    asked = count()
    database, home = open_as_run(proxied.folder, lambda: next(asked) < 2)
    database.timeouts.lock, proxy.refusing = 0.05, True
    with Client(Call(database, home)) as client, pytest.raises(Unavailable, match="cannot connect"):
        client.pause()
    assert next(asked) > 2


def test_a_locked_database_is_waited_for_past_the_timeout(system):
    asked = []
    database, home = open_as_run(system.folder, lambda: not asked.append(True))
    database.timeouts.lock = 0.05
    with Client(Call(database, home)) as client, ThreadPoolExecutor() as threads:
        with system.database.transaction("write"):
            paused = threads.submit(client.pause)
            until(lambda: paused.done() or len(asked) > 2)
        paused.result()
    assert system.client.status().paused


def test_nothing_is_repeated_once_a_part_of_it_is_stored(proxied, postgres_url):
    def revise_twice():
        for breaks in (False, True):
            with database.transaction("write") as tx:
                system_row.revise(tx)
                if breaks:
                    execute(postgres_url, DROP_CONNECTIONS)

    asked = count()
    database, _ = open_as_run(proxied.folder, lambda: next(asked) < 3)
    with closing(database), pytest.raises(Unavailable, match="Nothing was changed"):
        database.repeated(revise_twice)
    assert execute(postgres_url, "SELECT revision FROM nightrun_state.system") == [(1,)]
