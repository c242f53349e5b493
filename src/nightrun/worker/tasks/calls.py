"""Run one task: call the activity's program with its fields, or start its external command."""

import os
import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

from msgspec import json, structs

from nightrun.model import limits
from nightrun.model.errors import BadInput
from nightrun.model.messages import Report, Startup, TaskDetail, Terms
from nightrun.model.run import Reason
from nightrun.model.trees.state import ActivityState
from nightrun.model.values import clean_text, to_json
from nightrun.programs.calling import call
from nightrun.programs.loading import Loaded, Programs
from nightrun.rules.masking import Secrets
from nightrun.rules.templates.inspecting import used_names
from nightrun.store.work import definitions
from nightrun.timing import durations
from nightrun.worker import environment
from nightrun.worker.channel import Channel
from nightrun.worker.current import CurrentRun
from nightrun.worker.external import run_external
from nightrun.worker.program import raised
from nightrun.worker.reports import failed, make_storable
from nightrun.worker.reset import CleanState
from nightrun.worker.reuse import Reuse
from nightrun.worker.step import PreparedStep, Steps, params_for
from nightrun.worker.tasks.database import JobDatabase
from nightrun.worker.usage import Usage

_decode = json.Decoder(dict[str, Any]).decode
_unguarded_variables = re.compile(r"\$(?:(NIGHTRUN_PARAM_\w+)|\{(NIGHTRUN_PARAM_\w+)\})").findall


class Tools(NamedTuple):
    """The parts of its work process that a tree job needs."""

    channel: Channel
    steps: Steps
    programs: Programs
    clean: CleanState
    reuse: Reuse
    usage: Usage


class NeedsCleanProcess(Exception):
    """This process has run a program that must not share it with the next activity, or lacks that one's variables."""

    def __init__(self, startup: Startup | None) -> None:
        self.startup = startup


class Worker:
    """Works the tasks of one activity. Making one enters its folder and variables, and imports its program."""

    def __init__(self, activity: ActivityState, run: CurrentRun, database: JobDatabase, tools: Tools) -> None:
        copy = database.read(lambda tx: definitions.load(tx, activity.definition))
        job = copy.definition.job
        self._run, self._tools, self._pid = run, tools, os.getpid()
        self._assignment = structs.replace(run.assignment, definition_id=copy.id, definition=copy.body)
        self.programs, self.flush, self.retry = tools.programs, tools.clean.flush, job.retry
        self.timeout = durations.seconds(job.timeout) if job.timeout else 0
        # What only a task's fields can fill in is left open for now.
        written = job.steps[0]
        self.named = (
            ()
            if written.program
            else used_names("params", [written.run, written.args, written.env, written.stdin])
        )
        given = job.params | written.params | _decode(self._assignment.params)
        self.open_names = sorted(name for name in self.named if name not in given)
        self.step = self._prepare({name: name for name in self.open_names}, {})
        if self.step.secrets:
            tools.channel.agree(Terms([*map(os.fsencode, self.step.secrets)]))
        if not tools.reuse.admit(self.step, run.user):
            raise NeedsCleanProcess(environment.startup_of(self.step))
        self._unguarded = {plain or braced for plain, braced in _unguarded_variables(written.shell or "")}
        secrets = [each for each in (*self.step.secrets, *database.store.secrets) if each]
        self._secrets = Secrets(secrets) if secrets else None
        self.mask: Callable[[bytes], bytes] = self._secrets.mask_bytes if self._secrets else bytes
        self.loaded: Loaded | None = None
        self.perform: Callable[[str], TaskDetail | None] = self._start_command
        if written.program:
            self.loaded = tools.programs.load(written.program)
            self.params = params_for(self.step, self.loaded)
            self.perform = self._call_program
            self._folder, self._context = os.getcwdb(), tools.reuse.context()
        else:
            environment.enter(self.step)

    @cached_property
    def _taken(self) -> set[str] | None:
        """The fields that the program takes, or None for all."""
        assert self.loaded
        signature = self.loaded.signature
        return None if signature.takes_any else {each.name for each in signature.parameters}

    def _call_program(self, text: str) -> TaskDetail | None:
        run, loaded, taken, fields = self._run, self.loaded, self._taken, _decode(text)
        assert loaded
        if taken is not None and not taken.issuperset(fields):
            fields = {name: value for name, value in fields.items() if name in taken}
        report = arguments = None
        try:
            run.interruptible = True
            os.chdir(self._folder)  # the task before may have left it
            arguments = loaded.arguments(self.params | fields if self.params else fields)
            value = call(self._context, loaded.function, arguments)
            run.interruptible = False
            if value is not None:
                report = Report(run.id, result=to_json(value, "The task's result", limits.TASK_RESULT_BYTES))
        except BaseException as error:
            is_unfit = isinstance(error, BadInput) and (arguments is None or not run.interruptible)
            run.interruptible = False
            report = (failed(run.id, str(error)) if is_unfit else raised(run.id, error)).report
        self.flush()
        if os.getpid() != self._pid:  # the program forked, and this is its child
            os._exit((report and report.return_code) or 0)
        return self._detail(report) if report else None

    def _start_command(self, text: str) -> TaskDetail | None:
        self._tools.clean.restore_environment()
        fields = _decode(text)
        for name, value in fields.items():
            # An empty cell must not turn `rm -r out/$NIGHTRUN_PARAM_NAME` into `rm -r out/`.
            if value is None and (variable := environment.param_variable(name)) in self._unguarded:
                return TaskDetail(
                    f"The field {name!r} has no value. If it needs none, write ${{{variable}:-}}."
                )
        try:
            step = self._prepare({}, fields)
        except BadInput as error:
            return TaskDetail(clean_text(str(error), 4000))
        report = run_external(step, self._run, self._tools.usage, limits.TASK_RESULT_BYTES).report
        return self._detail(report) if report.reason or report.result else None

    def _prepare(self, defaults: dict[str, Any], fields: dict[str, Any]) -> PreparedStep:
        params = json.encode(defaults | _decode(self._assignment.params) | fields).decode()
        return self._tools.steps.prepare(structs.replace(self._assignment, params=params))

    def _detail(self, report: Report) -> TaskDetail:
        if report.reason or self._secrets:
            make_storable(report, self._secrets)
        if report.dump:
            os.write(2, report.dump.encode())
        if report.reason == Reason.SKIPPED:
            return TaskDetail(skipped=report.message)
        return TaskDetail(
            report.message if report.reason else None, report.result, return_code=report.return_code
        )
