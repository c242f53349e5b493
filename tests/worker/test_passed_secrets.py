"""A secret that a step hands to nightrun is refused, and never reaches the database."""

import dataclasses
import json
import os
import shlex
import subprocess
import sys
import uuid
from decimal import Decimal
from pathlib import Path
from urllib.parse import quote_plus

import pytest
from served import NIGHTRUN

from nightrun import Selection
from nightrun.secrets import step_secrets
from nightrun.secrets.step_secrets import Finder
from nightrun.store.maintenance.schema import tables

SECRET = "canary-71"
ENV = "env: {KEY: {from_file: key}}"
PROGRAMS = """
import os

import nightrun

@nightrun.program
def attempt(calls: list[str]):
    names = {"nightrun": nightrun, "os": os, "run": nightrun.current(), "key": os.getenv("KEY")}
    refusals = []
    for call in calls:
        try:
            eval(call, names)
            refusals.append(None)
        except nightrun.BadInput as error:
            refusals.append(str(error))
    return refusals

@nightrun.program
def length():
    print(os.getenv("KEY"))
    return len(os.getenv("KEY", ""))

@nightrun.program
def rows():
    return [{"value": "plain"}, {"value": "Bearer " + os.environ["KEY"]}]

@nightrun.program
def documents(value: nightrun.Selection[str]):
    pass
"""


@pytest.fixture
def home(system):
    # A program's own client has the real clock, so the test's must be ahead of it.
    system.clock.set("2099-03-01 12:00")
    system.write("passing.py", PROGRAMS)
    system.write("key", SECRET)
    system.start()
    return system


def attempt(system, *calls, env=ENV):
    """The refusal of each call, or None."""
    system.apply(f"jobs: {{parent: {{program: passing:attempt, {env}}}, other: {{program: work:ok}}}}")
    number = system.client.start("parent", {"calls": list(calls)})
    system.settle()
    return system.client.get(number).result


def is_stored(system, text):
    with system.database.transaction("read") as tx:
        return any(text in str(tx.rows(f"SELECT * FROM {table.name}")) for table in tables(tx))


def test_whatever_a_program_would_store_is_refused(home):
    calls = {
        "run.submit('work:ok', {'value': key})": "params",
        "run.submit('work:ok', {'value': key}, detached=True)": "params",
        "run.submit(run=['true'], params={'a': [{'b': ('Bearer ' + key,)}]})": "params",
        "run.submit_many('work:ok', ({'value': each} for each in ('a', key)))": "params",
        "run.submit(run=['curl', '-u', 'me:' + key])": "run",
        "run.submit(command='fetch', args=[key])": "args",
        "run.submit('work:ok', name=key)": "name",
        "run.submit('work:ok', key=key)": "key",
        "run.submit('work:ok', reason=key)": "reason",
        "run.submit('work:ok', locks={key: 1})": "locks",
        "run.submit('work:ok', event='GO', event_param=key)": "event_param",
        "run.submit('work:ok', parallel={'worklist': {'params': {'a': key}}})": "parallel",
        "run.raise_event('GO', key)": "param",
        "run.client().start('other', {'value': key})": "params",
        "run.client().set_var('token', key)": "value",
        "run.client().tree_create('big', params={'a': key})": "params",
        "run.client().apply_files({'a.yaml': 'jobs: {a: {run: cat, stdin: %s}}' % key})": "files",
        "run.attach(b'', name=key)": "name",
        "run.send(b'', name='a', to='a@example.com', subject=key)": "subject",
        "run.send(b'', name='a', to='a@example.com', body=key)": "body",
        "nightrun.connect().submit('work:ok', {'value': key})": "params",
        "run.raise_event('GO', os.environ.pop('KEY'))": "param",
    }
    for named, refusal in zip(calls.values(), attempt(home, *calls), strict=True):
        assert f"'{named}' holds the secret $KEY" in refusal
        assert "a child inherits this step's `env`" in refusal
    assert home.outcomes() == ["finished", "scheduled"]
    assert not is_stored(home, SECRET)


def test_a_child_has_the_secret_without_being_passed_it(home):
    assert (
        attempt(home, "run.submit('passing:length')", "run.submit(run=['sh', '-c', 'echo $KEY'])")
        == [None] * 2
    )
    program, command = home.runs()[-2:]
    assert program.result == len(SECRET)
    assert home.client.spool(program.id) == home.client.spool(command.id) == b"***\n"
    assert not is_stored(home, SECRET)


def test_an_attached_file_is_refused(home):
    calls = ["run.attach('key')", "run.attach(bytes([255, 0]) + key.encode(), name='key')"]
    for refusal in attempt(home, *calls):
        assert "'key' holds the secret $KEY" in refusal
    assert home.client.files("parent") == []


def test_a_short_secret_is_not_looked_for_in_a_file(home):
    home.write("key", "north")
    assert attempt(home, "run.attach('key')") == [None]
    assert home.client.file("parent", "key") == b"north"


def test_what_is_hashed_or_only_looked_up_may_hold_it(home):
    calls = ["run.client().runs(job=key)"]
    calls += ["run.client().add_user('bo', role='viewer')", "run.client().set_password('bo', key * 2)"]
    assert attempt(home, *calls) == [None] * 3


def test_a_copy_of_a_variable_that_every_process_has_is_no_secret(home):
    env = "env: {KEY: {from_env: PATH}}"
    assert attempt(home, "run.submit('work:ok', {'value': key})", env=env) == [None]


def test_the_secrets_of_the_settings_are_refused_in_every_run(home):
    with open(home.folder / "nightrun.toml", "a") as file:
        file.write('[workstations.other]\nurl = "http://127.0.0.1:1"\ntoken = {from_file = "key"}\n')
    (refusal,) = attempt(home, "run.raise_event('GO', open('key').read())", env="")
    assert "'param' holds a password or token of nightrun's settings" in refusal


def test_a_task_s_fields_are_refused(home):
    home.apply(
        f"trees: {{big: {{activities: {{a: {{program: work:ok, tasks: {{program: passing:rows}}, {ENV}}}}}}}}}"
    )
    (number,) = home.client.tree_execute(home.client.tree_create("big"))
    home.settle()
    assert "a task's field holds the secret $KEY" in home.client.get(number).message
    assert not is_stored(home, SECRET)


def test_a_task_s_child_gets_the_activity_s_secret_only_by_inheriting_it(home):
    calls = ["run.submit('work:ok', {'value': key})", "run.submit('passing:length')"]
    params = json.dumps({"calls": list(calls)})
    home.write("one.csv", "n\n1\n")
    activity = f"program: passing:attempt, params: {params}, tasks: {{csv: one.csv}}, {ENV}"
    home.apply(f"trees: {{big: {{activities: {{a: {{{activity}}}}}}}}}")
    home.client.tree_execute(home.client.tree_create("big"))
    home.settle()
    assert [run.result for run in home.runs()[1:]] == [len(SECRET)]
    assert not is_stored(home, SECRET)


def test_a_worklist_s_keys_are_refused(home):
    parallel = "parallel: {at_once: 2, split: value, worklist: {program: passing:rows}}"
    home.apply(f"jobs: {{mass: {{program: passing:documents, {parallel}, {ENV}}}}}")
    home.client.start("mass")
    home.settle()
    (run,) = home.runs()
    assert "A key of the worklist holds the secret $KEY" in run.message
    assert not is_stored(home, SECRET)


def test_a_command_that_a_step_started_is_refused_also_by_way_of_a_server(system):
    variables = os.environ | {"KEY": SECRET, step_secrets.VARIABLE: "OTHER KEY", "NIGHTRUN_TOKEN": "any"}
    for place in (["--home", system.folder], ["--url", system.web.url]):
        words = [*NIGHTRUN, "event", "raise", "GO", SECRET, *place]
        done = subprocess.run(words, env=variables, capture_output=True, text=True)
        assert "'param' holds the secret $KEY" in done.stderr
    assert not is_stored(system, SECRET)


def test_an_external_step_s_commands_are_refused(home):
    commands = ["event raise GO $KEY", "submit -- echo $KEY", "submit --program work:ok -p value=$KEY"]
    script = "; ".join(f"! {shlex.quote(sys.executable)} -m nightrun {each}" for each in commands)
    home.apply(f"jobs: {{script: {{shell: {json.dumps(script)}, {ENV}}}}}")
    number = home.client.start("script")
    home.settle()
    assert home.client.log(number).count("holds the secret $KEY") == len(commands)
    assert not is_stored(home, SECRET)


def test_a_detached_run_and_its_children_lack_the_secret_and_mask_it(home):
    show = "run.submit(run=['sh', '-c', 'echo ${KEY:-none}; cat key'], name='show', detached=%s)"
    onward = f"run.submit('passing:attempt', {{'calls': [{show % False!r}]}}, detached=True)"
    assert attempt(home, show % True, onward) == [None] * 2
    assert [home.client.spool(run.id) for run in home.runs("show")] == [b"none\n***"] * 2
    assert not is_stored(home, SECRET)
    (home.folder / "key").unlink()
    again = home.client.repeat(home.runs("passing:attempt")[0].id)
    home.settle()
    assert home.client.get(again).result == [None]


def test_what_a_step_submits_by_a_command_or_a_client_of_its_own_masks_the_secret(home):
    script = f"{shlex.join(NIGHTRUN)} submit"
    script = f"{script} -- {script} --name show -- cat key"  # by way of a run that only masks it
    home.apply(f"jobs: {{script: {{shell: {json.dumps(script)}, {ENV}}}}}")
    home.client.start("script")
    assert attempt(home, "nightrun.connect().submit(run=['cat', 'key'], name='show')") == [None]
    home.settle()
    assert [home.client.spool(run.id) for run in home.runs("show")] == [b"***"] * 2
    assert not is_stored(home, SECRET)


@dataclasses.dataclass
class Login:
    password: str


ODD = "pä ss'\"\\/word"
NUMBER, ID = "12345678", str(uuid.UUID(int=71))


@pytest.mark.parametrize(
    ("secret", "value"),
    [
        *(
            (ODD, spell(ODD))
            for spell in (repr, json.dumps, quote_plus, shlex.quote, str.encode, Path, Login)
        ),
        (ODD, json.dumps({"a": ODD}, ensure_ascii=False)),
        (ODD, {ODD: 1}),
        (SECRET, [{"a": {frozenset([f"x{SECRET}x"])}}]),
        (SECRET, Selection[str]([SECRET])),
        (f" {SECRET} ", SECRET),
        ("first line\nsecond line", "second line"),
        (NUMBER, int(NUMBER)),
        (NUMBER, Decimal(NUMBER)),
        (ID, uuid.UUID(ID)),
        ("tiger", "scott/tiger@db"),
    ],
)
def test_a_secret_is_found_in_any_part_and_form(secret, value):
    assert Finder({secret: "it"}).find(value) == "it"


@pytest.mark.parametrize(
    ("secret", "value"),
    [
        ("on", "on"),
        ("prod", "products"),
        ("1000", {"company": "1000"}),
        ("", ""),
        (SECRET, ["canary", "-71"]),
    ],
)
def test_what_would_match_by_chance_is_not_refused(secret, value):
    assert Finder({secret: "it"}).find(value) is None


def test_a_value_that_holds_itself_is_searched_once():
    value = []
    value += [value, value, object()]
    assert Finder({SECRET: "it"}).find(value) is None
