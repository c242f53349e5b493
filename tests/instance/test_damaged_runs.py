"""Whatever is stored, a run that cannot be carried on fails alone, with a message."""

import pytest

from nightrun.instance import backlog
from nightrun.lifecycle import advance

# What release 0.1.0 stored for `retry=True`.
UNREADABLE = b'{"name":"odd","job":{"program":"work:ok","retry":{"times":true}},"zone":"UTC"}'
NO_DURATION = b'{"name":"odd","job":{"program":"work:ok","timeout":"soon"},"zone":"UTC"}'


def damaged(system, body=None, columns="definition = 7", **options):
    number = system.client.submit("work:ok", **options)
    with system.database.transaction("write") as tx:
        if body is not None:
            tx.write("INSERT INTO definitions VALUES (7, ?) ON CONFLICT DO NOTHING", (body,))
        tx.write(f"UPDATE runs SET {columns} WHERE id = ?", (number,))
    return number


@pytest.mark.parametrize("body", [UNREADABLE, b"\xff{", None], ids=["wrong type", "no JSON", "missing"])
def test_a_run_with_an_unreadable_definition_can_be_looked_at_and_cancelled_or_fails_alone(system, body):
    client = system.client
    cancelled, bad, later = damaged(system, body), damaged(system, body), damaged(system, body, at="13:00")
    good = client.submit("work:ok")
    assert client.why(cancelled).causes
    assert client.show(cancelled).status == "ready"
    assert client.cancel(cancelled).reason == "withdrawn"
    system.start()
    system.at("2027-03-01 13:00")
    assert system.statuses([bad, later, good]) == ["error", "error", "finished"]
    assert "cannot be read" in client.get(bad).message
    assert client.why(bad).causes


@pytest.mark.parametrize("body", [b'{"job": 1}', UNREADABLE])
def test_an_applied_job_with_an_unreadable_definition_keeps_no_instance_from_starting(system, body):
    jobs = "jobs: {odd: {program: 'work:ok', start: {time: '17:00'}}, good: {program: 'work:ok'}}"
    system.apply(jobs)
    bad, good = system.client.start("odd"), system.client.start("good")
    with system.database.transaction("write") as tx:
        tx.write("INSERT INTO definitions VALUES (7, ?)", (body,))
        tx.write("UPDATE runs SET definition = 7 WHERE job = 'odd'")
        tx.write("UPDATE jobs SET definition = 7 WHERE name = 'odd'")
    system.start(timezone="Europe/Berlin")
    system.settle()
    assert system.statuses([bad, good]) == ["error", "finished"]
    assert [job.name for job in system.client.jobs()] == ["good", "odd"]
    assert system.client.doctor()
    system.apply(jobs)
    again = system.client.start("odd")
    system.settle()
    assert system.statuses([again]) == ["finished"]


@pytest.mark.unforeseen
@pytest.mark.parametrize(
    "damage",
    [{"body": NO_DURATION}, {"columns": "date = NULL"}, {"columns": "process_history = 'x'"}],
    ids=str,
)
def test_a_run_that_cannot_be_claimed_fails_alone(system, damage):
    numbers = [system.client.submit("work:ok"), damaged(system, **damage)]
    numbers += system.client.submit_many("work:ok", [{}] * 3)
    system.start()
    system.until(lambda: all(system.client.get(number).ended for number in numbers))
    assert system.statuses(numbers) == ["finished", "error", "finished", "finished", "finished"]
    assert "could not carry this run on" in system.client.get(numbers[1]).message


@pytest.mark.unforeseen
@pytest.mark.parametrize(("module", "name"), [(backlog, "record"), (advance, "advance")])
def test_a_turn_that_is_repeated_run_by_run_is_logged(system, monkeypatch, caplog, module, name):
    real, failures = getattr(module, name), [RuntimeError("only in a batch")]

    def fail_once(*arguments, **named):
        if failures:
            raise failures.pop()
        return real(*arguments, **named)

    monkeypatch.setattr(module, name, fail_once)
    number = system.client.submit("work:ok", at="13:00")
    system.start()
    system.at("2027-03-01 13:00")
    assert system.statuses([number]) == ["finished"]
    assert "repeated run by run" in caplog.text
    assert "only in a batch" in caplog.text


@pytest.mark.unforeseen
def test_an_active_run_with_damaged_steps_keeps_no_instance_from_stopping(system):
    system.apply("jobs: {two: {steps: [{program: 'work:ok'}, {program: 'work:block'}]}}")
    system.start()
    number = system.client.start("two")
    system.until(lambda: system.client.show(number).steps[1].status == "active")
    with system.database.transaction("write") as tx:
        tx.write("UPDATE runs SET steps = '[' WHERE id = ?", (number,))
    system.stop()
    assert system.statuses([number]) == ["error"]
