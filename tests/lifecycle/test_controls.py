"""Steps, retries and timeouts, and what an operator can do."""

import pytest

from nightrun import BadInput, NotFound, Refused

STEPS = """
    jobs:
      close:
        steps:
          - {name: first, shell: echo first >> trace; echo one}
          - {name: second, shell: test -e data; echo second >> trace}
          - {name: third, shell: echo "third $NIGHTRUN_DATE" >> trace; echo three}
"""


def trace(system):
    return (system.folder / "trace").read_text().splitlines()


def steps(system, run):
    return [step.status for step in system.client.show(run).steps]


@pytest.fixture
def failed(system):
    system.apply(STEPS)
    system.start()
    number = system.client.start("close")
    system.settle()
    return number


def test_a_failed_step_ends_the_run(system, failed):
    run = system.client.get(failed)
    assert (run.status, run.reason, run.return_code) == ("cancelled", "error", 1)
    assert steps(system, failed) == ["finished", "failed", "not run"]


def test_a_restart_next_morning_keeps_finished_steps_and_the_date(system, failed):
    system.clock.set("2027-03-02 08:00")
    system.apply(STEPS.replace("test -e data; ", ""))
    restarted = system.client.restart("close")
    system.settle()
    assert trace(system) == ["first", "second", "third 2027-03-01"]
    assert restarted.kept == ["step 1 (first)"]
    assert "-" in restarted.difference
    assert "test -e data" in restarted.difference
    assert system.client.show(restarted.id).restart_of == failed
    with pytest.raises(Refused, match=f"restarted already, as run {restarted.id}"):
        system.client.restart(failed)


def test_a_restart_is_refused_if_what_finished_has_changed(system, failed):
    system.apply(STEPS.replace("echo first", "echo changed"))
    with pytest.raises(Refused, match=r"Step 1 \(first\).*--from-step 1"):
        system.client.restart(failed)
    system.client.restart(failed, from_step=1, skip=["second"])
    system.settle()
    assert trace(system) == ["first", "changed", "third 2027-03-01"]
    assert steps(system, "close") == ["finished", "skipped", "finished"]


def test_a_restart_that_skips_all_that_is_left_finishes(system, failed):
    restarted = system.client.restart(failed, skip=[2, "3"])
    assert system.statuses([restarted.id]) == ["finished"]
    assert trace(system) == ["first"]


def test_an_unknown_step_is_refused(system, failed):
    with pytest.raises(BadInput, match="Did you mean 'second'"):
        system.client.restart(failed, skip=["secnd"])


def test_a_repeat_runs_from_the_top(system, failed):
    system.write("data", "")
    number = system.client.repeat("close")
    system.settle()
    assert trace(system) == ["first", "first", "second", "third 2027-03-01"]
    assert system.client.spool(number) == b"one\nthree\n"


def test_a_retry_resumes_at_the_failed_step_after_its_delay(system):
    system.apply(STEPS + "        retry: {times: 2, delay: 5m}\n")
    system.start()
    number = system.client.start("close")
    system.settle()
    system.write("data", "")
    system.at("2027-03-01 12:04:59")
    assert system.statuses([number]) == ["released"]

    system.at("2027-03-01 12:05")
    run = system.client.get(number)
    assert (run.status, run.attempt, run.message) == ("finished", 2, None)
    assert trace(system) == ["first", "second", "third 2027-03-01"]
    assert "attempt 1 of 3 failed" in system.client.log(number)
    assert system.client.spool(number) == b"one\nthree\n"


def test_a_run_has_no_time_limit_unless_it_sets_one(system):
    system.start()
    endless, limited = system.submit_blocking(), system.submit_blocking(timeout="1h")
    system.at("2027-03-01 12:00")
    system.at("2027-03-01 12:59")
    assert system.statuses([endless, limited]) == ["active", "active"]
    system.at("2028-03-01 12:00")
    assert system.statuses([endless, limited]) == ["active", "timeout"]


def test_a_timeout_is_retried_but_a_kill_is_not(system):
    system.start()
    number = system.submit_blocking(timeout="1h", retry=5)
    system.settle()
    system.at("2027-03-01 13:00")
    assert (system.client.get(number).status, system.client.get(number).attempt) == ("active", 2)

    system.client.kill(number, reason="wrong prices")
    system.settle()
    run = system.client.show(number)
    assert (run.reason, run.message, run.attempt) == ("killed", "Killed by ada: wrong prices", 2)
    assert [(entry.user, entry.action, entry.reason) for entry in run.history] == [
        ("ada", "kill", "wrong prices")
    ]


def test_a_held_run_keeps_its_start_condition(system):
    system.start()
    number = system.client.submit("work:ok", at="13:00")
    assert system.client.hold(number).status == "scheduled"
    assert system.client.release(number).status == "released"
    system.client.hold(number)
    system.at("2027-03-01 14:00")
    assert system.statuses([number]) == ["scheduled"]
    system.client.release(number)
    system.settle()
    assert system.statuses([number]) == ["finished"]


def test_release_now_runs_the_next_time_early_and_only_once(system):
    system.apply('jobs: {daily: {start: {time: "17:00"}, program: "work:ok"}}')
    system.start()
    with pytest.raises(Refused, match="not held"):
        system.client.release("daily")
    system.client.release("daily", now=True)
    system.at("2027-03-01 18:00")
    assert [(run.status, run.due.day) for run in system.runs()] == [("finished", 1), ("released", 2)]


def test_a_name_must_mean_one_waiting_run(system):
    numbers = [system.client.submit("work:ok", name="twice") for _ in range(2)]
    with pytest.raises(Refused, match=f"2 waiting runs: {numbers[0]}, {numbers[1]}"):
        system.client.cancel("twice")
    with pytest.raises(NotFound, match="no run or job named 'thrice'"):
        system.client.cancel("thrice")


def test_killing_by_name_means_the_run_at_work_not_the_one_behind_it(system):
    system.apply('jobs: {slow: {program: "work:block"}}')
    system.start()
    numbers = [system.client.start("slow") for _ in range(2)]
    system.settle()
    system.client.kill("slow")
    system.settle()
    assert system.statuses(numbers) == ["killed", "active"]


def test_each_action_says_what_to_do_instead(system):
    waiting = system.client.submit("work:ok", at="tomorrow")
    active = system.submit_blocking()
    system.start()
    system.settle()
    for action, number, instead in [
        ("kill", waiting, "cancel"),
        ("restart", waiting, "cancel"),
        ("cancel", active, "kill"),
        ("hold", active, "kill"),
    ]:
        with pytest.raises(Refused, match=f"nightrun {instead} {number}"):
            getattr(system.client, action)(number)
    assert system.statuses([waiting, active]) == ["released", "active"]


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("work_processes", "1", "from 2 to"),
        ("work_processes", "many", "whole number"),
        ("reserved_for_a", "4", "from 0 to 3"),
        ("scheduler_interval", "soon", "not a duration"),
        ("work_proceses", "4", "Did you mean 'work_processes'"),
    ],
)
def test_a_bad_setting_changes_nothing(system, key, value, cause):
    with pytest.raises(BadInput, match=cause):
        system.client.config_set(key, value)
    assert {setting.source for setting in system.client.config_get()} == {"default"}


def test_enable_does_not_bring_back_a_time_that_was_withdrawn(system):
    system.apply('jobs: {daily: {start: {time: "17:00"}, program: "work:ok"}}')
    system.client.cancel("daily")
    system.client.disable("daily")
    system.client.enable("daily")
    assert [(run.status, run.due.day) for run in system.runs()] == [("cancelled", 1), ("released", 2)]


def test_why_of_a_job_that_has_run_also_tells_of_its_next_run(system):
    system.apply('jobs: {daily: {start: {time: "17:00"}, program: "work:ok"}}')
    system.start()
    system.at("2027-03-01 17:00")
    system.client.hold("daily")
    assert "nightrun release 2" in system.client.why("daily").text


def test_a_restart_is_refused_if_a_parameter_that_a_finished_step_read_has_changed(system):
    jobs = "jobs: {job: {params: {x: old, y: old}, steps: [{run: 'echo {{ params.x }}'}, {shell: 'false'}]}}"
    system.apply(jobs)
    system.start()
    system.client.start("job")
    system.settle()
    system.apply(jobs.replace("x: old", "x: new"))
    with pytest.raises(Refused, match="Step 1"):
        system.client.restart("job")
    system.apply(jobs.replace("y: old", "y: new"))
    assert len(system.client.restart("job").kept) == 1
