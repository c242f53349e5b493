"""Whether the programs and executables that a job names are on this machine."""

import os
import shlex
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import structs

from nightrun.checks.delivery import unreachable_parts
from nightrun.checks.imports import (
    NO_JOB,
    ImportContext,
    ProgramImport,
    UncertainFailure,
    best_answer,
    import_context,
    import_programs,
)
from nightrun.checks.parallel import unknown_source
from nightrun.home import Home
from nightrun.model.engine import LOCAL
from nightrun.model.errors import KeyPath, Problem, did_you_mean
from nightrun.model.follows.sap_options import read_follows
from nightrun.model.follows.workstation import unknown_workstation, with_local
from nightrun.model.job import Definition, Job, JobFile
from nightrun.model.parallel import RowSource
from nightrun.model.signature import Signature
from nightrun.model.step import Step
from nightrun.programs import code_folders
from nightrun.rules.applied_vars import fill_vars
from nightrun.rules.chains import jobs_with_steps
from nightrun.rules.command_line import words
from nightrun.rules.engines import engine_for, is_elsewhere
from nightrun.rules.resolving import define_leaves
from nightrun.rules.shell_text import invocation
from nightrun.rules.templates.inspecting import is_templated

OnPath = set[tuple[str, str, str]]  # an executable's name, the working folder and the PATH


def programs_of(whole: Definition) -> list[ProgramImport]:
    """Those that are imported on this machine, each with what its import has."""
    return [
        (import_context(own, step), program)
        for job in jobs_with_steps(whole.job)
        for own in [whole if job is whole.job else structs.replace(whole, job=job)]
        for step in job.all_steps
        for _, program in _named(own, step)
    ]


def programs_on_engines(jobs: Iterable[Job]) -> set[str]:
    """This machine need not have them."""
    return {
        step.program
        for whole in jobs
        for job in jobs_with_steps(whole)
        for step in job.all_steps
        if step.program and engine_for(job, step)
    }


def places_by_program(applied: JobFile) -> dict[str, list[ImportContext]]:
    """Where the applied jobs and trees import each program."""
    work = [as_applied(fill_vars(job, applied.vars)[0], applied.vars) for job in applied.jobs.values()]
    work += [
        own for name, tree in applied.trees.items() for _, own in define_leaves(name, tree, applied, "UTC")
    ]
    places: dict[str, list[ImportContext]] = {}
    for where, program in dict.fromkeys(each for own in work for each in programs_of(own)):
        places.setdefault(program, []).append(where)
    return places


def places_of(program: str, places: Mapping[str, list[ImportContext]]) -> list[ImportContext]:
    """One that nothing runs yet is imported as the others of its module are."""
    module = program.partition(":")[0] + ":"
    return places.get(program) or [
        where for name in places if name.startswith(module) for where in places[name]
    ]


def as_applied(job: Job, variables: dict[str, Any]) -> Definition:
    """Enough of a definition to import the job's programs."""
    return Definition(name="", job=job, zone="UTC", saved=True, vars=variables)


def _named(definition: Definition, step: Step) -> Iterator[tuple[KeyPath, str]]:
    if step.program and not engine_for(definition.job, step):
        yield ("program",), step.program
    for path, rows in _row_sources(definition, step):
        if rows.program:
            yield (*path, "program"), rows.program


def _row_sources(definition: Definition, step: Step) -> Iterator[tuple[KeyPath, RowSource]]:
    if step.parallel:
        yield ("parallel", "worklist"), step.parallel.worklist
    if definition.activity and definition.activity.tasks:
        yield ("tasks",), definition.activity.tasks


class Installed:
    """What a home has, as it was when first asked. Without a home, the current folder stands in."""

    def __init__(self, home: Home | None) -> None:
        self.has_home = home is not None
        self.folder = home.path if home else Path.cwd()
        self._sources = list(home.settings.sources) if home else []
        self._engines = [LOCAL, *home.settings.engines] if home else None
        self._workstations = with_local(home.settings.workstations if home else {})
        self._settings = home.settings if home and home.delivers else None
        self._runs_steps = not home or home.runs_steps
        self._answers: dict[ProgramImport, Signature | str] = {}

    def inspect(self, wanted: Iterable[ProgramImport]) -> None:
        """Ask for many programs ahead, with one start of each interpreter."""
        if new := [each for each in wanted if each not in self._answers]:
            unloaded = UncertainFailure("Its program is not imported, since no step runs here.")
            self._answers |= (
                import_programs(self.folder, new) if self._runs_steps else dict.fromkeys(new, unloaded)
            )

    def forget(self, wanted: Iterable[ProgramImport]) -> None:
        for each in wanted:
            self._answers.pop(each, None)

    def answer(self, where: ImportContext, program: str) -> Signature | str:
        """The program's signature, or why it cannot be loaded."""
        wanted = where, program
        while (answer := self._answers.get(wanted)) is None:  # another thread may forget it
            self.inspect([wanted])
        return answer

    def best(self, places: Mapping[str, Sequence[ImportContext]]) -> dict[str, Signature | str]:
        """For programs that several jobs run, or none: each one's signature, if it loads in any of its places."""
        first = [(each[0] if each else NO_JOB, program) for program, each in places.items()]
        self.inspect(first)
        answers = {program: self.answer(where, program) for where, program in first}
        others = [
            (where, name) for name in places if isinstance(answers[name], str) for where in places[name]
        ]
        self.inspect(others)
        for where, program in others:
            answers[program] = best_answer([answers[program], self.answer(where, program)])
        return answers

    def signatures(self, work: Definition) -> dict[str, Signature]:
        """Of those of the job's programs that can be loaded."""
        answers = [(program, self.answer(where, program)) for where, program in programs_of(work)]
        return {program: answer for program, answer in answers if isinstance(answer, Signature)}

    def uncertain_failures(self, definition: Definition) -> Iterator[Problem]:
        """The imports that fail here, but need not in a run."""
        return (each for each in self._not_loaded(definition) if isinstance(each.cause, UncertainFailure))

    def missing(self, definition: Definition, on_path: OnPath | None = None) -> Iterator[Problem]:
        """`on_path` collects the executables that are found, so that one check looks for each only once."""
        on_path = set() if on_path is None else on_path
        job = definition.job
        is_here = not all(is_elsewhere(job, step) for step in job.all_steps)
        if self._runs_steps and job.code and is_here and not code_folders.resolve(self.folder, job.code):
            yield Problem(("code",), code_folders.missing(self.folder, job.code))
            return
        yield from (
            each for each in self._not_loaded(definition) if not isinstance(each.cause, UncertainFailure)
        )
        for path, step in job.placed_steps:
            for place, rows in _row_sources(definition, step):
                if rows.source and (cause := unknown_source(rows.source, self._sources)):
                    yield Problem((*path, *place, "source"), cause)
            if self._runs_steps and not (step.program or is_elsewhere(job, step)):
                key, executable = _executable(definition, step)
                if executable and job.code and key != "shell":
                    folder = code_folders.absolute(self.folder, job.code)
                    executable = code_folders.executable(self.folder, executable, job.code, folder)
                if executable and (cause := self._why_missing(executable, job, step, on_path)):
                    yield Problem((*path, key), cause)

    def lacks_workstation(self, job: Job) -> Iterator[Problem]:
        if job.start and job.start.follows:
            name = read_follows(job.start.follows).workstation
            if name not in self._workstations:
                yield Problem(("start", "follows"), unknown_workstation(name, self._workstations))

    def unknown_engines(self, job: Job) -> Iterator[Problem]:
        """An instance with other settings may have them."""
        for path, step in [((), job), *(job.placed_steps if job.steps else ())]:
            if step.engine and self._engines and step.engine not in self._engines:
                advice = did_you_mean(step.engine, self._engines)
                cause = f"nightrun.toml has no [engines.{step.engine}], so its runs wait for an instance that has."
                yield Problem((*path, "engine"), cause + advice)

    def unreachable(self, job: Job) -> Iterator[Problem]:
        """Without a home, nothing is known of the transports."""
        if self._settings:
            yield from unreachable_parts(job, self._settings)
            for index, recipient in enumerate(job.recipients):
                if recipient.printer and not shutil.which("lp"):
                    cause = "nothing can be printed: lp is not on the PATH. Install the CUPS client."
                    yield Problem(("recipients", index, "printer"), cause)

    def _not_loaded(self, definition: Definition) -> Iterator[Problem]:
        self.inspect(programs_of(definition))
        for path, step in definition.job.placed_steps:
            for place, program in _named(definition, step):
                if isinstance(answer := self.answer(import_context(definition, step), program), str):
                    yield Problem((*path, *place), answer)

    def _why_missing(self, name: str, job: Job, step: Step, on_path: OnPath) -> str | None:
        search = (job.env | step.env).get("PATH", os.environ.get("PATH", os.defpath))
        # Only the run can tell what a secret or a template gives, and what another user may see.
        if (
            not isinstance(search, str)
            or is_templated(search)
            or (is_templated(step.cwd or job.cwd) and "/" in name and not os.path.isabs(name))
            or ((step.os_user or job.os_user) and os.geteuid())
        ):
            return None
        folder = os.path.join(self.folder, os.path.expanduser(step.cwd or job.cwd or ""))
        file = os.path.join(folder, name)
        if "/" in name:
            if shutil.which(file):
                return None
            if os.path.exists(file):
                return (
                    f"{name!r} is not an executable file. Try: chmod +x {shlex.quote(os.path.normpath(file))}"
                )
            return f"{name!r} cannot be started: there is no file {os.path.normpath(file)}."
        if (name, folder, search) in on_path or any(
            shutil.which(os.path.join(folder, part, name)) for part in search.split(os.pathsep)
        ):
            on_path.add((name, folder, search))
            return None
        folder = code_folders.absolute(self.folder, job.code) if job.code else folder
        advice = (
            f"For the file in {folder}, write ./{name}"
            if os.path.isfile(os.path.join(folder, name))
            else "Install it, or give its full path"
        )
        return f"{name!r} is not on the PATH. {advice}."


def _executable(definition: Definition, step: Step) -> tuple[str, str | None]:
    """The key that names it, and its name unless a template gives that."""
    if step.command:
        return "command", words(definition.commands[step.command].run)[0]
    if step.run is None:
        return "shell", invocation(step.shell or "", definition.job.shell_program).argv[0]
    first = words(step.run)[0]
    return "run", None if definition.saved and is_templated(first) else first
