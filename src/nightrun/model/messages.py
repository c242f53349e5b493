"""What the dispatcher hands to a work process, and what it gets back."""

from typing import Literal

from msgspec import Struct

from nightrun.model.run import Reason

Stream = Literal["log", "spool", "dump"]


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
    results: str | None = None  # JSON object: of the members that the definition's `results` names


class TaskDetail(Struct, array_like=True, gc=False):
    """What a task has left, if anything."""

    error: str | None = None
    result: str | None = None  # JSON
    output: str | None = None
    final: bool = False  # it was killed, so it is not retried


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
    peak_is_certain: bool = False  # else it is an upper bound


class Terms(Struct, array_like=True, tag=True):
    """What the pool must know before a step starts. It answers with one byte."""

    secrets: list[bytes] = []
    memory: int = 0  # the limit, if any
    external: bool = False
    journal: str | None = None  # the folder with a tree job's, which is there until the answer
    return_codes: dict[str, int] | None = None
    ok: list[int] | str | None = None


class Progressing(Struct, array_like=True, tag=True):
    """From now on the step's progress is in the progress file."""


class Switching(Struct, array_like=True, tag=True):
    """A work process turns into another interpreter, which needs the assignment again."""

    python: str


class Stale(Struct, array_like=True, tag=True):
    """A work process exits without starting the step, which needs a new process or other code."""


class Fork(Struct, array_like=True, tag=True):
    """Start a work process. Its descriptors travel with this message."""

    process: int  # the pool's serial number; unlike a process ID it is never used again
    slot: int


class Stop(Struct, array_like=True, tag=True):
    """End a work process and all its descendants."""

    process: int
    at_once: bool = False  # without the grace period


class Spare(Struct, array_like=True, tag=True):
    """Never end this work process or its descendants."""

    process: int


class LiveUntil(Struct, array_like=True, tag=True):
    """At this time of the machine's monotonic clock the instance's lease ends, and every work process with it."""

    monotonic: float


class Withhold(Struct, array_like=True, tag=True):
    """Work processes that are forked from now on keep these variables from their steps."""

    names: list[str]


class Measure(Struct, array_like=True, tag=True):
    """Ask what a work process and its descendants use."""

    process: int
    exact_above: int  # up to this many bytes, a cheap upper bound will do
    only_descendants: bool  # for the memory


class Measured(Struct, array_like=True, tag=True):
    process: int
    cpu_seconds: float
    memory: int


class Forked(Struct, array_like=True, tag=True):
    process: int
    pid: int


class Gone(Struct, array_like=True, tag=True):
    """A work process and all its descendants have ended."""

    process: int
    exit_code: int | None = None  # negative for a signal
    failure: str | None = None  # the cause, if there is no exit code
