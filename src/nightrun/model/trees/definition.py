"""An activity tree as it is written, and what a tree job is to do."""

from typing import Any

from msgspec import Struct, field

from nightrun.model.parallel import RowSource
from nightrun.model.step import Retry, Step


class Activity(Step, frozen=True, kw_only=True):
    """It has `activities`, or else `tasks` and what to run for each."""

    description: str | None = None
    after: str | list[str] = field(default_factory=list)
    tasks: RowSource | None = None
    timeout: str | None = None  # of one task
    retry: Retry | None = None
    max_errors: int | None = None
    activities: "dict[str, Activity]" = field(default_factory=dict)

    @property
    def afters(self) -> list[str]:
        return [self.after] if isinstance(self.after, str) else self.after


class Tree(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    description: str | None = None
    params: dict[str, Any] = {}  # defaults that `tree create -p` overrides
    activities: dict[str, Activity]


class TreeWork(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    tree: int
    root: str  # an activity's path; empty for the whole tree
    keep_alive: bool = False
    filter: dict[str, Any] = {}  # a selection for each field


def tree_id(number: int) -> str:
    return f"T{number}"


def is_under(path: str, root: str) -> bool:
    return not root or path == root or path.startswith(f"{root}/")
