"""A process whose instance dies while starting it leaves no traceback in the server's log."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize("module", ["nightrun.delivery", "nightrun.web"])
@pytest.mark.parametrize("sent", [b"", b'["half a li'])
def test_it_ends_quietly(module, sent):
    done = subprocess.run([sys.executable, "-m", module], input=sent, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
