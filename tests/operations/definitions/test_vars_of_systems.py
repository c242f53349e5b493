"""One set of job files, applied with each system's own vars."""

import pytest

from nightrun.client.remote import RemoteClient
from nightrun.formats.job_file import read_job_file
from nightrun.model.errors import BadInput, Forbidden, Refused
from nightrun.rules.resolving import define_leaves

FILE = """
vars: {at: "02:00", where: one, box: ops@archive, zone: UTC}
jobs:
  load:
    start: {time: "{{ vars.at }}"}
    timezone: "{{ vars.zone }}"
    target: "{{ vars.where }}"
    program: work:ok
  copy:
    members:
      send: {run: "true", host: "{{ vars.box }}"}
"""


def due(system):
    (job,) = system.client.jobs("load")
    return f"{job.next_due:%H:%M%z}"


def test_vars_are_filled_in_and_the_templates_are_kept(system):
    system.apply(FILE)
    assert (due(system), system.runs("load")[0].target) == ("02:00+0000", "one")
    exported = system.client.export(["load"])
    assert "{{ vars.at }}" in exported
    assert system.apply(exported).changes == []
    shown = system.client.job_show("load")
    assert shown.keys["start"] == {"time": "{{ vars.at }}"}
    text = 'jobs: {load: {start: {time: "{{ vars.at }}"}}}'
    assert system.client.preview_starts(text).due[0].hour == 2


def test_var_set_reaches_the_jobs_and_is_checked(system):
    system.apply(FILE)
    changed = system.client.set_var("at", "03:30")
    assert "03:30" in changed.changes[1].difference
    system.client.set_var("where", "two")
    system.client.set_var("zone", "Asia/Tokyo")
    assert (due(system), system.runs("load")[-1].target) == ("03:30+0900", "two")
    for name, value in (("at", "25:00"), ("where", "a b"), ("box", "-oProxyCommand=x"), ("box", "")):
        with pytest.raises(BadInput, match="in the applied job"):
            system.client.set_var(name, value)
    assert due(system) == "03:30+0900"


@pytest.mark.databases("http")
def test_a_scheduler_cannot_steer_an_admins_host(system):
    system.apply(FILE)
    system.local.add_user("sam", role="scheduler")
    with RemoteClient(system.web.url, system.local.create_token("sam")) as sam:
        with pytest.raises(Forbidden, match="an admin's"):
            sam.set_var("box", "elsewhere")
        with pytest.raises(Forbidden, match="an admin's"):
            sam.apply_files({"a.yaml": "vars: {x: 1}"}, vars={"box": "elsewhere"})
        with pytest.raises(Forbidden, match="only an admin may set 'code'"):
            sam.apply_files({"a.yaml": "jobs: {mine: {program: 'work:ok', code: /tmp}}"})
        sam.set_var("at", "04:00")
    assert due(system) == "04:00+0000"


def test_given_vars_win_in_order(system):
    first = system.write("a.yml", "at: 05:00\nwhere: a\n")
    second = system.write("b.yml", "vars: {at: '06:00', where: b}\n")
    system.apply(FILE, vars_files=[first, second], vars={"where": "c"})
    assert (due(system), system.runs("load")[0].target) == ("06:00+0000", "c")
    with pytest.raises(BadInput, match="job 'load'"):
        system.client.check([system.folder / "jobs.yaml"], vars={"at": "late"})
    (warning,) = system.client.check([system.folder / "jobs.yaml"], vars={"wher": "x"}).warnings
    assert "Did you mean 'where'?" in warning
    with pytest.raises(BadInput, match="NAME: VALUE"):
        system.apply(FILE, vars_files=[system.write("env", "at=05:00\n")])


def test_apply_says_once_that_it_undoes_a_var_set(system):
    system.apply(FILE)
    system.client.set_var("where", "two")
    assert system.client.set_var("where", "three").warnings == []
    (warning,) = system.apply(FILE).warnings
    assert """undoes a 'var set': var 'where' was set to "three", and becomes "one".""" in warning
    system.client.set_var("where", "two")
    assert system.apply(FILE, vars={"where": "two"}).warnings == []
    assert system.apply(FILE, force=True).warnings == []


def test_a_forgotten_option_does_not_give_production_the_values_of_the_files(system):
    production = system.write("production.yml", "at: 05:00\n")
    system.apply(FILE, vars_files=[production])
    for options in ({}, {"dry_run": True}, {"vars": {"where": "two"}}):
        with pytest.raises(
            Refused, match=r"""var 'at' would become "02:00", but was given as "05:00" with --var"""
        ):
            system.apply(FILE, **options)
    system.apply("jobs: {other: {run: 'true'}}")
    assert due(system) == "05:00+0000"
    system.apply(FILE, force=True)
    assert due(system) == "02:00+0000"
    system.apply(FILE.replace("02:00", "03:00"))

    system.apply(FILE.replace("02:00", "03:00"), vars={"at": "03:00"})  # the same, but now given
    with pytest.raises(Refused, match="--force"):
        system.apply(FILE)
    system.client.set_var("at", "04:00")
    assert due(system) == "04:00+0000"


@pytest.mark.databases("sqlite")
def test_a_var_stays_given_while_it_keeps_its_value(system):
    system.apply(FILE, vars={"at": "05:00"})
    exported = system.client.export(["load"])
    system.apply(exported)
    system.apply(exported, project="p")
    system.client.set_var("at", "05:00")
    with pytest.raises(Refused, match="var 'at' would become"):
        system.apply(FILE, project="p")


@pytest.mark.databases("sqlite", "http")
def test_check_needs_no_given_vars(system):
    system.apply(FILE, vars={"at": "05:00"})
    assert system.client.check([system.folder / "jobs.yaml"]).jobs == ["load", "copy"]


@pytest.mark.databases("sqlite")
def test_a_refusal_names_all_that_force_would_lose(system):
    waiting = FILE + "  old: {run: 'true', start: {event: GO}}\n"
    system.apply(waiting, vars={"at": "05:00", "where": "two"}, project="p")
    system.client.raise_event("GO")
    with pytest.raises(Refused, match=r"(?s)1 waiting raise.*var 'at'.*var 'where'"):
        system.apply(FILE, project="p", prune=True)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ('target: "{{ params.x }}"', "only vars"),
        ('target: "{{ vars.nothing }}"', "has no 'nothing'"),
        ('target: "{{ vars.many }}"', "one text"),
        ('notify: "{{ vars.many }}"', "'b@' is not"),
        ('recipients: [{email: a@example.com, cc: "{{ vars.many }}"}]', "'b@' is not"),
    ],
)
@pytest.mark.databases("sqlite")
def test_keys_are_checked_after_filling(system, keys, cause):
    with pytest.raises(BadInput, match=cause):
        system.apply(f"vars: {{many: [a@example.com, b@]}}\njobs: {{a: {{run: 'true', {keys}}}}}")


def test_a_var_that_a_time_reads_is_not_pruned(system):
    system.apply("vars: {at: '02:00'}", project="p")
    system.apply('jobs: {a: {run: "true", start: {time: "{{ vars.at }}"}}}')
    with pytest.raises(Refused, match="cannot be pruned while job 'a'"):
        system.apply("vars: {other: x}", project="p", prune=True)


@pytest.mark.databases("sqlite")
def test_an_activitys_host_takes_a_var(system):
    system.write("rows.csv", "key\na\n")
    text = """
        vars: {box: one}
        trees: {t: {activities: {copy: {run: ls, host: "{{ vars.box }}", tasks: {csv: rows.csv}}}}}
    """
    system.apply(text)
    system.client.set_var("box", "two")
    with pytest.raises(BadInput, match="in the applied tree"):
        system.client.set_var("box", "-oProxyCommand=x")
    content = read_job_file(system.client.export(), "export").content
    ((_, definition),) = define_leaves("t", content.trees["t"], content, "UTC")
    assert definition.job.all_steps[0].host == "two"
