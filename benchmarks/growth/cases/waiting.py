"""Many runs that wait: for an instance, a lock, or an outside scheduler."""

import signal
import subprocess

from benchmarks.growth.cases.looks import look_at_system
from benchmarks.growth.cases.sample_jobs import GATE, NOOP, NOTHING, numbered
from benchmarks.growth.catalog import CLI, Target
from benchmarks.growth.sweep import Sweep
from benchmarks.programs import work
from benchmarks.running import closed_gate


def queue(sweep: Sweep, size: int) -> None:
    """runs of mixed classes and targets, behind twice as many for an absent instance"""
    client = sweep.client
    for _, via in sweep.interfaces("submit_many"):
        stuck = via("submit_many", program=NOOP, params=numbered(size), job_class="A", target="absent")
    with sweep.work("drain"):
        last = [
            client.submit_many(NOOP, numbered(size // 9), job_class=job_class, target=target, timeout="1h")[
                -1
            ]
            for job_class in "CBA"
            for target in (None, "one", "group:batch")
        ]
        for number in last:
            sweep.wait(number)
    sweep.look("why", run=stuck[-1])
    look_at_system(sweep)
    sweep.get("/runs.csv")
    for action in ("hold", "release", "cancel"):
        sweep.post("/chosen-runs/{action}", action, action=action, run=stuck[: size // 10])
    sweep.get("/settings")
    with sweep.same_work():
        for name, via in sweep.interfaces():
            via("submit", **NOTHING, target="absent", key=name)
            via("hold", run=stuck[-1])
            via("release", run=stuck[-1])
            via("cancel", run=stuck.pop())
            via("pause")
            via("resume")
            via("drain", instance="one")
            client.drain("one", undo=True)
            via("config_set", key="retention", value="90d")
            via("config_unset", key="retention")
        sweep.look("config_get")
        sweep.command("service")
        sweep.get("/healthz")
        sweep.get("/api/v1/openapi.json")
        sweep.get("/static/{name}", name="style.css")
    _serve_until_ready(sweep)


def _serve_until_ready(sweep: Sweep) -> None:
    client = sweep.client
    with sweep.timed(Target(CLI, "serve"), "start, one run, stop"):
        server = subprocess.Popen([sweep.system.shell_command[0], "serve", "--no-web", "--name", "two"])
        sweep.wait(client.submit(**NOTHING, target="two"))
        server.send_signal(signal.SIGINT)
        server.wait(30)


def locks(sweep: Sweep, size: int) -> None:
    """runs in line at one lock"""
    client = sweep.client
    sweep.apply({"locks": {"ledger": 1, "pool": size // 2}})
    with closed_gate(1):
        client.submit(GATE, {"number": 0}, locks=["ledger"])
    with sweep.work("line up"):
        waiting = client.submit_many(NOOP, numbered(size), locks=["ledger"])
        sweep.wait(client.submit(**NOTHING, at="now"))
    sweep.look("why", run=waiting[-1])
    sweep.look("locks")
    sweep.get("/locks")
    look_at_system(sweep)
    with sweep.work("drain"):
        work.GATE.unlink()
        sweep.wait(waiting[-1])
    with sweep.work("wide lock"):
        sweep.wait(client.submit_many(NOOP, numbered(size), locks=["pool"])[-1])


def intercepts(sweep: Sweep, size: int) -> None:
    """intercept rules, and as many runs that they hold"""
    client = sweep.client
    for number in range(size):
        client.add_intercept(job=f"held-{number}-*")
    with sweep.work("300 others"):
        sweep.wait(client.submit_many(NOOP, numbered(300))[-1])
    with sweep.work("hold"):
        held = [client.submit(**NOTHING, name=f"held-{number}-x") for number in range(size)]
        sweep.wait_for_count(size, status="intercepted")
    sweep.look("intercepts")
    sweep.get("/")
    with sweep.same_work():
        for _, via in sweep.interfaces("add_intercept"):
            via("remove_intercept", job="held-0-*")
            via("add_intercept", job="held-0-*")
    with sweep.work("release"):
        for number in held:
            client.release(number)
        sweep.wait(held[-1])
