"""Submitting from Python."""

import datetime as dt
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import pytest

import nightrun
from nightrun import BadInput


def test_a_run_gives_its_result_and_its_figures(system):
    system.start()
    number = system.client.submit("work:ok", {"value": "42 invoices"})
    system.settle()
    run = system.client.wait(number)
    assert (run.job, run.status, run.result, run.user, run.instance) == (
        "work:ok",
        "finished",
        "42 invoices",
        "ada",
        "one",
    )
    assert run.date == dt.date(2027, 3, 1)
    assert run.peak_memory > 0


def test_wait_gives_cancelled_runs_too_and_raises_only_for_time(system):
    number = system.client.submit("work:fail")
    with pytest.raises(TimeoutError, match="still ready"):
        system.client.wait(number, timeout=0.01)
    system.start()
    system.settle()
    assert system.client.wait(number).failed
    assert "ValueError: it went wrong" in system.client.show(number).dump


def test_many_come_back_in_order(system):
    numbers = system.client.submit_many("work:ok", ({"value": f"v{place}"} for place in range(200)))
    system.start()
    system.settle()
    assert [system.client.get(number).result for number in numbers] == [f"v{place}" for place in range(200)]


def test_one_bad_set_stops_all(system):
    with pytest.raises(BadInput, match=r"set 2 of 3.*no parameter 'valeu'"):
        system.client.submit_many("work:ok", [{}, {"valeu": "x"}, {}])
    assert system.runs() == []


def test_a_key_makes_one_run_until_it_is_cancelled(system):
    first = system.client.submit("work:ok", {"value": "a"}, key="bill")
    assert system.client.submit("work:ok", {"value": "a"}, key="bill") == first
    with pytest.raises(BadInput, match=f"belongs to run {first}"):
        system.client.submit("work:ok", {"value": "b"}, key="bill")
    with nightrun.connect(system.folder) as other_user:
        assert other_user.submit("work:ok", {"value": "a"}, key="bill") != first

    system.client.cancel(first)
    restarted = system.client.restart(first).id
    assert system.client.submit("work:ok", {"value": "a"}, key="bill") == restarted
    system.client.cancel(restarted)
    assert system.client.submit("work:ok", {"value": "b"}, key="bill") > restarted


def test_a_key_serves_many(system):
    sets = [{"value": "a"}, {"value": "b"}]
    assert system.client.submit_many("work:ok", sets, key="k") == system.client.submit_many(
        "work:ok", sets, key="k"
    )
    assert len(system.runs()) == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"program": "work:okay"}, "okay"),
        ({"program": "nowhere:ok"}, "nowhere"),
        ({"program": "work:need"}, "needs the parameter 'file'"),
        ({"program": "work:ok", "params": {"value": "\udc80"}}, "surrogate"),
        ({"program": "work:ok", "params": ["value"]}, "a dict"),
        ({"program": "work:ok", "job_class": "D"}, "A, B or C|'A' or 'B' or 'C'"),
        ({"program": "work:ok", "at": "soon"}, "not a date"),
        ({"program": "work:ok", "key": "a\0"}, "A key is text"),
        ({"program": "work:ok", "locks": ["ledger"]}, "ledger"),
        ({"program": "work:ok", "target": "a b"}, "target"),
        ({"program": "work:ok", "run": ["true"]}, "cannot share"),
        ({"run": ["no-such-executable"]}, "no-such-executable"),
        ({"run": "ls -l"}, "lists of words|Expected `array"),
        ({"run": ["echo"], "params": {"x": float("nan")}}, "NaN"),
        ({}, "nothing to run"),
    ],
)
def test_bad_input_makes_no_run(system, options, cause):
    with pytest.raises(BadInput, match=cause):
        system.client.submit(**options)
    assert system.runs() == []


def test_submitted_words_arrive_unchanged(system):
    system.start()
    number = system.client.submit(run=["printf", "%s|", "{{ date }}", "$HOME", "a b", "*"])
    system.settle()
    assert system.client.spool(number) == b"{{ date }}|$HOME|a b|*|"


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded:DeprecationWarning")  # on purpose
def test_a_client_is_safe_across_threads_and_forks(system):
    def submit_some(_=None):
        return [system.client.submit("work:ok") for _ in range(25)]

    submit_some()
    children = [multiprocessing.get_context("fork").Process(target=submit_some) for _ in range(2)]
    with ThreadPoolExecutor(4) as threads:
        results = threads.map(submit_some, range(4))
        for child in children:
            child.start()
        assert len({number for numbers in results for number in numbers}) == 100
    for child in children:
        child.join()
    assert [child.exitcode for child in children] == [0, 0]
    assert len(system.runs()) == 175


@pytest.mark.databases("sqlite")
def test_lists_that_share_their_parts_are_refused_before_they_are_spelled_out(system):
    shared = [1]
    for _ in range(24):
        shared = [shared, shared]
    for given in ({"params": {"value": shared}}, {"parallel": {"errors": shared}}):
        with pytest.raises(BadInput, match="far more than the limit"):
            system.client.submit("work:ok", **given)
