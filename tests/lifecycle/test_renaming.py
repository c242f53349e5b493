"""`renamed_from`, and the prunes that are refused for want of it."""

from types import SimpleNamespace

import pytest
from stored_data import RELEASES, opened
from watched_files import loaded, look, put
from web_server import token_for

from nightrun.instance.duties.files import _digest
from nightrun.model.errors import BadInput, Forbidden, Refused
from nightrun.model.figures import Figures, JobFigures
from nightrun.model.night_change import NightChange
from nightrun.model.outbox import Incident
from nightrun.store.administration import system as system_state
from nightrun.store.applied.renaming import identity
from nightrun.store.maintenance import schema
from nightrun.store.reports import figures
from nightrun.store.results import incidents
from nightrun.store.work import night_changes

OK = 'program: "work:ok"'
ON_EVENT = 'start: {event: GO}, program: "work:ok", params: {value: "{{ event.param }}"}'
ON_FILE = 'start: {file: "in/*.csv"}, program: "work:ok", params: {value: "{{ event.path }}"}'
everywhere = pytest.mark.databases("sqlite", "postgres", "http")


def jobs(**given):
    return "jobs:\n" + "".join(f"  {name}: {{{job}}}\n" for name, job in given.items())


def rename(system, job, old="old", new="new", **others):
    return system.apply(jobs(**{new: f"renamed_from: {old}, {job}"}, **others))


def stored_names(system):
    """From every table that has a job's name, whichever there are."""
    with system.database.transaction("read") as tx:
        tables = [table.name for table in schema.tables(tx) if "job" in table.columns]
        return {job for table in tables for (job,) in tx.rows(f"SELECT job FROM {table}") if job}


@everywhere
def test_a_renamed_job_has_the_history_the_waiting_raises_and_the_hold(system):
    system.apply(jobs(old=ON_EVENT))
    system.start()
    system.client.raise_event("GO", "0")
    system.settle()
    system.client.hold(system.runs("old")[-1].id)
    for number in range(1, 10):
        system.client.raise_event("GO", str(number))
    text = jobs(new=f"renamed_from: old, {ON_EVENT}")
    trial = system.apply(text, dry_run=True)
    assert [job.name for job in system.client.jobs()] == ["old"]
    applied = system.apply(text)
    assert (trial.changes, applied.warnings) == (applied.changes, [])
    assert [(each.action, each.name, each.renamed_from) for each in applied.changes] == [
        ("renamed", "new", "old")
    ]
    system.settle()
    assert [job.name for job in system.client.jobs()] == ["new"]
    assert system.outcomes("new") == ["finished", "scheduled"]
    again = system.apply(text)
    assert (again.changes, again.warnings) == ([], [])
    system.client.release(system.runs("new")[-1].id)
    system.settle()
    assert [run.result for run in system.runs("new")[:-1]] == list("0123456789")
    assert stored_names(system) == {"new"}


def test_it_keeps_its_place_in_its_series_its_project_and_being_disabled(system):
    system.apply(jobs(old=f"start: {{every: 7d}}, {OK}", off=f"start: {{every: 1d}}, {OK}"), project="p")
    system.client.disable("off")
    system.client.cancel("old")
    system.clock.set("2027-03-03 15:00")
    rename(system, f"start: {{every: 7d}}, {OK}", idle=f"renamed_from: off, start: {{every: 1d}}, {OK}")
    idle, new = system.client.jobs()
    assert (idle.disabled, new.project, f"{new.next_due:%d %H:%M}") == (True, "p", "15 12:00")


def test_changes_to_coming_nights_go_with_it(system):
    timed = f'start: {{time: "22:00"}}, {OK}'
    system.apply(jobs(old=timed))
    with system.database.transaction("write") as tx:
        change = NightChange(
            job="old",
            member="",
            date="2027-03-05",
            action="hold",
            result=None,
            username="ada",
            time=1,
            reason=None,
            pending=False,
        )
        night_changes.save(tx, [change])
    rename(system, timed)
    with system.database.transaction("read") as tx:
        assert night_changes.of(tx, "new") == [change._replace(job="new")]
        assert system_state.read(tx).changed_jobs == ["new"]


def test_a_rename_may_move_the_time_too(system):
    system.apply(jobs(old=f'start: {{time: "22:00"}}, {OK}'))
    system.start()
    system.at("2027-03-01 22:30")
    assert "does not come again" in rename(system, f'start: {{time: "23:30"}}, {OK}').warnings[0]
    system.at("2027-03-01 23:45")
    assert system.outcomes("new") == ["finished", "released"]


def test_an_active_run_goes_on_under_the_new_name_and_keeps_the_next_waiting(system):
    chain = f'members: {{a: {{program: "work:block"}}, b: {{start: {{after: a}}, members: {{c: {{{OK}}}}}}}}}'
    system.apply(jobs(old=chain))
    system.start()
    first = system.client.start("old")
    system.settle()
    rename(system, chain)
    second = system.client.start("new")
    system.settle()
    assert system.statuses([first, second]) == ["active", "released"]
    system.open_gate()
    assert system.statuses([first, second]) == ["finished", "finished"]
    assert stored_names(system) == {"new", "new/a", "new/b", "new/b/c"}


def test_a_restart_keeps_what_finished_under_the_old_name(system):
    steps = f'steps: [{{{OK}}}, {{program: "work:need", params: {{file: mended}}}}]'
    chain = f"members: {{a: {{{OK}}}, b: {{start: {{after: a}}, {steps}}}}}"
    system.apply(jobs(old=chain))
    system.start()
    system.client.start("old")
    system.settle()
    rename(system, chain)
    system.write("mended", "")
    restarted = system.client.restart("new")
    assert restarted.kept == ["new/a", "step 1 of new/b"]
    system.settle()
    assert system.statuses([restarted.id]) == ["finished"]


def test_followers_keep_the_ends_that_they_have_yet_to_follow(system):
    def others(name):
        return {
            "follower": f"start: {{after: {name}}}, {OK}",
            "listener": f"start: {{event: {{name: END_OF_JOB, param: {name}}}}}, {OK}",
            "report": f'start: {{time: "14:00", after: {name}}}, {OK}',
        }

    timed = f'start: {{time: "13:00"}}, {OK}'
    system.apply(jobs(old=timed, **others("old")))
    for name in ("follower", "listener"):
        system.client.hold(name)
    system.start()
    system.at("2027-03-01 13:00")
    with pytest.raises(
        Refused, match=r"job 'old' cannot be renamed while job 'follower' .* name 'new' there"
    ):
        rename(system, timed)
    forgetful = others("new") | {"listener": others("old")["listener"]}
    (warning,) = system.apply(jobs(new=f"renamed_from: old, {timed}", **forgetful), dry_run=True).warnings
    assert "Change its 'param' to 'new'" in warning
    assert not rename(system, timed, **others("new")).warnings
    for name in ("follower", "listener"):
        system.client.release(name)
    system.at("2027-03-01 14:00")
    assert [system.outcomes(name) for name in others("")] == [["finished", "released"]] * 3


def test_known_files_stay_known_through_renames_and_a_new_job_of_the_old_name_is_another(system):
    system.apply(jobs(old=ON_FILE))
    system.start()
    put(system, "in/a.csv")
    look(system, 3)
    rename(system, ON_FILE)
    put(system, "in/b.csv")
    look(system, 3)
    system.stop()
    rename(system, ON_FILE, "new", "newer")
    system.apply(jobs(newer=f"renamed_from: new, {ON_FILE}", old=ON_FILE))
    put(system, "in/c.csv")
    system.start()
    look(system, 4)
    assert loaded(system, "newer") == loaded(system, "old") == ["in/a.csv", "in/b.csv", "in/c.csv"]


def test_files_that_the_first_release_knew_stay_known(tmp_path):
    with opened(RELEASES / "0.1.0", tmp_path / "home") as system:
        rename(system, f'start: {{file: "*.arrived"}}, {OK}', "filed")
        with system.database.transaction("read") as tx:
            assert tx.rows("SELECT DISTINCT job FROM files_taken") == [("new",)]
            file = SimpleNamespace(path="a", size=1, mtime=1)
            # This is what that release stored for such a file.
            assert _digest(identity(tx, "new"), file) == "23fcc970be8381378fb63b15cdb3e969"


def test_a_document_is_not_sent_again_under_the_new_name(system):
    system.write(
        "nightrun.toml",
        (system.folder / "nightrun.toml").read_text()
        + '[mail]\nhost = "127.0.0.1"\nfrom = "a@example.com"\n',
    )
    system.write(
        "letters.py",
        """
        import nightrun

        @nightrun.program
        def send():
            return nightrun.current().send(b"text", name="a.txt", to="bo@example.com", key="one")
        """,
    )
    system.apply(jobs(old='program: "letters:send"'))
    system.start()
    system.client.start("old")
    system.settle()
    rename(system, 'program: "letters:send"')
    system.client.repeat("new")
    system.settle()
    assert [run.result for run in system.runs("new")] == [True, False]


def test_what_a_removed_job_left_under_either_name_is_joined(system):
    system.apply(jobs(old=OK, new=OK, older=OK))
    system.start()
    numbers = [system.client.start("old"), system.client.start("new")]
    submitted = system.client.submit("work:ok", name="old")
    system.settle()
    with system.database.transaction("write") as tx:
        figures.add(tx, Figures({("2027-03-01", name): JobFigures(runs=1) for name in ("old", "new")}))
        incidents.save(
            tx, [Incident(name, "failed", "a@example.com", 1, about=name) for name in ("old", "new")]
        )
    for name in ("old", "new"):
        system.client.remove_job(name)
    rename(system, OK)
    assert [run.id for run in system.runs("new") if run.ended] == sorted(numbers)
    assert system.client.get(submitted).job == "old"
    assert [job.name for job in system.client.jobs()] == ["new", "older"]
    with system.database.transaction("read") as tx:
        assert {job: each.runs for (_, job), each in figures.since(tx, "", 0).jobs.items()} == {"new": 2}
        assert [(each.job, each.about) for each in incidents.every(tx)] == [("new", "old")]


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"a": "renamed_from: a"}, "the job's own name"),
        ({"a": "renamed_from: old/x"}, "cannot hold '/'"),
        ({"a": "renamed_from: old", "b": "renamed_from: old"}, "job 'a' is renamed from 'old' too"),
        ({"a": "renamed_from: old", "old": "class: A"}, "'old' is still in the files"),
        ({"other": "renamed_from: old"}, "both 'old' and 'other' are applied"),
    ],
)
def test_a_rename_that_is_not_clear_is_refused(system, given, cause):
    system.apply(jobs(old=OK, other=OK))
    path = system.write("new.yaml", jobs(**{name: f"{job}, {OK}" for name, job in given.items()}))
    for operation in (system.client.check, system.client.apply):
        with pytest.raises(BadInput, match=rf"new.yaml:\d: .*{cause}"):
            operation([path])
    assert stored_names(system) == {"old", "other"}


@pytest.mark.databases("sqlite")
def test_a_name_that_never_was_only_gives_a_warning_and_a_member_has_none(system):
    system.apply(jobs(billing=OK))
    assert "Did you mean 'billing'?" in rename(system, OK, "biling").warnings[0]
    with pytest.raises(BadInput, match="'renamed_from' is not for a member"):
        system.apply(jobs(chain=f"members: {{a: {{renamed_from: b, {OK}}}}}"))


@pytest.mark.databases("sqlite")
def test_a_scheduler_renames_only_what_they_could_remove(system):
    system.apply(jobs(**{"hr-pay": OK, "fi-shell": "run: 'true'", "fi-old": OK, "hr-old": OK}))
    rename(system, OK, "hr-old", "fi-given")
    token = token_for(system.database, "bo", "scheduler")
    system.client.change_user("bo", jobs=["fi-*"])
    system.client = system.web.connect(token)
    for old in ("hr-pay", "hr-absent", "fi-shell"):
        with pytest.raises(Forbidden):
            rename(system, OK, old, "fi-new")
    with pytest.raises(Forbidden):
        rename(system, OK, "fi-old", "hr-new")
    assert rename(system, OK, "fi-old", "fi-new").changes[0].action == "renamed"
    assert rename(system, f"class: A, {OK}", "hr-old", "fi-given").changes[0].action == "changed"


@everywhere
def test_a_prune_that_would_drop_raises_needs_force(system):
    system.apply(jobs(old=ON_EVENT, idle=f"start: {{event: NEVER}}, {OK}"), project="p")
    for _ in range(8):
        system.client.raise_event("GO")
    for dry_run in (True, False):
        with pytest.raises(
            Refused, match=r"^Pruning job 'old' would drop 8 waiting raises.*renamed_from: old.*--force.$"
        ):
            system.apply(jobs(new=ON_EVENT), project="p", prune=True, dry_run=dry_run)
    assert [job.name for job in system.client.jobs()] == ["idle", "old"]
    system.apply(jobs(new=f"renamed_from: old, {ON_EVENT}"), project="p", prune=True)
    system.apply(jobs(newer=ON_EVENT), project="p", prune=True, force=True)
    assert [job.name for job in system.client.jobs()] == ["newer"]


def test_a_raise_that_a_run_has_taken_counts_and_one_that_was_served_or_dropped_does_not(system):
    system.apply("locks: {l: 1}")
    system.apply(jobs(old=f"locks: [l], {ON_EVENT}"), project="p")
    system.start()
    system.submit_blocking(locks=["l"])
    system.settle()
    system.client.raise_event("GO", "1")
    system.settle()
    with pytest.raises(Refused, match=r"drop 1 waiting raise\."):
        system.apply(jobs(new=OK), project="p", prune=True)
    system.open_gate()
    system.client.disable("old")
    system.client.raise_event("GO", "2")
    assert system.apply(jobs(new=OK), project="p", prune=True).changes[-1].action == "removed"


@pytest.mark.parametrize("job_is_known", [True, False])
def test_a_prune_that_would_hand_known_files_to_a_new_job_needs_force(system, job_is_known):
    system.apply(jobs(old=ON_FILE), project="p")
    system.start()
    paths = [put(system, f"in/{name}.csv") for name in "ab"]
    look(system, 3)
    if not job_is_known:  # as when the first release had deleted their runs
        with system.database.transaction("write") as tx:
            tx.write("UPDATE files_taken SET job = NULL")

    def prune(job, **options):
        return system.apply(jobs(new=job), project="p", prune=True, **options)

    for heir in (ON_FILE, ON_FILE.replace("in/*", "./in/{{ date }}"), f"members: {{m: {{{ON_FILE}}}}}"):
        with pytest.raises(Refused, match=r"Job 'new' would start again on .*in/a.csv' and 1 more.*--force"):
            prune(heir)
    assert prune(ON_FILE.replace("in/", "other/"), dry_run=True).changes
    assert prune(ON_FILE, dry_run=True, force=True).changes
    paths[1].unlink()
    with pytest.raises(Refused, match=r"a.csv'\. If"):
        prune(ON_FILE)
    prune(f"renamed_from: old, {ON_FILE}")
    look(system, 3)
    assert loaded(system, "new") == ["in/a.csv", "in/b.csv"]
