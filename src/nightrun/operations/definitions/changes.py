"""What applying would change, worked out before the write transaction, and the writing of it."""

import difflib
from collections.abc import Sequence
from typing import Any

from msgspec import structs

from nightrun.checks import matching
from nightrun.checks.programs import Installed
from nightrun.checks.review import Review
from nightrun.explain.forecast import changes as forecast_changes
from nightrun.formats import parts
from nightrun.formats.job_file import Source, write_job_file
from nightrun.lifecycle import locks, modes, series
from nightrun.model.errors import Problem, Refused
from nightrun.model.job import CALENDARS, JOBS, LOCKS, MODES, Definition, Edit, JobFile, Key
from nightrun.model.values import clean_text
from nightrun.model.views.definitions import Action, Change
from nightrun.model.wildcards import covers
from nightrun.operations.access.definitions import require_rights
from nightrun.operations.call import Call
from nightrun.rules import secret_variables, zone_move
from nightrun.rules.resolving import used_by
from nightrun.rules.series import moved_into_past
from nightrun.store.administration import audit, system
from nightrun.store.applied import catalog, jobs
from nightrun.store.applied import modes as stored_modes
from nightrun.store.applied.catalog import Entry
from nightrun.store.transaction import Transaction
from nightrun.store.work import definitions, runs
from nightrun.timing import wall_clock
from nightrun.timing.workdays import Workdays


class Changes:
    def __init__(
        self,
        call: Call,
        sources: Sequence[Source],
        installed: Installed,
        project: str | None,
        prune: bool,
        edit: Edit | None,
    ) -> None:
        self._zone, zone = call.zone, call.zone.key
        with call.read() as tx:
            self._basis = entries, in_force = _state(tx)
            now = tx.now
        self._old = {entry.key: entry for entry in entries}
        saved = parts.decode(entries)
        prunable = [key for key, entry in self._old.items() if prune and entry.project == project]
        prunable += [edit.key] if edit and edit.removes and edit.key in saved else []
        require_rights(call, sources, saved, prunable)
        self._editor = (call.user, now) if edit else None
        if edit:
            _require_version(edit, self._old.get(edit.key))
        review = Review(sources, saved, installed, zone, prunable)
        with call.read() as tx:
            before = {
                name: definitions.get(tx, in_force[name]) for name in review.definitions if name in in_force
            }
        review.warn_of_matches(now, call.actor.jobs)
        self.warnings = review.warnings
        self._changes: dict[Key, Change] = {}
        self._entries: list[Entry] = []
        self._overwritten: dict[Key, str] = {}
        self._definitions: list[tuple[Definition, bool]] = []  # each with whether its series begins anew
        self._removed = sorted(review.removed)
        for key, value in review.given.items():
            self._compare_entry(key, saved.get(key), value, project, review.origins[key])
        for name, definition in review.definitions.items():
            self._compare_definition(before.get(name), definition, Key(JOBS, name) in review.given)
        self._in_force = in_force
        for definition, anew in self._definitions:
            key = Key(JOBS, definition.name)
            if key in review.origins and (
                cause := forecast_changes.warning(_anchored(definition, anew, now), now, anew=anew)
            ):
                self.warnings.append(review.origins[key].locate(Problem((*key.path, "start"), cause)))
        for key, value in review.given.items():
            if key.kind == CALENDARS and (cause := forecast_changes.calendar_warning(value.days, now)):
                self.warnings.append(review.origins[key].locate(Problem(key.path, cause)))
        for key in self._removed:
            self._note(key, "removed", _text(key, saved[key], project), "")
            self._warn_of_lost_edit(key, "--prune")
        self._secret_variables = None
        touched = [*(saved.get(key) for key in self._changes), *map(review.given.get, self._changes)]
        if secret_variables.of_definitions(touched):
            staying = (value for key, value in (saved | review.given).items() if key not in review.removed)
            self._secret_variables = secret_variables.of_definitions(staying)
        self.changes = list(self._changes.values())
        self.unchanged = len(review.given.keys() - self._changes.keys())
        self.has_work = bool(self.changes or self._entries)

    def _compare_entry(self, key: Key, was: Any, value: Any, project: str | None, source: Source) -> None:
        old = self._old.get(key)
        owner = old.project if old else None
        new = Entry(*key, parts.encode(value), project or owner, clean_text(source.place))
        if self._editor:
            new = new._replace(
                source=old.source if old else None, edited_by=self._editor[0], edited=self._editor[1]
            )
        if old and (old.body, owner) == (new.body, new.project):
            if old.edited_by and not self._editor:  # the file has caught up with the edit
                self._entries.append(new)
            return
        if owner and owner != project and not self._editor:
            outcome = f"it moves to project {project!r}" if project else "its next apply may undo this change"
            self.warnings.append(f"{source.where(key.path)}: {key} belongs to project {owner!r}; {outcome}.")
        self._entries.append(new)
        before = _text(key, was, owner) if old else ""
        self._note(key, "changed" if old else "added", before, _text(key, value, new.project))
        if old and old.body != new.body:
            self._warn_of_lost_edit(key, source.where(key.path))

    def _warn_of_lost_edit(self, key: Key, where: str) -> None:
        old = self._old[key]
        if old.edited is None or self._editor:
            return
        when = wall_clock.local(old.edited, self._zone)
        lines = self._changes[key].difference.splitlines()[2:]
        self.warnings.append(
            f"{where}: this overwrites the edit of {key} that {old.edited_by} made on {when:%Y-%m-%d %H:%M}:"
            + "".join(f"\n  {line}" for line in lines if line.startswith(("-", "+")))
        )
        self._overwritten[key] = f", over the edit by {old.edited_by}"

    def _compare_definition(self, old: Definition | None, new: Definition, given: bool) -> None:
        if old is None:
            self._definitions.append((new, True))
            return
        # Only applying the job itself moves it to a new default zone.
        moved = zone_move.in_zone(old, new.zone) if given else old
        new = structs.replace(new, anchor=moved.anchor, zone=moved.zone)
        if parts.encode(new) == parts.encode(old):
            return
        self._definitions.append((new, new.job.start != old.job.start))
        if (key := Key(JOBS, new.name)) not in self._changes:
            self._note(key, "changed", _drawn_in(old), _drawn_in(new))

    def _note(self, key: Key, action: Action, before: str, after: str) -> None:
        lines = difflib.unified_diff(before.splitlines(), after.splitlines(), "applied", "new", lineterm="")
        self._changes[key] = Change(kind=key.kind, name=key.name, action=action, difference="\n".join(lines))

    def describe_matches(self, tx: Transaction) -> None:
        """Add to each job's change which of its predecessors' occurrences it takes."""
        coming = {each.name: _anchored(each, anew, tx.now) for each, anew in self._definitions}

        def defined(name: str) -> Definition | None:
            number = self._in_force.get(name)
            return coming.get(name) or (None if number is None else definitions.get(tx, number))

        for change in self.changes:
            if change.kind == JOBS and change.name in coming:
                change.matches = matching.words(coming[change.name], defined, tx.now)

    def compare_starts(self, tx: Transaction) -> None:
        """Add to each job's change how its next starts would move."""
        coming = {each.name: _anchored(each, anew, tx.now) for each, anew in self._definitions}
        changes = [change for change in self.changes if change.kind == JOBS]
        standing = runs.standing(tx, [change.name for change in changes])
        disabled = {name for name, job in jobs.every(tx).items() if job.disabled}
        for change in changes:
            number, new = self._in_force.get(change.name), coming.get(change.name)
            if change.name not in disabled and (new or change.action == "removed"):
                old = None if number is None else definitions.get(tx, number)
                before, after = forecast_changes.next_starts(old, new, standing.get(change.name), tx.now)
                if before != after:
                    change.starts_before, change.starts_after = before, after

    def warn_of_missed_starts(self, tx: Transaction) -> None:
        moved = [each for each, anew in self._definitions if not anew]
        standing = runs.standing(tx, [each.name for each in moved])
        for new in moved:
            old, run = definitions.get(tx, self._in_force[new.name]), standing.get(new.name)
            if run and (cause := moved_into_past(run, old, new, tx.now)):
                self.warnings.append(f"{Key(JOBS, new.name)}: {cause}")

    def still_holds(self, tx: Transaction) -> bool:
        return _state(tx) == self._basis

    def refuse_too_small_locks(self, tx: Transaction) -> None:
        """Submitted runs keep their definition, so the locks that they name must stay large enough."""
        capacities = {entry.name: int(entry.body) for entry in self._entries if entry.kind == LOCKS}
        capacities |= {key.name: 0 for key in self._removed if key.kind == LOCKS}
        for number, used in runs.waiting_definitions(tx) if capacities else ():
            definition = definitions.get(tx, used)
            for name, units in definition.job.lock_units.items():
                if not definition.saved and units > capacities.get(name, units):
                    job = definition.name if covers(tx.jobs, definition.name) else "of another job"
                    raise Refused(
                        f"run {number} ({job}) needs {units} of lock {name!r}, "
                        "so it could never start. "
                        f"Wait for it, or withdraw it: nightrun cancel {number}"
                    )

    def write(self, tx: Transaction) -> None:
        if any(key.kind == MODES for key in self._changes):
            removed = [key.name for key in self._removed if key.kind == MODES]
            modes.before_change(tx, stored_modes.plan(tx, self._zone), removed)
        catalog.save(tx, self._entries)
        catalog.remove(tx, self._removed)
        if self._secret_variables is not None:
            catalog.set_secret_variables(tx, self._secret_variables)
            system.revise(tx)
        series.remove(tx, [key.name for key in self._removed if key.kind == JOBS])
        anchored = [_anchored(each, anew, tx.now) for each, anew in self._definitions]
        series.install(tx, [definitions.copy_of(each) for each in anchored])
        locks.wake_front(tx, [key.name for key in self._changes if key.kind == LOCKS])
        for key, change in self._changes.items():
            action, subject = "edit" if self._editor else "apply", f"{key} {change.action}"
            job = key.name if key.kind == JOBS else None
            audit.add(tx, action, subject + self._overwritten.get(key, ""), job=job)


def _require_version(edit: Edit, old: Entry | None) -> None:
    if edit.version is None:
        if old and not edit.removes:
            raise Refused(f"There is a {edit.key} already. Edit that one, or choose another name.")
    elif old is None:
        raise Refused(f"There is no {edit.key} to change: it was removed, or the name is another one.")
    elif old.version != edit.version:
        by = f"by {old.edited_by}" if old.edited_by else f"from {old.source}"
        raise Refused(
            f"The {edit.key} was changed {by} since you read it. Read it anew, then make your change."
        )


def _state(tx: Transaction) -> tuple[list[Entry], dict[str, int]]:
    return catalog.entries(tx, parts.KINDS), {name: job.definition for name, job in jobs.every(tx).items()}


def _anchored(definition: Definition, anew: bool, now: float) -> Definition:
    return structs.replace(definition, anchor=now) if anew else definition


def _text(key: Key, value: Any, project: str | None) -> str:
    heading = f"# project {project}\n" if project else ""
    if key.kind == CALENDARS:  # a newer release of the holidays changes nothing else that shows
        heading += f"# {value.days.first_year} to {value.days.last_year}: {Workdays(value.days).count():,} workdays\n"
    return heading + write_job_file(parts.join({key: value}))


def _drawn_in(definition: Definition) -> str:
    """What a job's definition has from outside the job."""
    used = structs.replace(used_by(definition), calendars={})  # a calendar's change shows by itself
    return f"# time zone {definition.zone}\n" + (write_job_file(used) if used != JobFile() else "")
