"""What applying would change, worked out before the write transaction, and the writing of it."""

import difflib
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from msgspec import structs

from nightrun.checks import matching
from nightrun.checks.programs import Installed
from nightrun.checks.review import Review
from nightrun.explain.forecast import changes as forecast_changes
from nightrun.formats import parts
from nightrun.formats.job_file import Source, write_job_file
from nightrun.formats.vars_file import overridden, values_of
from nightrun.home import Home
from nightrun.lifecycle import locks, modes, renaming, series
from nightrun.model.delivery_settings import unreachable
from nightrun.model.errors import Problem, Refused, did_you_mean
from nightrun.model.job import (
    CALENDARS,
    GIVEN_VAR_SOURCE,
    JOBS,
    LOCKS,
    MODES,
    VAR_SET_SOURCE,
    VARS,
    Definition,
    Edit,
    Job,
    JobFile,
    Key,
)
from nightrun.model.state import JobState, RunState
from nightrun.model.values import clean_text
from nightrun.model.views.definitions import Action, Change
from nightrun.model.wildcards import covers
from nightrun.operations.access.definitions import require_rights
from nightrun.operations.call import Call
from nightrun.operations.definitions import pruning
from nightrun.operations.definitions.versions import require_version
from nightrun.rules import edits
from nightrun.rules.edits import Move
from nightrun.rules.renaming import job_of_event, with_new_names
from nightrun.rules.resolving import used_by, with_members
from nightrun.secrets import secret_variables
from nightrun.store.administration import audit, instances, system
from nightrun.store.applied import catalog
from nightrun.store.applied import modes as stored_modes
from nightrun.store.applied import renaming as stored_names
from nightrun.store.applied.catalog import Entry
from nightrun.store.transaction import Transaction
from nightrun.store.work import definitions, runs
from nightrun.store.work.locks import requested
from nightrun.timing import wall_clock
from nightrun.timing.workdays import Workdays


class Changes:
    def __init__(
        self,
        call: Call,
        files: Sequence[Source],
        given_vars: Sequence[Source],
        installed: Installed,
        project: str | None,
        prune: bool,
        edit: Edit | None,
    ) -> None:
        self._zone, zone, self._patterns = call.zone, call.zone.key, call.actor.jobs
        sources, self._given_vars = overridden(files, given_vars), values_of(given_vars)
        with call.read() as tx:
            entries, self._jobs = catalog.with_jobs(tx, parts.KINDS)
            in_force = _in_force(self._jobs)
            definitions.fetch(tx, in_force.values())
            self._applied = {name: definitions.get(tx, number) for name, number in in_force.items()}
            now, targets = tx.now, {target for each in instances.every(tx) for target in each.targets}
        self._old = {entry.key: entry for entry in entries}
        saved = parts.decode(entries)
        prunable = [key for key, entry in self._old.items() if prune and entry.project == project]
        prunable += [edit.key] if edit and edit.removes and edit.key in saved else []
        require_rights(call, sources, saved, prunable)
        self._editor = (call.user, now) if edit else None
        if edit:
            require_version(call, edit, next(iter(sources), None), self._old)
        self._has_version = bool(edit and edit.version and not edit.removes)
        review = Review(sources, saved, installed, zone, prunable)
        review.warn_of_unknown_vars(files, given_vars)
        review.warn_of_matches(now, call.actor.jobs)
        self.warnings, self._origins, self._refilled = review.warnings, review.origins, review.refilled
        self._home = str(call.home.path.absolute()) if call.home else None
        self._renamed: dict[str, str] = {}
        if review.renamed:
            with call.read() as tx:
                self._renamed = self._with_a_past(tx, review.renamed, in_force)
        self._former = {new: old for old, new in self._renamed.items()}
        self._before = {
            name: with_new_names(old, self._renamed)
            for name in review.definitions
            if (old := self._applied.get(self._stored_as(name))) is not None
        }
        self._changes: dict[Key, Change] = {}
        self._entries: list[Entry] = []
        self._overwritten: dict[Key, str] = {}
        self._definitions: list[Definition] = []
        self._removed = sorted(review.removed - {Key(JOBS, name) for name in self._renamed})
        for key, value in review.given.items():
            former = Key(JOBS, self._stored_as(key.name)) if key.kind == JOBS else key
            self._compare_entry(key, former, saved.get(former), value, project)
        for name, definition in review.definitions.items():
            self._compare_definition(self._before.get(name), definition, Key(JOBS, name) in review.given)
        self._in_force = in_force
        self._warn_of_events_that_stay_away(saved | review.given)
        for name, definition in review.definitions.items():
            self._warn_of_unknown_names(name, definition.job, targets, call.home)
        for key, value in review.given.items():
            if key.kind == CALENDARS and (cause := forecast_changes.calendar_warning(value.days, now)):
                self.warnings.append(review.origins[key].locate(Problem(key.path, cause)))
        for key in self._removed:
            self._note(key, "removed", _text(key, saved[key], project), "")
            self._warn_of_lost_edit(key, self._old[key], "--prune")
            self._warn_of_lost_var(key, self._old[key], "--prune", "is removed")
        self._secret_variables = None
        touched = [*map(saved.get, (*self._changes, *review.removed)), *map(review.given.get, self._changes)]
        if secret_variables.of_definitions(touched):
            staying = (value for key, value in (saved | review.given).items() if key not in review.removed)
            self._secret_variables = secret_variables.of_definitions(staying)
        self.changes = list(self._changes.values())
        self.unchanged = len(review.given.keys() - self._changes.keys())
        self.has_work = bool(self.changes or self._entries)
        self._describe_matches(now)

    def _with_a_past(
        self, tx: Transaction, wanted: Mapping[str, str], in_force: Collection[str]
    ) -> dict[str, str]:
        """A job that was removed earlier has still left its history and its known files."""
        found, gone = {}, [old for old in wanted if old not in in_force]
        histories = stored_names.definitions_in_history(tx, gone) if gone else {}
        for old, new in wanted.items():
            if old in in_force or histories[old]:
                found[old] = new
            else:
                advice = did_you_mean(old, [name for name in in_force if covers(tx.jobs, name)])
                self._warn(
                    new, "renamed_from", f"there is no job {old!r}, so this one begins afresh.{advice}"
                )
        return found

    def _stored_as(self, name: str) -> str:
        return self._former.get(name, name)

    def _warn(self, name: str, field: str, cause: str) -> None:
        key = Key(JOBS, name)
        source = self._origins.get(key)
        self.warnings.append(
            source.locate(Problem((*key.path, field), cause)) if source else f"{key}: {cause}"
        )

    def _warn_of_unknown_names(self, name: str, job: Job, targets: set[str], home: Home | None) -> None:
        """Only as they are set, since an instance may join later, and an owner may be a mere name."""
        before = list(with_members(self._before[name].job)) if name in self._before else []
        for target in sorted({each.target or "" for each in with_members(job)} - targets - {""}):
            if targets and all(each.target != target for each in before):
                advice = did_you_mean(target, targets)
                cause = f"no instance serves the target {target!r}, so its runs wait until one does.{advice}"
                self._warn(name, "target", cause)
        for owner in sorted({each.owner or "" for each in with_members(job)} - {""}):
            is_new = all(each.owner != owner for each in before)
            if home and is_new and (why := unreachable(owner, home.settings.mail, home.settings.contacts)):
                self._warn(name, "owner", f"its owner will not be alerted: {why}")

    def _warn_of_events_that_stay_away(self, staying: parts.Parts) -> None:
        for key, job in staying.items() if self._renamed else ():
            if key.kind == JOBS and key not in self._removed and key.name not in self._renamed:
                awaited = {job_of_event(each.start) for each in with_members(job)}
                for old in sorted(self._renamed.keys() & awaited) if covers(self._patterns, key.name) else ():
                    cause = (
                        f"it waits for an event of job {old!r}. Change its 'param' to {self._renamed[old]!r}."
                    )
                    self._warn(key.name, "start", cause)

    def _compare_entry(self, key: Key, former: Key, was: Any, value: Any, project: str | None) -> None:
        old, source = self._old.get(former), self._origins[key]
        owner = old.project if old else None
        new = Entry(*key, parts.encode(value), project or owner, clean_text(source.place))
        if key.kind == VARS and key.name in self._given_vars and not _was_given(new):
            new = new._replace(source=f"--vars {new.source}")
        elif old and _was_given(old) and old.body == new.body:  # as when an export is applied
            new = new._replace(source=old.source)
        if self._editor:
            new = new._replace(
                source=old.source if old else None, edited_by=self._editor[0], edited=self._editor[1]
            )
        if old and key == former and (old.body, owner) == (new.body, new.project):
            was_by_hand = old.edited_by or old.source == VAR_SET_SOURCE != new.source
            if (was_by_hand or _was_given(old) != _was_given(new)) and not self._editor:
                self._entries.append(new)  # only its source has changed
            return
        if owner and owner != project and not self._editor:
            outcome = f"it moves to project {project!r}" if project else "its next apply may undo this change"
            self.warnings.append(f"{source.where(key.path)}: {key} belongs to project {owner!r}; {outcome}.")
        self._entries.append(new)
        before = _text(former, was, owner) if old else ""
        self._note(key, "changed" if old else "added", before, _text(key, value, new.project))
        if key != former:
            self._changes[key].action, self._changes[key].renamed_from = "renamed", former.name
        if old and old.body != new.body:
            self._warn_of_lost_edit(key, old, source.where(key.path))
            if new.source != VAR_SET_SOURCE:
                self._warn_of_lost_var(
                    key, old, source.where(key.path), f"becomes {clean_text(new.body, 200)}"
                )

    def _warn_of_lost_var(self, key: Key, old: Entry, where: str, outcome: str) -> None:
        if old.source == VAR_SET_SOURCE:
            was = clean_text(old.body, 200)
            self.warnings.append(f"{where}: this undoes a 'var set': {key} was set to {was}, and {outcome}.")
            self._overwritten[key] = ", over a 'var set'"

    def _warn_of_lost_edit(self, key: Key, old: Entry, where: str) -> None:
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
            self._definitions.append(new)
            return
        # Only applying the job itself moves it to a new default zone.
        new = edits.continuing(old, new, new.zone if given or new.job.timezone else old.zone)
        # With the new names put in, the old one may be the same, though what is stored is not.
        if parts.encode(new) == parts.encode(old) and not (
            self._renamed and Key(JOBS, new.name) in self._changes
        ):
            return
        self._definitions.append(new)
        if (key := Key(JOBS, new.name)) not in self._changes:
            is_refilled = old.job != new.job
            self._note(key, "changed", _drawn_in(old, is_refilled), _drawn_in(new, is_refilled))

    def _note(self, key: Key, action: Action, before: str, after: str) -> None:
        lines = difflib.unified_diff(before.splitlines(), after.splitlines(), "applied", "new", lineterm="")
        self._changes[key] = Change(kind=key.kind, name=key.name, action=action, difference="\n".join(lines))

    def _describe_matches(self, now: float) -> None:
        """Add to each job's change which of its predecessors' occurrences it takes."""
        coming = {each.name: each for each in self._anchored(now)}

        def defined(name: str) -> Definition | None:
            return coming.get(name) or self._applied.get(name)

        for change in self.changes:
            if change.kind == JOBS and change.name in coming and coming[change.name].job.matched:
                change.matches = matching.words(coming[change.name], defined, now)

    def _anchored(self, now: float) -> list[Definition]:
        return [edits.anchored(self._before.get(new.name), new, now) for new in self._definitions]

    def _moves(self, tx: Transaction) -> Iterator[tuple[Definition, RunState | None, Move | None]]:
        """For each job that is not disabled: its new definition, its next run, and where its series goes on."""
        names = [self._stored_as(new.name) for new in self._definitions if new.name in self._before]
        standing, known = runs.standing(tx, names) if names else {}, self._jobs
        edited = [
            series.Edited(name, standing.get(name), self._before.get(new.name), new, disabled=False)
            for new in self._anchored(tx.now)
            if not ((name := self._stored_as(new.name)) in known and known[name].disabled)
        ]
        moves = series.moves_of(tx, edited)
        return ((each.new, each.standing, moves[each.name]) for each in edited)

    def compare_starts(self, tx: Transaction) -> None:
        """Add to each job's change how its next starts would move."""
        starts = {
            new.name: forecast_changes.next_starts(self._before.get(new.name), new, run, move)
            for new, run, move in self._moves(tx)
        }
        for name, run in runs.standing(tx, self._removed_jobs).items():
            if run.for_due:
                starts[name] = forecast_changes.next_starts(self._applied[name], None, run, None)
        for name, (before, after) in starts.items():
            if before != after:
                change = self._changes[Key(JOBS, name)]
                change.starts_before, change.starts_after = before, after

    def warn_of_moved_starts(self, tx: Transaction) -> None:
        moves = {new.name: move for new, _, move in self._moves(tx) if move and move.note}
        for new in self._anchored(tx.now):
            old, move = self._before.get(new.name), moves.get(new.name)
            anew = not move and (old is None or old.job.start != new.job.start)
            key = Key(JOBS, new.name)
            if (key in self._origins or key in self._refilled) and (
                cause := forecast_changes.warning(new, tx.now, anew=anew)
            ):
                self._warn(new.name, "start", cause)
            if move:
                self.warnings.append(f"{Key(JOBS, new.name)}: {move.note}")

    @property
    def _removed_jobs(self) -> list[str]:
        return [key.name for key in self._removed if key.kind == JOBS]

    def pruning_losses(self, tx: Transaction) -> list[str]:
        coming = [(self._before.get(new.name), new) for new in self._definitions]
        return pruning.losses(tx, [self._jobs[name] for name in self._removed_jobs], coming, self._home)

    def forgotten_vars(self) -> list[str]:
        """One forgotten option would give production the values of the test system."""
        return [
            f"{self._origins[new.key].where(new.key.path)}: {new.key} would become "
            f"{clean_text(new.body, 200)}, but was given as {clean_text(old.body, 200)} with {old.source}. "
            "Give it again, or add --force to take the value in the job files."
            for new in self._entries
            if (old := self._old.get(new.key)) and _was_given(old)
            if not (_was_given(new) or new.source == VAR_SET_SOURCE)
        ]

    def still_holds(self, tx: Transaction) -> bool:
        entries, self._jobs = catalog.with_jobs(tx, parts.KINDS)
        return entries == list(self._old.values()) and _in_force(self._jobs) == self._in_force

    def refuse_too_small_locks(self, tx: Transaction) -> None:
        """Submitted runs keep their definition, so the locks that they name must stay large enough."""
        capacities = {entry.name: int(entry.body) for entry in self._entries if entry.kind == LOCKS}
        capacities |= {key.name: 0 for key in self._removed if key.kind == LOCKS}
        waiting = runs.waiting_definitions(tx) if capacities else []
        definitions.fetch(tx, [used for _, used in waiting])
        for number, used in waiting:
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
        if self._has_version:  # which tells more exactly than the audit trail what its author has seen
            tx.seen = None
        has_modes = any(key.kind == MODES for key in self._changes)
        if old_modes := stored_modes.plan(tx, self._zone) if has_modes else None:
            modes.before_change(tx, old_modes, [key.name for key in self._removed if key.kind == MODES])
        catalog.save(tx, self._entries)
        catalog.remove(tx, [*self._removed, *(Key(JOBS, name) for name in self._renamed)])
        if old_modes:
            modes.after_change(tx, old_modes, stored_modes.plan(tx, self._zone))
        if self._secret_variables is not None:
            catalog.set_secret_variables(tx, self._secret_variables)
            system.revise(tx)
        if self._removed_jobs:
            series.remove(tx, self._removed_jobs)
        renaming.rename(tx, self._renamed)
        series.install(tx, self._anchored(tx.now), self._renamed)
        changed_locks = [key.name for key in self._changes if key.kind == LOCKS]
        locks.wake_front(tx, requested(tx, changed_locks))
        new = {entry.key: entry for entry in self._entries}
        subjects = []
        for key, change in self._changes.items():
            subject = f"{key} {change.action}"
            subject += f" from {change.renamed_from!r}" if change.renamed_from else ""
            subject += _values(self._old.get(key), new.get(key)) if key.kind == VARS else ""
            job = key.name if key.kind == JOBS else None
            subjects.append((subject + self._overwritten.get(key, ""), job, str(key)))
        audit.add_each(tx, "edit" if self._editor else "apply", subjects)


def _was_given(entry: Entry) -> bool:
    return entry.kind == VARS and (entry.source or "").startswith(GIVEN_VAR_SOURCE)


def _values(old: Entry | None, new: Entry | None) -> str:
    """A var's, for the audit trail."""
    sides = (("from", old), ("to", new)) if old and new else (("with the value", old or new),)
    return "".join(f" {word} {clean_text(entry.body, 800)}" for word, entry in sides if entry)


def _in_force(known: Mapping[str, JobState]) -> dict[str, int]:
    return {name: job.definition for name, job in known.items()}


def _text(key: Key, value: Any, project: str | None) -> str:
    heading = f"# project {project}\n" if project else ""
    if key.kind == CALENDARS:  # a newer release of the holidays changes nothing else that shows
        heading += f"# {value.days.first_year} to {value.days.last_year}: {Workdays(value.days).count():,} workdays\n"
    return heading + write_job_file(parts.join({key: value}))


def _drawn_in(definition: Definition, with_job: bool) -> str:
    """What a job's definition has from outside the job."""
    used = structs.replace(used_by(definition), calendars={})  # a calendar's change shows by itself
    if with_job:
        used = structs.replace(used, jobs={definition.name: definition.job})
    return f"# time zone {definition.zone}\n" + (write_job_file(used) if used != JobFile() else "")
