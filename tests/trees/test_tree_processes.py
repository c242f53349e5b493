"""The activities of a tree are kept apart as jobs are."""

MODULE = """
import os, resource, nightrun
DB = os.environ.get("DB")

@nightrun.program
def look():
    resource.setrlimit(resource.RLIMIT_NOFILE, (77, 77)) if DB == "test" else None
    return [DB, os.getpid()]
"""


def test_an_activity_with_another_env_or_a_command_gets_a_clean_process(trees, system):
    system.write("looking.py", MODULE)
    system.write("one.csv", "n\n1\n")
    work = {
        "a": "program: 'looking:look', env: {DB: prod}",
        "b": "program: 'looking:look', env: {DB: prod}",
        "c": "program: 'looking:look', env: {DB: test}",
        "d": "shell: 'echo $(ulimit -n) ${DB:-none}'",
        "e": "program: 'looking:look'",
    }
    tree = trees.create(
        ", ".join(f"{name}: {{{keys}, tasks: {{csv: one.csv}}}}" for name, keys in work.items())
    )
    system.start()
    (job,) = trees.run(tree)
    a, b, c, d, e = (trees.client.tree_tasks(tree, name)[0] for name in work)
    assert [task.result[0] for task in (a, b, c, e)] == ["prod", "prod", "test", None]
    assert a.result[1] == b.result[1] != c.result[1]
    assert d.output.split()[0] != "77"
    assert d.output.split()[1] == "none"
    assert system.statuses([job]) == ["finished"]


def test_each_activity_gets_an_interpreter_with_its_own_start_up_variables(trees, system):
    system.write("hashing.py", "import nightrun\n@nightrun.program\ndef look(): return hash('a')")
    system.write("one.csv", "n\n1\n")
    work = {
        "a": "program: 'hashing:look', env: {PYTHONHASHSEED: '7'}",
        "b": "program: 'hashing:look', env: {PYTHONHASHSEED: '8'}",
        "c": "program: 'hashing:look'",
        "d": "program: 'hashing:look', env: {PYTHONHASHSEED: '7'}",
    }
    tree = trees.create(
        ", ".join(f"{name}: {{{keys}, tasks: {{csv: one.csv}}}}" for name, keys in work.items())
    )
    system.start()
    trees.run(tree)
    a, b, c, d = (trees.client.tree_tasks(tree, name)[0].result for name in work)
    assert a == d
    assert len({a, b, c}) == 3
