"""CPU time and peak memory of each step, with its children."""

import gc
import os
import sys
from resource import RUSAGE_CHILDREN, RUSAGE_SELF, getpagesize, getrusage

from nightrun.model.limits import KIB, MIB
from nightrun.model.messages import Done

_RSS_UNIT = 1 if sys.platform == "darwin" else KIB
_NEGLIGIBLE = 2 * MIB
_MISLEADING = 32 * MIB


def resident_bytes() -> int:
    """Of this process. Where only its peak is known, that stands in."""
    try:
        with open("/proc/self/statm", "rb", buffering=0) as file:
            return int(file.read().split()[1]) * getpagesize()
    except OSError:
        return getrusage(RUSAGE_SELF).ru_maxrss * _RSS_UNIT


class Usage:
    def __init__(self) -> None:
        self._cpu_seconds = 0.0
        self._own_peak = 0
        self._children_peak = 0  # the system keeps the largest ever, and it cannot be reset
        self._waited_peak = 0
        self._has_forked = False  # as multiprocessing does; `subprocess` does not count
        os.register_at_fork(before=self._note_fork)

    def wait_for(self, pid: int) -> int:
        """Give the child's exit code, which is negative for a signal."""
        while True:  # orphans that we adopted end here too
            ended, status, resources = os.wait4(-1, 0)
            self._waited_peak = max(self._waited_peak, resources.ru_maxrss * _RSS_UNIT)
            if ended == pid:
                return os.waitstatus_to_exitcode(status)

    def measure(self, done: Done, uncounted: int) -> bool:
        """Add what was used since the last call. False if this process could not measure another step.

        `uncounted` is the part of this process's memory that does not count against the step's limit.
        """
        report = done.report
        own, children = getrusage(RUSAGE_SELF), getrusage(RUSAGE_CHILDREN)
        cpu_seconds = own.ru_utime + own.ru_stime + children.ru_utime + children.ru_stime
        report.cpu_seconds, self._cpu_seconds = max(cpu_seconds - self._cpu_seconds, 0.0), cpu_seconds
        own_peak, children_peak = own.ru_maxrss * _RSS_UNIT, children.ru_maxrss * _RSS_UNIT
        grown = children_peak if children_peak > self._children_peak else 0
        report.peak_memory = self._waited_peak or max(own_peak, grown)
        done.counted_peak = 0 if self._waited_peak else own_peak - uncounted
        # A child starts with the peak of the process that spawned it, so only a higher one is its own.
        if (child_peak := self._waited_peak or grown) >= own_peak + _NEGLIGIBLE:
            done.counted_peak = child_peak - (uncounted if self._has_forked else 0)
        self._has_forked = False
        self._waited_peak, self._children_peak = 0, children_peak
        if own_peak > self._own_peak + _NEGLIGIBLE and not self._reset_peak(own_peak):
            return False
        return children_peak < own_peak + _MISLEADING

    def _note_fork(self) -> None:
        self._has_forked = True

    def _reset_peak(self, peak: int) -> bool:
        gc.collect()  # what a traceback or another cycle holds would count for the next step
        try:
            with open("/proc/self/clear_refs", "wb", buffering=0) as file:
                file.write(b"5")
        except OSError:
            self._own_peak = self._own_peak or peak
            return peak < self._own_peak + _MISLEADING
        self._own_peak = getrusage(RUSAGE_SELF).ru_maxrss * _RSS_UNIT
        return True
