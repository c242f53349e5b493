"""Listing runs and reading their output."""

import tracemalloc
from functools import partial

import pytest
from msgspec import json

from nightrun import BadInput, NotFound
from nightrun.client.methods import Methods
from nightrun.model import limits
from nightrun.operations.operation import Operation


def test_a_list_leaves_out_large_parameters_and_results(system):
    system.write("echo.py", "import nightrun\n@nightrun.program\ndef back(**given): return given")
    system.start()
    large = {"keys": list(range(20_000)), "company": "1000"}
    many = {f"name{number}": number for number in range(5000)}
    numbers = system.client.submit_many("echo:back", [large, many, {"company": "1000"}])
    system.settle()
    small, of_many, of_large = system.client.runs(job="echo*")
    assert (small.params, small.result, small.left_out) == ({"company": "1000"}, {"company": "1000"}, ())
    assert (of_large.params, of_large.result) == ({"company": "1000"}, None)
    assert of_large.left_out == of_many.left_out == ("params", "result")
    assert 0 < len(json.encode(of_many.params)) <= limits.LISTED_BYTES
    for whole in (system.client.show(numbers[0]), system.client.get(numbers[0])):
        assert (whole.params, whole.result, whole.left_out) == (large, large, ())


@pytest.mark.parametrize("sort", ["newest", "job"])
def test_a_list_does_not_hold_large_parameters_in_memory(system, sort):
    system.write("echo.py", "import nightrun\n@nightrun.program\ndef back(**given): pass")
    count, size = 100, 100_000
    system.client.submit_many("echo:back", [{"text": "x" * size, "place": each} for each in range(count)])
    tracemalloc.start()
    try:
        listed = system.client.runs(limit=count, sort=sort)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert sorted(run.params["place"] for run in listed) == list(range(count))
    assert peak < count * size / 3


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize("timeout", [-1, float("nan")])
def test_no_wait_takes_a_timeout_that_is_negative_or_no_number(system, timeout):
    client, number = system.client, system.client.submit("work:ok")
    client.cancel(number)
    for wait in (
        partial(client.wait, number),
        partial(client.read_output, number, "log"),
        client.next_events,
    ):
        with pytest.raises(BadInput, match="The timeout is a number of seconds"):
            wait(timeout=timeout)


def test_each_operation_is_offered_under_its_own_name():
    offered = {name: each.name for name, each in vars(Methods).items() if isinstance(each, Operation)}
    assert "runs" in offered
    assert list(offered) == list(offered.values())


def test_filters(system):
    system.start()
    old = system.client.submit("work:fail", name="bill-old")
    system.settle()
    system.clock.advance(days=1)
    new, other = system.client.submit("work:ok", name="bill-new"), system.client.submit("work:ok")
    withdrawn, waiting = (system.client.submit("work:ok", at="+1d", name="bill[x]") for _ in range(2))
    system.client.cancel(withdrawn)
    system.settle()

    def listed(**filters):
        return [run.id for run in system.client.runs(**filters)]

    assert listed() == [waiting, withdrawn, other, new, old]
    assert listed(job="bill-*") == [new, old]
    assert listed(job="bill[x]") == [waiting, withdrawn]
    assert listed(status="failed") == [old]
    assert listed(status="Cancelled, released") == [waiting, withdrawn, old]
    assert listed(since="12h") == [waiting, withdrawn, other, new]
    assert listed(user="bob") == []
    assert listed(before=withdrawn, limit=2) == [other, new]
    with pytest.raises(BadInput, match="Did you mean 'finished'"):
        listed(status="finshed")


@pytest.mark.parametrize("name", [0, -1, 10**30, "9" * 5000, "", "a\0", "\udc80", "*"])
def test_what_names_no_run_is_not_found(system, name):
    system.client.submit("work:ok")
    with pytest.raises(NotFound):
        system.client.get(name)


def test_the_spool_comes_back_byte_for_byte(system):
    system.start()
    number = system.client.submit(
        run=["sh", "-c", r"printf 'caf\351 \377\0 end'; head -c 200 /dev/zero >&2; exit 1"]
    )
    system.settle()
    assert system.client.spool(number) == b"caf\xe9 \xff\0 end"
    assert system.client.log(number).startswith("\0" * 200)
    assert system.client.get(number).return_code == 1


def test_a_long_log_keeps_its_head_and_tail_and_says_so(system, monkeypatch):
    monkeypatch.setattr(limits, "LOG_BYTES", 4 * limits.MIB)
    system.start()
    number = system.client.submit(run=["sh", "-c", "(echo head; head -c 12000000 /dev/zero; echo tail) >&2"])
    system.settle()
    log = system.client.log(number)
    assert log.startswith("head\n")
    assert log.endswith("tail\n")
    assert log.count("bytes are left out here") == 1
    assert len(log) < 6 * limits.MIB


def test_output_shows_while_the_run_is_active(system):
    system.start()
    number = system.client.submit(
        run=["sh", "-c", "echo early >&2; until test -e gate; do sleep 0.01; done; echo late >&2"]
    )
    system.until(lambda: system.client.log(number))
    followed = system.client.stream(number, "log", follow=True)
    assert next(followed) == b"early\n"
    system.open_gate()
    assert list(followed) == [b"late\n"]


def test_a_long_queue_is_listed_in_order_wherever_its_runs_lie(system):
    client = system.client
    early = client.submit_many("work:ok", [{}] * 3)
    later = client.submit_many("work:ok", [{}] * 600, at="23:00")
    last = client.submit_many("work:ok", [{}] * 3)

    def listed(status, **wanted):
        return [run.id for run in client.runs(status=status, **wanted)][::-1]

    assert listed("ready", limit=2) == last[1:]
    assert listed("ready", limit=5) == early[1:] + last
    assert listed("ready", limit=2, before=last[1]) == [early[-1], last[0]]
    assert listed("released", limit=2, before=later[10]) == later[8:10]
