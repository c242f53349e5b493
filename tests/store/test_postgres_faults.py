"""Clients of a PostgreSQL that drops connections, loses answers, freezes or stands behind a pooler."""

import os
import select
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from harness import System
from postgres_server import DROP_CONNECTIONS, execute
from proxy import COMMITTED, Proxy
from served import until

from nightrun import Unavailable
from nightrun.operations.as_run import open_as_run
from nightrun.store.administration import system as system_row
from nightrun.store.opening import open_database
from nightrun.store.postgres.wire import Wire


@pytest.fixture
def proxy(postgres_url):
    with Proxy(postgres_url) as started:
        yield started


@pytest.fixture
def system(tmp_path, proxy):
    with closing(System(tmp_path / "home", proxy.url)) as made:
        made.client.submit("work:ok", name="first")
        yield made


def test_a_dropped_idle_connection_goes_unnoticed(system, postgres_url):
    for ask in (lambda: system.client.submit("work:ok"), system.client.pause, system.client.runs):
        execute(postgres_url, DROP_CONNECTIONS)
        ask()
    assert len(system.runs()) == 2


def test_a_client_waits_for_a_server_that_restarts(system, postgres):
    postgres.stop()
    with ThreadPoolExecutor() as threads:
        submitted = threads.submit(system.client.submit, "work:ok")
        postgres.start()
        assert submitted.result() == system.runs()[1].id


def test_a_step_that_first_needs_the_database_while_it_is_away_waits_for_it(system, proxy):
    """As a tree's job and a parallel step do, and a program that submits or sends."""
    before, proxy.refusing = proxy.connections, True
    with ThreadPoolExecutor() as threads:
        opening = threads.submit(open_as_run, system.folder)
        until(lambda: opening.done() or proxy.connections > before + 3)
        proxy.refusing = False
        with closing(opening.result()[0]) as database, database.transaction("read") as tx:
            assert tx.rows("SELECT job FROM runs") == [("first",)]


@pytest.mark.parametrize("lost", [1, 3])
def test_a_commit_whose_answer_is_lost_counts_once(system, proxy, lost):
    client, numbers = system.client, [1]
    for submit in (
        lambda: [client.submit("work:ok")],
        lambda: client.submit_many("work:ok", [{}] * 3),
        lambda: [client.submit("work:ok", after=1)],
    ):
        proxy.lose_commits(lost)
        numbers += submit()
    assert proxy.lost == 3 * lost
    assert [run.id for run in system.runs()] == numbers


def test_a_submit_that_arrives_late_does_not_count_beside_its_repetition(system, proxy, monkeypatch):
    monkeypatch.setattr("nightrun.store.postgres.transaction._CLOCK_SECONDS", 3600)
    proxy.hold_request()
    number = system.client.submit("work:ok", name="first")
    assert COMMITTED not in proxy.deliver_held()
    assert [run.id for run in system.runs()] == [1, number]


def test_a_commit_that_never_arrived_is_reported_as_such(system, proxy):
    def change():
        with system.database.transaction("write") as tx:
            system_row.revise(tx)
            proxy.hold_request()

    with pytest.raises(Unavailable, match="Nothing was changed"):
        change()
    assert COMMITTED not in proxy.deliver_held()
    with system.database.transaction("read") as tx:
        assert system_row.read(tx).revision == 0


def test_a_commit_whose_fate_cannot_be_learnt_says_so(system, proxy):
    def lose_and_refuse():
        proxy.refusing = True
        return True

    system.database.timeouts.lock, proxy.loses_commit = 0.2, lose_and_refuse
    with pytest.raises(Unavailable, match="not known whether the change was stored"):
        system.client.submit("work:ok")


def test_nobody_hangs_on_a_frozen_server(system, proxy):
    system.database.timeouts.answer, proxy.silent = 0.1, True
    with pytest.raises(Unavailable, match="has not answered"):
        system.client.runs()
    system.database.timeouts.answer, proxy.silent = 60, False
    assert len(system.runs()) == 1


@pytest.mark.parametrize("while_receiving", [False, True])
def test_a_frozen_holder_of_the_write_lock_is_put_out(postgres_url, while_receiving):
    def can_write():
        try:
            with other.transaction("write"):
                return True
        except Unavailable:
            return False

    def freeze():
        with frozen.transaction("write") as tx:
            system_row.revise(tx)
            if while_receiving:
                tx._wire._send([(b"SELECT repeat('x', 1000000) FROM generate_series(1, 500)", [], None)])
                select.select([tx._wire.socket], [], [], 30)
            until(can_write)

    with closing(open_database(postgres_url)) as frozen, closing(open_database(postgres_url)) as other:
        frozen.timeouts.idle_transaction = other.timeouts.idle_transaction = 0.5
        other.timeouts.lock = 0.1
        with pytest.raises(Unavailable, match="Nothing was changed"):
            freeze()
        with other.transaction("read") as tx:
            assert system_row.read(tx).revision == 0


def test_it_works_through_pgbouncer_and_leaves_nothing_in_a_session(postgres, postgres_url, tmp_path):
    with postgres.pgbouncer(postgres_url) as url, closing(System(tmp_path, url)) as system:
        system.start("one"), system.start("two")
        with ThreadPoolExecutor(4) as threads:
            numbers = list(threads.map(lambda _: system.client.submit("work:ok"), range(40)))
        system.client.submit_many("work:ok", [{}] * 1500, event="NEVER")
        numbers.append(system.client.submit(run=["echo", "last"], after=numbers))
        system.until(lambda: system.client.get(numbers[-1]).ended)
        assert system.statuses(numbers) == ["finished"] * 41
        assert system.client.spool(numbers[-1]) == b"last\n"
        left = (
            "SELECT name FROM pg_prepared_statements UNION ALL SELECT pg_listening_channels() "
            "UNION ALL SELECT name FROM pg_settings WHERE source = 'session' AND setting <> reset_val "
            "AND name NOT IN ('application_name', 'client_encoding')"
        )
        assert [execute(url, left) for _ in range(4)] == [[]] * 4


def test_a_connection_lost_while_several_statements_are_out_neither_drops_nor_repeats_a_step(
    postgres_url, tmp_path, monkeypatch
):
    send, pipelined = Wire._send, []

    def send_and_cut(wire, statements):
        sent = send(wire, statements)
        if len(statements) > 2 and wire in (each.tx._wire for each in dispatcher._database._pool):
            pipelined.append(statements)
            if len(pipelined) % 7 == 0:
                with socket.socket(fileno=os.dup(wire.socket)) as same:
                    same.shutdown(socket.SHUT_RDWR)
        return sent

    with closing(System(tmp_path, postgres_url)) as system:
        steps = ", ".join(f"{{shell: echo {name}$NIGHTRUN_RUN | tee -a trace}}" for name in "ab")
        system.apply(f"jobs: {{job: {{overlap: allow, steps: [{steps}]}}}}")
        numbers = [system.client.start("job") for _ in range(8)]
        dispatcher = system.start().dispatcher
        monkeypatch.setattr(Wire, "_send", send_and_cut)
        system.until(lambda: system.outcomes("job") == ["finished"] * 8)
        assert len(pipelined) >= 7
        assert [system.client.spool(n) for n in numbers] == [b"a%d\nb%d\n" % (n, n) for n in numbers]
        assert len((system.folder / "trace").read_text().split()) == 16
