"""Tree runs, their activities, jobs and tasks as the database holds them, field for column."""

from enum import StrEnum

from msgspec import Struct


class TaskStatus(StrEnum):
    NEW = "new"
    RUNNING = "running"
    FINISHED = "finished"
    ERROR = "error"
    IN_DOUBT = "in-doubt"
    SKIPPED = "skipped"


class TreeState(Struct):
    id: int
    name: str
    description: str | None
    body: str  # the Tree as it stood, as JSON
    params: str
    username: str
    created: float


class ActivityState(Struct):
    """Only an activity with tasks has a row. Its tasks count, and are seen, once it is loaded."""

    id: int
    tree: int
    path: str
    definition: int
    needs: str  # the paths of all that must be done first, one on each line
    max_errors: int | None
    loader: int | None = None  # the run that is loading it
    loaded: bool = False
    message: str | None = None  # why the last load failed
    fields: str = "[]"  # their names, as JSON
    new: int = 0
    running: int = 0
    finished: int = 0
    error: int = 0
    in_doubt: int = 0
    skipped: int = 0

    @property
    def counts(self) -> dict[TaskStatus, int]:
        return {status: getattr(self, status.name.lower()) for status in TaskStatus}

    @property
    def total(self) -> int:
        return self.new + self.running + self.finished + self.error + self.in_doubt + self.skipped


class TreeJobState(Struct):
    """What a tree job has beside its run. Whoever changes its tasks locks this row first."""

    run: int
    tree: int
    stop: bool = False
    window_closed: bool = False
    settled: int = 0  # the run's latest claim whose step has been recorded: the fence
    waits_for: str = ""  # the paths of activities that it cannot work on yet, one on each line
    pid: int | None = None
    rate: float | None = None  # tasks a second, lately
    # Its chunk, which is the running tasks of this run from `first_task` to `last_task`.
    activity: int | None = None
    chunk: int = 0  # counts up, so that the journal of an earlier one cannot pass for this one's
    first_task: int = 0
    last_task: int = 0
    held: int = 0


class TaskState(Struct, gc=False):
    number: int
    status: TaskStatus
    fields: str  # JSON
    run: int | None
    failures: int  # since it was loaded or reset
    ended: float | None
    seconds: float | None
    message: str | None
    result: str | None
    output: str | None
