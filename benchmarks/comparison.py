"""What a workload declares: who is measured, how, and the ratio that nightrun has to reach."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

SQLITE, POSTGRESQL = DATABASES = ("sqlite", "postgresql")

# Takes the side's System, in the side's own interpreter, and gives a value for each figure by name.
Measure = Callable[[Any], dict[str, float]]

_HOLDS = {"at least": operator.ge, "above": operator.gt, "at most": operator.le}


class Failed(Exception):
    """A side could not be measured, or did not do all of its work."""


@dataclass(frozen=True, eq=False)
class Side:
    label: str
    system: str  # a module of `systems`
    database: str
    measure: Measure
    options: Mapping[str, Any] = field(default_factory=dict)  # for that module's System


@dataclass(frozen=True)
class Figure:
    """The ratio is nightrun's median over that of the best rival that gives this figure."""

    name: str
    unit: str
    bound: Literal["at least", "above", "at most"]
    target: float
    near_limit: float | None = None  # how many times worse than the first of the limits it may be

    def best(self, values: Sequence[float]) -> float:
        return min(values) if self.bound == "at most" else max(values)

    def is_met(self, ratio: float) -> bool:
        return bool(_HOLDS[self.bound](ratio, self.target))

    def beside_limit(self) -> "Figure | None":
        if self.near_limit is None:
            return None
        if self.bound == "at most":
            return Figure(self.name, self.unit, "at most", self.near_limit)
        return Figure(self.name, self.unit, "at least", round(1 / self.near_limit, 2))


@dataclass(frozen=True)
class Comparison:
    title: str
    figures: Sequence[Figure]
    ours: Side
    rivals: Sequence[Side]
    limits: Sequence[Side] = ()  # what the machine can do at all
    repeat: int = 3  # unless --repeat says otherwise
    tally: "Tally | None" = None  # judges and prints in place of `figures`

    @property
    def sides(self) -> list[Side]:
        return [self.ours, *self.rivals, *self.limits]


Samples = dict[Side, list[dict[str, float]]]


class Tally(Protocol):
    """For comparisons with too many figures to print, which are summed up together."""

    def add(self, comparison: Comparison, samples: Samples, every_figure: bool) -> None: ...

    def conclude(self) -> list[str]:
        """Print the sum, and give its lines for the summary."""
