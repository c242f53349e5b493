"""A run that follows a skipped predecessor waits for its others, so that no join goes past their failure."""

import json

import pytest

pytestmark = pytest.mark.databases("sqlite", "postgres")
STEPS = [{"program": "work:block"}, {"program": "work:need", "params": {"file": "input"}}]


def work(head, middle):
    return {
        "extra": {"if": "date.day == 2", "program": "work:ok", **head},
        "load": {"steps": STEPS, **head},
        "merge": {"start": middle, "program": "work:ok"},
        "publish": {"start": {"after": {"job": "merge", "when": "not_failed"}}, "program": "work:ok"},
    }


TIMED = {"start": {"time": "22:00"}}
SHAPES = {
    "skipped first": work(TIMED, {"after": ["extra", "load"]}),
    "skipped second": work(TIMED, {"after": ["extra", "load"], "time": "22:00"}),
    "members": {"night": {"members": work({}, {"after": ["extra", "load"]}), **TIMED}},
}


def ends(system):
    ended = [run for run in system.runs() if run.ended]
    last = {run.job.removeprefix("night/"): str(run.reason or run.status) for run in ended}
    return last.get("merge"), last.get("publish")


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_join_goes_on_only_once_the_other_predecessor_has_finished(system, shape, fails):
    system.apply(json.dumps({"jobs": SHAPES[shape]}))
    system.start()
    system.at("2027-03-01 22:00")
    assert ends(system) == (None, None)
    if fails:
        system.open_gate()
        assert ends(system) == ("predecessor", "predecessor")
    system.write("input", "")
    if fails:
        system.client.restart("night" if shape == "members" else "load")
    system.open_gate()
    assert ends(system) == ("skipped", "finished")
