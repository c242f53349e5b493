"""A start condition, as the user wrote it."""

from typing import Literal

from msgspec import Struct

When = Literal["finished", "not_failed", "failed", "ended", "started"]
VERBS = {
    "finished": "finish",
    "not_failed": "finish or be skipped by a condition",
    "failed": "fail",
    "ended": "end",
    "started": "start",
}


class After(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    job: str
    when: When = "finished"
    match: Literal["previous", "next", "all"] | None = None
    if_not_due: Literal["wait", "run", "skip"] = "wait"


class OnEvent(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    name: str
    param: str | None = None
    history: bool = False  # an earlier raise counts too, unless it was committed
    commit: bool = False


class OnFile(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    path: str
    stable: str = "10s"  # how long it must not have changed


class Start(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    at: str | None = None
    time: str | None = None
    every: str | None = None
    cron: str | None = None
    workday: int | None = None  # counted from the month's start, or from its end if negative
    on_closed_day: Literal["skip", "previous", "next", "run"] | None = None
    after: str | After | list[str | After] | None = None
    event: str | OnEvent | None = None
    follows: str | None = None
    file: str | OnFile | None = None
    since: str | None = None  # how long before the due time a raise or an end counts
    mode: str | None = None
    window: str | None = None
    start_within: str | None = None
    until: str | None = None

    @property
    def timed(self) -> bool:
        """Whether the condition has due times."""
        return bool(self.at or self.time or self.every or self.cron or self.workday)

    @property
    def is_condition(self) -> bool:
        """Whether it ever starts a job. A window alone only limits starts by hand."""
        return self.timed or bool(self.after or self.mode) or self.has_event

    @property
    def has_event(self) -> bool:
        return bool(self.event or self.follows or self.file)

    @property
    def followed(self) -> After | None:
        """The predecessor with which a job falls due, if it has no time of its own."""
        return self.predecessors[0] if self.after and not self.timed else None

    @property
    def predecessors(self) -> list[After]:
        listed = self.after if isinstance(self.after, list) else [self.after] if self.after else []
        return [After(job=each) if isinstance(each, str) else each for each in listed]

    @property
    def on_event(self) -> OnEvent | None:
        return OnEvent(name=self.event) if isinstance(self.event, str) else self.event

    @property
    def on_file(self) -> OnFile | None:
        return OnFile(path=self.file) if isinstance(self.file, str) else self.file
