"""What the dispatcher hands to a work process, and what it gets back."""

from math import inf
from typing import Literal

from msgspec import Struct

from nightrun.model.run import Reason

Stream = Literal["log", "spool", "dump"]


class Startup(Struct, array_like=True):
    """The variables that an interpreter must be started with, and the folder in which their paths count."""

    variables: dict[bytes, bytes] = {}
    cwd: str | None = None


class TreeProgress(Struct, array_like=True):
    """What a tree job takes along to another work process."""

    worked: set[str] = set()  # the activities in which it has done all that it can
    retries: list[float] = []  # when tasks of those are tried again
    startup: Startup | None = None  # of its next activity


class Assignment(Struct, array_like=True, gc=False):
    """One step of one run. JSON stays text here, so that the dispatcher never decodes what it only passes on."""

    run: int
    claim: int
    step: int  # an index into the job's `all_steps`
    definition_id: int
    definition: bytes  # the Definition as JSON
    params: str  # JSON object: what the run was given on top of the job's and the step's `params`
    user: str
    date: str  # ISO 8601
    due: float
    event: str | None = None  # the Event that released the run, as JSON
    results: str | None = None  # JSON object: those that the definition's `results` names
    tree_progress: TreeProgress | None = None
    code: str | None = None  # what the job's `code` was resolved to


class TaskDetail(Struct, array_like=True, gc=False):
    """What a task has left, if anything."""

    error: str | None = None
    result: str | None = None  # JSON
    output: str | None = None
    final: bool = False  # it was killed, so it is not retried
    return_code: int | None = None
    skipped: str | None = None  # why it had nothing to do


class Journal(Struct, array_like=True):
    """How far a tree job got with its latest chunk."""

    chunk: int
    numbers: list[int]
    milliseconds: list[int] = []  # of the first so many tasks, which have ended
    details: dict[int, TaskDetail] = {}  # by place in `numbers`
    in_hand: int | None = None  # the milliseconds of the next task, if it has begun
    output: str | None = None  # that task's


class Rest(Struct, array_like=True):
    """A tree job gives up its work process, and has more to do later."""

    waits_for: list[str] = []  # the activities that it cannot work on yet
    seconds: float | None = None  # until a task is retried


class Report(Struct, array_like=True, gc=False):
    """How a step ended. Without a reason, it finished."""

    run: int
    reason: Reason | None = None
    message: str | None = None
    return_code: int | None = None
    result: str | None = None  # JSON
    dump: str | None = None
    cpu_seconds: float = 0.0
    peak_memory: int = 0
    journal: Journal | None = None  # the pool adds it
    rest: Rest | None = None
    final: bool = False  # another attempt could only end the same way


class Chunk(Struct, gc=False):
    """The next piece of a run's output."""

    run: int
    stream: Stream
    data: bytes


class Pulse(Struct, array_like=True, tag=True):
    """How an active step is doing."""

    run: int
    progress: float | None = None  # from 0 to 1
    text: str | None = None
    cpu_seconds: float | None = None
    memory: int | None = None


# The rest travels only between the pool, its keeper and its work processes.


class Done(Struct, array_like=True, tag=True):
    """A work process has come to the end of a step, and says what it does next."""

    report: Report
    then: Literal["continue", "exit", "leave running"] = "continue"
    notes: list[str] = []
    counted_peak: int = 0  # the most memory that is known to count against the step's limit
    at: float = inf  # on the machine's monotonic clock
    # With this the step has not ended: its next activity needs a clean process.
    tree_progress: TreeProgress | None = None


class Terms(Struct, array_like=True, tag=True):
    """What the pool must know before a step starts. It answers with one byte."""

    secrets: list[bytes] = []
    memory: int = 0  # the limit, if any
    external: bool = False
    uncounted: int = 0  # the memory that preloaded libraries and earlier runs hold in its process
    journal: str | None = None  # the folder with a tree job's, which is there until the answer
    return_codes: dict[str, int] | None = None
    ok: list[int] | str | None = None
    skip_codes: list[int] | None = None


class Progressing(Struct, array_like=True, tag=True):
    """From now on the step's progress is in the progress file."""


class Switching(Struct, array_like=True, tag=True):
    """A work process turns into another interpreter, which needs the assignment again."""

    failure: str  # what to report if that does not start


class Stale(Struct, array_like=True, tag=True):
    """A work process exits without starting the step, which needs a clean one."""


class Fork(Struct, array_like=True, tag=True):
    """Start a work process. Its descriptors travel with this message."""

    process: int  # the pool's serial number; unlike a process ID it is never used again
    place: int  # in the progress file
    for_programs: bool  # it gets the preloaded libraries


class Stop(Struct, array_like=True, tag=True):
    """End a work process and all its descendants."""

    process: int
    at_once: bool = False  # without the grace period


class Limit(Struct, array_like=True, tag=True):
    """End a work process and all its descendants if they pass one of these limits."""

    process: int
    until: float  # on the machine's monotonic clock
    memory: int  # 0 for any
    only_descendants: bool  # for the memory
    uncounted: int = 0  # of the work process's own memory


class Lift(Struct, array_like=True, tag=True):
    """The step has ended, and its limits with it. The answer is Lifted, or Gone if that comes too late."""

    process: int


class Lifted(Struct, array_like=True, tag=True):
    process: int


class Ping(Struct, array_like=True, tag=True):
    """The keeper sends it back."""


class Spare(Struct, array_like=True, tag=True):
    """Never end this work process or its descendants."""

    process: int


class LiveUntil(Struct, array_like=True, tag=True):
    """At this time of the machine's monotonic clock the instance's lease ends, and every work process with it."""

    monotonic: float
    # By process, for those whose runs have been active for longer than the lease.
    longer: dict[int, float] = {}


class Withhold(Struct, array_like=True, tag=True):
    """Work processes that are forked from now on keep these variables from their steps."""

    names: list[str]


class Measure(Struct, array_like=True, tag=True):
    """Ask what a work process and its descendants use."""

    process: int
    only_descendants: bool  # for the memory


class Measured(Struct, array_like=True, tag=True):
    process: int
    cpu_seconds: float
    memory: int


class Forked(Struct, array_like=True, tag=True):
    process: int
    pid: int


class Preloaded(Struct, array_like=True, tag=True):
    """How the preloader's import of one library went. The pool hears only of those that went wrong."""

    name: str
    failure: str | None = None
    is_shared: bool = True  # else each work process imports it for itself


class Gone(Struct, array_like=True, tag=True):
    """A work process and all its descendants have ended."""

    process: int
    exit_code: int | None = None  # negative for a signal
    failure: str | None = None  # the cause, if there is no exit code
    at: float = inf  # when the work process itself ended, on the machine's monotonic clock
    memory: int = 0  # what counted against their limit, if that was past it


ToKeeper = Fork | Stop | Limit | Lift | Spare | Measure | LiveUntil | Withhold | Ping
FromKeeper = Forked | Gone | Lifted | Measured | Ping | Preloaded
