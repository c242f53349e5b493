"""Runs, jobs, instances and the system as the database holds them. Instants are seconds since the epoch."""

from typing import Any

from msgspec import Struct, json

from nightrun.model.run import Reason, Status

ANYWHERE = "*"  # the target of a run that any instance may take
INSTANCE_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}"  # the pattern of a group's name too
REPLACED = "~"  # stands between the name that an instance has given up and a number
GROUP = "group:"  # how a target that is a group begins
TARGET = f"({GROUP})?{INSTANCE_NAME}"
IN_PROCESS = ""  # the queue of a run that has a work process, or whose step is on an engine


class RunState(Struct, gc=False):
    """One row of `runs`, field for column."""

    id: int
    job: str
    definition: int
    job_class: str
    username: str
    created: float
    params: str = "{}"
    status: Status = Status.RELEASED
    key: str | None = None
    target: str = ANYWHERE
    parent: int | None = None
    origin: int | None = None  # for a restart, the run that the first restart took up
    due: float | None = None
    date: str | None = None
    # The occurrence that it counts for. A due time of 0 stands for an extra run before its job's first.
    for_due: float | None = None
    for_date: str | None = None
    # It stands for all of its job's times up to this, which were passed over.
    passed_until: float | None = None
    repeats: int | None = None  # the first run that did this work, if it is done again from the top
    backfill: int | None = None  # the first run of the backfill that it is part of
    backfill_at_once: int | None = None  # how many runs of that may be under way together
    stops_backfill: bool = False  # if it fails, the rest of that is withdrawn
    bypassed: bool = False  # it finishes without doing its work
    dismissed: bool = False  # its failure needs no more attention
    alone: bool = False  # it triggers no successors
    by_hand: bool = False  # started, repeated or restarted by someone
    skips: str | None = None  # for a chain's restart, the members to go past, one on each line

    # What it waits for. A condition that is met is cleared.
    standing: bool = False  # its job's next run
    held: bool = False
    intercept: str | None = None  # the rule that holds it, in words; PASSED after its release
    not_before: float | None = None
    awaits: str | None = None  # an event, as `awaited` spells it
    event_cursor: int = 0  # only later events count
    event: str | None = None  # the one that released it, as JSON
    predecessors: int = 0
    any_time: bool = False  # its window is waived
    start_by: float | None = None
    deadline: float | None = None
    late: bool = False
    at_risk: bool = False
    fell_due: float | None = None  # when its whole start condition was met
    wake_at: float | None = None  # when the rules must look at it again
    queue: str | None = None  # its target while it waits for a work process, then IN_PROCESS
    queued: float | None = None

    # These three spare a plain run's start and end every other table.
    locking: bool = False  # it holds locks or waits for them
    followed: bool = False  # other runs wait for it
    start_followed: bool = False  # some of them only for its start

    children: int = 0  # those that have not ended
    first_child: int | None = None  # of the current step; after an error, only if its children are to blame
    share: float | None = None  # how much of its parent's progress it makes up

    instance: str | None = None
    process: int | None = None
    claim: int = 0  # changes whenever a step is handed out or taken back: the fence
    step: int = 0
    attempt: int = 1
    no_retry: bool = False  # this attempt is its last, whatever its job says
    started: float | None = None
    step_started: float | None = None
    # When its wait for an event ends; then its window's next edge; then its timeout.
    expires: float | None = None
    stop: Reason | None = None  # it is to be cancelled for this reason, as soon as nothing of it runs
    ended: float | None = None
    reason: Reason | None = None
    message: str | None = None
    return_code: int | None = None
    result: str | None = None
    progress: float | None = None
    pulse: str | None = None  # the latest Pulse, as JSON
    cpu_seconds: float | None = None
    peak_memory: int | None = None
    steps: str | None = None  # in a job of several steps, a JSON list of StepRecord
    # Once it has given a work process up without ending, a JSON list of ProcessUse.
    process_history: str | None = None
    step_results: str | None = None  # in a job of several steps, a JSON object with each one's by its index
    # A JSON object with those that it reads of the jobs in its `after`, as they were when it fell due.
    awaited_results: str | None = None
    no_deliver: bool = False  # a rehearsal: nothing of it leaves the system
    sends: bool = False  # it has attached a file or addressed a document
    code: str | None = None  # the folder that its job's `code` has led to
    code_folders: str | None = None  # on the topmost run, as JSON: what each `code` in it was resolved to
    forced: bool = False  # a restart that keeps finished work although that has changed
    unneeded: bool = False  # a condition skipped it, its own or one further up; a withdrawal did not


class StepRecord(Struct, array_like=True):
    """How a step went. A step that was skipped never started."""

    step: int
    started: float | None
    ended: float | None
    return_code: int | None
    failed: bool
    skipped: str | None = None  # why, if its `if` was false or it skipped its run


class ProcessUse(Struct, array_like=True, gc=False):
    """A run's time in one work process. One without an end lasts as long as the run."""

    instance: str
    process: int
    began: float
    ended: float | None = None
    reason: Reason | None = None  # if it ended with a failure


class JobState(Struct, gc=False):
    name: str
    definition: int
    disabled: bool = False
    last_run: int | None = None  # the latest that fell due
    # The events raised while it was disabled, as JSON: pairs of the last number before and the last one within.
    dropped: str = "[]"

    @property
    def spans(self) -> list[list[int]]:
        return json.decode(self.dropped, type=list[list[int]])

    def dropped_until(self, event: int) -> int | None:
        """If it does not see this event, the last number that it does not see from there on."""
        return next((last for before, last in self.spans if before < event <= last), None)


class InstanceRecord(Struct):
    name: str
    token: str  # tells one life of an instance from the next of the same name
    host: str
    pid: int
    started: float
    work_processes: int
    reserved_for_a: int
    scheduler_interval: float | None = None
    groups: str = ""  # with blanks between them
    stopping: bool = False
    drained: bool = False
    lock: str = ""  # the identity of its lock file
    lease: float | None = None  # in seconds, where the database needs leases
    renewals: int = 0
    renewed: float = 0
    mode: str | None = None
    engines: str = "{}"  # a JSON object with an Offer for each
    lock_name: str = ""  # of its files on its machine; its predecessor may still have those of its name
    out_of_touch: bool = False  # the others have watched it not renew for a whole lease
    reload_asked: bool = False
    reload_failure: str | None = None
    flags: str = "{}"  # a JSON object with the live settings that `serve` was given

    def __post_init__(self) -> None:
        self.lock_name = self.lock_name or self.name

    def gave_way_to(self, other: "InstanceRecord") -> bool:
        """If so, its runs count against the other's work processes."""
        return self.name.startswith(other.name + REPLACED) and not self.out_of_touch

    @property
    def targets(self) -> list[str]:
        """The queues that it takes runs from."""
        return [ANYWHERE, self.name, *(GROUP + group for group in self.groups.split())]


class System(Struct):
    revision: int  # raised by every change that a running instance must notice
    running_since: float  # no run could start just before this: it was down or paused
    paused: bool
    settings: dict[str, Any]  # from `config set`
    timezone: str  # of the instance that joined last, for clients that have no home
    has_intercepts: bool
    changed_jobs: list[str]  # those for which a coming night is held, cancelled or bypassed
