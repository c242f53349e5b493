"""Activity trees: many activities, many tasks, and large groups of jobs."""

from benchmarks.growth.cases.ageing import delete_ended_runs
from benchmarks.growth.cases.sample_jobs import NOOP, NOTHING, PROGRAMS
from benchmarks.growth.sweep import Sweep
from benchmarks.running import expect, seconds_until

_TASKS = {"tasks": {"program": f"{PROGRAMS}:numbers"}}


def activities(sweep: Sweep, size: int) -> None:
    """activities in a tree, with 20 tasks each, and as many runs of another tree"""
    client, activity = sweep.client, {"program": NOOP, **_TASKS}
    later = {f"a{number}": activity | {"after": f"a{number - 1}"} for number in range(1, size)}
    small = {"params": {"count": 1}, "activities": {"a0": activity}}
    sweep.apply({"trees": {"mass": {"activities": {"a0": activity, **later}}, "small": small}})
    for _ in range(size):
        client.tree_create("small")
    for _, via in sweep.interfaces():
        via("tree_create", name="mass", params={"count": 20})
    tree = client.tree_list()[0].id
    with sweep.work("execute"):
        sweep.wait(client.tree_execute(tree)[0])
    expect("tasks of the last", client.tree_show(tree).activities[-1].counts["finished"], 20)
    sweep.look("tree_show", tree=tree)
    sweep.look("tree_list", limit=size)
    sweep.get("/trees")
    sweep.get("/trees/{tree}", tree=tree)


def tasks(sweep: Sweep, size: int) -> None:
    """tasks of which every second fails, and a job for every 20 of them"""
    client = sweep.client
    activity = {"program": f"{PROGRAMS}:even", "max_errors": size, **_TASKS}
    sweep.apply({"trees": {"mass": {"activities": {"all": activity}}}})
    tree = client.tree_create("mass", params={"count": size})
    with sweep.work("execute"):
        _work_off(sweep, tree)
    sweep.look("tree_errors", tree=tree)
    sweep.look("tree_tasks", tree=tree, activity="all", status="error", limit=size // 10)
    sweep.get("/trees/{tree}/tasks", tree=tree, status="error")
    sweep.get("/trees/{tree}", tree=tree)
    client.tree_reset(tree, "all", status="error")
    for _, via in sweep.interfaces():
        via("tree_skip", tree=tree, activity="all", status="new")
        via("tree_reset", tree=tree, activity="all", status="skipped")
        via("tree_execute", tree=tree, jobs=max(size // 20, 1), target="absent")
        via("tree_stop", jobs=[tree])
        client.tree_execute(tree, jobs=max(size // 20, 1), target="absent")
        via("tree_kill", jobs=[tree])
    expect("tasks that are new", client.tree_show(tree).activities[0].counts["new"], size // 2)
    sweep.look("tree_jobs", tree=tree)
    sweep.get("/trees/{tree}/jobs", tree=tree)
    for _, via in sweep.interfaces("delete_tasks"):
        _work_off(sweep, tree := client.tree_create("mass", params={"count": size}))
        client.tree_skip(tree, "all", status="error")
        client.tree_create(
            "mass", params={"count": 1}
        )  # the newest tree run stays, and so does the newest run
        sweep.wait(client.submit(**NOTHING))
        delete_ended_runs(sweep)
        expect("tasks deleted", via("delete_tasks", older_than="1ms"), size)


def _work_off(sweep: Sweep, tree: str) -> None:
    [number] = sweep.client.tree_execute(tree, keep_alive=True)
    seconds_until(lambda: sweep.client.get(number).ended)
