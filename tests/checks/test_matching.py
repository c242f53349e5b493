"""What check, apply and the job's page say of the occurrence that a job takes."""

import pytest

from nightrun import BadInput


def jobs(load, report):
    return f"""
        jobs:
          load: {{start: {{{load}}}, program: "work:ok"}}
          copy: {{start: {{after: load}}, program: "work:ok"}}
          report: {{start: {{{report}}}, program: "work:ok"}}
    """


WEEKLY = 'cron: "0 3 * * sun"'
pytestmark = pytest.mark.databases("sqlite")


@pytest.mark.parametrize(
    ("load", "report", "words"),
    [
        (
            'time: "23:30"',
            "after: load",
            "12 hours before (Tue 2027-03-02 06:00 takes Mon 2027-03-01 23:30).",
        ),
        ('time: "06:30"', "after: copy", "6 hours after (Tue 2027-03-02 06:00 takes Tue 2027-03-02 06:30)."),
        (
            WEEKLY,
            "after: {job: load, if_not_due: skip}",
            "takes Sun 2027-03-07 03:00). With none, it is skipped.",
        ),
        (
            'cron: "0 * * * *"',
            "after: {job: load, match: all}",
            "takes Mon 2027-03-01 07:00 to Tue 2027-03-02 06:00).",
        ),
        ("event: GO", "after: load, since: 3h", "ended within 3h before. With none, it waits for the next."),
    ],
)
def test_apply_and_the_job_say_which_one_is_taken(system, load, report, words):
    applied = system.apply(jobs(load, f'time: "06:00", {report}'))
    (said,) = [text for change in applied.changes for text in change.matches.values()]
    assert said.endswith(words)
    assert [each.match for each in system.client.job_show("report").predecessors] == [said]
    assert applied.warnings == []


@pytest.mark.parametrize(
    ("load", "report", "warning"),
    [
        (WEEKLY, "after: load, since: 7d", "over 5 days old"),
        ('time: "13:00"', "after: copy", "one is due later that day"),
        (WEEKLY, "after: load", "'load' is not due"),
        ("every: 10s", "after: {job: load, match: all}", "at most 2,000"),
    ],
)
def test_check_and_doctor_warn_of_a_match_that_may_surprise(system, load, report, warning):
    (told,) = system.apply(jobs(load, f'time: "06:00", {report}')).warnings
    assert warning in told
    assert system.client.check([system.folder / "jobs.yaml"]).warnings == [told]
    assert sum(warning in each.text for each in system.client.doctor()) == 1


@pytest.mark.parametrize("load", [WEEKLY, 'time: "13:00"'])
def test_a_written_match_needs_no_warning(system, load):
    assert system.apply(jobs(load, 'time: "06:00", after: {job: load, match: previous}')).warnings == []


def test_changing_only_the_predecessor_warns_of_its_successor(system):
    system.apply(jobs('time: "23:30"', 'time: "06:00", after: load'))
    (told,) = system.apply(f'jobs: {{load: {{start: {{{WEEKLY}}}, program: "work:ok"}}}}').warnings
    assert "job 'report' follows it" in told


def test_doctor_names_the_match_that_the_first_release_had(system):
    system.apply(jobs('time: "08:00"', 'time: "22:00", after: load'))

    def told():
        return [each.text for each in system.client.doctor() if "upgrade" in each.text]

    assert told() == []
    with system.database.transaction("write") as tx:
        tx.write("UPDATE system SET first_release_until = ?", (tx.now,))
    assert "after: {job: load, match: next}" in told()[0]
    system.apply(jobs('time: "08:00"', 'time: "22:00", after: {job: load, match: next}'))
    assert told() == []


@pytest.mark.parametrize(
    ("report", "cause"),
    [
        ("after: [load, load]", "names 'load' twice"),
        ("after: [load, absent]", "there is no job 'absent'"),
        ("after: [load, report]", "cycle: report -> report"),
        ("after: {job: load, match: all}", "nothing to match"),
    ],
)
def test_a_list_that_cannot_work_is_refused(system, report, cause):
    with pytest.raises(BadInput, match=cause):
        system.apply(jobs('time: "23:30"', report))
