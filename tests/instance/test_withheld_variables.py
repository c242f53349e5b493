import sys

import pytest

pytestmark = pytest.mark.databases("sqlite")

DUMP = "jobs: {dump: {run: env}}"
NAMING = "jobs: {pay: {shell: 'echo ${#KEY} $KEY', env: {KEY: {from_env: BANK_KEY}}}}"


@pytest.fixture(autouse=True)
def variables(monkeypatch):
    monkeypatch.setenv("BANK_KEY", "canary-71")
    monkeypatch.setenv("REGION", "north")


def spool(system, job):
    number = system.client.start(job)
    system.settle()
    assert system.statuses([number]) == ["finished"], system.table()
    return system.client.spool(number).decode()


def test_only_the_jobs_that_name_a_secret_have_its_variable(system):
    system.apply(DUMP)
    system.apply(NAMING)
    system.start()
    assert spool(system, "pay") == "9 ***\n"
    dumped = spool(system, "dump")
    assert "REGION=north" in dumped
    assert "BANK_KEY" not in dumped


def test_a_secret_that_is_named_later_leaves_idle_and_busy_work_processes(system):
    wait = "until [ -e go ]; do sleep 0.01; done; echo $BANK_KEY"
    system.apply(f"jobs: {{dump: {{run: env, overlap: allow}}, slow: {{shell: '{wait}'}}}}")
    system.start()
    slow = system.client.start("slow")
    system.until(lambda: system.statuses([slow]) == ["active"])
    system.apply(NAMING)
    system.turn()
    system.open_gate("go")
    assert system.client.spool(slow) == b"***\n"
    both = [system.client.start("dump") for _ in range(2)]
    system.settle()
    for number in both:
        assert b"REGION" in system.client.spool(number)
        assert b"BANK_KEY" not in system.client.spool(number)
    assert spool(system, "pay") == "9 ***\n"


@pytest.mark.parametrize(
    "naming",
    [
        "jobs: {c: {members: {m: {steps: [{run: 'true', env: {K: {from_env: BANK_KEY}}}]}}}}",
        "trees: {t: {activities: {a: {run: 'true', tasks: {csv: t.csv}, env: {K: {from_env: BANK_KEY}}}}}}",
        'sources.erp = {url = "postgresql://127.0.0.1/erp", password = {from_env = "BANK_KEY"}}',
    ],
)
def test_members_activities_and_sources_name_secrets_too(system, naming):
    if naming.startswith("sources"):
        system.write("nightrun.toml", naming)
    else:
        system.apply(naming)
    system.apply(DUMP)
    system.start()
    assert "canary" not in spool(system, "dump")


def test_another_interpreter_gets_the_secret_that_its_job_names_and_no_other(system, monkeypatch):
    monkeypatch.setenv("OTHER_KEY", "x")
    program = (
        "import os, nightrun\n@nightrun.program\ndef keys(): print([n for n in os.environ if 'KEY' in n])"
    )
    system.write("look.py", program)
    system.apply(NAMING.replace("BANK", "OTHER"))
    env = "{OWN_KEY: {from_env: BANK_KEY}}"
    system.apply(f"jobs: {{look: {{program: 'look:keys', python: {sys.executable}, env: {env}}}}}")
    system.start()
    seen = spool(system, "look")
    assert [name in seen for name in ("OWN_KEY", "BANK_KEY", "OTHER_KEY")] == [True, False, False]


@pytest.mark.parametrize("name", ["PATH", "PGPASSFILE"])
def test_what_every_process_needs_stays(system, monkeypatch, name):
    monkeypatch.setenv("PGPASSFILE", "passwords")
    system.apply(NAMING.replace("BANK_KEY", name))
    system.apply(DUMP)
    system.start()
    assert f"\n{name}=" in "\n" + spool(system, "dump")


def test_a_variable_that_nothing_names_any_more_is_inherited_from_the_next_start(system):
    system.apply(NAMING)
    system.apply(DUMP)
    system.client.remove_job("pay")
    system.start()
    assert "BANK_KEY" in spool(system, "dump")
