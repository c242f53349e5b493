"""Steps do not inherit nightrun's own secrets, and nightrun works in them all the same."""

import shlex
import sys
from urllib.parse import urlsplit

import pytest
from outside import require_library
from served import NIGHTRUN, Served

import nightrun

SETTINGS = """
work_processes = 2
[mail]
host = "127.0.0.1"
port = 1
from = "nightrun@example.com"
user = "nightrun"
password = {from_env = "SMTP_PASSWORD"}
[workstations.OTHER]
url = "http://127.0.0.1:1"
token = {from_env = "OTHER_TOKEN"}
"""
PROGRAM = """
import os, nightrun
from nightrun.home import find_home
from nightrun.operations.workstations import token_of

@nightrun.program
def look(to):
    with open(to, "w") as file:
        print(*os.environ.values(), file=file)
    with nightrun.connect() as client, nightrun.connect(os.environ["NIGHTRUN_DATABASE"]) as by_address:
        print(client.jobs()[0].name, by_address.jobs()[0].name, len(token_of(find_home(), "OTHER")))

if __name__ == "__main__":
    look("script.txt")
"""
JOBS = """
jobs:
  look:
    steps:
      - {program: "look:look", params: {to: program.txt}}
      - {program: "look:look", params: {to: anew.txt}, env: {PYTHONHASHSEED: "1"}}
      - run: [PYTHON, look.py]
      - shell: NIGHTRUN event raise SEEN > /dev/null
"""


@pytest.mark.parametrize("variable", ["NIGHTRUN_DATABASE", "PGPASSWORD"])
def test_only_a_step_that_names_them_gets_them(tmp_path, monkeypatch, postgres_url, variable):
    password = urlsplit(postgres_url).password
    monkeypatch.setenv("NIGHTRUN_DATABASE", postgres_url.replace(f":{password}@", "@"))
    monkeypatch.setenv(variable, own := password if variable == "PGPASSWORD" else postgres_url)
    monkeypatch.setenv("SMTP_PASSWORD", "mail-canary")
    monkeypatch.setenv("OTHER_TOKEN", "token-canary")
    monkeypatch.setenv("REGION", "north")
    home = Served(tmp_path / "home")
    try:
        home.write("nightrun.toml", SETTINGS)
        home.write("look.py", PROGRAM)
        jobs = JOBS.replace("[PYTHON", f"[{sys.executable}").replace("NIGHTRUN", shlex.join(NIGHTRUN))
        home.apply(jobs)
        home.serve()
        run = home.client.wait(home.client.start("look"), timeout=60)
        assert run.status == "finished", home.client.log(run.id)
        assert home.client.spool(run.id) == b"look look 12\n" * 3
        assert len(home.client.events("SEEN")) == 1
        home.apply(
            f"jobs: {{named: {{shell: 'echo $OWN > named.txt', env: {{OWN: {{from_env: {variable}}}}}}}}}"
        )
        assert home.outcome(home.client.start("named")) == "finished"
    finally:
        home.close()
    for name in ("program", "anew", "script"):
        seen = (home.folder / f"{name}.txt").read_text()
        assert [each for each in ("north", password, "-canary") if each in seen] == ["north"]
    assert (home.folder / "named.txt").read_text() == f"{own}\n"


def test_a_process_that_outlives_its_instance_is_told_how_to_get_the_password():
    require_library("psycopg")
    with pytest.raises(nightrun.BadInput, match="from_env: NIGHTRUN_DATABASE"):
        nightrun.connect("postgresql://nightrun:***@127.0.0.1:1/erp")
