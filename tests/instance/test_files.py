import os
import time

import pytest
from watched_files import LOAD, loaded, look, put

from nightrun.formats.file_trace import trace
from nightrun.instance.duties.file_scan import Scan
from nightrun.model.errors import BadInput, Forbidden
from nightrun.rules.file_starts import FilePattern
from nightrun.store.triggers import watches

sqlite = pytest.mark.databases("sqlite")


def why(system, job="load"):
    return system.client.why(system.runs(job)[-1].id).text


def test_each_file_starts_one_run_across_restarts_and_instances(system):
    put(system, "in/b.csv", hours_old=900)
    put(system, "in/a.csv")
    put(system, "in/.partial.csv")
    (system.folder / "in/folder.csv").mkdir()
    system.apply(LOAD % ("{file: in/*.csv}", ""))
    system.start()
    system.start("two")
    look(system, 3)
    assert loaded(system) == ["in/b.csv", "in/a.csv"]
    system.stop()
    put(system, "in/c.csv")
    (system.folder / "in/a.csv").chmod(0o600)
    system.start("three")
    look(system, 3)
    assert loaded(system)[2:] == ["in/c.csv"]
    assert "has started a run already" in why(system)
    put(system, "in/a.csv", "new content")
    look(system, 3)
    assert loaded(system)[3:] == ["in/a.csv"]


@sqlite
def test_a_file_that_grows_waits_and_why_follows_it(system):
    system.apply(LOAD % ("{file: {path: in/a.csv, stable: 30s}}", ", target: 'group:ftp'"))
    system.start()
    look(system)
    assert "on group:ftp: in/a.csv\n  No instance is running that would look" in why(system)
    system.start("two", ["ftp"])
    look(system)
    assert "No file matches" in why(system)
    for size in range(4):
        put(system, "in/a.csv", "x" * size, hours_old=5)
        look(system, 2)
    assert "has yet to stay unchanged for 30" in why(system)
    assert system.client.why(system.runs()[-1].id).causes[0].cause == "file"
    look(system, 2)
    assert [run.instance for run in system.runs() if run.result] == ["two"]


@sqlite
def test_the_watcher_wakes_its_own_dispatcher(system, monkeypatch):
    woken = []
    monkeypatch.setattr("nightrun.instance.serve.Instance.wake", lambda self: woken.append(self))
    system.apply(LOAD % ("{file: a.csv}", ""))
    put(system, "a.csv")
    instance = system.start()
    look(system, 3)
    assert woken == [instance]


@sqlite
def test_only_the_target_looks(system):
    system.apply(LOAD % ("{file: a.csv}", ", target: other"))
    put(system, "a.csv")
    system.start()
    look(system, 3)
    assert system.outcomes() == ["released"]


@sqlite
@pytest.mark.parametrize(
    ("since", "hours_ago", "taken"),
    [("", 48, "in/old"), (", since: 12h", 48, "in/new"), (", since: 12h", 0, "in/old")],
)
def test_with_a_time_a_file_is_passed_over_only_if_it_came_before_a_written_since(
    system, since, hours_ago, taken
):
    """The old file has the mtime of a copy by `cp -p`. When it came is told by the real clock."""
    system.clock.now = time.time() + hours_ago * 3600
    soon = time.strftime("%H:%M", time.gmtime(system.clock.now + 3600))
    system.apply(LOAD % (f"{{time: '{soon}', file: in/*{since}}}", ""))
    assert system.client.forecast("load")[0].note == "only on file in/*"
    put(system, "in/old", hours_old=900)
    system.start()
    system.clock.now = system.runs("load")[0].due.timestamp() - 11
    look(system)
    assert loaded(system) == []
    look(system)
    assert ("'in/old' is there, but is older than 'since' allows" in why(system)) == (taken == "in/new")
    put(system, "in/new")
    look(system, 3)
    assert loaded(system) == [taken]


@sqlite
def test_a_day_s_file_keeps_its_date_when_it_comes_after_midnight(system):
    system.apply(LOAD % ("{file: 'in/{{ date }}.csv'}", ""))
    system.clock.advance(days=1)
    for day in ("02-28", "03-01", "03-02", "03-03"):
        put(system, f"in/2027-{day}.csv")
    system.start()
    look(system, 5)
    assert loaded(system) == ["in/2027-03-01.csv", "in/2027-03-02.csv"]
    assert [run.date.day for run in system.runs() if run.result] == [1, 2]


@sqlite
def test_a_member_waits_for_its_chain_s_file_and_a_restart_keeps_it(system):
    system.apply("""
        vars: {bank: "b[1]*"}
        jobs:
          close:
            members:
              first: {program: "work:block"}
              bank:
                start: {after: first, file: "in/{{ vars.bank }}-{{ date }}.*"}
                steps: [{program: "work:need", params: {file: mended}}, {run: [cat, "{{ event.path }}"]}]
    """)
    put(system, "in/b[1]x-2027-02-01.csv", "not literal", hours_old=99)
    put(system, "in/b[1]*-2027-02-01.csv", "right", hours_old=98)
    system.start()
    chain = system.client.start("close", date="2027-02-01")
    look(system, 2)
    assert system.client.show("close/bank").event is None
    system.open_gate()
    look(system, 2)
    assert system.members(chain) == {"first": "finished", "bank": "error"}
    put(system, "mended")
    system.client.restart(chain)
    system.settle()
    assert system.client.spool("close/bank") == b"right"


@sqlite
def test_files_wait_while_the_job_is_disabled_or_the_system_paused(system):
    system.apply("locks: {one: 1}\n" + LOAD % ("{file: in/*}", ", locks: [one]"))
    system.submit_blocking(locks=["one"])
    put(system, "in/a")
    system.start()
    look(system, 2)
    assert system.client.show("load").event.path.endswith("in/a")
    system.client.disable("load")
    put(system, "in/b")
    system.open_gate()
    look(system, 2)
    system.client.pause()
    system.client.enable("load")
    look(system, 2)
    assert loaded(system) == []
    system.client.resume()
    look(system, 4)
    assert loaded(system) == ["in/a", "in/b"]


@sqlite
def test_a_name_is_data(system):
    system.apply("""
        jobs:
          load:
            start: {file: {path: "*.csv", stable: 0s}}
            cwd: /
            steps:
              - run: [sh, -c, 'cat "$1"', sh, "{{ event.path }}"]
              - shell: cat "$NIGHTRUN_EVENT_PATH"
    """)
    names = ["--help.csv", "$(touch x) 'a\n{{ date }}.csv"]
    for index, name in enumerate([*names, os.fsdecode(b"\xff.csv")]):
        put(system, name, str(index), hours_old=9 - index)
    system.start()
    look(system, 3)
    assert [system.client.spool(run.id) for run in system.runs()] == [b"00", b"11", b""]
    assert "is not UTF-8" in why(system)


@sqlite
@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("start: {file: a}, run: ['{{ event.path }}']", "would choose what is run"),
        ("start: {file: a}, run: [bash, -eo, pipefail, -c, 'cat {{ event.path }}']", "would choose"),
        ("start: {file: a}, run: [nice, python3, '{{ event.path }}']", "would choose"),
        ("start: {file: a}, members: {m: {run: [ssh, h, cat, '{{ event.path }}']}}", "would choose"),
        (
            "start: {file: a}, params: {p: '{{ event.path }}'}, run: [sh, -c, '{{ params.p }}']",
            "would choose",
        ),
        ("start: {file: '{{ event.path }}'}, run: ls", "there is no event"),
        ("start: {file: '{{ dat }}'}, run: ls", "Did you mean 'date'"),
        ("start: {file: '{{ due }}'}, run: ls", "Use 'date'"),
        ("start: {file: a, since: 1h}, run: ls", "'since' has no effect"),
    ],
)
def test_refusals(system, keys, cause):
    with pytest.raises(BadInput, match=cause):
        system.apply(f"jobs: {{load: {{{keys}}}}}")


@sqlite
def test_only_an_admin_sets_a_path(system):
    from nightrun.client.local import Client
    from nightrun.model.user import Actor
    from nightrun.operations.access.requests import perform
    from nightrun.operations.call import Call

    system.apply("""
        jobs: {close: {params: {p: a}, members: {m: {start: {file: "in/{{ params.p }}"}, program: "work:ok"}}}}
    """)
    call = Call(system.database, system.home, actor=Actor("sam", "scheduler"))
    with pytest.raises(Forbidden, match="only an admin may set 'file'"):
        perform(call, Client.apply_files, {"files": {"j.yaml": LOAD % ("{file: a}", "")}})
    with pytest.raises(Forbidden, match="only an admin may give it"):
        perform(call, Client.start, {"job": "close", "params": {"p": "../other"}})


def test_a_large_folder_is_not_read_again_while_it_stays_the_same(tmp_path, monkeypatch):
    for number in range(5000):
        (tmp_path / f"{number}.csv").touch()
    calls, now = [], [0]
    scan = Scan(tmp_path, FilePattern("*.csv", "*.csv"), lambda: now[0])

    def seconds(count):
        for _ in range(count):
            now[0] += 1
            scan.look(1)

    seconds(4)
    assert scan.oldest(0, lambda files: []) is None
    for name in ("stat", "listdir"):
        real = getattr(os, name)
        monkeypatch.setattr(
            os, name, lambda *a, name=name, real=real, **k: calls.append(name) or real(*a, **k)
        )
    seconds(1)
    assert (calls.count("listdir"), len(calls)) == (0, 1001)
    (tmp_path / "17.csv").write_text("rewritten")
    seconds(7)
    assert scan.oldest(0, list).path == "17.csv"


def test_files_in_line_are_handed_out_without_a_look_at_all_the_others(tmp_path, monkeypatch):
    for number in range(200):
        (tmp_path / f"{number}.csv").touch()
    taken, asked, now, real = [], [], [0], os.stat
    scan = Scan(tmp_path, FilePattern("*.csv", "*.csv"), lambda: now[0])
    scan.look(0)
    monkeypatch.setattr(os, "stat", lambda path, **k: asked.append(path) or real(path, **k))

    def take():
        scan.look(0)
        taken.append(scan.oldest(0, lambda files: [file for file in files if file not in taken]))
        return taken[-1].path

    assert len({take() for _ in range(100)}) == len(asked) == 100
    (tmp_path / "copy.csv").touch()
    os.utime(tmp_path / "copy.csv", (1, 1))
    now[0] += 1
    assert take() == "copy.csv"


@pytest.mark.databases("postgres")
def test_each_machine_forgets_the_files_that_are_gone_from_it(system):
    with system.database.transaction("write") as tx:
        for name in ("there", "gone"):
            watches.take_file(tx, name, 0, trace(str(put(system, name))))
    (system.folder / "gone").unlink()
    system.start().watching.step()
    with system.database.transaction("read") as tx:
        assert watches.taken_files(tx, ["there", "gone"]) == {"there"}
