"""Judge each step's growth, and print what matters of some thousand figures."""

import statistics
from collections import Counter
from typing import NamedTuple

from benchmarks import report
from benchmarks.comparison import Comparison, Samples
from benchmarks.growth.catalog import EXCLUDED, INSTANCE, INTERFACES, Target, offered
from benchmarks.growth.step import Step

_MORE_WORK, _SAME_WORK = 12, 3  # how many times as long a step may take
_NOISE = 2.0  # ms. The idle instance adds up to this much to any step, so a shorter time counts as this.
_SLOWEST = 12


class Timing(NamedTuple):
    step: Step
    case: str
    small: float
    large: float

    @property
    def growth(self) -> float:
        return self.large / max(self.small, _NOISE)

    @property
    def is_missed(self) -> bool:
        return self.growth > (_SAME_WORK if self.step.same_work else _MORE_WORK)

    def __str__(self) -> str:
        step = f"{self.step}{', same work' * self.step.same_work}"
        return f"    {self.small:8,.1f} {self.large:9,.1f} ms {self.growth:5.1f}x  {self.case}: {step}"


class GrowthTally:
    def __init__(self, database: str) -> None:
        self._heading = f"G {report.DATABASE_NAMES[database]}"
        self._timings: list[Timing] = []

    def add(self, comparison: Comparison, samples: Samples, every_figure: bool) -> None:
        large, small = (samples[side] for side in comparison.sides)
        case = comparison.title.partition(":")[0]
        timings = [
            Timing(
                Step.of(name),
                case,
                *(statistics.median(each[name] for each in side) for side in (small, large)),
            )
            for name in large[0]
        ]
        self._timings += timings
        print(f"  {sum(not each.is_missed for each in timings)} of {len(timings)} steps met", flush=True)
        if every_figure:
            print(*timings, sep="\n", flush=True)

    def conclude(self) -> list[str]:
        timed = {Target(*each.step[:2]) for each in self._timings}
        every = sorted(offered())
        print(f"\n{self._heading}\n  {'':<10}{'timed':>12}{'steps met':>14}")
        verdicts = []
        for interface in (*INTERFACES, INSTANCE):
            own = Counter(each in timed for each in every if each.interface == interface)
            steps = Counter(each.is_missed for each in self._timings if each.step.interface == interface)
            covered = f"{own[True]} of {own.total()}" if own else ""
            met = f"{steps[False]} of {steps.total()}"
            print(f"  {interface:<10}{covered:>12}{met:>14}")
            verdicts.append(
                f"{'MISSED' if steps[True] else 'met':<7}{met + ' steps':<31}{self._heading}, {interface}"
            )
        _print_untimed([each for each in every if each not in timed])
        print(f"  Grew more than {_MORE_WORK} times, or {_SAME_WORK} times for the same work:")
        print(*[each for each in self._timings if each.is_missed] or ["    none"], sep="\n")
        print("  The slowest requests:")
        print(*_slowest([each for each in self._timings if each.step.interface != INSTANCE]), sep="\n")
        return verdicts


def _print_untimed(untimed: list[Target]) -> None:
    lines = [f"{' '.join(each)}: {EXCLUDED.get(each, 'no step ran')}" for each in untimed]
    rest = [f"and {len(lines) - _SLOWEST} more"] * (len(lines) > _SLOWEST)
    print("  Not timed:", *(f"    {line}" for line in (lines[:_SLOWEST] + rest) or ["none"]), sep="\n")


def _slowest(timings: list[Timing]) -> list[Timing]:
    return sorted(timings, key=lambda each: -each.large)[:_SLOWEST]
