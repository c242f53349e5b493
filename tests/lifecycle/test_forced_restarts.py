"""`restart --force` keeps finished work whose definition has changed."""

import pytest

from nightrun.model.errors import Refused

PARTS = """
import os
import nightrun

@nightrun.program
def rows(note: str = ""):
    return [{"key": "a"}, {"key": "b"}]

@nightrun.program
def part(key: nightrun.Selection[str]):
    if "b" in key:
        os.stat("mended")
    with open("done", "a") as file:
        print("a" if "a" in key else "b", file=file)
"""
FAILS = "{run: test -e mended}"


def note(word, name=None):
    return f"{{shell: echo {word} >> done{f', name: {name}' if name else ''}}}"


def done_after_forcing(system, before, after):
    system.write("parts.py", PARTS)
    system.start()
    system.apply(f"jobs: {{a: {before}}}")
    first = system.client.start("a")
    system.until(lambda: system.client.get(first).ended)
    system.write("mended", "")
    system.apply(f"jobs: {{a: {after}}}")
    with pytest.raises(Refused, match="--force"):
        system.client.restart(first)
    second = system.client.restart(first, force=True).id
    system.until(lambda: system.client.get(second).ended)
    assert system.statuses([second]) == ["finished"], system.table()
    return (system.folder / "done").read_text().split()


def test_a_changed_step_is_kept(system):
    before, after = (f"{{steps: [{note(word)}, {FAILS}, {note('last')}]}}" for word in ("old", "new"))
    assert done_after_forcing(system, before, after) == ["old", "last"]


def test_a_step_is_known_again_where_it_has_moved_to(system):
    before = f"{{steps: [{note('old', 'n')}, {note('same')}, {FAILS}]}}"
    after = f"{{steps: [{note('added')}, {note('new', 'n')}, {note('same')}, {FAILS}]}}"
    assert done_after_forcing(system, before, after) == ["old", "same", "added"]


def test_members_and_their_steps_are_kept(system):
    before, after = (
        f"{{members: {{m: {note(word)}, n: {{start: {{after: m}}, steps: [{note(word)}, {FAILS}]}}}}}}"
        for word in ("old", "new")
    )
    assert done_after_forcing(system, before, after) == ["old", "old"]


@pytest.mark.parametrize("around", ["%s", "{members: {m: %s}}"])
def test_sub_jobs_are_kept(system, around):
    worklist = "{program: 'parts:rows', key: key, params: {note: N}}"
    job = f"{{program: 'parts:part', parallel: {{at_once: 2, split: key, worklist: {worklist}}}}}"
    before, after = (around % job.replace("N", word) for word in ("old", "new"))
    assert done_after_forcing(system, before, after) == ["a", "b"]


def test_a_step_that_has_moved_keeps_its_result(system):
    counts = "{name: n, shell: 'echo rows=%s >> $NIGHTRUN_RESULT'}"
    reads = "{shell: 'test -e mended && echo $ROWS >> done', env: {ROWS: '{{ results.n.rows }}'}}"
    before = f"{{steps: [{counts % 1}, {reads}]}}"
    after = f"{{steps: [{note('added')}, {counts % 2}, {reads}]}}"
    assert done_after_forcing(system, before, after) == ["added", "1"]
