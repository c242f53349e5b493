"""A change with an Idempotency-Key is made once."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from round_trips import RoundTrips
from starlette.requests import Request
from web_server import token_for

from nightrun import Unavailable
from nightrun.operations.call import Call
from nightrun.store.administration import audit, requests
from nightrun.web.api.once import once

WORK = {"program": "work:ok"}


def post(http, path, body=None, key="k"):
    return http.post(path, json=body, headers={"idempotency-key": key})


def test_repeats_get_the_first_answer_even_when_they_come_at_once(system, http):
    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(lambda _: post(http, "/runs", WORK).json(), range(16)))
    (run,) = system.runs()
    assert answers == [run.id] * 16

    first = post(http, f"/runs/{run.id}/cancel", key="c")
    assert post(http, f"/runs/{run.id}/cancel", key="c").json() == first.json()
    assert post(http, f"/runs/{run.id}/cancel", key="other").status_code == 409


@pytest.mark.databases("sqlite")
def test_a_key_belongs_to_one_user_and_one_request(system, http):
    assert post(http, "/runs", {"program": "work:none"}).status_code == 400  # which does not use it up
    first = post(http, "/runs", WORK).json()
    assert "another request" in post(http, "/runs", {"program": "work:fail"}).text
    assert post(system.web.http(token_for(system.database, "bob")), "/runs", WORK).json() == first + 1


def test_change_and_answer_are_stored_together_or_not_at_all(system, http, monkeypatch):
    def fail(*_):
        raise Unavailable("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(requests, "set_answer", fail)
        assert post(http, "/runs", WORK).status_code == 503
    assert system.runs() == []
    assert [post(http, "/runs", WORK).json()] == [run.id for run in system.runs()]


def test_a_key_is_forgotten_after_a_day(system, http):
    first = post(http, "/runs", WORK).json()
    for hours, is_kept in ((23, True), (2, False)):
        system.clock.advance(hours=hours)
        with system.database.transaction("append") as tx:
            requests.forget_old(tx, 10)
        assert (post(http, "/runs", WORK).json() == first) is is_kept


@pytest.mark.databases("sqlite")
def test_a_repeat_gets_the_first_answer_even_if_that_was_a_refusal_or_would_be_one_now(system):
    system.apply("jobs: {payroll: {protected: true, program: 'work:block'}}")
    system.client.add_user("olga", role="operator")
    system.client.set_password("olga", "correct horse")
    http = system.web.http(system.client.create_token("olga"))
    change = {"current": "correct horse", "new": "battery staple"}
    assert [post(http, "/change-password", change, key).status_code for key in "aab"] == [204, 204, 403]

    system.start()
    system.client.start("payroll")
    system.settle()
    for _ in range(2):
        answer = post(http, "/runs/payroll/kill", {"reason": "wrong month"})
        assert (answer.status_code, "Another user must approve" in answer.text) == (409, True)
    assert len(system.client.audit(action="ask to kill")) == 1


def test_a_repeat_stops_at_a_change_that_reads_nothing(system):
    request, done = Request({"type": "http", "headers": [(b"idempotency-key", b"k")], "raw_path": b"/"}), []

    def task(call):
        with call.append() as tx:
            audit.add(tx, "test", "system")
        done.append("what no rollback undoes")
        return b"1"

    call = Call(system.database, system.home, "ada")
    assert [once(call, request, b"", task, secret=False) for _ in range(2)] == [b"1", b"1"]
    assert len(done) == len(system.client.audit(action="test")) == 1


@pytest.mark.databases("postgres")
def test_the_token_and_the_key_cost_a_submit_one_round_trip_each(system, http, monkeypatch):
    monkeypatch.setattr("nightrun.store.postgres.transaction._CLOCK_SECONDS", 3600)
    post(http, "/runs", WORK, "first")
    trips = RoundTrips(monkeypatch)
    assert post(http, "/runs", WORK).status_code == 200
    assert trips.count == 3
