"""What an operator looks at first, in whatever situation."""

from benchmarks.growth.sweep import Sweep


def look_at_run(sweep: Sweep, number: int) -> None:
    sweep.look("why", run=number)
    sweep.look("show", run=number)
    sweep.get("/runs/{run}", run=number)


def look_at_system(sweep: Sweep) -> None:
    sweep.look("status")
    sweep.look("runs", limit=20)
    sweep.look("tonight")
    sweep.get("/")
    sweep.get("/runs")
    sweep.get("/metrics")
