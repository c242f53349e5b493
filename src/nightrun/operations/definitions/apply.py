"""Checking job files, and applying them or setting vars: all or nothing."""

import gc
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nightrun.checks.names import check_name
from nightrun.checks.programs import Installed
from nightrun.formats import parts
from nightrun.home import Home
from nightrun.model.errors import BadInput, Refused, Unavailable, refuse_all
from nightrun.model.job import JOBS, VAR_SET_SOURCE, Edit, JobFile
from nightrun.model.views.definitions import Applied, Checked
from nightrun.operations.call import Call
from nightrun.operations.definitions.applied import applied_definitions
from nightrun.operations.operation import Cli, Section, operation

if TYPE_CHECKING:
    from nightrun.formats.job_file import Source

_ATTEMPTS = 50


@operation(
    "scheduler",
    local=True,
    over_http="apply_files",
    cli=Cli(
        "apply",
        Section.DEFINE,
        30,
        layout="jobs:applied",
        spellings={"vars": "--var", "vars_files": "--vars"},
    ),
)
def apply(
    call: Call,
    paths: Sequence[str | Path],
    *,
    vars: Mapping[str, Any] | None = None,
    vars_files: Sequence[str | Path] = (),
    dry_run: bool = False,
    project: str | None = None,
    prune: bool = False,
    force: bool = False,
    reason: str | None = None,
) -> Applied:
    """Check job files and save their definitions, all or none.

    Parameters:
        paths: job files, or folders of *.yaml and *.yml files
        vars: values of vars, which replace those in the files
        vars_files: YAML files of such values; a later one wins, and single values win over all.
        dry_run: show the difference and how the next starts would move, and change nothing
        project: the project that these definitions belong to
        prune: remove the project's definitions that are no longer in the files
        force: go ahead even if pruning loses raises or known files, or the job files' vars replace given ones
        reason: why, for the audit trail

    Example:
        nightrun apply jobs.yaml
        nightrun apply jobs/ --project finance --prune --dry-run
        nightrun apply jobs/ --vars production.yaml --var load_time=03:00
    """
    from nightrun.formats.job_file import load_job_files
    from nightrun.formats.vars_file import load_vars

    with _collector_paused():
        sources, given = load_job_files(paths), load_vars(vars_files, vars)
        return apply_sources(
            call, sources, given, dry_run=dry_run, project=project, prune=prune, force=force, reason=reason
        )


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Nearly all that an apply makes lives to its end, and searching that for cycles takes a fifth of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@operation("scheduler", route="POST /apply", patterns="arguments", bulk=True)
def apply_files(
    call: Call,
    files: Mapping[str, str],
    *,
    vars: Mapping[str, Any] | None = None,
    dry_run: bool = False,
    project: str | None = None,
    prune: bool = False,
    force: bool = False,
    reason: str | None = None,
) -> Applied:
    """Check job files that are given as text, and save their definitions, all or none.

    Parameters:
        files: the text of each job file, by the name that messages should call it
        vars: values of vars, which replace those in the files
        dry_run: show the difference and how the next starts would move, and change nothing
        project: the project that these definitions belong to
        prune: remove the project's definitions that are no longer in the files
        force: go ahead even if pruning loses raises or known files, or the job files' vars replace given ones
        reason: why, for the audit trail
    """
    from nightrun.formats.job_file import read_job_files
    from nightrun.formats.vars_file import load_vars

    sources, given = read_job_files(files), load_vars((), vars)
    return apply_sources(
        call, sources, given, dry_run=dry_run, project=project, prune=prune, force=force, reason=reason
    )


@operation("scheduler", route="POST /check", patterns="arguments", bulk=True)
def check_files(call: Call, files: Mapping[str, str], *, vars: Mapping[str, Any] | None = None) -> Checked:
    """List what is wrong with job files that are given as text, and change nothing.

    Parameters:
        files: the text of each job file, by the name that messages should call it
        vars: values of vars, which replace those in the files
    """
    from nightrun.formats.job_file import read_job_files
    from nightrun.formats.vars_file import load_vars

    sources = read_job_files(files)
    return Checked(
        files=[source.place for source in sources],
        jobs=[name for source in sources for name in source.content.jobs],
        warnings=apply_sources(call, sources, load_vars((), vars), dry_run=True, force=True).warnings,
    )


@operation("scheduler", patterns="arguments", cli=Cli("var set", Section.DEFINE, 110, layout="jobs:applied"))
def set_var(call: Call, name: str, value: str, *, reason: str | None = None) -> Applied:
    """Set a var, which templates read as {{ vars.NAME }}, for all runs that have not started.

    Parameters:
        name: the var's name
        value: its new value
        reason: why, for the audit trail

    Example:
        nightrun var set out /srv/out
    """
    from nightrun.formats.job_file import Source

    return apply_sources(call, [Source(JobFile(vars={name: value}), VAR_SET_SOURCE)], reason=reason)


def apply_sources(
    call: Call,
    sources: Sequence["Source"],
    given_vars: Sequence["Source"] = (),
    *,
    dry_run: bool = False,
    project: str | None = None,
    prune: bool = False,
    force: bool = False,
    reason: str | None = None,
    edit: Edit | None = None,
) -> Applied:
    """Apply content that is already read, from wherever it came."""
    from nightrun.operations.definitions.changes import Changes

    if prune and project is None:
        raise BadInput("--prune removes a project's definitions, so it needs --project NAME.")
    if project is not None and (cause := check_name(project, "a project")):
        raise BadInput(cause)
    installed = Installed(call.home)
    # Checking imports users' programs, which must not hold up the dispatcher. So it is done outside the
    # transaction, and again if somebody else has applied meanwhile.
    for _ in range(_ATTEMPTS):
        coming = Changes(call, sources, given_vars, installed, project, prune, edit)
        writing = coming.has_work and not dry_run
        with call.write(reason) if writing else call.read() as tx:
            if writing and not coming.still_holds(tx):
                continue
            coming.refuse_too_small_locks(tx)
            if not force:  # in one refusal, since --force lifts them all
                pruned = coming.pruning_losses(tx) if prune else []
                refuse_all([*pruned, *coming.forgotten_vars()], Refused)
            coming.warn_of_moved_starts(tx)
            if writing:
                coming.write(tx)
            elif dry_run:
                coming.compare_starts(tx)
        return Applied(
            dry_run=dry_run, changes=coming.changes, unchanged=coming.unchanged, warnings=coming.warnings
        )
    raise Unavailable("others kept changing the definitions while these were checked. Try again.")


@operation("scheduler", local=True, over_http="check_files")
def check(
    call: Call,
    paths: Sequence[str | Path],
    *,
    vars: Mapping[str, Any] | None = None,
    vars_files: Sequence[str | Path] = (),
) -> Checked:
    """List what is wrong with job files, and change nothing.

    Parameters:
        paths: job files, or folders of *.yaml and *.yml files
        vars: values of vars, which replace those in the files
        vars_files: YAML files of such values; a later one wins, and single values win over all.

    Example:
        nightrun check jobs.yaml
    """
    with call.read() as tx:
        applied, now = applied_definitions(tx, parts.KINDS), tx.now
    return check_paths(paths, call.home, applied, now, vars=vars, vars_files=vars_files)


def check_paths(
    paths: Sequence[str | Path],
    home: Home | None,
    shared: JobFile,
    now: float | None = None,
    *,
    vars: Mapping[str, Any] | None = None,
    vars_files: Sequence[str | Path] = (),
) -> Checked:
    """`shared` is what counts as applied already, jobs included. It needs no database."""
    from nightrun.checks.review import Review
    from nightrun.formats.job_file import load_job_files
    from nightrun.formats.vars_file import load_vars, overridden

    sources, given = load_job_files(paths), load_vars(vars_files, vars)
    review = Review(
        overridden(sources, given),
        parts.split(shared),
        Installed(home),
        home.settings.timezone if home else "UTC",
    )
    review.warn_of_unknown_vars(sources, given)
    review.warn_of_matches(now or time.time())
    return Checked(
        files=[source.place for source in sources],
        jobs=[key.name for key in review.given if key.kind == JOBS],
        warnings=review.warnings,
    )
