"""One night across jobs."""

import datetime as dt

from nightrun.explain.days import job_day
from nightrun.explain.night_graph.answer import graph_of
from nightrun.model.errors import BadInput, NotFound
from nightrun.model.occurrence import Slot, after_all_at, slot_of
from nightrun.model.views.days import WORDS
from nightrun.model.views.night_graph import NightGraph
from nightrun.operations import arguments, lookup
from nightrun.operations.call import Call
from nightrun.operations.lookup import RunName
from nightrun.operations.operation import Cli, Section, operation
from nightrun.readiness import dates
from nightrun.readiness.plan import Plan
from nightrun.store.work import definitions, runs


@operation(
    "viewer",
    route="GET /runs/{run}/graph",
    patterns="lookup",
    cli=Cli("graph", Section.LOOK, 16, layout="days:graph"),
)
def night_graph(call: Call, run: RunName, *, date: str | dt.date | None = None) -> NightGraph:
    """Show what a job's night waits for, what waits for it, and the path that decides the deadline.

    Parameters:
        run: A run's number, or a job's name for its latest occurrence.
        date: The job's occurrence of this date instead; of several, the gravest.

    Example:
        nightrun graph billing
        nightrun graph billing --date tomorrow
    """
    zone = call.zone
    with call.read() as tx:
        tx.remember_answers()
        plan = Plan(tx)
        job, slot = _named(plan, run)
        if date is not None:
            slot = _on_date(plan, job, arguments.day(date, plan.head(job).zone, tx.now))
        slot = slot or plan.latest(job) or next(plan.after(job, after_all_at(tx.now)), None)
        return graph_of(plan, job, slot, zone)


def _named(plan: Plan, name: RunName) -> tuple[str, Slot | None]:
    """A member or a child stands for the run that it is part of."""
    tx = plan.tx
    if isinstance(name, str) and not (name.isdigit() or "/" in name):
        return lookup.find_job(tx, name).name, None
    run = lookup.find(tx, name)
    while run.parent and (parent := runs.get(tx, run.parent)):
        run = parent
    if not definitions.get(tx, run.definition).saved:
        raise BadInput(
            f"Run {run.id} was submitted, so it is part of no job's night. "
            f"To see what it waits for: nightrun why {run.id}"
        )
    return lookup.find_job(tx, run.job).name, slot_of(run)


def _on_date(plan: Plan, job: str, day: dt.date) -> Slot:
    if not (found := dates.on_dates(plan, job, day, day)):
        raise NotFound(f"Job '{job}' has no occurrence on {day}. To see its dates: nightrun days {job}")
    return min(found, key=lambda each: WORDS.index(job_day(plan, each).word)).slot
