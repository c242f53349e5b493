"""Checks job files against each other, against what is applied, and against their programs."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache

from nightrun.checks import matching
from nightrun.checks.chains import Placed, check_place, placed
from nightrun.checks.code import check_follows
from nightrun.checks.cycles import cycles, lock_cycle
from nightrun.checks.imports import NO_JOB, ImportContext, UncertainFailure
from nightrun.checks.jobs import check_job
from nightrun.checks.names import check_job_name, check_renames
from nightrun.checks.params import check_misspelt, check_variant, check_written
from nightrun.checks.programs import Installed, OnPath, as_applied, programs_of, programs_on_engines
from nightrun.checks.references import check_references, check_results
from nightrun.checks.shared import check_shared, check_timetable, settle_calendars
from nightrun.checks.templates import check_subjects, check_templates, variant_scope
from nightrun.checks.trees import activity_warnings, check_activities
from nightrun.checks.unfilled import check_unfilled
from nightrun.formats import parts
from nightrun.formats.job_file import Source
from nightrun.formats.parts import Parts
from nightrun.formats.vars_file import values_of
from nightrun.model import limits
from nightrun.model.errors import Problem, Refused, did_you_mean, refuse_all, under
from nightrun.model.job import CALENDARS, JOBS, MODES, TREES, VARIANTS, VARS, Definition, Job, JobFile, Key
from nightrun.model.wildcards import covers
from nightrun.rules import renaming
from nightrun.rules.applied_vars import fill_vars
from nightrun.rules.chains import jobs_with_steps
from nightrun.rules.resolving import define, uses


def places(sources: Sequence[Source]) -> tuple[Parts, dict[Key, Source]]:
    """The definitions in the sources, and where each one stands."""
    given: Parts = {}
    origins: dict[Key, Source] = {}
    twice = []
    for source in sources:
        for key, value in parts.split(source.content).items():
            if first := origins.get(key):
                twice.append(f"{source.where(key.path)}: {key} is also in {first.where(key.path)}. Keep one.")
            else:
                given[key], origins[key] = value, source
    refuse_all(twice)
    return given, origins


class Review:
    """What would be in force with these sources applied. Making one raises if anything would be wrong.

    `prunable` definitions are removed unless the sources hold them.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        saved: Parts,
        installed: Installed,
        zone: str,
        prunable: Collection[Key] = (),
    ) -> None:
        self.given, self.origins = places(sources)
        self._has_files = bool(sources)
        before = parts.join(saved)
        own, applied = parts.join(self.given).jobs, before.jobs
        refuse_all(
            [
                self.origins[Key(JOBS, name)].locate(placed_problem)
                for name, problem in check_renames(own, applied)
                for placed_problem in under(Key(JOBS, name).path, [problem])
            ]
        )
        self.renamed = renaming.wanted(own, applied)  # the new name for each old one
        self.removed = {key for key in prunable if key not in self.given}
        self.removed |= {Key(JOBS, name) for name in self.renamed if name in applied}
        home = installed.folder if installed.has_home else None
        calendars, self.warnings = settle_calendars(self.given, self.origins, home)
        self.given |= calendars
        self.definitions: dict[str, Definition] = {}  # of the jobs given, and of those that a change reaches
        self._faults: list[str] = []
        self._broken: set[Key] = set()
        self._on_path: OnPath = set()
        self._installed, self._zone = installed, zone
        self._parts = {key: value for key, value in saved.items() if key not in self.removed} | self.given
        variables = {key.name: value for key, value in self._parts.items() if key.kind == VARS}
        self._filled = dict(self._parts)
        self._unfilled: dict[Key, list[Problem]] = {}
        for key in (key for key in self._parts if key.kind in (JOBS, TREES)):
            self._filled[key], self._unfilled[key] = fill_vars(self._parts[key], variables)
        self._content = parts.join(self._filled)
        self.refilled: set[Key] = set()  # the applied jobs and trees in which a changed var alters a key
        self._reached: dict[Key, Key] = {}
        self._check(saved, before)
        refuse_all(self._faults)

    def _check(self, saved: Parts, before: JobFile) -> None:
        sound = [key for key in self.given if key.kind == CALENDARS or self._is_valid(key)]
        modes = {
            name: each for name, each in self._content.modes.items() if Key(MODES, name) not in self._broken
        }
        for name, problem in check_timetable(modes, [key.name for key in sound if key.kind == MODES]):
            self._passes(Key(MODES, name), [problem])
        self._reached = self._reached_by_changes(saved, before, sound)
        self.refilled = {
            key
            for key in self._reached
            if key in self._unfilled and self._filled[key] != fill_vars(saved[key], before.vars)[0]
        }
        sound += [key for key in self._reached if key not in self.refilled or self._is_valid(key)]
        if self.removed and not self._faults:
            self._refuse_to_remove_what_is_used(parts.join(saved | self.given))
        jobs = {key: self._filled[key] for key in sound if key.kind == JOBS}
        variants = {key: str(key.path[1]) for key in sound if key.kind == VARIANTS}
        users: dict[str, list[tuple[ImportContext, Job]]] = {program: [] for program in variants.values()}
        every = self._content.jobs if users else {}
        sound_jobs = [job for name, job in every.items() if Key(JOBS, name) not in self._broken]
        for job in (each for whole in sound_jobs for each in jobs_with_steps(whole)):
            for where, program in programs_of(as_applied(job, self._content.vars)):
                users.get(program, []).append((where, job))
        wanted = [each for job in jobs.values() for each in programs_of(as_applied(job, self._content.vars))]
        for program in programs_on_engines(sound_jobs):
            if program in users and not users[program]:
                del users[program]
        for program, its_users in users.items():
            wanted.append((its_users[0][0] if its_users else NO_JOB, program))
        self._installed.inspect(wanted)
        for key, program in variants.items():
            self._check_variant(key, users.get(program))
        for key, job in jobs.items():
            self._check_job(key, job)
        for key in (key for key in sound if key.kind == TREES and not self._faults):
            tree = key.name, self._parts[key], self._content, self._installed, self._zone
            faults, missing = check_activities(*tree)
            if self._passes(key, faults):
                self._missing(key, missing, elsewhere=False)
                self.warnings += self._located(key, activity_warnings(*tree))
        self._check_cycles()

    def warn_of_matches(self, now: float, visible: Sequence[str] = ()) -> None:
        """Of the jobs that are given, and of the applied ones whose predecessor is."""

        @cache
        def defined(name: str) -> Definition | None:
            job = self._content.jobs.get(name)
            return define(name, job, self._content, self._zone, saved=True, anchor=now) if job else None

        for name, job in self._content.jobs.items():
            key, given = Key(JOBS, name), (Key(JOBS, need.job) for need in job.predecessors)
            told_at = next((each for each in (key, *given) if self._is_changed(each)), None)
            if job.matched and told_at and covers(visible, name) and (definition := defined(name)):
                causes = matching.warnings(definition, defined, now)
                if told_at == key:
                    self.warnings += self._located(
                        key, [Problem(("start", "after"), each) for each in causes]
                    )
                else:
                    self.warnings += self._located(
                        told_at, [Problem((), f"{key} follows it: {each}") for each in causes]
                    )

    def warn_of_unknown_vars(self, files: Sequence[Source], given_vars: Sequence[Source]) -> None:
        """A misspelt name would leave the file's own value in force."""
        written = values_of(files)
        if new := [Key(VARS, name) for name in values_of(given_vars) if name not in written]:
            used = {each for key, value in self._parts.items() for each in uses(key, value, self._content)}
            for key in (key for key in new if key not in used):
                advice = did_you_mean(key.name, written)
                self.warnings += self._located(
                    key, [Problem((), f"the job files do not define it, and nothing reads it.{advice}")]
                )

    def _is_changed(self, key: Key) -> bool:
        return key in self.given or key in self.refilled

    def _reached_by_changes(self, saved: Parts, before: JobFile, given: Iterable[Key]) -> dict[Key, Key]:
        """The applied definitions that use a changed one, each with that one."""
        changed = {
            key
            for key in given
            if key.kind != JOBS and key in saved and parts.encode(self.given[key]) != parts.encode(saved[key])
        }
        staying = [key for key in self._parts if changed and key not in self.given]
        return {key: min(used) for key in staying if (used := changed & uses(key, saved[key], before))}

    def _is_valid(self, key: Key) -> bool:
        value = self._filled[key]
        if problems := self._unfilled.get(key, []):
            return self._passes(key, problems)
        if key.kind != JOBS:
            problems = check_shared(key, value)
        elif key in self.given and (cause := check_job_name(key.name)):
            problems = [Problem((), cause)]
        else:
            problems = check_job(value, self._zone)
        return self._passes(key, problems or check_unfilled(key, value))

    def _refuse_to_remove_what_is_used(self, unpruned: JobFile) -> None:
        refusals = [
            f"{used} cannot be renamed while {key} refers to it. Apply that with it, and name {new!r} there."
            if used.kind == JOBS and (new := self.renamed.get(used.name))
            else f"{used} cannot be pruned while {key} refers to it. Keep it in the files, or change {key}."
            if self._has_files
            else f"{used} cannot be removed while {key} refers to it. Change {key} first."
            for key, value in self._parts.items()
            for used in sorted(uses(key, value, unpruned) & self.removed)
        ]
        refuse_all(refusals, Refused)

    def _check_cycles(self) -> None:
        given = dict.fromkeys(key.name for key in self.given if key.kind == JOBS)
        for name, problem in lock_cycle(self._content.jobs, given):
            self._passes(Key(JOBS, name), [problem])
        for ring in cycles(self._content.jobs, given):
            cause = f"these jobs wait for each other in a cycle: {' -> '.join(ring)}. Remove one 'after'."
            self._passes(Key(JOBS, ring[0]), [Problem(("start", "after"), cause)])

    def _check_variant(self, key: Key, users: Sequence[tuple[ImportContext, Job]] | None) -> None:
        """`users` are the jobs that run its program; one that can load it with each Python is enough.

        None stands for jobs that all run it on engines.
        """
        params, variables = self._parts[key], self._content.vars
        if not self._passes(key, variant_scope(variables).param_problems(params)) or users is None:
            return
        places = [where for where, _ in users] or [NO_JOB]
        elsewhere = bool(users) and all(job.target for _, job in users)
        for python in dict.fromkeys(where.python for where in places):
            (answer,) = self._installed.best(
                {str(key.path[1]): [each for each in places if each.python == python]}
            ).values()
            if isinstance(answer, str):
                self._missing(
                    key, [Problem((), answer)], elsewhere=elsewhere or isinstance(answer, UncertainFailure)
                )
            else:
                self._passes(key, check_variant(answer, params, variables))

    def _check_job(self, key: Key, job: Job) -> None:
        # A fault in something that many jobs use is told once, where it stands.
        if self._broken and any(used.kind != JOBS for used in self._broken & uses(key, job, self._content)):
            return
        definition = self.definitions[key.name] = define(key.name, job, self._content, self._zone, saved=True)
        members = list(placed(definition))
        for each in members:
            self._check_placed(key, each)
        self._passes(key, check_follows(definition))
        if key not in self._broken and (job.steps or job.members):
            work = [each.definition for each in members if not each.definition.job.members]
            signed = [(each, self._installed.signatures(each)) for each in work]
            self._passes(key, check_misspelt(definition, signed))

    def _check_placed(self, key: Key, each: Placed) -> None:
        own, content = each.definition, self._content
        problems = check_references(own.job, content, saved=True) or [
            *check_place(each),
            *check_results(each, content.jobs),
        ]
        self._missing(key, map(each.located, self._installed.lacks_workstation(own.job)), elsewhere=False)
        self._missing(key, map(each.located, self._installed.unreachable(own.job)), elsewhere=False)
        problems = problems or list(check_subjects(each, content.vars))
        if own.job.members:  # what it hands down is checked with its members
            self._passes(key, map(each.located, problems))
        elif self._passes(key, map(each.located, problems or check_templates(each, content))):
            self._missing(
                key,
                map(each.located, self._installed.missing(own, self._on_path)),
                elsewhere=bool(own.job.target),
            )
            doubts = [*self._installed.uncertain_failures(own), *self._installed.unknown_engines(own.job)]
            self.warnings += self._located(key, map(each.located, doubts))
            self._passes(key, map(each.located, check_written(each, self._installed.signatures(own))))

    def _missing(self, key: Key, problems: Iterable[Problem], *, elsewhere: bool) -> None:
        if self._installed.has_home and self._is_changed(key) and not elsewhere:
            self._passes(key, problems)
        else:
            self.warnings += self._located(key, problems)

    def _passes(self, key: Key, problems: Iterable[Problem]) -> bool:
        if not (faults := self._located(key, problems)):
            return True
        self._broken.add(key)
        self._faults += [fault for fault in faults if fault not in self._faults[: limits.PROBLEMS_SHOWN]]
        if len(self._faults) > limits.PROBLEMS_SHOWN:
            refuse_all(self._faults)
        return False

    def _located(self, key: Key, problems: Iterable[Problem]) -> list[str]:
        if not (problems := list(problems)):
            return []
        if key in self.origins:
            return [self.origins[key].locate(problem) for problem in under(key.path, problems)]
        causes = [f"in the applied {key}, which uses it: {problem.cause}" for problem in problems]
        return self._located(self._reached[key], [Problem((), cause) for cause in causes])
