"""Whatever imports a program gives it the variables and the folder that its run will have."""

import pytest

from nightrun.checks import imports
from nightrun.model.errors import BadInput

PROGRAM = """
import nightrun
@nightrun.program
def work(count: int = 1): return DB
@nightrun.program
def rows(): return [{"count": 1}]
"""
READS = "import os\nDB = os.environ['DB']\nassert DB != 'bad', 'no such database'"


def write(system, head=READS):
    system.write("db.py", head + PROGRAM)


def test_check_apply_start_doctor_and_programs_import_with_the_env(system):
    write(system)
    text = """
        variants: {"db:work": {two: {count: 2}}}
        jobs:
          one: {program: "db:work", env: {DB: prod}, variant: two}
          steps: {env: {DB: bad}, steps: [{program: "db:work", env: {DB: test}}]}
          chain: {env: {DB: prod}, members: {a: {program: "db:work"}}}
        trees:
          mass: {activities: {a: {program: "db:work", tasks: {program: "db:rows"}, env: {DB: test}}}}
    """
    client = system.client
    assert client.check([system.write("jobs.yaml", text)]).warnings == []
    system.apply(text)
    runs = [client.start(name, {"count": 3}) for name in ("one", "steps")]
    with pytest.raises(BadInput, match="count"):
        client.start("chain", {"count": "many"})
    with pytest.raises(BadInput, match="Did you mean 'count'"):
        client.tree_create("mass", params={"cuont": 1})
    assert "db:" not in str(client.doctor())
    assert [each.problem for each in client.programs() if each.name.startswith("db:")] == [None, None]
    assert client.job_parameters("one")[0].parameter.type == "int"
    system.start()
    system.settle()
    assert client.show(runs[0]).result == "prod"


def test_each_job_s_own_values_count(system):
    write(system)
    jobs = "jobs:\n  a: {program: 'db:work', env: {DB: prod}}\n  b: {program: 'db:work', env: %s}"
    for env, cause in (("{DB: bad}", "no such database"), ("{X: y}", "KeyError: 'DB'")):
        with pytest.raises(BadInput, match=rf"\A[^\n]*jobs.yaml:3: job 'b'[^\n]*{cause}[^\n]*\Z"):
            system.apply(jobs % env)


def test_templates_and_the_folder_are_as_in_a_run(system):
    (system.folder / "north").mkdir()
    system.write("north/db.txt", "prod")
    write(system, READS + "\nassert open('db.txt').read() == DB")
    job = "vars: {db: %s}\njobs: {a: {program: 'db:work', params: {count: 1}, env: {DB: '{{ vars.db }}'}, cwd: north}}"
    assert system.apply(job % "prod").warnings == []
    assert system.client.start("a")
    assert "db:" not in str(system.client.doctor())
    with pytest.raises(BadInput, match="no such database"):
        system.apply(job % "bad")


@pytest.mark.parametrize("value", ["{from_env: ONLY_FOR_THE_INSTANCE}", "'{{ event.param }}'"])
def test_a_value_that_only_a_run_has_fails_no_check(system, value):
    job = "jobs: {a: {start: {event: GO}, if: event.name is defined, program: 'db:%s', env: {DB: %s}}}"
    write(system)
    assert system.apply(job % ("work", value)).warnings == []
    with pytest.raises(BadInput, match="count"):
        system.client.start("a", {"count": "many"})
    write(system, READS + "\nint(DB)")
    [warning] = system.apply(job % ("work", value)).warnings
    assert "Only a run has the right value" in warning
    assert system.client.start("a")
    write(system, "import no_such_library")
    with pytest.raises(BadInput, match="no_such_library"):
        system.apply(job % ("work", value))


@pytest.mark.parametrize("head", ["int(DB)", "raise OSError('x' * 465 + DB)"])
def test_a_failed_import_shows_no_secret(system, head):
    system.write("key", "hush-hush  of forty characters or more\n")
    write(system, f"{READS}\n{head}")
    with pytest.raises(BadInput, match=r"\*\*\*") as refusal:
        system.apply("jobs: {a: {program: 'db:work', env: {DB: {from_file: key}}}}")
    assert "hush" not in str(refusal.value)


def test_a_default_shows_no_secret(system):
    system.write("key", "hush-hush")
    system.write("db.py", READS + PROGRAM.replace("count: int = 1", "url: str = 'db://' + DB"))
    system.apply("jobs: {a: {program: 'db:work', env: {DB: {from_file: key}}}}")
    assert system.client.job_parameters("a")[0].parameter.default == "db://***"


def many_jobs(system, count):
    write(system, READS + "\nprint(os.getppid(), file=open('imports', 'a'), flush=True)")
    system.apply(
        "jobs:\n" + "".join(f"  j{n}: {{program: 'db:work', env: {{DB: d{n}}}}}\n" for n in range(count))
    )
    return (system.folder / "imports").read_text().split()


def test_many_jobs_share_one_interpreter(system):
    assert len(set(many_jobs(system, 30))) == 1


def test_a_slow_module_is_not_imported_for_each_of_many_jobs(system, monkeypatch):
    monkeypatch.setattr(imports, "_SAMPLE_SECONDS", 0)
    assert len(many_jobs(system, 300)) == 3
