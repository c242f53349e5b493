"""Applying job files, and looking at what is applied."""

import pytest

from nightrun.formats.job_file import Source
from nightrun.lifecycle import create, series
from nightrun.model.errors import BadInput, NotFound, Refused
from nightrun.model.job import Job, JobFile
from nightrun.operations.definitions import changes
from nightrun.operations.definitions.apply import apply, apply_sources, set_var
from nightrun.operations.definitions.jobs import export, jobs, programs, variables
from nightrun.operations.new_runs import submission
from nightrun.store.administration import audit
from nightrun.store.applied import jobs as saved_jobs
from nightrun.store.work import definitions, runs

EVERY_KIND = """
    vars: {company: "010", unused: [a, "null", ~, {b: ""}]}
    commands:
      say: {run: echo, args: ["day-*"]}
    variants:
      billing:invoices:
        month-end: {company: "{{ vars.company }}", cutoff: "{{ date | month_end }}"}
        blank: {}
    locks: {ledger: 2}
    jobs:
      bill: {start: {time: "02:00"}, program: "billing:invoices", variant: month-end, locks: {ledger: 2}}
      tell:
        start: {after: {job: bill, when: ended}}
        retry: {times: 2}
        env: {TOKEN: {from_env: TOKEN}}
        command: say
        args: ["day-{{ date }}"]
"""


def actions(result):
    return [(change.name, change.action) for change in result.changes]


def trail(call):
    with call.read() as tx:
        return [entry[1:] for entry in audit.recent(tx, 100)]


def definition(call, name):
    with call.read() as tx:
        return definitions.get(tx, saved_jobs.get(tx, name).definition)


def test_the_same_file_again_and_its_export_change_nothing(call, applied, clock):
    assert len(applied(EVERY_KIND, project="erp", reason="go live").changes) == 8
    before = trail(call)
    assert ("ann", "apply", "job 'bill' added", "go live") in before
    clock.now += 60
    for again in (applied(EVERY_KIND, project="erp"), applied(export(call), "export.yaml")):
        assert (again.changes, again.unchanged, again.warnings) == ([], 8, [])
    assert trail(call) == before


def test_a_dry_run_shows_the_difference(call, applied):
    applied("jobs: {a: {run: echo old}}")
    [change] = applied("jobs: {a: {run: echo new}}", dry_run=True).changes
    assert change.difference.endswith("-    run: echo old\n+    run: echo new")
    assert "echo old" in export(call)


def test_one_bad_job_keeps_all_out(call, applied):
    with pytest.raises(BadInput):
        applied("jobs: {good: {run: ls}, bad: {run: ./absent.sh}}")
    assert (jobs(call), trail(call), export(call)) == ([], [], "jobs: {}\n")


def test_a_change_reaches_the_jobs_that_use_it(call, applied):
    applied(EVERY_KIND)
    assert actions(set_var(call, "company", "2000")) == [("company", "changed"), ("bill", "changed")]
    assert definition(call, "bill").vars == {"company": "2000"}
    assert definition(call, "tell").vars == {}
    with pytest.raises(BadInput, match=r"var 'company'.*month-end.*expected a whole number"):
        set_var(call, "company", "all")
    with pytest.raises(BadInput, match="not UTF-8"):
        set_var(call, "company", "caf\udce9")
    assert variables(call)[0].value == "2000"
    with pytest.raises(BadInput, match=r"other.yaml:1: command 'say'.*job 'tell'.*does not allow"):
        applied("commands: {say: {run: echo}}", "other.yaml")
    with pytest.raises(BadInput, match=r"other.yaml:1: lock 'ledger'.*job 'bill'.*capacity of 1"):
        applied("locks: {ledger: 1}", "other.yaml")


def test_a_series_keeps_its_rhythm_until_its_start_changes(call, applied, clock):
    first = clock.now
    applied("jobs: {a: {start: {every: 1h}, run: ls}}")
    clock.now += 600
    applied("jobs: {a: {start: {every: 1h}, run: ls -l}}")
    assert (definition(call, "a").anchor, jobs(call)[0].next_due.timestamp()) == (first, first + 3600)
    applied("jobs: {a: {start: {every: 2h}, run: ls -l}}")
    assert jobs(call)[0].next_due.timestamp() == clock.now + 7200


def test_a_time_that_has_passed_is_a_warning(applied):
    [warning] = applied("jobs: {a: {start: {at: 2020-01-01 02:00}, run: ls}}").warnings
    assert warning.startswith("jobs.yaml:1: job 'a': its time has passed")


def test_prune_removes_only_the_projects_own(call, applied):
    applied("jobs: {a: {run: ls}, b: {run: ls}}", project="one")
    applied("jobs: {c: {run: ls}}", project="two")
    applied("jobs: {d: {run: ls}}")
    with pytest.raises(BadInput, match="needs --project"):
        applied("jobs: {}", prune=True)
    assert actions(applied("jobs: {a: {run: ls}}", project="one", prune=True)) == [("b", "removed")]
    assert [job.name for job in jobs(call)] == ["a", "c", "d"]


@pytest.mark.parametrize(
    ("owned", "use"),
    [
        ("jobs: {x: {run: ls}}", "run: ls, start: {after: x}"),
        ("locks: {x: 1}", "run: ls, locks: x"),
        ("vars: {x: 1}", "run: 'ls {{ vars.x }}'"),
        ("commands: {x: {run: ls}}", "command: x"),
    ],
)
def test_what_is_in_use_is_not_pruned(applied, owned, use):
    applied(owned, project="one")
    applied(f"jobs: {{user: {{{use}}}}}")
    with pytest.raises(Refused, match="'x' cannot be pruned while job 'user' refers to it"):
        applied("jobs: {}", project="one", prune=True)


def test_a_lock_stays_large_enough_for_a_submitted_run(call, applied):
    applied("locks: {ledger: 2}")
    copy = definitions.copy_of(submission(call, "once", Job(run="ls", locks={"ledger": 2})))
    with call.write() as tx:
        definitions.save(tx, copy)
        runs.add(tx, create.blank(tx, copy))
    with pytest.raises(Refused, match="nightrun cancel 1"):
        applied("locks: {ledger: 1}")


def test_touching_another_projects_definition_is_said(call, applied):
    applied("jobs: {a: {run: ls}}", project="one")
    [warning] = applied("jobs: {a: {run: ls}}", project="two").warnings
    assert warning == "jobs.yaml:1: job 'a' belongs to project 'one'; it moves to project 'two'."
    [warning] = applied("jobs: {a: {run: ls -l}}").warnings
    assert "belongs to project 'two'" in warning
    assert jobs(call)[0].project == "two"


def test_what_is_applied_meanwhile_is_checked_against(call, applied, monkeypatch):
    applied("locks: {ledger: 2}")

    class Overtaken(changes.Changes):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            monkeypatch.setattr(changes, "Changes", Overtaken.__base__)
            apply_sources(call, [Source(JobFile(locks={"ledger": 1}), "editor")])

    monkeypatch.setattr(changes, "Changes", Overtaken)
    with pytest.raises(BadInput, match="capacity of 1"):
        applied("jobs: {a: {run: ls, locks: {ledger: 2}}}")


def test_folders_are_searched_and_a_name_counts_once(call, write):
    write("jobs: {a: {run: ls}}", "jobs/a.yaml")
    write("jobs: {b: {run: ls, start: {after: a}}}", "jobs/more/b.yml")
    for ignored in ("jobs/.old/a.yaml", "jobs/.a.yaml", "jobs/a.txt"):
        write("not a job file", ignored)
    assert actions(apply(call, ["jobs", "./jobs/a.yaml"])) == [("a", "added"), ("b", "added")]
    write("jobs:\n  a: {run: ls}", "jobs/z.yaml")
    with pytest.raises(BadInput, match=r"jobs/z.yaml:2: job 'a' is also in jobs/a.yaml:1"):
        apply(call, ["jobs"])


def test_the_list_and_the_export_of_some_jobs(call, applied):
    applied(EVERY_KIND, project="erp")
    applied("jobs: {other: {run: ls}}")
    with call.write() as tx:
        series.set_disabled(tx, saved_jobs.get(tx, "tell"), True)
    bill, tell = jobs(call, "??ll")
    assert (bill.next_due.isoformat(), bill.last_run, bill.disabled) == (
        "2027-01-16T02:00:00+00:00",
        None,
        False,
    )
    assert (tell.start, tell.next_due, tell.disabled) == ("after bill has ended", None, True)
    assert "other" not in export(call, project="erp")
    text = export(call, ["b*"])
    assert [word in text for word in ("month-end", "ledger: 2", '"010"', "unused", "say")] == [True] * 3 + [
        False
    ] * 2
    with pytest.raises(NotFound, match="Did you mean 'bill'"):
        export(call, ["bil"])


def test_programs_are_listed_with_parameters_and_variants(call, applied):
    applied(EVERY_KIND)
    applied("jobs: {far: {program: absent:f, target: app02}}")
    absent, invoices, report = programs(call)
    assert "absent" in absent.problem
    assert (invoices.description, invoices.variants) == ("Bill a company.", ["blank", "month-end"])
    assert [each.name for each in report.parameters] == ["title", "customer"]
