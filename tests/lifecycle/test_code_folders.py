"""`code`: a run or chain keeps to the release that it began with."""

import os
import shutil

import pytest

from nightrun.model.errors import BadInput

APP = """
import os
import nightrun

@nightrun.program
def say():
    import later
    print(later.RELEASE)

@nightrun.program
def rows():
    return [{"key": "a"}, {"key": "b"}]

@nightrun.program
def part(key: nightrun.Selection[str]):
    say()

@nightrun.program
def spawn():
    nightrun.current().submit("app:say", name="child")
    nightrun.current().submit("app:say", name="detached", detached=True)
"""
SWITCH = "{shell: ln -sfn releases/2 current}"


def switch(system, release):
    (system.folder / "current").unlink(missing_ok=True)
    (system.folder / "current").symlink_to(f"releases/{release}")


@pytest.fixture(autouse=True)
def _releases(system):
    for release in ("1", "2"):
        (system.folder / "releases" / release).mkdir(parents=True)
        system.write(f"releases/{release}/app.py", APP)
        system.write(f"releases/{release}/later.py", f"RELEASE = {release}")
        system.write(f"releases/{release}/say.sh", f"#!/bin/sh\necho {release}").chmod(0o755)
    switch(system, 1)
    system.start(work_processes=1)


def finish(system, number):
    system.until(lambda: system.client.get(number).ended)
    return number


def said(system, number):
    return system.client.spool(number).decode().split()


def test_later_steps_and_retries_keep_the_release_and_the_next_run_takes_the_new_one(system):
    system.apply(f"""
        jobs:
          a:
            code: current
            retry: {{times: 1}}
            steps:
              - {{program: "app:say"}}
              - {SWITCH}
              - {{shell: "test -e tried || ! touch tried"}}
              - {{program: "app:say"}}
              - {{run: ./say.sh}}
              - {{shell: '"$NIGHTRUN_CODE/say.sh"'}}
              - {{shell: ./say.sh, cwd: current}}
    """)
    first = finish(system, system.client.start("a"))
    assert (said(system, first), system.client.get(first).attempt) == (["1"] * 5, 2)
    second = finish(system, system.client.start("a"))
    assert said(system, second) == ["2"] * 5
    assert [system.client.show(each).code for each in (first, second)] == [
        str(system.folder / "releases" / release) for release in ("1", "2")
    ]


def test_members_sub_jobs_and_children_keep_the_release(system):
    system.apply(f"""
        jobs:
          chain:
            code: current
            members:
              first: {SWITCH}
              member: {{program: "app:say", start: {{after: first}}}}
              parent: {{program: "app:spawn", start: {{after: first}}}}
              split:
                program: app:part
                start: {{after: first}}
                parallel: {{at_once: 2, split: key, worklist: {{program: "app:rows", key: key}}}}
    """)
    chain = finish(system, system.client.start("chain"))
    system.settle()
    assert set(system.members(chain).values()) == {"finished"}, system.table()
    spools = {
        job: set(said(system, system.runs(job)[-1].id)) for job in ("chain/member", "child", "detached")
    }
    assert spools == {"chain/member": {"1"}, "child": {"1"}, "detached": {"2"}}
    sub_jobs = [run.id for run in system.runs() if run.job.startswith("chain/split/")]
    assert {system.client.spool(each) for each in sub_jobs} == {b"1\n"}
    assert system.client.show(chain).code == str(system.folder / "releases/1")


def test_a_warm_process_serves_neither_another_release_nor_the_home(system):
    system.write("app.py", APP)
    system.write("later.py", "RELEASE = 0")
    system.apply("jobs: {a: {code: current, program: 'app:say'}, home: {program: 'app:say'}}")
    seen = []
    for job, release in (("a", 1), ("a", 2), ("home", 2), ("a", 1)):
        switch(system, release)
        seen += said(system, finish(system, system.client.start(job)))
    assert seen == ["1", "2", "0", "1"]


def test_a_release_that_is_gone_fails_the_run_and_a_restart_takes_todays(system):
    system.apply(
        f"jobs: {{a: {{code: current, steps: [{SWITCH}, {{run: rm -r releases/1}}, {{run: ./say.sh}}]}}}}"
    )
    first = finish(system, system.client.start("a"))
    assert "releases/1, which is gone" in system.client.get(first).message
    assert said(system, finish(system, system.client.restart(first).id)) == ["2"]


@pytest.mark.databases("sqlite")
def test_checks_look_in_the_folder(system):
    for keys, cause in (
        ("code: nowhere, program: 'app:say'", "there is no folder .*nowhere"),
        ("code: current, program: 'work:ok'", "no module 'work' in .*releases/1"),
        ("code: current, run: ./other.sh", "no file .*current/other.sh"),
        ("code: current, program: 'app:say', params: {x: 1}", "'x'"),
        ("code: current, run: ls, host: there", "no effect"),
    ):
        with pytest.raises(BadInput, match=cause):
            system.apply(f"jobs: {{a: {{{keys}}}}}")
    system.apply(
        "vars: {app: current}\njobs: {a: {code: '{{ vars.app }}', program: 'app:part', params: {key: a}}}"
    )
    assert [bool(each.parameter.type) for each in system.client.job_parameters("a")] == [True]
    assert {each.name: each.problem for each in system.client.programs()}["app:part"] is None
    shutil.rmtree(os.path.realpath(system.folder / "current"))
    assert "there is no folder" in str(system.client.doctor())
