"""Jobs, the files that hold them, and the copy of a job that a run points to."""

from typing import Any, Literal, NamedTuple

from msgspec import Struct, field

from nightrun.model.calendar import Calendar, ClosedDays
from nightrun.model.engine import LOCAL
from nightrun.model.errors import KeyPath
from nightrun.model.event import EventDefinition, EventProfile
from nightrun.model.mode import Mode
from nightrun.model.occurrence import Slot
from nightrun.model.parallel import Parallel
from nightrun.model.start import After, Start
from nightrun.model.step import Retry, Secret, Step
from nightrun.model.trees.definition import Activity, Tree, TreeWork

JobClass = Literal["A", "B", "C"]


class Recipient(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Exactly one of `email` and `printer` is set."""

    email: str | None = None
    cc: list[str] = []
    bcc: list[str] = []
    printer: str | None = None
    options: dict[str, str] = {}  # of `lp -o`
    format: Literal["text", "pdf"] | None = None  # by default text for mail, and PDF for a printer
    subject: str | None = None
    when: Literal["finished", "ended"] = "finished"
    log: bool = False  # the log goes with the spool


class Notify(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Who is told of what: contacts, or mail addresses."""

    failed: list[str] = []
    finished: list[str] = []
    late: list[str] = []
    at_risk: list[str] = []
    long: list[str] = []


class Command(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """An external command that an admin has predefined."""

    description: str | None = None
    run: str | list[str]
    args: list[str] = []  # patterns for the arguments that a job may add


Variants = dict[str, dict[str, dict[str, Any]]]  # by program, then by name


class Job(Step, frozen=True, kw_only=True):
    """A job has `steps` or `members`, or is its own only step. `params`, `env`, `cwd`, `os_user` serve all."""

    description: str | None = None
    renamed_from: str | None = None
    job_class: JobClass | None = field(name="class", default=None)  # C, or in a chain the chain's
    target: str | None = None
    user: str | None = None
    owner: str | None = None
    start: Start | None = None
    timezone: str | None = None
    calendar: str | None = None
    deadline: str | None = None
    overlap: Literal["queue", "skip", "allow"] = "queue"
    missed: Literal["once", "skip", "all"] = "once"
    in_order: bool = False
    locks: list[str] | dict[str, int] = []
    retry: Retry | None = None
    timeout: str | None = None
    memory: str | None = None
    retention: str | None = None
    protected: bool = False
    fresh_process: bool = False
    code: str | None = None
    python: str | None = None
    shell_program: str | None = None
    recipients: list[Recipient] = []
    notify: list[str] | Notify | None = None
    steps: list[Step] = []
    members: "dict[str, Job]" = {}

    @property
    def has_condition(self) -> bool:
        return self.start is not None and self.start.is_condition

    @property
    def predecessors(self) -> list[After]:
        return self.start.predecessors if self.start else []

    @property
    def followed(self) -> After | None:
        return self.start.followed if self.start else None

    @property
    def matched(self) -> list[After]:
        """The predecessors that are matched by due time: all but the one with which it falls due."""
        return self.predecessors[bool(self.followed) :]

    @property
    def when_missed(self) -> Literal["once", "skip", "all"]:
        return "all" if self.in_order else self.missed

    def told_of(self, topic: str) -> list[str]:
        """Those whom `notify` names for it."""
        if isinstance(self.notify, list):
            return self.notify if topic in ("failed", "late") else []
        return getattr(self.notify, topic, [])

    @property
    def contacts(self) -> set[str]:
        """All whom it names to be told of anything."""
        told = {name for topic in Notify.__struct_fields__ for name in self.told_of(topic)}
        return told | ({self.owner} if self.owner else set())

    @property
    def all_steps(self) -> list[Step]:
        return self.steps or [self]

    def named_engine(self, index: int) -> str | None:
        """The one whose room this step waits for, in place of a work process. A parallel step plans at home."""
        step = self.steps[index] if self.steps else self
        return None if step.parallel else step.engine or self.engine

    def engine_of(self, index: int) -> str | None:
        """The one that runs this step."""
        step = self.steps[index] if self.steps else self
        return None if step.parallel else step.engine or self.engine or ((step.image or self.image) and LOCAL)

    @property
    def placed_steps(self) -> list[tuple[KeyPath, Step]]:
        """Each step with the keys that lead to it from the job."""
        return [(("steps", index), step) for index, step in enumerate(self.steps)] or [((), self)]

    @property
    def lock_units(self) -> dict[str, int]:
        return self.locks if isinstance(self.locks, dict) else dict.fromkeys(self.locks, 1)


class JobFile(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    vars: dict[str, Any] = {}
    commands: dict[str, Command] = {}
    variants: Variants = {}
    calendars: dict[str, Calendar] = {}
    modes: dict[str, Mode] = {}
    locks: dict[str, int] = {}  # capacities
    events: dict[str, EventDefinition] = {}
    event_profiles: dict[str, EventProfile] = {}
    jobs: dict[str, Job] = {}
    trees: dict[str, Tree] = {}


VARS, COMMANDS, VARIANTS, LOCKS, JOBS = "vars", "commands", "variants", "locks", "jobs"
CALENDARS = "calendars"
MODES = "modes"
EVENTS, EVENT_PROFILES = "events", "event_profiles"
TREES = "trees"

BUILT_IN = "nightrun."  # how the names of nightrun's own programs begin
GIVEN_VAR_SOURCE = "--var"  # with it begins the source of a var that was given beside the job files
VAR_SET_SOURCE = "var set"  # in place of a file's name, until a file has the var again
STANDARD_SOURCE = "the standard jobs"  # in place of a file's name, until a user changes one


class Key(NamedTuple):
    """Names one definition of any kind. The kind is a key of JobFile."""

    kind: str
    name: str

    @staticmethod
    def of_variant(program: str, variant: str) -> "Key":
        return Key(VARIANTS, f"{program}/{variant}")

    @property
    def path(self) -> KeyPath:
        """Where it stands in a job file."""
        return (self.kind, *self.name.split("/", 1)) if self.kind == VARIANTS else (self.kind, self.name)

    def __str__(self) -> str:
        return f"{self.kind.removesuffix('s')} {self.name!r}"


class Definition(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """All that a run needs from the definitions, as they stood. Stored once and never changed."""

    name: str
    job: Job
    zone: str
    saved: bool = False  # an applied job, not a submitted piece of work
    anchor: float = 0  # since when the job has waited for what its start condition names
    phase: float | None = None  # when its `every`, `at` or `time` was applied, if that was not then
    # If its start condition changed while a run that had fallen due was waiting: what the next one comes after.
    resumes: Slot | None = None
    # Of these, only what the job uses.
    vars: dict[str, Any] = {}
    commands: dict[str, Command] = {}
    variants: Variants = {}
    calendars: dict[str, ClosedDays] = {}
    results: list[str] = []  # the steps, members and jobs whose results it reads
    own_results: list[str] = []  # those of them that are its own steps
    tree: TreeWork | None = None  # of a tree job
    activity: Activity | None = None  # in the definition of an activity's tasks
    sub_job_of: Parallel | None = None  # set in the definition that a parallel step's sub-jobs share
    masked: list[Secret] = []  # those of the run that submitted this one detached

    @property
    def counts_from(self) -> float:
        """The instant from which an interval counts."""
        return self.phase or self.anchor

    @property
    def calendar(self) -> ClosedDays | None:
        return self.calendars.get(self.job.calendar or "")

    @property
    def is_job(self) -> bool:
        """An applied job itself, not a member of one."""
        return self.saved and "/" not in self.name


class Edit(NamedTuple):
    """A change to one definition that comes from no file."""

    key: Key
    version: str | None  # of the definition that it was made from
    removes: bool = False
    seen: "JobFile | None" = None  # the definition that it was made from
