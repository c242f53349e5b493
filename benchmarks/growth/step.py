"""What a figure of this workload is the time of."""

import json
from typing import NamedTuple, Self


class Step(NamedTuple):
    interface: str
    target: str
    label: str  # tells it from the case's other steps with that target
    same_work: bool  # it does the same at both sizes, in a system that holds more

    @property
    def figure(self) -> str:
        return json.dumps(self)

    @classmethod
    def of(cls, figure: str) -> Self:
        return cls(*json.loads(figure))

    def __str__(self) -> str:
        return f"{self.interface} {self.target}" + f" ({self.label})" * bool(self.label)
