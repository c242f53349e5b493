"""What the pool knows of a run while it has a work process, and of its step."""

from collections.abc import Hashable, Iterable
from math import inf

from msgspec import Struct

from nightrun.instance.matching import Matcher
from nightrun.instance.measurements import Measurements
from nightrun.instance.output import Output
from nightrun.instance.process import Process
from nightrun.ipc.journal import JournalFiles
from nightrun.model.messages import Assignment, Done, Report
from nightrun.model.run import Reason
from nightrun.rules.masking import Secrets


class Timeout(Struct, gc=False):
    """When a run must have ended, and how it ends otherwise."""

    expires: float  # by the database's clock, which serves only to tell one timeout from another
    seconds: float  # from now
    reason: Reason
    message: str


class ActiveRun(Struct, gc=False):
    """It lasts from one of the run's steps to the next."""

    spool_bytes: int
    secrets: Secrets | None
    timeout: Timeout | None = None
    due: float = inf  # the timeout, on the pool's clock
    until: float = inf  # the same on the machine's monotonic clock, which the keeper and work processes read


class ActiveStep(Struct, eq=False, gc=False):
    """A step from its start until its report."""

    number: int  # of its run
    run: ActiveRun
    assignment: Assignment  # kept in case a process turns out unable to start it
    kind: Hashable
    process: Process | None = None
    started: float = 0.0
    handed_out: int = 0
    switch_failure: str | None = None  # its process is turning into another interpreter, which may fail
    is_limited: bool = False  # the keeper holds its process to a limit
    measurements: Measurements | None = None
    output: Output | None = None
    journal: JournalFiles | None = None
    matcher: Matcher | None = None
    stopped: Report | None = None
    done: Done | None = None  # waits here for the keeper's word that the process is gone, or free of limits
    earlier: Report | None = None  # of the process that a tree job had before this one

    def mask(self, secrets: Iterable[str]) -> None:
        """In the rest of the run's output, along with those that are masked already."""
        known = self.run.secrets.values if self.run.secrets else ()
        self.run.secrets = Secrets([*known, *secrets])
        if self.output:
            self.output.mask(self.run.secrets)
