"""What carries over from one attempt or step of a run to the next, and what does not."""

import pytest

from nightrun.model import limits

PROGRAMS = """
import os, nightrun

def is_first(name):
    first = not os.path.exists(name)
    open(name, "w").close()
    return first

@nightrun.program
def by_code():
    if is_first("code"):
        nightrun.current().set_return_code(8)
        return "half done"

@nightrun.program
def by_child():
    if is_first("child"):
        nightrun.current().submit("work:fail")
        return "half done"
"""


@pytest.mark.parametrize(
    "work",
    [
        "program: 'flaky:by_code'",
        "program: 'flaky:by_child'",
        "steps: [{run: 'true'}, {program: 'flaky:by_child'}]",
        "steps: [{program: 'work:ok', params: {value: first}}, {program: 'flaky:by_code'}]",
        "steps: [{program: 'work:ok', params: {value: first}}, {program: 'flaky:by_child'}]",
    ],
)
def test_a_retry_that_returns_nothing_does_not_keep_the_failed_attempt_s_result(system, work):
    system.write("flaky.py", PROGRAMS)
    system.apply(f"jobs: {{job: {{{work}, retry: {{times: 1}}}}}}")
    system.start()
    number = system.client.start("job")
    system.until(lambda: system.client.get(number).ended)
    run = system.client.get(number)
    assert (run.status, run.attempt, run.result) == ("finished", 2, None)


def test_the_last_attempt_s_result_stays_although_it_failed(system):
    system.write("flaky.py", PROGRAMS)
    system.start()
    number = system.client.submit("flaky:by_code")
    system.settle()
    assert (system.client.get(number).reason, system.client.get(number).result) == ("error", "half done")


@pytest.mark.parametrize(("script", "attempts"), [("yes", 1), ("head -c 40000 /dev/zero; exit 1", 3)])
def test_the_spool_s_limit_counts_for_the_whole_run(system, monkeypatch, script, attempts):
    monkeypatch.setattr(limits, "SPOOL_BYTES", 100_000)
    system.apply(f"jobs: {{flood: {{shell: '{script}', retry: {{times: 9, delay: 1m}}}}}}")
    system.start()
    number = system.client.start("flood")
    system.until(lambda: system.clock.advance(seconds=10) or system.client.get(number).ended)
    run = system.client.get(number)
    assert (run.attempt, len(system.client.spool(number))) == (attempts, 100_000)
    assert "limit of 100,000 bytes" in run.message


def test_setting_the_clock_ends_no_step_before_its_time(system):
    system.apply("""
        jobs:
          job:
            timeout: 1h
            steps: [{program: 'work:block', params: {gate: first}}, {program: 'work:block'}]
    """)
    system.start()
    number = system.client.start("job")
    system.until(lambda: system.client.get(number).started)
    system.clock.now += 7200
    system.clock.elapsed += 1800
    (system.folder / "first").touch()
    system.until(lambda: system.client.show(number).steps[1].status == "active")
    system.settle()
    assert system.statuses([number]) == ["active"]
    system.clock.elapsed += 1801
    system.settle()
    assert system.statuses([number]) == ["timeout"]
