"""A run whose stored text is damaged is listed, shown and cancelled, and is never run without that text."""

import pytest

from nightrun.model.errors import Refused

pytestmark = pytest.mark.databases("sqlite", "postgres")

COLUMNS = ["params", "result", "steps", "event", "pulse", "process_history", "date"]
JOBS = """
jobs:
  blocks: {steps: [{program: 'work:ok'}, {program: 'work:block'}]}
  fails: {steps: [{program: 'work:ok'}, {program: 'work:fail'}]}
  retries: {steps: [{program: 'work:ok'}, {program: 'work:fail'}], retry: {times: 1, delay: 1h}}
  waits: {program: 'work:ok', start: {event: GO}}
  follows: {program: 'work:ok', start: {after: waits}}
"""


def damage(system, columns, text, numbers):
    with system.database.transaction("write") as tx:
        for column in columns:
            tx.write(f"UPDATE runs SET {column} = ? WHERE id IN each(?)", (text, tx.each(numbers)))


@pytest.mark.unforeseen  # the instance cannot record the step that is killed
@pytest.mark.parametrize("text", ["[", "[" * 5000, '[{"a": 1e999}]'], ids=["cut", "long", "odd"])
def test_runs_in_every_status_can_be_looked_at_and_ended(system, monitor, text):
    client, http = system.client, monitor.http()
    system.apply(JOBS)
    system.start()
    active, failed, retrying = map(client.start, ("blocks", "fails", "retries"))
    finished, later = client.submit("work:ok"), client.submit("work:ok", at="23:00")
    system.until(
        lambda: (
            client.get(failed).ended
            and client.get(finished).ended
            and client.get(retrying).attempt == 2
            and client.show(active).steps[1].status == "active"
        )
    )
    numbers = [run.id for run in client.runs()]
    damage(system, COLUMNS, text, numbers)

    assert [(run.id, run.params) for run in client.runs()] == [(number, {}) for number in numbers]
    assert all("stored data is damaged" in run.message for run in client.runs())
    for number in numbers:
        assert all(column in client.show(number).message for column in COLUMNS)
        assert "stored data is damaged" in client.why(number).text
        assert "stored data is damaged" in http.get(f"/runs/{number}").text
    for path in ("/", "/runs", "/runs.csv", "/jobs", "/jobs/waits"):
        assert http.get(path).status_code == 200, path
    assert client.doctor()
    assert client.forecast() == []

    for again in (client.repeat, client.restart):
        with pytest.raises(Refused, match="stored data is damaged"):
            again(failed)
    for waiting in (later, retrying, "waits", "follows"):
        assert client.cancel(waiting).status == "cancelled"
    client.kill(active)
    system.until(lambda: client.get(active).ended)


@pytest.mark.parametrize("column", [*COLUMNS, "reason"])
def test_only_what_is_damaged_is_left_out(system, column):
    number = system.client.submit("work:ok", {"value": "a"})
    system.client.cancel(number)
    damage(system, [column], "" if column == "params" else "[", [number])
    for run in (*system.client.runs(), system.client.show(number)):
        assert run.message.startswith("Withdrawn")
        assert run.message.endswith(f"shown without: {column}.")
        assert run.params == ({} if column == "params" else {"value": "a"})


def test_a_run_does_not_start_without_its_parameters(system):
    number = system.client.submit(run=["touch", "ran"])
    damage(system, ["params"], "[", [number])
    system.start()
    system.settle()
    assert system.statuses([number]) == ["error"]
    assert not (system.folder / "ran").exists()
