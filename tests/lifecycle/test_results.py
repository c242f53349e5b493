"""`results.NAME` of an earlier step, a member, or a job in `after`."""

import pytest
from nights import live

from nightrun.model import limits
from nightrun.model.errors import Forbidden

OUT = '>> "$NIGHTRUN_RESULT"'
# Its result tells its date and its run.
LOAD = f"""shell: 'test ! -e broken; echo "night=$NIGHTRUN_DATE" {OUT}; echo "run=$NIGHTRUN_RUN" {OUT}'"""


def give(template):
    return f'program: "passing:give", params: {{value: "{{{{ {template} }}}}"}}'


@pytest.fixture(autouse=True)
def programs(system):
    system.write(
        "passing.py",
        """
        import os, typing, nightrun

        @nightrun.program
        def give(value: typing.Any):
            assert not os.path.exists("stuck")
            return value
        """,
    )


def begin(system, load, report, keys=None):
    system.apply(f"""
        jobs:
          load: {{start: {{{load}}}, {LOAD}}}
          report: {{start: {{{report}}}, {keys or give("results.load")}}}
    """)
    system.start()


def ended(system, number):
    system.settle()
    return system.client.get(getattr(number, "id", number))


def read(system):
    return [
        (f"{run.date:%d}", run.result and run.result["night"][-2:])
        for run in system.runs("report")
        if run.ended
    ]


STEPS = f"""
    jobs:
      load:
        %s
        steps:
          - {{name: count, shell: 'echo "id=007" {OUT}; echo x >> counted'}}
          - {{name: post, {give("results.count.id")}}}
          - {{name: tidy, shell: 'test ! -e broken'}}
"""


def test_a_restart_keeps_the_results_of_its_steps_and_the_last_that_ran_gives_the_jobs(system):
    system.apply(STEPS % "")
    system.start()
    system.write("stuck", "")
    first = ended(system, system.client.start("load"))
    assert (first.reason, first.result) == ("error", None)
    (system.folder / "stuck").unlink()
    system.write("broken", "")
    second = ended(system, system.client.restart(first.id))
    third = ended(system, system.client.restart(second.id, skip=["tidy"]))
    assert (second.result, third.status, third.result) == (None, "finished", "007")
    assert (system.folder / "counted").read_text() == "x\n"


def test_a_forced_restart_finds_the_result_of_a_step_that_has_moved(system):
    system.apply(STEPS % "")
    system.start()
    system.write("stuck", "")
    failed = ended(system, system.client.start("load"))
    (system.folder / "stuck").unlink()
    moved = (STEPS % "").replace("steps:", f"steps:\n          - {{shell: 'echo id=new {OUT}'}}")
    system.apply(moved.replace("- {name: tidy", "# "))
    assert ended(system, system.client.restart(failed.id, force=True)).result == "007"


def test_conditions_read_steps_and_predecessors(system):
    system.apply(f"""
        jobs:
          load:
            steps:
              - {{name: count, shell: 'echo "rows=   007" {OUT}'}}
              - {{if: results.count.rows > 6, {give("results.count")}}}
              - {{if: results.count.rows > 10, run: "false"}}
          many: {{start: {{after: load}}, if: results.load.rows > 10, run: "true"}}
          some: {{start: {{after: load}}, if: results.load.rows == 7, members: {{a: {{run: "true"}}}}}}
    """)
    system.start()
    assert ended(system, system.client.start("load")).result == {"rows": "007"}
    assert [system.outcomes(job)[0] for job in ("many", "some")] == ["skipped", "finished"]


def test_a_retry_keeps_them_too(system):
    system.apply((STEPS % "retry: {times: 1, delay: 1m}").replace("- {name: tidy", "# "))
    system.start()
    system.write("stuck", "")
    number = ended(system, system.client.start("load")).id
    (system.folder / "stuck").unlink()
    system.clock.advance(minutes=1)
    assert (ended(system, number).attempt, system.client.get(number).result) == (2, "007")


@pytest.mark.parametrize("report", ["after: load", 'time: "06:00", after: load'])
def test_each_night_reads_its_own_and_so_does_a_start_for_a_date(system, report):
    begin(system, 'time: "02:00"', report)
    live(system, "2027-03-04 07:00")
    assert read(system) == [("02", "02"), ("03", "03"), ("04", "04")]
    ended(system, system.client.start("report", date="2027-03-02"))
    ended(system, system.client.start("report"))
    ended(system, system.client.start("report", date="2027-02-10"))
    system.client.backfill("report", from_="2027-03-02", to="2027-03-03")
    system.settle()
    assert read(system)[3:] == [("02", "02"), ("04", "04"), ("10", None), ("02", "02"), ("03", "03")]


@pytest.mark.parametrize("report", ["after: load", 'time: "06:00", after: load'])
def test_a_restart_reads_the_same_and_a_repeat_reads_anew(system, report):
    begin(system, 'time: "02:00"', report)
    system.write("stuck", "")
    live(system, "2027-03-02 07:00")
    load, failed = system.runs("load")[0], system.runs("report")[0]
    (system.folder / "stuck").unlink()
    system.client.disable("report")
    again = ended(system, system.client.repeat(load.id))
    system.client.enable("report")
    assert ended(system, system.client.restart(failed.id)).result == load.result
    assert ended(system, system.client.repeat(failed.id)).result == again.result != load.result


def test_results_outlast_the_run_that_gave_them(system):
    begin(system, 'time: "02:00"', 'time: "06:00", after: load')
    system.write("stuck", "")
    live(system, "2027-03-02 07:00")
    load, failed = system.runs("load")[0], system.runs("report")[0]
    (system.folder / "stuck").unlink()
    with system.database.transaction("write") as tx:
        tx.write("DELETE FROM runs WHERE id = ?", (load.id,))
    assert ended(system, system.client.restart(failed.id)).result == load.result
    assert ended(system, system.client.repeat(failed.id)).result == load.result


@pytest.mark.parametrize("load", ['time: "02:00"', "event: GO"])
def test_starts_by_hand_before_the_first_night(system, load):
    begin(system, load, 'time: "06:00", after: load')
    assert ended(system, system.client.start("report")).result is None
    load = ended(system, system.client.start("load"))
    assert ended(system, system.client.start("report")).result == load.result


@pytest.mark.parametrize("report", ["after: load", 'time: "06:00", after: load'])
def test_a_bypass_gives_the_result(system, report):
    begin(system, 'time: "02:00"', report)
    system.write("broken", "")
    live(system, "2027-03-02 07:00")
    system.client.bypass(system.runs("load")[0].id, result={"night": "xx"})
    system.settle()
    assert read(system) == [("02", None), ("02", "xx")]


def test_a_predecessor_that_was_not_due_has_none(system):
    begin(system, 'cron: "0 2 * * tue"', 'time: "06:00", after: {job: load, if_not_due: run}')
    live(system, "2027-03-03 07:00")
    assert read(system) == [("02", "02"), ("03", None)]


def test_a_part_of_a_result_that_is_not_there_is_explained(system):
    begin(system, 'time: "02:00"', "after: load", give("results.load.night"))
    assert "there is no such result" in ended(system, system.client.start("report")).message


def test_match_all_gives_a_list(system):
    begin(system, 'time: "02:00"', 'cron: "0 6 * * wed", after: {job: load, match: all}')
    live(system, "2027-03-03 07:00")
    assert [each["night"] for each in system.runs("report")[0].result] == ["2027-03-02", "2027-03-03"]


def test_a_chains_members_read_each_other_and_all_that_it_comes_after(system):
    system.apply(f"""
        jobs:
          bank: {{start: {{time: "01:00"}}, shell: 'echo 1 {OUT}'}}
          stock: {{start: {{time: "02:00"}}, shell: 'echo 2 {OUT}'}}
          close:
            start: {{after: [bank, stock]}}
            members:
              sum:
                shell: 'echo $((A + B)) {OUT}'
                env: {{A: "{{{{ results.bank }}}}", B: "{{{{ results.stock }}}}"}}
              tell: {{start: {{after: sum}}, {give("results.sum")}}}
    """)
    system.start()
    live(system, "2027-03-02 03:00")
    assert system.client.get("close/tell").result == 3


SPLIT = f"""
    jobs:
      bill:
        steps:
          - {{name: rate, shell: 'echo %d {OUT}'}}
          - name: each
            shell: |
              test ! -e "broken-$(cat "$NIGHTRUN_KEYS")"
              printf '"%%0*d"' "$WIDTH" "$(cat "$NIGHTRUN_KEYS")" {OUT}
            env: {{WIDTH: "{{{{ results.rate }}}}"}}
            parallel: {{at_once: 2, split: customer, workload_per_job: 1, worklist: {{csv: orders.csv}}}}
          - {{{give("results.each")}}}
"""


def test_a_parallel_step_gives_a_list_also_after_a_sub_job_is_repeated(system):
    system.write("orders.csv", "customer\n1\n2\n3\n")
    system.write("broken-2", "")
    system.apply(SPLIT % 2)
    system.start()
    parent = ended(system, system.client.start("bill"))
    (system.folder / "broken-2").unlink()
    (failed,) = [each for each in system.client.show(parent.id).members if each.reason]
    assert ended(system, system.client.repeat(failed.id)).result == "02"
    assert ended(system, system.client.restart(parent.id)).result == ["01", "02", "03"]


def test_a_list_beyond_the_limit_fails_only_the_step_that_reads_it(system):
    system.write("orders.csv", "customer\n1\n2\n")
    system.apply(SPLIT % (limits.RESULT_BYTES // 2))
    system.start()
    parent = ended(system, system.client.start("bill"))
    _, split, reader = system.client.show(parent.id).steps
    assert (split.status, reader.status) == ("finished", "failed")
    assert list(split.result) == ["nightrun.too_large"]
    assert f"too large to be passed on. The results of the sub-jobs of run {parent.id} are" in parent.message


def test_only_an_admin_gives_what_can_choose_an_option_in_a_successor(system):
    system.apply(f"""
        jobs:
          load: {{start: {{time: "02:00"}}, program: "work:ok", params: {{value: a}}}}
          other: {{start: {{time: "02:00"}}, program: "work:ok"}}
          relay: {{start: {{after: load}}, {give("results.load")}}}
          act: {{start: {{after: [relay, other]}}, run: [ls, "-{{{{ results.relay }}}}"]}}
    """)
    system.client.add_user("bo", role="operator")
    operator = system.web.connect(system.client.create_token("bo"))
    for deed in (
        lambda: operator.bypass("load", result="l"),
        lambda: operator.bypass_days("relay", date="2027-03-03", result="l"),
        lambda: operator.start("load", {"value": "l"}),
    ):
        with pytest.raises(Forbidden, match="in 'act', so only an admin"):
            deed()
    assert operator.bypass("other", result="l").bypassed


@pytest.mark.parametrize("again", ["restart", "repeat"])
def test_a_result_is_kept_when_its_job_is_renamed(system, again):
    text = """
        jobs:
          NAME: {program: "work:ok", params: {value: seven}, FORMER}
          down:
            start: {after: NAME}
            steps:
              - {program: "work:need", params: {file: data}}
              - {program: "work:ok", params: {value: "{{ results.NAME }}"}}
    """
    system.apply(text.replace("NAME", "up").replace("FORMER", ""))
    system.start()
    system.client.start("up")
    system.settle()
    system.write("data", "")
    system.apply(text.replace("NAME", "source").replace("FORMER", "renamed_from: up"))
    getattr(system.client, again)("down")
    system.settle()
    assert system.client.get("down").result == "seven"
