"""The throwaway process behind `Inspector`. It imports no program itself, but forks for each request."""

import os
import signal
import sys
from pathlib import Path
from typing import BinaryIO

from msgspec import json

from nightrun.model.errors import BadInput
from nightrun.model.values import clean_text
from nightrun.programs.isolated import READY, Reply, Request
from nightrun.programs.loading import ImportFailed, Programs
from nightrun.programs.startup import take_over


def main() -> None:
    home, seconds = sys.argv[1], float(sys.argv[2])
    take_over()
    os.environ["NIGHTRUN_HOME"] = home
    programs = Programs(Path(home))
    with open(os.dup(0), "rb") as requests, open(os.dup(1), "wb") as replies:
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in (0, 1, 2):
            os.dup2(nowhere, stream)
        _send(replies, b"\n" + READY)
        for line in requests:
            if not (child := os.fork()):
                try:
                    _answer(json.decode(line, type=Request), programs, seconds, replies)
                    # Without waiting for threads and exit handlers that an import left behind.
                    os._exit(0)
                finally:
                    os._exit(1)
            _send(replies, json.encode(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])))


def _answer(request: Request, programs: Programs, seconds: float, replies: BinaryIO) -> None:
    os.environb.update(request.env)
    os.chdir(request.folder)
    os.environb[b"PWD"] = request.folder
    if request.code:
        programs.look_in(os.fsdecode(request.code))
    for name in request.names:
        # Ends a hanging import even if the caller, who keeps the time, was killed.
        signal.alarm(int(seconds) + 5)
        try:
            if request.are_libraries:
                programs.import_library(name)
            reply = Reply(name, "" if request.are_libraries else programs.load(name).signature)
        except BadInput as error:
            raised = isinstance(error, ImportFailed) and not isinstance(
                error.__cause__, SyntaxError | ImportError
            )
            reply = Reply(name, clean_text(str(error)), raised)
        _send(replies, json.encode(reply))


def _send(replies: BinaryIO, line: bytes) -> None:
    replies.write(line + b"\n")
    replies.flush()


if __name__ == "__main__":
    main()
