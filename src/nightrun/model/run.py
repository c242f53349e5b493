"""A run as users see it."""

import datetime as dt
import sys
import warnings
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct, field

from nightrun.model.views.deliveries import AttachedFile, Delivery


class _Word(StrEnum):
    """Equal to its text. A comparison with a word that looks right, but can never be equal, gives a warning."""

    if not TYPE_CHECKING:  # mypy does not judge comparisons with a class that has its own __eq__

        def __eq__(self, other):
            if self is other:
                return True
            if type(other) is str and other not in _OWN_TEXTS[type(self)] and other.lower() in _MISTAKEN:
                _warn(self, other)
            return str.__eq__(self, other)

        def __ne__(self, other):
            if type(other) is str and other not in _OWN_TEXTS[type(self)] and other.lower() in _MISTAKEN:
                _warn(self, other)
            return str.__ne__(self, other)

        __hash__ = str.__hash__


def _warn(word: _Word, other: str) -> None:
    # nightrun itself compares with a filter or a step's status, which may well be "failed".
    if not sys._getframe(2).f_globals.get("__name__", "nightrun.").startswith("nightrun."):
        warnings.warn(
            f"A run's {type(word).__name__.lower()} is never {other!r}: it is one of {', '.join(type(word))}. "
            "To ask whether a run has failed, use run.failed.",
            RuntimeWarning,
            stacklevel=3,
        )


class Status(_Word):
    SCHEDULED = "scheduled"
    RELEASED = "released"
    READY = "ready"
    ACTIVE = "active"
    FINISHED = "finished"
    CANCELLED = "cancelled"
    if TYPE_CHECKING:  # or mypy would fold the members in RunStatus into Status, which may equal any text
        NEVER_USED = ""


class Reason(_Word):
    """Why a run was cancelled."""

    ERROR = "error"
    KILLED = "killed"
    TIMEOUT = "timeout"
    LOST = "lost"
    MISSED = "missed"
    PREDECESSOR = "predecessor"
    WITHDRAWN = "withdrawn"
    SKIPPED = "skipped"


_OWN_TEXTS = {kind: frozenset(word.value for word in kind) for kind in (Status, Reason)}
_MISTAKEN = frozenset(
    (
        *Status,
        *Reason,
        *("failed", "failure", "aborted", "canceled", "success", "succeeded", "successful", "ok", "done"),
        *("complete", "completed", "running", "pending", "queued", "waiting"),
    )
)

if TYPE_CHECKING:
    # With the texts spelt out, a type checker accepts `run.status == "finished"` and refuses "failed".
    RunStatus = Literal[
        Status.SCHEDULED, Status.RELEASED, Status.READY, Status.ACTIVE, Status.FINISHED, Status.CANCELLED,
        "scheduled", "released", "ready", "active", "finished", "cancelled",
    ]  # fmt: skip
else:
    RunStatus = Status

WAITING = (Status.SCHEDULED, Status.RELEASED, Status.READY)
ENDED = (Status.FINISHED, Status.CANCELLED)
STOPS = (Reason.KILLED, Reason.TIMEOUT)  # these end a run's processes and its children
FAILURES = tuple(reason for reason in Reason if reason not in (Reason.WITHDRAWN, Reason.SKIPPED))


class Approval(Struct, kw_only=True):
    """A request to end a protected run, which waits for a second user."""

    action: str
    user: str
    time: dt.datetime
    reason: str


class Run(Struct, kw_only=True):
    id: int
    job: str
    status: RunStatus
    reason: Reason | None
    message: str | None
    return_code: int | None
    job_class: str = field(name="class")
    user: str
    target: str | None
    instance: str | None
    parent: int | None
    params: dict[str, Any]
    date: dt.date | None
    created: dt.datetime
    due: dt.datetime | None
    started: dt.datetime | None
    ended: dt.datetime | None
    result: Any
    progress: float | None
    attempt: int
    deadline: dt.datetime | None
    late: bool
    at_risk: bool
    cpu_seconds: float | None
    peak_memory: int | None
    bypassed: bool = False  # it finishes without doing its work
    dismissed: bool = False  # its failure needs no more attention
    intercepted: bool = False  # it waits to be released
    held: bool = False  # by someone, until it is released
    restart: bool = False  # it takes up an earlier run
    # The run that took it up. Only `runs`, `get`, `wait` and `show` are sure to tell these two.
    restarted_as: int | None = None
    bypassed_as: int | None = None
    approval: Approval | None = None  # an open request to end it; only lists and `show` tell of it
    left_out: tuple[Literal["params", "result"], ...] = ()  # too large for a list, which lacks it or a part

    @property
    def failed(self) -> bool:
        return self.reason in FAILURES


class StepState(Struct, kw_only=True):
    number: int
    name: str
    status: str  # finished, failed, skipped, active, waiting or not run
    started: dt.datetime | None = None
    ended: dt.datetime | None = None
    return_code: int | None = None
    message: str | None = None  # why it was skipped
    condition: str | None = None  # its `if`
    engine: str | None = None
    image: str | None = None
    result: Any = None  # if it is kept, as for a later step that reads it


class AuditEntry(Struct, kw_only=True):
    id: int
    time: dt.datetime
    user: str
    action: str
    subject: str
    reason: str | None
    run: int | None = None  # the run and the saved job that it is about, while they exist
    job: str | None = None


class RaisedEvent(Struct, kw_only=True):
    id: int
    name: str
    param: str | None
    time: dt.datetime
    user: str
    state: Literal["new", "committed"] | None = None  # None if the history does not keep it
    path: str | None = None  # of a file that started a run
    unawaited: bool = False  # no run waited for it when it was raised, and nothing does now


class Restarted(Struct, kw_only=True):
    id: int  # of the new run
    kept: list[str]  # what it does not run again
    difference: str  # unified, from the old run's definition to the new one's


class OutputPart(Struct, kw_only=True):
    """A stretch of a log or spool."""

    data: bytes
    position: int  # where to go on reading
    complete: bool  # the run has ended and nothing is left


class OutputLines(Struct, kw_only=True):
    lines: list[str]
    size: int  # of the whole log or spool, in bytes
    whole: bool  # no earlier line was left out


class SubJobDetail(Struct, kw_only=True):
    variant: str
    workload: int | float
    documents: int


class Member(Run, kw_only=True):
    """A chain's member or another child, with its own."""

    sub_job: SubJobDetail | None
    after: list[str]
    members: "list[Member]"
    when: dict[str, str] = {}  # for those in `after` of which it needs something else than 'finished'
    condition: str | None = None  # its `if`


class RunDetail(Run, kw_only=True):
    saved: bool  # it is an applied job's, or a member's of one
    tree: str | None  # the tree run whose job it is; such a run is neither restarted nor repeated
    owner: str | None
    event: RaisedEvent | None  # the one that released it
    restart_of: int | None
    condition: str | None = None  # its job's `if`
    code: str | None = None  # the folder that its job's `code` has led to
    engine: str | None = None  # these two of its present or last step
    image: str | None = None
    sub_job: SubJobDetail | None  # if it is one
    at_once: int | None  # these two while a parallel step's sub-jobs run
    seconds_left: float | None
    steps: list[StepState]
    # Of a restart, also those that it kept. Of very many, the first and those that failed.
    members: list[Member]
    members_left_out: int
    dump: str | None
    files: list[AttachedFile]
    deliveries: list[Delivery]  # of very many, the latest
    delivery_counts: dict[str, int]  # of all of them, by status
    history: list[AuditEntry]
