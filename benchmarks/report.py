"""Print the machine, each comparison's medians, and the verdicts."""

import os
import platform
import re
import statistics
import tempfile
import textwrap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.comparison import POSTGRESQL, SQLITE, Comparison, Figure, Samples
from benchmarks.sides import GUARANTEES

DATABASE_NAMES = {SQLITE: "SQLite", POSTGRESQL: "PostgreSQL"}


def machine(quick: bool, delay: float) -> None:
    processor = platform.machine()
    with suppress(OSError):
        if named := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            processor = named[1]
    folder = Path(tempfile.gettempdir()).resolve()
    disks = [disk for disk in psutil.disk_partitions(all=True) if folder.is_relative_to(disk.mountpoint)]
    file_system = max(disks, key=lambda disk: len(disk.mountpoint)).fstype
    print(f"{processor}, {os.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB", end="; ")
    print(f"{platform.system()} {platform.release()}; Python {platform.python_version()}")
    print(f"Data in {folder} ({file_system}); load before the start {os.getloadavg()[0]:.1f}")
    if file_system == "tmpfs":
        print("That folder is in memory, where fsync costs nothing. Set TMPDIR to one on a disk.")
    if delay:
        print(f"Every side reaches PostgreSQL through a proxy that adds {delay:g} ms to each round trip.")
    if quick:
        print("With --quick, only a fifth of the work is done, so the figures are a rough guide.")


def title(workload: str, comparison: Comparison, repeat: int) -> None:
    how = f"medians of {repeat}, with lowest and highest" if repeat > 1 else "measured once"
    print(f"\n{_heading(workload, comparison)} ({how})", flush=True)


def results(workload: str, comparison: Comparison, samples: Samples) -> list[str]:
    """Gives one line for the summary for each target."""
    verdicts = []
    for figure in comparison.figures:
        medians = {}
        for side, rounds in samples.items():
            if values := [each[figure.name] for each in rounds if figure.name in each]:
                medians[side] = statistics.median(values)
                spread = f"{_number(min(values))} to {_number(max(values))}" if len(values) > 1 else ""
                line = f"  {figure.name:<16} {side.label:<40}{_number(medians[side]):>9} {figure.unit:<7}{spread}"
                print(line.rstrip())
        best = figure.best([medians[side] for side in comparison.rivals if side in medians])
        judged = {"": _verdict(figure, medians[comparison.ours] / best)}
        if near := figure.beside_limit():
            ratio = medians[comparison.ours] / medians[comparison.limits[0]]
            judged[", beside the limit"] = _verdict(near, ratio)
        for beside, verdict in judged.items():
            print(f"  {'':<17}{verdict}{beside}", flush=True)
            verdicts.append(f"{verdict:<42}{_heading(workload, comparison)}: {figure.name}{beside}")
    return verdicts


def failure(workload: str, comparison: Comparison, error: Exception) -> str:
    print(textwrap.indent(f"FAILED: {error}", "  "), flush=True)
    return f"{'FAILED':<42}{_heading(workload, comparison)}"


def summary(verdicts: Sequence[str], versions: Mapping[str, str]) -> None:
    print("\nWhat each side guarantees")
    for name, version in versions.items():
        text = f"{name} {version}. {GUARANTEES.get(name, '')}"
        print(textwrap.fill(text, 110, initial_indent="  ", subsequent_indent="    "))
    print("\nnightrun's figure over the best of the others")
    print(*(f"  {verdict}" for verdict in verdicts), sep="\n")


def _heading(workload: str, comparison: Comparison) -> str:
    return f"{workload} {DATABASE_NAMES[comparison.ours.database]}, {comparison.title}"


def _verdict(figure: Figure, ratio: float) -> str:
    word = "met" if figure.is_met(ratio) else "MISSED"
    return f"{word:<7}{_number(ratio):>7}x, target {figure.bound} {figure.target:g}x"


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
