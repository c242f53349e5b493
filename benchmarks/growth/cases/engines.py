"""Steps on the manual's example of an engine, which needs no outside program."""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks.growth.cases.looks import look_at_run, look_at_system
from benchmarks.growth.sweep import Sweep
from benchmarks.running import seconds_until

_EXAMPLE = Path(__file__).parents[3] / "examples" / "engine"
_AT_ONCE = 1000


def install() -> None:
    """Before the instance starts."""
    folder = Path("engine").absolute()
    options = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--target", str(folder)]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, _EXAMPLE], check=True)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    sys.path.append(str(folder))
    with open("nightrun.toml", "a") as settings:
        settings.write(f'\n[engines.far]\nkind = "background"\nat_once = {_AT_ONCE}\n')


def engine_steps(sweep: Sweep, size: int) -> None:
    """steps that are on an engine together"""
    client, job = sweep.client, {"engine": "far", "overlap": "allow"}
    sweep.apply({"jobs": {"quick": job | {"run": "true"}, "slow": job | {"run": "sleep 120"}}})
    with sweep.work("start to end"):
        for _ in range(size):
            client.start("quick")
        sweep.wait_for_count(size, job="quick", status="finished")
    numbers = [client.start("slow") for _ in range(size)]
    try:
        seconds_until(lambda: len(list(Path("background").glob("*/group"))) >= size)
        look_at_run(sweep, numbers[-1])
        look_at_system(sweep)
        sweep.look("doctor")
        with sweep.same_work():
            for _, via in sweep.interfaces():
                via("kill", run=(number := numbers.pop()))
                sweep.wait(number, "killed")
    finally:  # the steps would outlive the instance
        with sweep.work("kill"):
            for number in numbers:
                client.kill(number)
            sweep.wait_for_count(size, job="slow", status="cancelled")
