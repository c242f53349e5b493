"""How the data beside this file was made: a busy home on each database, up to the upgrade's backup.

It needs 0.1.0: run it in that release's tests/, with its Python, and give it a new folder for the homes. The stored
data was made with the host name batch01, and with libfaketime in June 2025, so that it is in the past for everybody.
"""

import gzip
import io
import json
import re
import socket
import subprocess
import sys
import tarfile
from pathlib import Path

import msgspec

SETTINGS = """
timezone = "Europe/Berlin"
[contacts]
ops = ["ops@example.com"]
[alerts]
default = ["ops"]
[mail]
host = "127.0.0.1"
port = {port}
from = "nightrun@example.com"
tls = "none"
"""
PROGRAMS = """
import os

import nightrun


@nightrun.program
def part(value: nightrun.Selection[str]):
    if "b" in value:
        os.stat("mended")
    print(*(each for each in "abc" if each in value))


@nightrun.program
def numbers():
    return [{"number": number} for number in range(6)]


@nightrun.program
def move(number: int):
    with open("moved", "a") as file:
        print(number, file=file)
"""
JOBS = """
jobs:
  load: {start: {time: "01:00"}, run: "echo loaded {{ date }}"}
  sum-up: {start: {time: "02:00", after: load}, run: "true"}
  publish: {start: {after: sum-up}, run: "true"}
  on-go: {start: {event: GO}, run: "true"}
  on-file: {start: {file: {path: "*.arrived", stable: 0s}}, run: "true"}
  held: {start: {event: HELD}, run: "true"}
  retrying: {retry: {times: 1, delay: 1m}, run: [test, -e, mended]}
  long-output: {run: [seq, "30000"]}
  secret:
    start: {event: GO}
    env: {KEY: {from_file: erp.key}}
    shell: echo "the key is $KEY"
  steps: {steps: [{shell: "echo first >> steps.txt"}, {run: [test, -e, mended]}]}
  after-steps: {start: {after: steps}, run: "true"}
  chain:
    members:
      first: {run: "true"}
      gate: {start: {event: GO}, run: "true"}
      last: {start: {after: [first, gate]}, run: "true"}
  split:
    program: office:part
    parallel: {at_once: 1, split: value, worklist: {csv: values.csv}, workload_per_job: 1}
trees:
  mass:
    activities:
      move: {program: "office:move", tasks: {program: "office:numbers"}}
"""
PASSWORD = "stored long ago"


def fill(home):
    """Gives the token of the user "bo"."""
    from served import until

    from nightrun.demo.night import Night

    client = home.client
    night = Night(client, home.folder)
    until(lambda: night.look() or night.is_over)
    home.run("init")  # only now, since the night would wait for the standard jobs
    client.add_user("bo", role="operator")
    client.set_password("bo", PASSWORD)
    home.write("office.py", PROGRAMS)
    home.write("values.csv", "value\na\nb\nc\n")
    home.write("erp.key", "not-for-the-log\n")
    home.write("office.yaml", JOBS)
    home.run("apply", "office.yaml")
    client.hold("held")
    client.raise_event("HELD")
    client.submit(run=["true"], name="submitted", after=[client.submit(run=["true"], event="GO")])
    for job in ("chain", "retrying"):
        client.start(job)
    ending = [client.start(job) for job in ("load", "long-output", "secret", "steps", "split")]
    ending += client.tree_execute(client.tree_create("mass"), filter={"number": "0..2"})
    for number in ending:
        client.wait(number, timeout=60)
    until(lambda: client.get("retrying").attempt > 1)
    until(lambda: any(each.attempts for each in client.deliveries()))
    return client.create_token("bo")


def answers(client):
    """In the form of the stored data of a release."""
    from stored_data import answer

    runs = client.runs(limit=1000)
    asked = [[method, {"limit": 1000}] for method in ("runs", "events")]
    asked += [["export"], ["users"], ["tokens"], ["tree_tasks", "T1"], ["tree_tasks", "T2"]]
    asked += [["log", run.id] for run in runs if run.started]
    asked += [["spool", run.id] for run in runs if run.started and run.job != "long-output"]
    return {question: answer(client, question) for question in map(json.dumps, asked)}


def make(folder, url):
    from served import Served

    folder.mkdir(parents=True)
    with socket.socket() as closed:  # a mail server that is down
        closed.bind(("127.0.0.1", 0))
        settings = SETTINGS.format(port=closed.getsockname()[1])
        (folder / "nightrun.toml").write_text(f'database = "{url}"' * bool(url) + settings)
        home = Served(folder)
        try:
            instance = home.serve()
            token = fill(home)
            home.run("pause")
            instance.terminate()
            assert instance.wait(60) == 0
            home.run("backup", "before-upgrade.backup")
            record = {"token": token, "password": PASSWORD, "answers": answers(home.client)}
        finally:
            home.close()
    (folder / "nightrun.toml").write_text(settings.partition("[mail]")[0])  # without this machine's servers
    (folder / "record.json").write_bytes(msgspec.json.encode(record))


def pack(folder, archive):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        tar.add(folder, ".", filter=lambda entry: None if "__pycache__" in entry.name else entry)
    archive.write_bytes(gzip.compress(packed.getvalue(), mtime=0))


if __name__ == "__main__":
    sys.path.insert(0, ".")
    from postgres_server import programs, throwaway_server

    homes = Path(sys.argv[1])
    make(homes / "sqlite", None)
    with throwaway_server() as server:
        url = server.new_database()
        make(homes / "postgres", url)
        dump = subprocess.check_output([programs() / "pg_dump", "--inserts", "--no-owner", url], text=True)
    (homes / "postgres" / "dump.sql").write_text(re.sub(r"(?m)^\\(un)?restrict .*", "", dump))
    for kind in ("sqlite", "postgres"):
        pack(homes / kind, Path(__file__).with_name(f"{kind}.tar.gz"))
