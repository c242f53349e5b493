"""Work that counts as finished without being done, and failures that are dismissed."""

import pytest

from nightrun import Refused
from nightrun.client.local import Client
from nightrun.model.errors import Forbidden
from nightrun.operations.call import Call
from nightrun.store.results import outbox

NIGHT = """
    jobs:
      load:   {start: {time: "23:30"}, program: "work:fail"}
      bill:   {start: {after: load}, program: "work:ok"}
      watch:  {start: {after: {job: load, when: started}}, program: "work:ok"}
      report: {start: {time: "06:00", after: load}, program: "work:ok"}
"""
CHAIN = """
    jobs:
      close:
        protected: %s
        members:
          bank:   {program: "work:fail"}
          slow:   {program: "work:block"}
          report: {start: {after: bank}, program: "work:ok", params: {value: "{{ results.bank }}"}}
          last:   {start: {after: slow}, program: "work:fail"}
"""


def ended(system, job):
    return [str(run.reason or run.status) for run in system.runs(job) if run.ended]


def test_a_failure_is_bypassed_at_once_and_what_follows_goes_on(system):
    system.apply(NIGHT)
    system.start()
    system.at("2027-03-01 23:30")
    system.at("2027-03-02 06:00")
    failed = system.client.get("load")
    assert system.client.why(failed.id).text.endswith(f"without doing its work: nightrun bypass {failed.id}")
    assert f"nightrun bypass {failed.id}" in system.client.why(system.runs("report")[0].id).text

    done = system.client.bypass("load", result={"rows": 0}, reason="loaded by hand")
    assert (done.status, done.bypassed, done.started, done.result) == ("finished", True, None, {"rows": 0})
    assert (done.date, done.message) == (failed.date, "Bypassed by ada: loaded by hand")
    system.settle()
    assert ended(system, "bill") == ended(system, "report") == ["predecessor", "finished"]
    assert ended(system, "watch") == ["finished"]
    assert system.client.tonight().attention == []
    assert system.client.forecast("load")[0].end is None
    for each in (failed, system.runs("bill")[0], system.runs("report")[0]):
        assert "nightrun restart" not in system.client.why(each.id).text
    for action in (system.client.restart, system.client.bypass):
        with pytest.raises(Refused, match=f"as run {done.id}"):
            action(failed.id)


def test_a_waiting_run_is_bypassed_when_its_conditions_are_met(system):
    system.apply(NIGHT)
    system.start()
    load, report = system.client.bypass("load"), system.client.bypass("report")
    assert (load.status, load.bypassed) == ("released", True)
    assert [each.cause for each in system.client.why(load.id).causes] == ["time", "bypassed"]
    system.at("2027-03-01 23:30")
    assert [ended(system, job) for job in ("load", "bill", "watch", "report")] == [["finished"]] * 3 + [[]]
    system.at("2027-03-02 06:00")
    assert (system.client.get(report.id).status, system.client.get(report.id).started) == ("finished", None)
    system.at("2027-03-02 23:30")
    assert ended(system, "load") == ["finished", "error"]


def test_release_takes_a_bypass_back(system):
    system.apply(NIGHT)
    system.start()
    system.client.bypass("load", result=1)
    assert system.client.release("load").result is None
    system.at("2027-03-01 23:30")
    assert ended(system, "load") == ["error"]


def test_a_bypass_outlasts_its_predecessors_failure(system):
    system.apply(NIGHT)
    system.start()
    system.client.bypass("report")
    system.at("2027-03-01 23:30")
    system.at("2027-03-02 06:00")
    system.client.bypass("load")
    system.settle()
    assert [(run.reason, run.started) for run in system.runs("report") if run.ended] == [
        ("predecessor", None),
        (None, None),
    ]


def test_a_bypass_does_not_move_to_another_night(system):
    system.apply(NIGHT)
    system.client.bypass("load")
    system.apply(NIGHT.replace("23:30", "22:00"))
    assert system.client.get("load").bypassed
    system.client.disable("load")
    system.clock.advance(days=3)
    system.client.enable("load")
    assert not system.client.get("load").bypassed


def test_a_bypass_needs_no_lock(system):
    system.apply('jobs: {j: {program: "work:block"}}')
    system.start()
    first, second = system.client.start("j"), system.client.start("j")
    system.settle()
    system.client.bypass(second)
    assert system.statuses([first, second]) == ["active", "finished"]
    with pytest.raises(Refused, match="it is active"):
        system.client.bypass(first)


def test_a_chain_goes_on_with_the_result_of_a_bypassed_member(system):
    system.apply(CHAIN % "false")
    system.start()
    chain = system.client.start("close")
    system.settle()
    system.client.bypass("close/bank", result="by hand")
    system.client.bypass("close/last")
    system.open_gate()
    assert system.statuses([chain]) == ["finished"]
    assert system.client.get("close/report").result == "by hand"


def test_a_restart_keeps_a_member_that_was_bypassed_after_the_chain_failed(system):
    system.apply(CHAIN % "false")
    system.start()
    chain = system.client.start("close")
    system.open_gate()
    assert f"before you restart run {chain}: nightrun bypass" in system.client.why(chain).text
    system.client.bypass("close/bank", result="by hand")
    system.client.bypass("close/last")
    system.settle()
    assert system.statuses([chain]) == ["error"]
    again = system.client.restart(chain)
    system.settle()
    assert system.statuses([again.id]) == ["finished"]
    assert system.client.get("close/report").result == "by hand"


def test_a_restart_keeps_a_bypassed_sub_job(system):
    system.write("values.csv", "value\na\nb\n")
    system.write(
        "parts.py",
        """
        import nightrun

        @nightrun.program
        def part(value: nightrun.Selection[str]):
            assert "b" not in value
        """,
    )
    system.apply("""
        jobs:
          split:
            program: "parts:part"
            parallel: {at_once: 1, split: value, worklist: {csv: values.csv}, workload_per_job: 1}
    """)
    system.start()
    whole = system.client.start("split")
    system.until(lambda: system.client.get(whole).ended)
    (failed,) = (each for each in system.client.show(whole).members if each.failed)
    system.client.bypass(failed.id)
    again = system.client.restart(whole).id
    system.until(lambda: system.client.get(again).ended)
    assert system.statuses([again]) == ["finished"]


def test_bypassing_a_protected_member_takes_a_second_user(system):
    system.apply(CHAIN % "true")
    system.start()
    system.client.start("close")
    system.settle()
    with pytest.raises(Refused, match="Another user must approve"):
        system.client.bypass("close/last", result=7, reason="not needed")
    assert not system.client.get("close/last").bypassed
    Client(Call(system.database, system.home, "bo")).approve("close/last")
    system.open_gate()
    last = system.client.get("close/last")
    assert (last.status, last.result) == ("finished", 7)


def test_only_an_admin_gives_a_result_that_can_choose_a_command(system):
    system.apply("""
        jobs:
          close:
            members:
              pick: {program: "work:fail"}
              act: {start: {after: pick}, run: [ls, "-{{ results.pick }}"]}
    """)
    system.start()
    system.client.start("close")
    system.settle()
    system.client.add_user("bo", role="operator")
    operator = system.web.connect(system.client.create_token("bo"))
    with pytest.raises(Forbidden, match="only an admin"):
        operator.bypass("close/pick", result="true")
    assert operator.bypass("close/pick").bypassed


def test_a_repeated_failure_is_neither_to_be_restarted_nor_bypassed(system):
    system.apply('jobs: {j: {program: "work:need", params: {file: there}}}')
    system.start()
    failed = system.client.start("j")
    system.settle()
    system.write("there", "")
    again = system.client.repeat(failed)
    system.settle()
    text = system.client.why(failed).text
    assert f"repeated already, as run {again}" in text
    assert "nightrun " not in text
    with pytest.raises(Refused, match=f"as run {again}"):
        system.client.bypass(failed)


def test_a_dismissed_failure_stays_failed(system):
    system.apply(NIGHT)
    with pytest.raises(Refused, match="no failure"):
        system.client.dismiss("load")
    system.start()
    system.at("2027-03-01 23:30")
    run = system.client.dismiss("load", reason="known")
    assert (run.reason, run.dismissed) == ("error", True)
    assert run.id not in [each.run.id for each in system.client.tonight().attention]
    assert "It was dismissed by ada" in system.client.why(run.id).text
    system.at("2027-03-02 06:00")
    assert ended(system, "report") == ["predecessor"]


def test_a_bypass_tells_nobody_that_the_job_has_finished(system):
    system.home.delivers = False
    system.apply("""
        jobs:
          j:
            start: {time: "23:30"}
            run: "true"
            notify: {finished: [ops@example.com]}
            recipients: [{email: ops@example.com}]
    """)
    system.client.bypass("j")
    system.start()
    system.at("2027-03-01 23:30")
    with system.database.transaction("read") as tx:
        assert (outbox.front(tx, "new", 9), system.client.deliveries()) == ([], [])
    assert ended(system, "j") == ["finished"]


def test_a_job_in_order_goes_on_after_a_bypass(system):
    system.apply(
        'jobs: {j: {start: {time: "23:30"}, in_order: true, program: "work:need", params: {file: f}}}'
    )
    system.client.bypass_days("j", date="tomorrow")
    system.start()
    system.at("2027-03-01 23:30")
    system.write("f", "")
    system.at("2027-03-03 23:30")
    assert ended(system, "j") == ["error"]
    system.client.bypass("j")
    system.settle()
    assert sorted((run.date.day, run.bypassed) for run in system.runs("j") if run.status == "finished") == [
        (1, True),
        (2, True),
        (3, False),
    ]
