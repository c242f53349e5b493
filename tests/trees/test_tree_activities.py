import sqlite3
from contextlib import closing

import pytest

from nightrun.model.errors import BadInput, Refused
from nightrun.rules.trees.chunks import next_size
from nightrun.rules.trees.task_filter import TaskFilter

sqlite_only = pytest.mark.databases("sqlite")

NESTED = """
  move: {params: {how: block}, activities: {
    copy: {program: "mass:work", tasks: {program: "mass:numbers"}},
    index: {program: "mass:work", tasks: {program: "mass:numbers"}, params: {log: indexed}, after: copy}}},
  verify: {program: "mass:work", tasks: {program: "mass:numbers"}, params: {log: verified}, after: move}
"""


def test_jobs_wait_for_after_without_a_work_process(system, trees):
    tree = trees.create(NESTED, odd=[10])
    system.start()
    (last,) = system.client.tree_execute(tree, "verify")
    system.until(lambda: "nightrun tree execute T1 move/copy" in system.client.why(last).text)
    numbers = system.client.tree_execute(tree, "move", jobs=3)
    trees.reach(10)
    system.until(lambda: sum(bool(job.waits_for) for job in system.client.tree_jobs(tree).jobs) == 3)
    assert sorted(system.statuses([*numbers, last])) == ["active", "released", "released", "released"]
    assert trees.started("indexed") == []
    trees.touch("mended")
    trees.wait(tree)
    assert trees.started("indexed") == trees.started("verified") == list(range(1, 11))
    assert trees.counts(tree, "move") == {"finished": 20}
    assert trees.stop_states(tree) == ["finished"] * 4


@sqlite_only
def test_an_error_holds_up_what_follows_until_it_is_skipped(system, trees):
    tree = trees.create(NESTED.replace("block", "raise"), odd=[3])
    system.start()
    (number,) = trees.run(tree, keep_alive=True)
    assert system.statuses([number]) == ["predecessor"]
    assert "'move/index' follows 'move/copy'" in system.client.get(number).message
    assert system.client.why(number).causes[0].command == "nightrun tree show T1"  # `restart` would refuse
    assert system.client.tree_skip(tree, "copy") == 1
    trees.touch("mended")
    trees.run(tree)
    assert [each.status for each in system.client.tree_show(tree).activities] == ["done"] * 4


@pytest.mark.parametrize("how", ["raise", "crash"])
def test_a_load_that_fails_leaves_no_task(system, trees, how):
    source = f'{{program: "mass:numbers", params: {{how: {how}}}}}'
    tree = trees.create(f'copy: {{shell: "true", tasks: {source}}}', count=12_000, breaks_at=11_000)
    system.start()
    trees.run(tree, keep_alive=True)
    assert trees.counts(tree) == {}
    message = system.client.tree_show(tree).activities[0].message
    assert ("SIGKILL" if how == "crash" else "the listing broke off") in message
    system.write("mass.py", "import nightrun\n@nightrun.program\ndef numbers(how: str): return [{'m': 5}]")
    trees.run(tree)
    assert [(task.fields, task.status) for task in system.client.tree_tasks(tree)] == [({"m": 5}, "finished")]


@sqlite_only
def test_jobs_wait_for_a_load_and_share_its_tasks(system, trees):
    source = '{program: "mass:numbers", params: {how: block}}'
    tree = trees.create(f'copy: {{program: "mass:work", tasks: {source}}}', breaks_at=5)
    system.start()
    numbers = system.client.tree_execute(tree, jobs=2)
    system.until(lambda: any("loads the tasks" in system.client.why(number).text for number in numbers))
    assert system.client.tree_show(tree).activities[0].status == "loading"
    trees.touch("mended")
    trees.wait(tree)
    assert trees.started() == list(range(1, 11))


@sqlite_only
def test_a_command_gets_the_fields_of_a_csv_file_and_its_secrets_are_masked(system, trees):
    system.write("tables.csv", "Table;Year\nBKPF;2019\n-rf;2020\n")
    system.write("token", "canary-9911")
    tree = trees.create(
        'copy: {run: [sh, -c, "echo $0 $NIGHTRUN_PARAM_YEAR $TOKEN", "{{ params.table }}"], '
        "env: {TOKEN: {from_file: token}}, tasks: {csv: tables.csv}}"
    )
    system.start()
    trees.run(tree, keep_alive=True)
    good, bad = system.client.tree_tasks(tree)
    assert (good.status, good.output) == ("finished", "BKPF 2019 ***\n")
    assert "would take it for an option" in bad.message


@sqlite_only
def test_a_spreadsheet_s_numbers_and_dates_reach_a_program_by_its_hints(system, trees):
    system.write(
        "pay.py",
        "import datetime, decimal, nightrun\n@nightrun.program\n"
        "def one(key: str, amount: decimal.Decimal | None, day: datetime.date): return f'{key} {amount} {day}'",
    )
    system.write("pay.csv", "Key;Amount;Day\n007;1.234;01.02.2027\n1.000;2,50;31.01.2027\nSumme;1.236,50;\n")
    tree = trees.create('copy: {program: "pay:one", tasks: {csv: pay.csv}}')
    system.start()
    trees.run(tree)
    results = [task.result for task in system.client.tree_tasks(tree)]
    assert results == ["007 1234 2027-02-01", "1.000 2.50 2027-01-31"]


@sqlite_only
def test_tasks_come_from_a_query(system, trees):
    with closing(sqlite3.connect(system.folder / "erp.db")) as erp:
        erp.executescript("CREATE TABLE t (n, year); INSERT INTO t VALUES (1, 2019), (2, 2020), (3, 2020)")
    with open(system.folder / "nightrun.toml", "a") as file:
        file.write('[sources]\nerp = "sqlite:///erp.db"\n')
    system.home.settings.sources["erp"] = "sqlite:///erp.db"
    source = '{source: erp, sql: "SELECT * FROM t WHERE year = {{ params.year }}"}'
    system.apply(
        f'trees: {{big: {{params: {{year: 2019}}, activities: {{copy: {{program: "mass:work", tasks: {source}}}}}}}}}'
    )
    tree = system.client.tree_create("big", params={"year": 2020})
    system.start()
    trees.run(tree)
    assert trees.started() == [2, 3]


@sqlite_only
@pytest.mark.parametrize(
    ("header", "cause"),
    [("m", "needs the parameter 'n'"), ("n,logg", "Did you mean 'log'?")],
)
def test_fields_that_do_not_fit_the_program_fail_the_load(system, trees, header, cause):
    system.write("tasks.csv", f"{header}\n{'1,' * header.count(',')}1\n")
    tree = trees.create('copy: {program: "mass:work", tasks: {csv: tasks.csv}}')
    system.start()
    (number,) = trees.run(tree)
    assert cause in system.client.get(number).message


@sqlite_only
def test_a_field_that_a_command_misses_fails_the_load_and_can_still_be_added(system, trees):
    system.write("tasks.csv", "nme\na\n")
    tree = trees.create('copy: {run: [echo, "{{ params.name }}"], tasks: {csv: tasks.csv}}')
    system.start()
    (number,) = trees.run(tree, keep_alive=True)
    assert "uses {{ params.name }}" in system.client.get(number).message
    system.write("tasks.csv", "name\na\n")
    trees.run(tree)
    assert trees.counts(tree) == {"finished": 1}


@sqlite_only
def test_an_empty_cell_reaches_only_work_that_expects_one(system, trees):
    system.write("tasks.csv", "n,note\n1,\n,b\n")
    tree = trees.create(
        """sh: {shell: 'echo "$NIGHTRUN_PARAM_N/${NIGHTRUN_PARAM_NOTE:-}"', tasks: {csv: tasks.csv}},"""
        'copy: {program: "mass:work", tasks: {csv: tasks.csv}}'
    )
    system.start()
    trees.run(tree, keep_alive=True)
    whole, empty, _, unfit = system.client.tree_tasks(tree)
    assert (whole.output, empty.status, empty.output) == ("1/\n", "error", None)
    assert "'n' has no value" in empty.message
    assert unfit.message.startswith("program 'mass:work': parameter 'n'")
    assert unfit.output is None


@sqlite_only
def test_a_field_wins_over_a_parameter_of_its_name(system, trees):
    system.write("tasks.csv", "n\n1\n")
    tree = trees.create(
        'echo: {run: [echo, "{{ params.n }}"], params: {n: 2}, tasks: {csv: tasks.csv}},'
        'copy: {program: "mass:work", params: {n: 2}, tasks: {csv: tasks.csv}}',
        n=3,
    )
    system.start()
    trees.run(tree)
    assert (system.client.tree_tasks(tree)[0].output, trees.started()) == ("1\n", [1])


@sqlite_only
def test_each_task_begins_in_the_activitys_folder(system, trees):
    system.write(
        "roam.py",
        "import os, nightrun\n@nightrun.program\ndef up(n: int):\n    os.chdir('..')\n    return os.getcwd()\n",
    )
    tree = trees.create('copy: {program: "roam:up", tasks: {program: "mass:numbers"}}', count=3)
    system.start()
    trees.run(tree)
    assert [task.result for task in system.client.tree_tasks(tree)] == [str(system.folder.parent)] * 3


@sqlite_only
def test_new_tasks_cannot_be_skipped_before_they_are_loaded(trees):
    with pytest.raises(Refused, match="not loaded yet"):
        trees.client.tree_skip(trees.simple(), status="new", filter={"n": "3"})


@sqlite_only
@pytest.mark.parametrize(
    ("activities", "cause"),
    [
        ("a: {run: ls}", "needs 'tasks'"),
        ("a: {tasks: {csv: x}}", "nothing to run"),
        ("a: {run: ls, tasks: {csv: x}, after: b}", "no activity 'b'"),
        ("a: {run: ls, tasks: {csv: x}, after: a}", "cannot follow 'a'"),
        ("a: {run: ls, tasks: {csv: x}, after: b}, b: {run: ls, tasks: {csv: x}, after: a}", "in a cycle"),
        ("a: {run: ls, activities: {b: {run: ls, tasks: {csv: x}}}}", "cannot stand beside 'activities'"),
        ("a: {run: ls, tasks: {csv: x}, timeout: soon}", "soon"),
        ("a: {run: ls, tasks: {csv: x}, max_errors: 0}", "1 or more"),
        ("a/b: {run: ls, tasks: {csv: x}}", "cannot hold '/'"),
        ("a: {activities: {b: {run: ls}}}", "tree 'big', activity 'a', activity 'b': an activity needs"),
        ("a: {command: dump, tasks: {csv: x}}", "no command 'dump'"),
        ("a: {run: ls, tasks: {csv: '{{ params.file }}'}}", "file"),
        ("a: {run: ls, tasks: {program: 'mass:number'}}", "Did you mean 'numbers'?"),
    ],
)
def test_a_faulty_tree_is_refused_with_its_place(trees, activities, cause):
    with pytest.raises(BadInput, match=r"jobs.yaml:1") as refusal:
        trees.create(activities)
    assert cause in str(refusal.value)


@sqlite_only
def test_bad_requests_change_nothing(system, trees):
    tree, client = trees.simple(), system.client
    system.start()
    trees.run(tree)
    for ask, cause in [
        (lambda: client.tree_create("bigg"), "Did you mean 'big'?"),
        (lambda: client.tree_create("big", params={"cuont": 1}), "Did you mean 'count'?"),
        (lambda: client.tree_execute("T9"), "no tree run 'T9'"),
        (lambda: client.tree_execute(tree, "cpy"), "Did you mean 'copy'?"),
        (lambda: client.tree_execute(tree, jobs=0), "from 1 to 1,000"),
        (lambda: client.tree_execute(tree, window="night"), "night"),
        (lambda: client.tree_execute(tree, filter={"m": "!1"}), "no field 'm'"),
        (lambda: client.tree_execute(tree, filter={"n": ""}), "The filter on 'n'"),
        (lambda: client.tree_reset(tree, status="running"), "tree kill"),
        (lambda: client.tree_tasks(tree, status="eror"), "Did you mean 'error'?"),
        (lambda: client.tree_stop([1]), "has ended already"),
    ]:
        with pytest.raises((BadInput, Refused)) as refusal:
            ask()
        assert cause in str(refusal.value)
    assert (len(client.tree_list()), len(system.runs())) == (1, 1)


@pytest.mark.parametrize(
    ("selection", "value", "admitted"),
    [
        ("1..10", '"9"', True),
        ("10", '"010"', False),
        ("10", "10.0", True),
        ("B*", '"BKPF"', True),
        ("1", "null", False),
    ],
)
def test_a_filter_compares_numbers_as_numbers(selection, value, admitted):
    assert TaskFilter({"x": selection}).admits(f'{{"x": {value}}}') == admitted


def test_a_chunk_grows_while_tasks_are_fast_and_shrinks_at_once():
    assert [next_size(done, done * 1e-6, 1e-6) for done in (1, 8, 512)] == [8, 64, 2000]
    assert next_size(10, 0.2, 0.02) == 5
    assert next_size(1500, 1.01, 1) == 1


@sqlite_only
def test_a_program_that_yields_does_not_pass_for_a_step(system, trees):
    number = system.client.submit("mass:numbers")
    system.start()
    system.settle()
    assert "can only list the rows" in system.client.get(number).message


@sqlite_only
def test_a_waiting_job_takes_the_tasks_that_are_reset(system, trees):
    tree = trees.create(NESTED, odd=[10])
    system.start()
    system.client.tree_execute(tree, jobs=2)
    trees.reach(10)
    system.until(lambda: any(job.waits_for for job in system.client.tree_jobs(tree).jobs))
    system.client.tree_reset(tree, "copy", status="finished", task=[4])
    system.until(lambda: trees.started().count(4) == 2)
