"""For users' tests: call one program as a run, or play a job file over simulated days."""

from nightrun.testing.program_run import Event, Outcome, Sent, Submitted, run
from nightrun.testing.scenario import PlayedStep
from nightrun.testing.simulation import Alert, Simulation, play

__all__ = ["Alert", "Event", "Outcome", "PlayedStep", "Sent", "Simulation", "Submitted", "play", "run"]
