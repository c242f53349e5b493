"""A tree over several nights: its date, its lost jobs, and what of it needs attention."""

import pytest

pytestmark = pytest.mark.databases("sqlite", "postgres")


def test_the_jobs_of_later_nights_have_the_date_of_the_tree_run(system, trees):
    system.write("days.csv", "n\n1\n")
    activity = '{run: [touch, "%s-{{ date }}"], tasks: {csv: days.csv}}'
    tree = trees.create(f"copy: {activity % 'copy'}, verify: {activity % 'verify'}")
    system.start()
    trees.run(tree, "copy")
    system.clock.advance(days=2)
    (later,) = trees.run(tree, "verify")
    assert sorted(path.name for path in system.folder.glob("*-2027-*")) == [
        "copy-2027-03-01",
        "verify-2027-03-01",
    ]
    assert later in [run.id for run in system.client.runs(date="2027-03-01")]


@pytest.mark.parametrize(
    ("how", "keys", "ending"), [("crash", "", "lost"), ("block", "timeout: 1s", "error")]
)
def test_a_job_whose_process_is_killed_from_outside_is_lost(system, trees, how, keys, ending):
    """The keeper enforces a lease with the same signal."""
    tree = trees.simple(keys, odd=[2], how=how)
    system.start()
    assert system.statuses(trees.run(tree)) == [ending]
    assert trees.counts(tree) == {"finished": 1, "error": 1, "new": 8}


def test_tasks_in_error_need_attention_though_their_job_has_finished(system, trees):
    tree = trees.simple(count=2, odd=[1, 2])
    system.start()
    (job,) = trees.run(tree, keep_alive=True)
    system.clock.advance(days=3)
    (line,) = system.client.tonight().attention
    assert (line.trouble, line.run.id, line.run.status, line.tree) == ("tasks", job, "finished", tree)
    system.client.tree_skip(tree, "copy")
    assert system.client.tonight().attention == []
