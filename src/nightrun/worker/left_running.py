"""What a work process turns into when its step leaves processes running.

It stays their parent, so that the keeper can tell them from a crashed run's, and it reads and drops their
output, so that they get no SIGPIPE. It ends when they have, whether or not the instance is still there.
"""

import os
import select
import sys
from contextlib import suppress
from typing import NoReturn


def wait_for_processes(*readers: int) -> NoReturn:
    """Start over as a bare interpreter, which frees the program's memory and ends its threads."""
    from nightrun.process_tree import KEEPER_VARIABLE, SPARED  # the bare interpreter cannot import it

    os.environ[KEEPER_VARIABLE] = os.environ.get(KEEPER_VARIABLE, "") + SPARED
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
    os.chdir("/")
    for reader in readers:
        os.set_inheritable(reader, True)
    os.execv(sys.executable, [sys.executable, "-I", "-S", __file__, *map(str, readers)])


def _drain(readers: list[int]) -> None:
    while readers:
        for reader in select.select(readers, [], [], 60)[0]:
            if not os.read(reader, 65536):
                readers.remove(reader)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    with suppress(ChildProcessError):
        while True:
            os.wait()


if __name__ == "__main__":
    _drain([*map(int, sys.argv[1:])])
