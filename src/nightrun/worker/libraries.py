"""The libraries of the setting `preload`."""

import importlib
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from nightrun.model.errors import BadInput
from nightrun.worker.usage import resident_bytes


class Libraries:
    def __init__(self, names: Sequence[str] = ()) -> None:
        self.missing = list(names)
        self._memory_before = 0
        self._generators: list[Any] = []

    def load(self) -> None:
        if not self.missing:
            return
        self._memory_before = resident_bytes()
        with self._noting_generators():
            for name in self.missing:
                try:
                    importlib.import_module(name)
                except (Exception, SystemExit) as error:
                    raise BadInput(
                        f"The library {name!r} cannot be preloaded: {type(error).__name__}: {error}. "
                        "Install it, or take it out of `preload` in nightrun.toml, and restart the instance."
                    ) from None
        self.missing = []

    def memory(self) -> int:
        """What they add to this process. Ask before it does anything else."""
        return max(resident_bytes() - self._memory_before, 0) if self._memory_before else 0

    def reseed(self) -> None:
        """After a fork, or every run would draw the same numbers. Python does it only for `random`'s own."""
        for generator in self._generators:
            generator.seed()
        for name in ("numpy.random", "torch"):
            if name in sys.modules:
                sys.modules[name].seed()

    @contextmanager
    def _noting_generators(self) -> Iterator[None]:
        """Only those without a seed of their own: the others are meant to repeat."""
        from random import Random

        seed = Random.seed

        def noting(generator: Random, a: Any = None, version: int = 2) -> None:
            self._generators = [each for each in self._generators if each is not generator]
            if a is None:
                self._generators.append(generator)
            seed(generator, a, version)

        Random.seed = noting  # type: ignore[method-assign, assignment]
        try:
            yield
        finally:
            Random.seed = seed  # type: ignore[method-assign]
