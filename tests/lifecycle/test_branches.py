"""`if`, `Skip`, `skip_codes`, `when: not_failed`, and the keys of `retry`."""

import datetime as dt

import pytest
from harness import outcome

from nightrun import BadInput
from nightrun.home import find_home

PROGRAMS = """
import nightrun

@nightrun.program
def nothing():
    print("looked")
    raise nightrun.Skip("no new orders")

@nightrun.program
def count():
    return {"rows": "007"}

@nightrun.program
def parent():
    nightrun.current().submit("work:fail")
    raise nightrun.Skip()

@nightrun.program
def keys():
    return [{"key": 1}, {"key": 2}]

@nightrun.program
def odd(key: int):
    if key == 2:
        raise nightrun.Skip("even")

@nightrun.program
def some(key: nightrun.Selection[int]):
    if 2 in key:
        raise nightrun.Skip("even")
"""
SKIPS = ["if: date.day == 31, run: 'true'", "program: 'orders:nothing'", "shell: exit 99, skip_codes: [99]"]


@pytest.fixture(autouse=True)
def _programs(system):
    system.write("orders.py", PROGRAMS)
    system.start()
    # Only the client knows of it, so a recipient is accepted and nothing is sent.
    with open(system.folder / "nightrun.toml", "a") as settings:
        settings.write('[mail]\nhost = "127.0.0.1"\nfrom = "nightrun@example.com"\n')
    system.home.settings = find_home(system.folder).settings


def run_of(system, job, **options):
    number = system.client.start(job, **options)
    system.settle()
    return system.client.show(number)


def ended(system):
    return {run.job: outcome(run) for run in system.runs() if run.ended}


def outbox(system):
    with system.database.transaction("read") as tx:
        return tx.rows("SELECT id FROM outbox")


JOBS = """
    jobs:
      load: {start: {time: "13:00"}, retry: {times: 1}, recipients: [{email: a@example.com, when: ended}], %s}
      post: {start: {after: load}, run: 'true'}
      print: {start: {after: post}, run: 'true'}
      timed: {start: {time: "14:00", after: post}, run: 'true'}
      join: {start: {after: {job: print, when: not_failed}}, run: 'true'}
      timed-join: {start: {time: "15:00", after: {job: timed, when: not_failed}}, run: 'true'}
      first: {start: {time: "12:30"}, run: 'true'}
      listed: {start: {after: [first, {job: post, when: not_failed}]}, run: 'true'}
"""
BRANCH, JOINS = ("post", "print", "timed"), ("join", "timed-join", "listed")


def live(system):
    for time in ("12:30", "13:00", "14:00", "15:00"):
        system.at(f"2027-03-01T{time}:00+00:00")
        system.settle()


@pytest.mark.parametrize("skips", SKIPS)
def test_a_skip_goes_down_the_branch_and_the_joins_run(system, skips):
    system.apply(JOBS % skips)
    live(system)
    assert ended(system) == dict.fromkeys(("load", *BRANCH), "skipped") | dict.fromkeys(
        ("first", *JOINS), "finished"
    )
    assert [run.attempt for run in system.runs("load") if run.ended] == [1]
    assert not outbox(system)


def test_a_failure_stops_the_joins(system):
    system.apply(JOBS % "run: 'false'")
    live(system)
    assert {ended(system)[job] for job in (*BRANCH, *JOINS)} == {"predecessor"}


def test_a_withdrawal_satisfies_no_join(system):
    system.apply(JOBS % "run: 'true'")
    system.client.cancel(system.runs("load")[0].id)
    live(system)
    assert [job for job, how in ended(system).items() if how == "finished"] == ["first"]


def test_a_restart_that_skips_sets_the_joins_going(system):
    system.apply(JOBS % "shell: test -e gate && exit 99, skip_codes: [99]")
    live(system)
    system.open_gate()
    system.client.restart(next(run.id for run in system.runs("load") if run.ended))
    system.settle()
    assert {job for job in JOINS if "finished" in system.outcomes(job)} == set(JOINS)


def test_a_further_run_that_finds_nothing_leaves_the_night_finished(system):
    system.apply(JOBS % "shell: test ! -e gate || exit 99, skip_codes: [99]")
    system.at("2027-03-01T13:00:00+00:00")
    system.settle()
    system.open_gate()
    assert outcome(run_of(system, "load")) == "skipped"
    system.at("2027-03-01T14:00:00+00:00")
    system.settle()
    assert [system.outcomes(job).count("finished") for job in ("timed", "join")] == [1, 1]


def test_followers_of_a_start_are_skipped_or_go_on(system):
    system.apply("""
        jobs:
          never: {if: false, run: 'true'}
          empty: {steps: [{if: false, run: 'false'}]}
          a: {start: {after: {job: never, when: started}}, run: 'true'}
          b: {start: {after: {job: empty, when: started}}, run: 'true'}
          c: {start: {after: {job: never, when: ended}}, run: 'true'}
          d: {start: {after: {job: never, when: failed}}, run: 'true'}
    """)
    run_of(system, "never"), run_of(system, "empty")
    assert ended(system) == {"never": "skipped", "a": "skipped"} | dict.fromkeys(
        ("empty", "b", "c"), "finished"
    )


def test_a_join_falls_due_with_a_handler_that_was_not_needed(system):
    system.apply("""
        jobs:
          load: {run: 'true'}
          undo: {start: {after: {job: load, when: failed}}, run: 'true'}
          tell: {start: {after: undo}, run: 'true'}
          join: {start: {after: {job: tell, when: not_failed}}, run: 'true'}
    """)
    run_of(system, "load")
    assert ended(system) == {"load": "finished", "undo": "skipped", "tell": "skipped", "join": "finished"}


CHAIN = """
    jobs:
      night:
        members:
          count: {program: "orders:count"}
          many: {start: {after: count}, if: results.count.rows > params.least, params: {least: 7}, run: 'true'}
          few: {start: {after: count}, if: results.count.rows == 7, shell: test -e gate}
          more: {start: {after: many}, run: 'true'}
          join: {start: {after: [{job: more, when: not_failed}, {job: few, when: not_failed}]}, run: 'true'}
"""


def test_members_branch_and_join_also_after_a_restart(system):
    system.apply(CHAIN)
    first = run_of(system, "night")
    assert ended(system)["night/join"] == "predecessor"
    system.open_gate()
    again = system.client.restart(first.id)
    system.settle()
    members = {run.job: run for run in system.client.show(again.id).members}
    assert [outcome(members[f"night/{name}"]) for name in ("many", "more", "few", "join")] == [
        *("skipped", "skipped", "finished", "finished")
    ]
    assert members["night/many"].message.startswith(
        'Its condition is false: results.count.rows > params.least (results.count.rows is "007", params.least is'
    )


def test_a_step_is_passed_over_and_why_says_so(system):
    system.apply("""
        vars: {mode: delta}
        jobs:
          load:
            params: {full: false}
            steps:
              - {if: params.full, run: 'false'}
              - {name: count, program: "orders:count"}
              - {if: "vars.mode in ['full']", run: 'false'}
              - {if: date.day == 1, run: 'true'}
              - {if: date.day == 2, run: 'false'}
    """)
    run = run_of(system, "load")
    assert [step.status for step in run.steps] == ["skipped", "finished", "skipped", "finished", "skipped"]
    assert outcome(run) == "finished"
    assert 'vars.mode is "delta"' in run.steps[2].message
    assert "date.day == 2 (date.day is 1)" in system.client.why(run.id).text
    assert outcome(run_of(system, "load", params={"full": "yes"})) == "error"


@pytest.mark.parametrize(
    "job", ["if: params.n > 0, run: 'true'", "steps: [{run: 'true'}, {if: params.n > 0, run: 'true'}]"]
)
def test_a_condition_that_cannot_be_evaluated_fails_the_run_without_a_retry(system, job):
    system.apply(f"jobs: {{load: {{params: {{n: many}}, retry: {{times: 2}}, {job}}}}}")
    run = run_of(system, "load")
    assert (outcome(run), run.attempt) == ("error", 1)
    assert 'cannot be evaluated: params.n > 0 (params.n is "many")' in run.message
    again = system.client.restart(run.id, params={"n": "1"})
    system.settle()
    assert outcome(system.client.show(again.id)) == "finished"


def test_a_run_that_is_skipped_does_not_wait_for_its_locks(system):
    system.apply("{locks: {ledger: 1}, jobs: {load: {if: false, locks: [ledger], run: 'true'}}}")
    system.submit_blocking(locks=["ledger"])
    system.settle()
    assert outcome(run_of(system, "load")) == "skipped"


def test_a_skip_ends_the_steps_and_skips_a_submitted_successor(system):
    system.apply("jobs: {load: {steps: [{program: 'orders:nothing'}, {run: 'false'}]}}")
    run = run_of(system, "load")
    after = system.client.submit("work:ok", after=[run.id])
    system.settle()
    assert (run.message, [step.status for step in run.steps]) == ("no new orders", ["skipped", "not run"])
    assert outcome(system.client.show(after)) == "skipped"


def test_a_skip_does_not_hide_a_failed_child(system):
    system.apply("jobs: {load: {program: 'orders:parent'}}")
    assert outcome(run_of(system, "load")) == "error"


def test_a_pattern_in_the_output_can_skip(system):
    system.apply("jobs: {load: {run: echo no rows, return_codes: {no rows: 99}, skip_codes: [99]}}")
    assert outcome(run_of(system, "load")) == "skipped"


def test_a_sub_job_skips_only_itself(system):
    system.apply("""
        jobs:
          load:
            if: date.day == 1
            program: orders:some
            parallel: {at_once: 2, split: key, workload_per_job: 1, worklist: {program: "orders:keys", key: key}}
    """)
    run = run_of(system, "load")
    assert (outcome(run), sorted(map(outcome, run.members))) == ("finished", ["finished", "skipped"])


def test_tasks_are_skipped_and_retried_by_their_codes(system):
    system.apply("""
        trees:
          move:
            activities:
              a: {program: "orders:odd", tasks: {program: "orders:keys"}}
              b:
                shell: echo $NIGHTRUN_PARAM_KEY >> tried; exit $NIGHTRUN_PARAM_KEY
                tasks: {program: "orders:keys"}
                retry: {times: 2, codes: [2]}
    """)
    tree = system.client.tree_create("move")
    system.client.tree_execute(tree, keep_alive=True)
    system.settle()
    tasks = system.client.tree_tasks(tree, "a")
    assert [(task.status, task.message) for task in tasks] == [("finished", None), ("skipped", "even")]
    assert sorted((system.folder / "tried").read_text().split()) == ["1", "2", "2", "2"]


def test_the_delay_grows_up_to_its_limit(system):
    system.apply(
        "jobs: {load: {shell: exit 75, retry: {times: 3, delay: 1m, backoff: 2.5, max_delay: 5m, codes: [75]}}}"
    )
    run = run_of(system, "load")
    assert "the next follows after 2 min 30 s" in system.client.why(run.id).text
    for attempt, seconds in enumerate((60, 150, 300), 2):
        until = system.client.why(run.id).causes[0].until
        assert until - dt.datetime.fromtimestamp(system.clock(), dt.UTC) == dt.timedelta(seconds=seconds)
        assert system.client.show(run.id).attempt == attempt
        system.clock.advance(seconds=seconds)
        system.settle()
    assert outcome(system.client.show(run.id)) == "error"


def test_another_return_code_is_not_retried(system):
    system.apply("jobs: {load: {shell: exit 2, retry: {times: 3, codes: [75]}}}")
    run = run_of(system, "load")
    assert (outcome(run), run.attempt) == ("error", 1)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("if: params.ful", "'params' has no 'ful'"),
        ("if: date is workday", "needs a calendar"),
        ("if: date = 1", "Write it like"),
        ("if: date > 5", "is not a date"),
        ("if: results.other.rows > 0", "other"),
        ("skip_codes: [0]", "cannot both finish"),
        ("skip_codes: [256]", "from 0 to 255"),
        ("retry: {times: 1, backoff: 2}", "without a 'delay'"),
        ("retry: {times: 1, delay: 1m, backoff: 0.5}", "1 or more"),
        ("retry: {times: 1, delay: 1m, max_delay: 1h}", "without 'backoff'"),
        ("retry: {times: 1, codes: []}", "must list return codes"),
    ],
)
def test_check_refuses(system, keys, cause):
    with pytest.raises(BadInput, match=cause):
        system.apply(f"jobs: {{load: {{run: 'true', {keys}}}}}")


def test_conditions_read_the_results_of_steps_and_of_jobs(system):
    system.apply("""
        jobs:
          load:
            steps:
              - {name: count, shell: echo rows=007 >> "$NIGHTRUN_RESULT"}
              - {name: none, if: results.count.rows == 0, run: 'false'}
              - {name: post, if: results.count.rows > 6, shell: echo posted=2 >> "$NIGHTRUN_RESULT"}
              - {if: results.none.rows is defined, run: 'false'}
          few: {start: {after: load}, if: results.load.posted < 10, run: 'true'}
          many: {start: {after: load}, if: results.load.posted >= 10, run: 'true'}
    """)
    run = run_of(system, "load")
    assert [step.status for step in run.steps] == ["finished", "skipped", "finished", "skipped"]
    assert ended(system) == {"load": "finished", "few": "finished", "many": "skipped"}


@pytest.mark.parametrize(
    "job",
    [
        "if: results.count.rows, steps: [{name: count, run: 'true'}]",
        "steps: [{name: count, if: results.count.rows, run: 'true'}]",
        "steps: [{if: results.count.rows, run: 'true'}, {name: count, run: 'true'}]",
    ],
)
def test_check_refuses_a_result_that_cannot_exist_by_then(system, job):
    with pytest.raises(BadInput, match="count"):
        system.apply(f"jobs: {{load: {{{job}}}}}")
