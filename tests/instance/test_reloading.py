"""What a successor makes of its connections to the process that was started first."""

import os
import signal
import socket
import subprocess
import sys

import pytest
from msgspec import json

from nightrun.instance.reloading import Handover

SUCCESSOR = """
import signal
from nightrun.instance.reloading import Reloader

with Reloader().starting(lambda: print("stop", flush=True)):
    signal.pause()
"""


@pytest.mark.parametrize("stops", [0, 1])
def test_a_death_is_no_stop_though_the_lifeline_is_the_last_to_close(stops):
    ours, theirs = zip(*(socket.socketpair() for _ in range(3)), strict=True)
    lifeline, *for_stops = (each.fileno() for each in theirs)
    handover = json.encode(Handover("token", lifeline, for_stops, 0, None)).decode()
    successor = subprocess.Popen(
        [sys.executable, "-c", SUCCESSOR],
        env=os.environ | {"NIGHTRUN_HANDOVER": handover},
        pass_fds=[lifeline, *for_stops],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
    )
    try:
        ours[1].send(b"." * stops)
        for each in ours[1:]:
            each.close()
        assert successor.communicate(timeout=30)[0] == "stop\n" * stops
        assert successor.returncode == -signal.SIGKILL
    finally:
        successor.kill()
        for each in ours + theirs:
            each.close()
