"""Performance figures: collecting them from the runs, and showing them."""

import datetime as dt
from collections import defaultdict
from collections.abc import Sequence
from zoneinfo import ZoneInfo

from nightrun.model.figures import Figures, HourFigures, JobFigures, Spread
from nightrun.model.state import RunState
from nightrun.model.views.stats import DayStats, HourStats, JobStats, Percentiles, Stats
from nightrun.model.wildcards import covers, matches
from nightrun.operations import arguments
from nightrun.operations.arguments import Moment
from nightrun.operations.call import Call
from nightrun.operations.operation import Cli, Section, operation
from nightrun.rules.figures import HOUR, count, hour_of, occupy
from nightrun.store.administration import audit, instances
from nightrun.store.reports import figures as stored
from nightrun.store.transaction import Transaction
from nightrun.store.work import definitions, runs
from nightrun.timing.wall_clock import day_start, local

BRIEF_HOURS = 24
_BATCH = 1000
_SETTLED = 300  # seconds; a run whose end is older cannot be followed by one that ended earlier
_NOTICEABLE = 0.1  # seconds; below it, a trend would tell of noise


@operation(
    "viewer", patterns="filter", cli=Cli("stats", Section.SYSTEM, 20, layout="system:stats", rows="jobs")
)
def stats(call: Call, job: str | None = None, *, since: Moment = "30d", brief: bool = False) -> Stats:
    """Each job's runs, failures, delays and durations, and how busy the work processes were each hour.

    The figures outlive the runs. Those of jobs are kept by whole days.

    Parameters:
        job: Only jobs with such a name; * and ? are wild.
        since: From this time on, such as 7d or 2027-01-01.
        brief: Give only the last 24 hours, and a job's single days only if it is the only job.

    Example:
        nightrun stats 'billing-*' --since 90d
    """
    zone, pattern = call.zone, arguments.text(job) or "*"
    with call.read() as tx:
        now, began = tx.now, max(0.0, arguments.instant(since, zone, tx.now, past=True))
        first_day, first_hour = local(began, zone).date(), hour_of(began, zone)
        if brief:
            first_hour = max(first_hour, hour_of(now, zone) - (BRIEF_HOURS - 1) * HOUR)
        figures = stored.since(tx, first_day.isoformat(), first_hour)
        mark = max(stored.mark(tx), (day_start(first_day, zone), 0))
        while page := stored.ended_after(tx, mark, float("inf"), _BATCH):
            figures.merge(_figures_of(tx, page, zone))
            mark = _mark_of(page[-1])
        for run in runs.in_process(tx):
            occupy(figures, run, now, zone)
        figures.merge(_work_process_figures(call, tx, zone))
    days: dict[str, dict[str, JobFigures]] = defaultdict(dict)
    for (day, name), each in figures.jobs.items():
        days[name][day] = each
    names = sorted(name for name in days if matches(name, pattern) and covers(call.actor.jobs, name))
    return Stats(
        since=local(began, zone),
        until=local(now, zone),
        jobs=[_job_view(name, days[name], by_day=not brief or len(names) == 1) for name in names],
        hours=[
            _hour_view(hour, each, now, zone)
            for hour, each in sorted(figures.hours.items())
            if hour >= first_hour and (each.started or each.busy)
        ],
    )


@operation("admin")
def collect_figures(call: Call, *, reason: str | None = None) -> int:
    """Add the runs that have ended to the figures that `stats` shows. Gives how many.

    Parameters:
        reason: Why. Only with one does it go into the audit trail.
    """
    zone, collected = call.zone, 0
    with call.write(reason) as tx:
        before = tx.now - _SETTLED
        if reason:
            audit.add(tx, "collect", "figures")
        stored.add(tx, _work_process_figures(call, tx, zone))
        if stored.mark(tx)[0] > tx.now + HOUR:  # the clock was far ahead, and would hide the runs until then
            stored.set_mark(tx, (before, 0))
    while True:
        with call.read() as tx:
            mark = stored.mark(tx)
            page = stored.ended_after(tx, mark, before, _BATCH)
            figures = _figures_of(tx, page, zone)
        if not page:
            return collected
        with call.write(reason) as tx:
            if stored.mark(tx) == mark:  # or another collector was quicker
                stored.add(tx, figures)
                stored.set_mark(tx, _mark_of(page[-1]))
                collected += len(page)


def _mark_of(run: RunState) -> stored.Mark:
    return run.ended or 0, run.id


def _figures_of(tx: Transaction, ended: Sequence[RunState], zone: ZoneInfo) -> Figures:
    figures = Figures()
    definitions.fetch(tx, [run.definition for run in ended])
    for run in ended:
        definition = definitions.get(tx, run.definition)
        name = definition.name if definition.sub_job_of else run.job  # sub-jobs count under one name
        count(figures, run, name, definition.is_job and not (run.by_hand or run.event), zone)
        occupy(figures, run, run.ended or 0, zone)
    return figures


def _work_process_figures(call: Call, tx: Transaction, zone: ZoneInfo) -> Figures:
    alive = [each.work_processes for each in call.database.living(instances.every(tx), tx.now)]
    return Figures(hours={hour_of(tx.now, zone): HourFigures(work_processes=sum(alive))} if alive else {})


def _job_view(name: str, days: dict[str, JobFigures], *, by_day: bool) -> JobStats:
    dates, half = sorted(days), len(days) // 2
    each_day = [days[date] for date in dates]
    earlier, later = _sum(each_day[:half]), _sum(each_day[half:])
    whole = _sum([earlier, later])
    return JobStats(
        job=name,
        runs=whole.runs,
        failed=whole.failed,
        delay=_percentiles(whole.delay),
        duration=_percentiles(whole.duration),
        delay_trend=_trend(earlier.delay, later.delay),
        duration_trend=_trend(earlier.duration, later.duration),
        days=[
            DayStats(
                date=dt.date.fromisoformat(day),
                runs=each.runs,
                failed=each.failed,
                delay=_percentiles(each.delay),
                duration=_percentiles(each.duration),
            )
            for day, each in (zip(dates, each_day, strict=True) if by_day else ())
        ],
    )


def _hour_view(hour: int, figures: HourFigures, now: float, zone: ZoneInfo) -> HourStats:
    return HourStats(
        hour=local(hour, zone),
        started=figures.started,
        busy=round(figures.busy / (now - hour if hour < now < hour + HOUR else HOUR), 3),
        work_processes=figures.work_processes,
        ready=_percentiles(figures.ready),
    )


def _sum(days: Sequence[JobFigures]) -> JobFigures:
    total = JobFigures(sum(day.runs for day in days), sum(day.failed for day in days))
    total.delay.merge(*[day.delay for day in days])
    total.duration.merge(*[day.duration for day in days])
    return total


def _percentiles(spread: Spread) -> Percentiles | None:
    if not spread.bins:
        return None
    p50, p90, p99 = (round(spread.percentile(percent), 3) for percent in (50, 90, 99))
    return Percentiles(p50=p50, p90=p90, p99=p99, max=round(spread.longest, 3))


def _trend(earlier: Spread, later: Spread) -> float | None:
    if not (earlier.bins and later.bins):
        return None
    return round(max(later.percentile(50), _NOTICEABLE) / max(earlier.percentile(50), _NOTICEABLE) - 1, 3)
