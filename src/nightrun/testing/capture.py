"""Capture a program's spool and log in the calling process."""

import io
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path


@contextmanager
def captured(spool: Path, log: Path) -> Iterator[None]:
    """By descriptor, as in a work process, so that the output of commands that it starts is there too."""
    sys.stdout.flush()
    sys.stderr.flush()
    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(stack.enter_context(_redirected(1, spool))))
        handler = logging.StreamHandler(errors := stack.enter_context(_redirected(2, log)))
        stack.enter_context(redirect_stderr(errors))
        handler.setFormatter(logging.Formatter("%(levelname)s %(message)s"))
        stack.callback(logging.root.setLevel, logging.root.level)
        stack.callback(logging.root.removeHandler, handler)
        logging.root.addHandler(handler)
        logging.root.setLevel(min(logging.root.level, logging.INFO))
        yield


@contextmanager
def _redirected(descriptor: int, file: Path) -> Iterator[io.TextIOWrapper]:
    before = os.dup(descriptor)
    try:
        with open(file, "ab") as opened:
            os.dup2(opened.fileno(), descriptor)
        # It stays open, since a module that the program imports may keep it.
        raw = io.FileIO(descriptor, "w", closefd=False)
        yield io.TextIOWrapper(raw, "utf-8", "backslashreplace", write_through=True)
    finally:
        os.dup2(before, descriptor)
        os.close(before)
