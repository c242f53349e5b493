"""The night at a glance, searching and sorting runs, and the last lines of their output."""

import pytest

from nightrun.operations.output import _cut
from nightrun.store.results import output

pytestmark = pytest.mark.databases("sqlite", "postgres")


def troubles(system, **options):
    return [(each.trouble, each.run.job, each.count) for each in system.client.tonight(**options).attention]


def test_what_needs_attention(system):
    client = system.client
    system.apply("""
        jobs:
          load: {program: "work:need", params: {file: data}}
          bill: {start: {after: load}, program: "work:ok"}
          chain: {members: {broken: {program: "work:fail"}}}
          slow: {deadline: 10m, program: "work:block"}
    """)
    system.start()
    load = client.start("load")
    client.start("chain"), client.start("slow")
    client.submit_many("work:ok", [{}] * 3, target="elsewhere")
    client.cancel(client.submit("work:ok", name="withdrawn", at="23:00"))
    system.settle()
    system.at("2027-03-01T12:16")
    system.until(lambda: client.get("slow").late)
    lasting = [("late", "slow", 1), ("ready for long", "work:ok", 3)]
    found = troubles(system)
    assert sorted(found[:2]) == [("failed", "chain", 1), ("failed", "load", 1)]
    assert found[2:] == [*lasting, ("predecessor", "bill", 1)]
    night = client.tonight()
    assert [night.counts[each] for each in ("ready", "active", "cancelled", "failed")] == [3, 1, 5, 4]
    assert {span.job: span.outcome for span in night.spans} == {
        "slow": "active",
        "load": "error",
        "chain/broken": "error",
    }
    assert troubles(system, since="5m") == found

    system.write("data", "")
    client.restart(load)
    system.settle()
    assert troubles(system) == [("failed", "chain", 1), *lasting]
    again = client.repeat("chain")
    system.settle()
    assert next((each.run.id, each.count) for each in client.tonight().attention) == (again, 1)


def test_filters_and_orders_hold_across_pages(system):
    client = system.client
    system.start()
    slow = system.submit_blocking(name="c", job_class="A")
    failed = client.submit("work:fail", name="a")
    waiting = client.submit("work:ok", name="b", event="STOCK_READY")
    later = client.submit("work:ok", name="a", at="23:00")
    system.settle()
    system.clock.advance(minutes=5)
    system.open_gate()

    def found(**wanted):
        numbers = []
        while page := client.runs(limit=1, before=numbers[-1] if numbers else None, **wanted):
            numbers.append(page[0].id)
        return numbers

    assert found(job_class="A") == [slow]
    assert found(instance="one", since="1h") == [failed, slow]
    assert found(instance="one", since="1m") == [slow]
    assert (found(event="STOCK_READY"), found(event="STOCK")) == ([waiting], [])
    assert found(program="*:ok") == [later, waiting]
    assert found(program="nothing") == []
    assert found(until="2027-03-01 13:00") == [waiting, failed, slow]
    assert found(sort="oldest", status="failed,released", job="a") == [failed, later]
    assert found(sort="job") == [failed, later, waiting, slow]
    assert found(sort="status") == [failed, slow, waiting, later]
    assert found(sort="start")[0] == later
    assert found(sort="took")[:2] == [slow, failed]
    client.raise_event("STOCK_READY", "north")
    system.settle()
    assert (found(event="STOCK_READY"), found(event="stock_ready")) == ([waiting], [])


@pytest.mark.parametrize("piece", [1, 7, 1000])
def test_last_lines_whatever_the_pieces(system, piece):
    lines = ["", "first Été", "", *(f"line {number}" for number in range(12)), "last été"]
    data, number = "\n".join([*lines, ""]).encode(), system.client.submit("work:ok")
    with system.database.transaction("write") as tx:
        begins = range(0, len(data), piece)
        output.append(tx, [output.Piece(number, "log", at, data[at : at + piece], 0) for at in begins])

    def read(**options):
        answer = system.client.last_lines(number, "log", **options)
        return answer.lines, answer.whole

    assert read(count=len(lines)) == (lines, True)
    assert read(count=len(lines) - 1) == (lines[1:], False)
    assert read(find="ÉTÉ") == (["first Été", "last été"], True)
    assert read(find="line 1", count=2) == (["line 10", "line 11"], False)
    assert system.client.last_lines(number, "spool").lines == []


def test_a_long_line_is_cut_around_what_was_found():
    assert "needle" in (cut := _cut("x" * 9000 + "needle" + "x" * 9000, "needle"))
    assert len(cut) < 2020


def test_the_night_has_each_stay_in_a_work_process(system):
    system.apply("jobs: {load: {program: 'work:need', params: {file: data}, retry: {times: 2, delay: 10m}}}")
    system.start()
    system.client.start("load")
    system.settle()

    def process_history(**period):
        spans = [span for span in system.client.tonight(**period).spans if span.job == "load"]
        return [(span.process, span.outcome, span.started.minute, span.ended.minute) for span in spans]

    assert process_history() == [(1, "error", 0, 0)]
    system.submit_blocking()
    system.settle()
    system.write("data", "")
    system.clock.advance(minutes=10)
    system.settle()
    assert process_history() == [(1, "error", 0, 0), (2, "finished", 10, 10)]
    assert process_history(since="5m") == [(2, "finished", 10, 10)]


@pytest.mark.parametrize("narrowed", [{"status": ["ready"]}, {"since": "1h"}, {}])
def test_a_search_by_number_goes_on_from_a_run_that_is_not_there(system, narrowed):
    numbers = system.client.submit_many("work:ok", [{}] * 2)
    found = system.client.runs(program="work:ok", before=numbers[-1] + 1, **narrowed)
    assert [run.id for run in found] == numbers[::-1]
