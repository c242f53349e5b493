"""Long polls and streams, and that nothing slow holds up the rest."""

import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from served import until

from nightrun.client import remote
from nightrun.client.local import Client
from nightrun.store.reports import change_counters


@pytest.fixture
def threads():
    with ThreadPoolExecutor(60) as pool:
        yield pool


def count_calls(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)

    def counted(*args, **kwargs):
        result = function(*args, **kwargs)
        calls.append(args)
        return result

    monkeypatch.setattr(owner, name, counted)
    return calls


def test_waiters_share_one_look_and_hold_no_thread(system, http, threads, monkeypatch):
    numbers = system.client.submit_many("work:ok", [{}] * 40)
    looks = count_calls(monkeypatch, change_counters, "read")
    waiting = [threads.submit(http.get, f"/runs/{number}/wait") for number in numbers]
    until(lambda: looks and len(looks[-1][1]) == 40)
    transactions, before = count_calls(monkeypatch, system.database, "transaction"), len(looks)
    until(lambda: len(looks) >= before + 3)
    assert len(transactions) <= len(looks) - before + 1
    assert len(http.get("/runs").json()) == 40
    system.start()
    system.settle()
    assert [each.result().json()["status"] for each in waiting] == ["finished"] * 40


def test_waiting_for_the_next_event(system, threads, monkeypatch):
    client, looks = system.web.connect(), count_calls(monkeypatch, change_counters, "read")
    client.raise_event("GO", "old")
    (old,) = client.next_events("GO")
    assert client.next_events("GO", after=old.id, timeout=0.01) == []
    named = threads.submit(client.next_events, "GO", "new", after=old.id, timeout=30)
    whichever = threads.submit(client.next_events, after=old.id, timeout=30)
    until(lambda: looks and len(looks[-1][1]) == 2)
    client.raise_event("GO", "other")
    assert [event.param for event in whichever.result(20)] == ["other"]
    client.raise_event("GO", "new")
    assert [event.param for event in named.result(20)] == ["new"]


@pytest.mark.databases("sqlite")
def test_a_long_wait_takes_several_requests(system, threads, monkeypatch):
    monkeypatch.setattr(remote, "LONGEST_WAIT", 0.01)
    system.client.submit("work:ok", name="slow")
    asked = count_calls(monkeypatch, httpx.Client, "send")
    waiting = threads.submit(system.web.connect().wait, "slow")
    until(lambda: len(asked) > 3)
    system.client.cancel("slow")
    assert waiting.result(20).reason == "withdrawn"


def test_a_followed_spool_is_exact_and_never_a_page(system, http):
    script = r"printf '<script>\377'; until test -e gate; do sleep 0.01; done; head -c 3000000 /dev/zero"
    number = system.client.submit(run=["sh", "-c", script])
    system.start()
    system.until(lambda: system.client.spool(number))
    assert http.get(f"/runs/{number}/spool").content == b"<script>\xff"
    with http.stream("GET", f"/runs/{number}/spool?follow=true") as answer:
        pieces = answer.iter_raw()
        assert next(pieces) == b"<script>\xff"
        system.open_gate()
        assert b"".join(pieces) == bytes(3_000_000)
    assert answer.headers["content-type"] == "application/octet-stream"
    assert answer.headers["content-disposition"].startswith("attachment")
    assert answer.headers["x-content-type-options"] == "nosniff"


@pytest.mark.databases("sqlite")
def test_changes_that_hang_do_not_hold_up_reading(system, http, threads, monkeypatch):
    hanging, over = [], threading.Event()
    monkeypatch.setattr(Client.pause, "function", lambda call: hanging.append(call) or over.wait(60))
    pauses = [threads.submit(http.post, "/pause") for _ in range(30)]
    try:
        until(lambda: len(hanging) >= 16)
        assert http.get("/runs").json() == []
        assert http.get(f"{system.web.url}/healthz").is_success
    finally:
        over.set()
    assert {each.result().status_code for each in pauses} == {204}
