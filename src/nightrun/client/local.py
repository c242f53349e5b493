"""The client that offers every operation as a method, and performs it on the database itself."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from itertools import tee
from typing import Any, Literal, Self

from nightrun.client.methods import Methods
from nightrun.operations.call import Call
from nightrun.operations.lookup import RunName
from nightrun.operations.operation import Operation, P, R


class Client(Methods):
    """Safe to share between threads and across forks. Close it, or use it in a `with` statement."""

    def __init__(self, call: Call) -> None:
        self._call = call

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Give up the connections."""
        self._call.database.close()

    def _perform(self, operation: Operation[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        call = self._call
        if not call.database.timeouts.is_wanted:
            return operation.function(call, *args, **kwargs)
        by_place = [_for_each_try(each) for each in args]
        by_name = {name: _for_each_try(each) for name, each in kwargs.items()}
        function: Callable[..., R] = operation.function
        return call.database.repeated(
            lambda: function(
                call, *(each() for each in by_place), **{name: each() for name, each in by_name.items()}
            )
        )

    def stream(
        self, run: RunName, stream: Literal["log", "spool"], *, follow: bool = False
    ) -> Iterator[bytes]:
        """A run's log or spool, piece by piece; with `follow`, until the run has ended."""
        number, position = self.get(run).id, 0
        while True:
            part = self.read_output(number, stream, position=position, timeout=20 if follow else 0)
            if part.data:
                yield part.data
            if part.complete or not (part.data or follow):
                return
            position = part.position

    def log(self, run: RunName) -> str:
        """A run's messages so far. Bytes that are not UTF-8 are replaced; `stream` keeps them."""
        return b"".join(self.stream(run, "log")).decode(errors="replace")

    def spool(self, run: RunName) -> bytes:
        """A run's list output so far, byte for byte."""
        return b"".join(self.stream(run, "spool"))

    def stream_file(self, run: RunName, name: str) -> Iterator[bytes]:
        """A file that a run has attached, piece by piece."""
        number = self.get(run).id
        part = self.read_file(number, name)
        yield part.data
        while not part.complete:
            part = self.read_file(number, name, position=part.position)
            yield part.data

    def file(self, run: RunName, name: str) -> bytes:
        """A file that a run has attached, byte for byte."""
        return b"".join(self.stream_file(run, name))


def _for_each_try(argument: object) -> Callable[[], object]:
    """A generator would be empty the second time."""
    if isinstance(argument, Iterator):
        return partial(copy, tee(argument, 1)[0])
    return lambda: argument


def every_operation() -> list[Operation[..., Any]]:
    """Sorted by name."""
    return [each for name in dir(Client) if isinstance(each := getattr(Client, name), Operation)]
