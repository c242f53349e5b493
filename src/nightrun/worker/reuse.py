"""Which steps this work process may still serve. The first program that it runs settles that."""

import os
import sys
from contextvars import Context

from nightrun.model.messages import Startup
from nightrun.model.step import Step
from nightrun.programs.calling import own_context, was_changed
from nightrun.programs.loading import Programs
from nightrun.rules.process_kinds import process_kind
from nightrun.worker import environment
from nightrun.worker.libraries import Libraries
from nightrun.worker.reset import CleanState
from nightrun.worker.step import PreparedStep
from nightrun.worker.usage import resident_bytes

_LEFT_OVER_SHARE = 0.1  # of a job's `memory`; a process in which runs have left more is replaced


class Reuse:
    def __init__(
        self, programs: Programs, libraries: Libraries, clean: CleanState, startup: Startup | None
    ) -> None:
        self._startup = startup if startup and startup.variables else None
        self._programs, self._libraries, self._clean = programs, libraries, clean
        self._serves: object = None
        self._last: Step | None = None
        self.must_exit = False
        self._context = own_context()
        self._modules: set[str] = set()  # as of the last import or reset
        self._imported: object = None  # the state that this step's import of its program has left
        self._libraries_memory = self._imported_memory = 0
        programs.after_import = self._keep_what_the_import_did

    def admit(self, step: PreparedStep, user: str) -> bool:
        """Make this process fit for the step: enter its folder and variables. False if it takes a clean one."""
        if self.must_exit:
            return False
        is_same_work, self._last = step.written is self._last, step.written
        if self._serves is not None:
            return (
                self._serves == _needs(step, user)
                and not self._programs.changed()
                and (is_same_work or self._clean.has_same_limits())
            )
        self._clean.go_home()
        if step.in_python:
            if environment.startup_of(step) != self._startup:
                return False
            self._serves, self.must_exit = _needs(step, user), True
            self._libraries_memory = self._libraries.load_rest()
            if step.code:
                self._programs.look_in(step.code)
            environment.enter(step)
            self._clean.keep()
            self.must_exit = False
        return True

    def context(self) -> Context:
        """For the step's calls of its program."""
        self._context = own_context()
        return self._context

    def uncounted_memory(self) -> int:
        """What this process holds that is not the next step's doing."""
        return self._libraries_memory + self._left_over()

    def reset(self, step: PreparedStep) -> None:
        """Undo what the step did. If that cannot be done, this process serves no other."""
        if not step.in_python:
            self._clean.restore_environment()
            return
        # An import is not repeated, so if the reset undoes what one may have done, the next run would lack that.
        imported, self._imported = self._imported, None
        if len(sys.modules) != len(self._modules) and self._note_new_modules():
            self._clean.keep_null_handlers()
            imported = self._clean.snapshot()
            self.must_exit |= was_changed(self._context)
        self._clean.restore_after_program()
        self._clean.restore_environment()
        if not self._clean.restore_folder() or (imported and imported != self._clean.snapshot()):
            self.must_exit = True
        if step.memory and self._left_over() > step.memory * _LEFT_OVER_SHARE:
            self.must_exit = True
        if step.definition.job.fresh_process:
            self.must_exit = True

    def _note_new_modules(self) -> bool:
        """Give whether the step has imported any but Python's and nightrun's, which change nothing that is reset."""
        before, self._modules = self._modules, set(sys.modules)
        packages = {name.partition(".")[0] for name in self._modules - before}
        return bool(packages - sys.stdlib_module_names - {"nightrun"})

    def _left_over(self) -> int:
        return max(resident_bytes() - self._imported_memory, 0) if self._imported_memory else 0

    def _keep_what_the_import_did(self) -> None:
        self._clean.keep()
        self._modules, self._imported = set(sys.modules), self._clean.snapshot()
        self._imported_memory = self._imported_memory or resident_bytes()


def _needs(step: PreparedStep, user: str) -> object:
    """Equal for steps that may share a process. The folder may be a link, and lead to another release by now."""
    try:
        status = os.stat(os.path.join(step.home, os.path.expanduser(step.cwd)) if step.cwd else step.home)
    except (OSError, ValueError):
        return object()
    return (
        process_kind(step.definition, step.written, user, step.code),
        step.env,
        status.st_dev,
        status.st_ino,
    )
