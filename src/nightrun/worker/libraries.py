"""The libraries of the setting `preload`, and the random state that forks must not share."""

import gc
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from nightrun.model.errors import BadInput
from nightrun.programs.loading import Programs
from nightrun.worker.usage import resident_bytes

_CHOSEN_SEEDS = 2**32  # PyTorch draws 64 bits for a seed of its own


class Libraries:
    def __init__(self, programs: Programs, names: Sequence[str] = ()) -> None:
        self._programs, self._missing = programs, list(names)
        self._memory_before = 0
        self._generators: list[Any] = []

    def load_shared(self, name: str) -> bool:
        """Import one for the sake of later forks. False if it has left random state that `reseed` cannot renew.

        Nothing tells whether such state came from a seed, so only an import in each process is sure to be right.
        """
        import random

        self._missing.remove(name)
        before = random.getstate()
        with self._noting_generators():
            self._load(name)
        return random.getstate() == before and _numpy_has_only_its_own_generator()

    def load_rest(self) -> int:
        """Give the memory that all of them add to this process. Call it before the process does anything else."""
        while self._missing:
            with suppress(BadInput):  # a program that needs it fails at its own import
                self._load(self._missing.pop(0))
        return max(resident_bytes() - self._memory_before, 0) if self._memory_before else 0

    def reseed(self) -> None:
        """After a fork, or every run would draw the same numbers. Python does it only for `random`'s own."""
        for generator in self._generators:
            generator.seed()
        if numpy := sys.modules.get("numpy.random"):
            numpy.seed()
        if (torch := sys.modules.get("torch")) and torch.initial_seed() >= _CHOSEN_SEEDS:
            torch.seed()

    def _load(self, name: str) -> None:
        self._memory_before = self._memory_before or resident_bytes()
        self._programs.import_library(name)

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


def _numpy_has_only_its_own_generator() -> bool:
    """That is one bit generator with its seed sequence, which it drops when it is given a seed."""
    if not (numpy := sys.modules.get("numpy.random")):
        return True
    gc.collect()
    found = Counter(map(type, gc.get_objects()))
    return all(
        sum(count for kind, count in found.items() if issubclass(kind, wanted)) == 1
        for wanted in (numpy.BitGenerator, numpy.SeedSequence)
    )
