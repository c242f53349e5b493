"""A keeper that is frozen while it starts must not outlive its instance, whose lock it holds."""

import subprocess
import sys

import psutil
import pytest
from served import is_alive, until

_INSTANCE = """
import os, signal, pathlib, psutil
from nightrun.instance.keeper import Keeper
keeper = Keeper(pathlib.Path.cwd(), 1, [], [], {"NIGHTRUN_KEEPER": "test"})
(child,) = psutil.Process().children()
child.suspend()
os.waitpid(child.pid, os.WUNTRACED)
print(child.pid, flush=True)
input()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux signals an orphan")
def test_a_keeper_that_is_frozen_at_its_start_ends_with_its_instance(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", _INSTANCE], cwd=tmp_path, **pipes) as instance:
        keeper = psutil.Process(int(instance.stdout.readline()))
        instance.kill()
    try:
        until(lambda: not is_alive(keeper), 10)
    finally:
        if is_alive(keeper):
            keeper.kill()
