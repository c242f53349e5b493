"""The keeper's entry point: python -m nightrun.worker HOME KILL_GRACE PRELOAD SOCKET [KEPT_DESCRIPTOR ...]."""

import os
import socket
import sys
from pathlib import Path

import nightrun.programs.hints  # noqa: F401  # every program needs it, so work processes share the keeper's copy
from nightrun.programs import own_code
from nightrun.secrets.values import KEEPER_PID
from nightrun.worker.keeper import Keeper

if __name__ == "__main__":
    home, kill_grace, preload, channel, *kept = sys.argv[1:]
    del sys.argv[1:]  # a program that parses its command line must not find ours
    own_code.keep()
    os.environ[KEEPER_PID] = str(os.getpid())
    with socket.socket(fileno=int(channel)) as connection:
        Keeper(Path(home), float(kill_grace), preload.split(), connection, [*map(int, kept)]).serve()
