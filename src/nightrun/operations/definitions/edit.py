"""Changing one job or variant without a file, as the monitor's forms do."""

from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from msgspec import structs

from nightrun.checks.cycles import cycles
from nightrun.checks.jobs import check_job
from nightrun.checks.references import check_references
from nightrun.explain.forecast import changes as forecast_changes
from nightrun.formats import parts
from nightrun.lifecycle.series import move_of
from nightrun.model.errors import BadInput, NotFound, refuse_all
from nightrun.model.job import CALENDARS, JOBS, MODES, VARIANTS, VARS, Definition, Edit, Job, Key
from nightrun.model.occurrence import after_all_at
from nightrun.model.views.definitions import Applied
from nightrun.model.views.details import Preview
from nightrun.operations import arguments, lookup
from nightrun.operations.access.arguments import check_vars
from nightrun.operations.call import Call
from nightrun.operations.definitions.applied import applied_definitions
from nightrun.operations.definitions.apply import apply_sources
from nightrun.operations.operation import NOT_OFFERED, Cli, Section, operation
from nightrun.rules import edits, series
from nightrun.rules.applied_vars import applied_vars, fill_vars
from nightrun.rules.resolving import define
from nightrun.store.applied import jobs
from nightrun.store.work import definitions, runs
from nightrun.timing import durations, wall_clock, windows
from nightrun.timing.start_words import describe

if TYPE_CHECKING:
    from nightrun.formats.job_file import Source

PLACE = "text"  # what messages call the text that was given


@operation("scheduler", patterns="arguments")
def edit(
    call: Call,
    text: str,
    *,
    version: str | None = None,
    seen: str | None = None,
    dry_run: bool = False,
    reason: str | None = None,
) -> Applied:
    """Add or change one job or variant, with the checks of `apply`. An apply that undoes it will say so.

    Parameters:
        text: A job file that holds one job or one variant, and nothing else.
        version: That of the definition to be changed, as it was read. Without it, the name must be new.
        seen: The text as it was read. With it, no other definition is changed, and a refusal shows the difference.
        dry_run: Show the difference, and change nothing.
        reason: Why, for the audit trail.
    """
    source, key = _only(text, (JOBS, VARIANTS), "one job or one variant")
    read = _only(seen, (JOBS, VARIANTS), "one job or one variant", "seen")[0].content if seen else None
    return apply_sources(call, [source], dry_run=dry_run, reason=reason, edit=Edit(key, version, seen=read))


@operation(
    "scheduler",
    patterns="arguments",
    cli=Cli("remove", Section.DEFINE, 100, layout="jobs:applied", spellings={"version": NOT_OFFERED}),
)
def remove_job(call: Call, job: str, *, version: str | None = None, reason: str | None = None) -> Applied:
    """Remove a job that no other follows. Its waiting runs are withdrawn, and its history stays.

    Parameters:
        job: The job's name.
        version: Only if its definition is still of this version.
        reason: Why, for the audit trail.

    Example:
        nightrun remove old-report
    """
    with call.read() as tx:
        key = Key(JOBS, lookup.find_job(tx, job).name)
    return apply_sources(call, [], reason=reason, edit=Edit(key, version, removes=True))


@operation("scheduler")
def remove_variant(
    call: Call, program: str, variant: str, *, version: str | None = None, reason: str | None = None
) -> Applied:
    """Remove a variant that no job or tree uses.

    Parameters:
        program: The program, as module:function.
        variant: The variant's name.
        version: Only if its values are still of this version.
        reason: Why, for the audit trail.
    """
    key = Key.of_variant(program, variant)
    applied = apply_sources(call, [], reason=reason, edit=Edit(key, version, removes=True))
    if not applied.changes:
        raise NotFound(f"{program[:200]!r} has no variant {variant[:200]!r}. To list them: nightrun programs")
    return applied


@operation("viewer", patterns="filter")
def preview_starts(call: Call, text: str, *, count: int = 5) -> Preview:
    """The next times at which a job would fall due if it were saved now.

    Parameters:
        text: A job file that holds one job. Only its `start`, `timezone` and `calendar` count.
        count: At most this many, up to 100.
    """
    source, key = _only(text, (JOBS,), "one job")
    given, zone = source.content.jobs[key.name], call.zone.key
    job = Job(run="true", start=given.start, timezone=given.timezone, calendar=given.calendar)
    # A message could quote any var, which a viewer with job patterns may not list.
    kinds = [CALENDARS, MODES, *([VARS] if call.actor.has("scheduler") or not call.actor.jobs else [])]
    kinds += [JOBS] if given.predecessors else []
    if VARS in kinds and applied_vars(job):
        check_vars(call, key, job)
    with call.read() as tx:
        shared, now, saved = applied_definitions(tx, kinds), tx.now, jobs.seen(tx).get(key.name)
        old = definitions.get(tx, saved.definition) if saved else None
    job, unfilled = fill_vars(job, shared.vars)
    refuse_all([problem.cause for problem in unfilled or check_job(job, zone)])
    others = {name: each for name, each in shared.jobs.items() if call.actor.sees(name)}
    shared = structs.replace(shared, jobs=others | {key.name: job})
    refuse_all([problem.cause for problem in check_references(job, shared, saved=True)])
    for ring in cycles(shared.jobs, {key.name: job}):
        raise BadInput(f"These jobs would wait for each other: {' -> '.join(ring)}. Remove one 'after'.")
    if old:  # what it says of missed times is not part of the text
        job = structs.replace(job, missed=old.job.missed, in_order=old.job.in_order)
    new = define(key.name, job, shared, zone, saved=True)
    new = edits.anchored(old, edits.continuing(old, new, new.zone) if old else new, now)
    with call.read() as tx:
        standing = runs.standing(tx, [key.name]).get(key.name) if old else None
        move = move_of(tx, standing, old, new, disabled=bool(saved and saved.disabled))
    after = move.after if move else after_all_at(now)
    timed = job.start is not None and job.start.timed
    slots = series.known_slots(series.recurrence(new), after)
    due = [slot.due for slot in islice(slots, min(arguments.limit(count, "count"), 100))] if timed else []
    local = partial(wall_clock.local, zone=wall_clock.zone(new.zone))
    return Preview(
        start=describe(job.start) if job.start else "by hand",
        timezone=new.zone,
        due=[local(each) for each in due],
        starts=[local(start) if (start := _in_window(new, each)) else None for each in due],
        warning=(move and move.note) or forecast_changes.warning(new, now, anew=True),
    )


def _in_window(job: Definition, due: float) -> float | None:
    start = job.job.start
    if not (start and start.window):
        return due
    begins = max(due, windows.window_at(start.window, wall_clock.zone(job.zone), due)[0])
    return None if start.start_within and begins >= due + durations.seconds(start.start_within) else begins


def _only(text: str, kinds: tuple[str, ...], wanted: str, place: str = PLACE) -> tuple["Source", Key]:
    from nightrun.formats.job_file import read_job_file

    source = read_job_file(text, place)
    keys = list(parts.split(source.content))
    if len(keys) != 1 or keys[0].kind not in kinds:
        raise BadInput(f"The text must hold {wanted}, and nothing else. For more: nightrun apply FILE")
    return source, keys[0]
