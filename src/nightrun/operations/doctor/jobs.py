"""Whether the applied jobs can start: their programs, calendars, users and targets, and the housekeeping."""

import os
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path

from nightrun.checks import applied, matching
from nightrun.checks.delivery import unreachable_parts
from nightrun.checks.programs import Installed, programs_of
from nightrun.engines.installed import open_engine
from nightrun.explain.facts import Facts
from nightrun.explain.forecast import changes as forecast_changes
from nightrun.explain.why import deadlocks
from nightrun.home import Home
from nightrun.model.engine import LOCAL
from nightrun.model.errors import NightrunError
from nightrun.model.job import BUILT_IN, Definition
from nightrun.model.run import FAILURES
from nightrun.model.settings import BACKUP_FOLDER
from nightrun.model.state import ANYWHERE
from nightrun.model.views.system import Symptom
from nightrun.operations.call import Call
from nightrun.operations.definitions.applied import shared_definitions
from nightrun.programs.isolated import library_faults
from nightrun.rules.chains import jobs_with_steps
from nightrun.rules.engines import engines_of, offers_of
from nightrun.rules.resolving import with_members
from nightrun.store.administration import instances, system, users
from nightrun.store.applied import jobs
from nightrun.store.triggers import followers
from nightrun.store.work import definitions, runs

_DELETE_RUNS = f"{BUILT_IN}standard.housekeeping:delete_runs"
_BACKUP = f"{BUILT_IN}standard.database:backup"
_SILENT_DAYS = 7


def checks(call: Call, home: Home) -> dict[str, Iterator[Symptom]]:
    state = _Applied(call, home)
    return {
        "programs": state.programs(),
        "variants": state.variants(),
        "engines": state.engines(home),
        "calendars": state.calendars(),
        "jobs": state.starts(),
        "deadlocks": _deadlocks(call),
        "housekeeping": state.housekeeping(),
        **({} if call.database.needs_leases else {"backup": state.backup(Path(home.database))}),
    }


def _deadlocks(call: Call) -> Iterator[Symptom]:
    with call.read() as tx:
        facts = Facts(tx, call.database, call.zone)
        found = [deadlocks.finding(facts, cycle) for cycle in facts.deadlocks.cycles]
    for each in found:
        yield "error", " ".join([each.sentence, *each.details, f"{each.purpose}: {each.command}"])


def _disk_of(path: Path) -> int:
    return next(each for each in (path, *path.parents) if os.path.exists(each)).stat().st_dev


def _is_built_in(job: Definition) -> bool:
    return any(program.startswith(BUILT_IN) for _, program in programs_of(job))


class _Applied:
    def __init__(self, call: Call, home: Home) -> None:
        self._home, self._settings, self._installed = home.path, home.settings, Installed(home)
        with call.read() as tx:
            self._now, self._shared, self._states = tx.now, shared_definitions(tx), jobs.every(tx)
            self._jobs = definitions.of_jobs(tx, self._states.values())
            self._last_runs = runs.load(tx, [job.last_run for job in self._states.values() if job.last_run])
            self._standing, self._users = runs.standing(tx, list(self._jobs)), users.restricted(tx)
            self._followers, self._upgraded = followers.every(tx), system.first_release_until(tx)
            alive = call.database.living(instances.every(tx), tx.now)
        self._targets = {target for instance in alive for target in instance.targets}
        self._offered = {name for instance in alive for name in offers_of(instance)}
        self._enabled = [job for name, job in self._jobs.items() if not self._states[name].disabled]
        self._programs = {each for job in self._jobs.values() for each in programs_of(job)}

    def programs(self) -> Iterator[Symptom]:
        for name, cause in library_faults(self._home, self._settings.preload).items():
            yield "warning", f"The library {name!r} of 'preload' cannot be imported: {cause}"
        self._installed.inspect(self._programs)
        yield from applied.check_programs(
            self._enabled, self._shared, self._installed, self._settings.timezone
        )

    def variants(self) -> Iterator[Symptom]:
        return applied.check_variants(self._jobs.values(), self._programs, self._shared, self._installed)

    def engines(self, home: Home) -> Iterator[Symptom]:
        users = {
            name: job.name
            for job in self._enabled
            for each in jobs_with_steps(job.job)
            for name in engines_of(each)
        }
        yield from _check_engines(home, users)
        for name in sorted(
            users.keys() - {LOCAL, *(self._offered if self._targets else home.settings.engines)}
        ):
            lack = "no instance that is running has" if self._targets else "nightrun.toml lacks"
            yield "error", f"job {users[name]!r}: {lack} its engine {name!r}."

    def calendars(self) -> Iterator[Symptom]:
        for name, calendar in self._shared.calendars.items():
            if calendar.days and (cause := forecast_changes.calendar_warning(calendar.days, self._now)):
                yield "warning", f"calendar {name!r}: {cause}"

    def starts(self) -> Iterator[Symptom]:
        yield from self._zones()
        for job in self._enabled:
            yield from ((status, f"job {job.name!r}: {text}") for status, text in self._obstacles(job))

    def _zones(self) -> Iterator[Symptom]:
        zone = self._settings.timezone
        if behind := [job for job in self._enabled if job.zone != zone and not job.job.timezone]:
            others = f", as are {len(behind) - 1} more" if behind[1:] else ""
            cause = f"job {behind[0].name!r} is in the time zone {behind[0].zone}, not {zone}{others}."
            yield "warning", f"{cause} Restart the instance whose setting has changed, or apply them again."

    def _obstacles(self, job: Definition) -> Iterator[Symptom]:
        coming = self._standing.get(job.name)
        # A series that has come to its end is in order, and so is one whose next run is overdue.
        is_over = not coming and self._states[job.name].last_run is not None
        if not (coming and coming.due and coming.due <= self._now) and (
            cause := forecast_changes.warning(job, self._now, anew=not is_over)
        ):
            yield "error", cause
        for before in (self._states.get(need.job) for need in job.job.predecessors):
            if before and before.disabled:
                yield "warning", f"it follows {before.name!r}, which is disabled."
        yield from (("warning", cause) for cause in matching.warnings(job, self._jobs.get, self._now))
        if job.anchor <= self._upgraded:
            changes = matching.changes_from_first_release(job, self._jobs.get, self._now)
            yield from (("warning", cause) for cause in changes)
        if coming and coming.held:
            yield "warning", f"its next run is held. To let it go: nightrun release {coming.id}"
        user = self._users.get(coming.username if coming else job.job.user or "")
        if user and (denial := user.denial(self._now)):
            yield "error", f"its user {user.name!r} {denial}."
        for target in sorted({each.target or ANYWHERE for each in with_members(job.job)} - self._targets):
            if self._targets:
                yield "error", f"no instance that is running serves its target {target!r}."
        yield from (("error", problem.cause) for problem in unreachable_parts(job.job, self._settings))

    def housekeeping(self) -> Iterator[Symptom]:
        scheduled = [job for job in self._enabled if job.job.has_condition]
        if not any(program == _DELETE_RUNS for job in scheduled for _, program in programs_of(job)):
            advice = "`nightrun init` installs the standard jobs that are missing."
            yield "warning", f"No job that is enabled deletes old runs, so the database only grows. {advice}"
        for each in self._followers:
            if (days := int(self._now - each.heard) // 86400) >= _SILENT_DAYS:
                cause = f"Events are kept for {each.name}, which has been silent for {days} days."
                yield "warning", f"{cause} If it is gone: nightrun event forget {each.name}"
        for run in self._last_runs:
            if run.reason in FAILURES and _is_built_in(self._jobs[run.job]):
                yield "error", f"The last run of {run.job!r} failed. See: nightrun why {run.id}"

    def backup(self, database: Path) -> Iterator[Symptom]:
        """Only a folder that stands in the job itself is known before its run."""
        for each in self._enabled:
            job, folder = each.job, str(each.job.params.get("folder", BACKUP_FOLDER))
            if job.program != _BACKUP or job.variant or job.cwd or "{{" in folder:
                continue
            path = self._home / os.path.expanduser(folder)
            if _disk_of(path) != _disk_of(database):
                yield "ok", str(path)
            else:
                yield (
                    "warning",
                    f"The backups in {path} are on the database's disk, and would be lost with it. Copy them "
                    f"away, or apply the job with another 'folder'. To begin: nightrun export {each.name}",
                )


def _check_engines(home: Home, used: Collection[str]) -> Iterator[Symptom]:
    """Whether each engine could run steps from this machine."""
    for name in dict.fromkeys([*home.settings.engines, *(each for each in used if each == LOCAL)]):
        try:
            with closing(open_engine(home, name)) as engine:
                engine.check()
        except NightrunError as error:
            yield "error", f"engine {name!r}: {error}"
        except Exception as error:  # it may be a third party's code
            yield "error", f"engine {name!r}: {type(error).__name__}: {error}"
        else:
            yield "ok", f"{name} can run steps"
