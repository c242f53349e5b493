"""Notice the threads and processes that a step left behind."""

import os
import threading
import time

from nightrun.model.messages import Done
from nightrun.model.text import counted
from nightrun.model.values import clean_text
from nightrun.process_tree import ADOPTS_ORPHANS, Member, ProcessTable

# Time for a process that is about to end anyway, such as the `tee` in `command > >(tee file)`.
_SETTLE_SECONDS = 0.25
_NAMES_SHOWN = 20


def report(done: Done, leave_running: bool) -> None:
    """Name what is left, and retire this process if there is any. The keeper does the killing."""
    if threads := threading.active_count() - 1:
        done.notes.append(f"Ended {counted(threads, 'thread', 'threads')} that the step left behind.")
        done.then = "exit"
    if ADOPTS_ORPHANS and not _has_children():
        return
    if not leave_running:
        deadline = time.monotonic() + _SETTLE_SECONDS
        while _has_children() and time.monotonic() < deadline:
            time.sleep(0.005)
        if ADOPTS_ORPHANS and not _has_children():
            return
    left = ProcessTable(os.getpid()).descendants(os.getpid())
    if not left:
        return
    done.then = "leave running" if leave_running else "exit"
    if leave_running:
        done.notes.append(f"Left running: {_names(left)}.")
    else:
        done.notes.append(
            f"Ended what the step left behind: {_names(left)}. To keep it, set `leave_running: true`."
        )


def _has_children() -> bool:
    """Whether any is still running; those that have ended are collected."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _names(members: list[Member]) -> str:
    names = ", ".join(f"{member.name} (pid {member.pid})" for member in members[:_NAMES_SHOWN])
    more = len(members) - _NAMES_SHOWN
    return clean_text(f"{names} and {more} more" if more > 0 else names)
