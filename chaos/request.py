"""One turn of a client: what a load needs to ask for work, and to mark the answer."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random
from typing import TYPE_CHECKING, Any

import nightrun
from chaos import marks
from chaos.marks import Mark
from chaos.work import work

if TYPE_CHECKING:
    from nightrun.client.local import Client


@dataclass
class Request:
    client: "Client"
    random: Random
    tag: str

    def part(self, name: object) -> "Request":
        """For a turn that makes several requests."""
        return replace(self, tag=f"{self.tag}.{name}")

    def params(self, **more: Any) -> dict[str, Any]:
        return {"tag": self.tag, "seconds": self.random.choice([0, 0.02, 0.1, 0.4]), **more}

    def ask(self, call: Callable[[], int | list[int] | None]) -> list[int]:
        """Make the call and mark its answer. If the outcome is not known, nothing is marked."""
        try:
            answer = call()
        except nightrun.Unavailable as error:
            if "Nothing was changed" in str(error):
                marks.write(Mark("refused", tag=self.tag))
            raise
        numbers = [answer] if isinstance(answer, int) else answer or []
        marks.write(Mark("acknowledged", tag=self.tag, runs=numbers))
        return numbers

    def submit(self, name: str, params: dict[str, Any], **options: Any) -> int:
        """The program `work`, unless the options have `run`."""
        program = None if "run" in options else work
        return self.ask(lambda: self.client.submit(program, params, name=name, **options))[0]

    def start(self, job: str) -> None:
        self.ask(lambda: self.client.start(job, {"tag": self.tag}))
