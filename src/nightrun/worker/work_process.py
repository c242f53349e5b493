"""A work process: take an assignment, run the step, report, and go on only if nothing of it is left."""

import os
import signal
import sys
import time
from functools import cache, partial
from pathlib import Path

from nightrun.ipc.progress_file import ProgressPlace
from nightrun.model.errors import BadInput
from nightrun.model.messages import Assignment, Done, Progressing, Stale, Startup, Switching, Terms
from nightrun.model.run import Reason
from nightrun.process_tree import adopt_orphans, kill_session, signal_when_orphaned
from nightrun.programs.lending import python_command
from nightrun.programs.loading import Programs
from nightrun.programs.startup import names_of
from nightrun.rules.masking import Secrets
from nightrun.secrets.values import WITHHELD
from nightrun.worker import environment, left_running, leftovers, signals
from nightrun.worker.channel import Channel, Descriptors
from nightrun.worker.current import CurrentRun, set_current
from nightrun.worker.external import run_external
from nightrun.worker.libraries import Libraries
from nightrun.worker.program import run_program
from nightrun.worker.progress import Progress
from nightrun.worker.reports import failed, make_storable
from nightrun.worker.reset import CleanState
from nightrun.worker.result_file import remove_kept_folder
from nightrun.worker.reuse import Reuse
from nightrun.worker.step import PreparedStep, Steps
from nightrun.worker.usage import Usage

_KEEPER_DIED = signal.SIGPWR if hasattr(signal, "SIGPWR") else signal.SIGUSR2


class WorkProcess:
    def __init__(
        self,
        home: Path,
        descriptors: Descriptors,
        place: int,
        programs: Programs,
        libraries: Libraries,
        startup: Startup | None = None,
    ) -> None:
        """`startup` is given if this interpreter was started for a job, and is not a fork of the keeper."""
        self._descriptors = descriptors
        self._place = place
        self._may_switch = startup is None
        self._run: CurrentRun | None = None
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        adopt_orphans()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGTERM, self._on_sigterm)
        signal.signal(_KEEPER_DIED, lambda *_: kill_session(os.getpid()))
        signal_when_orphaned(_KEEPER_DIED)
        signals.keep_from_children(self._on_sigterm)
        self._channel = Channel(descriptors.channel)
        self._progress_place = cache(partial(ProgressPlace, descriptors.progress, place))
        self._announce_progress = partial(self._channel.send, Progressing())
        self._steps = Steps(home)
        self._programs = programs
        self._clean = CleanState(home, descriptors.spool, descriptors.log)
        self._reuse = Reuse(programs, libraries, self._clean, startup)
        self._usage = Usage()

    def serve(self) -> None:
        while assignment := self._channel.next_assignment():
            answer = self._answer(assignment)
            if isinstance(answer, Done) and answer.then == "leave running":
                remove_kept_folder()
                signal_when_orphaned(0)
                self._channel.send(answer)
                self._channel.receive()  # the instance hangs up once it has read the step's output
                left_running.wait_for_processes(self._descriptors.spool_reader, self._descriptors.log_reader)
            self._channel.send(answer)
            if isinstance(answer, Stale) or answer.then == "exit":
                break
        remove_kept_folder()

    def _answer(self, assignment: Assignment) -> Done | Stale:
        secrets = None
        try:
            step = self._steps.prepare(assignment)
            if self._may_switch and step.in_python:
                progress = assignment.tree_progress
                startup = progress.startup if progress else environment.startup_of(step)
                if step.python or startup:
                    self._switch(step, startup or Startup())
                self._may_switch = False
            # A tree job's own step is nightrun's code. Each of its activities asks for itself.
            if not step.definition.tree and not self._reuse.admit(step, assignment.user):
                return Stale()
        except BadInput as error:
            done = failed(assignment.run, str(error))
            done.at = time.monotonic()
        else:
            patterns = None if step.written.parallel else step.written.return_codes  # its sub-jobs have them
            uncounted = self._reuse.uncounted_memory() if step.memory else 0
            if step.secrets or step.memory or patterns:
                secrets = Secrets(step.secrets) if step.secrets else None
                terms = Terms([*map(os.fsencode, step.secrets)], step.memory, not step.in_python, uncounted)
                terms.return_codes, terms.ok = patterns, step.written.ok
                terms.skip_codes = step.written.skip_codes
                self._channel.agree(terms)
            done = self._work(assignment, step, secrets, uncounted)
        if done.report.reason:
            make_storable(done.report, secrets)
        if self._reuse.must_exit and done.then == "continue":
            done.then = "exit"
        return done

    def _switch(self, step: PreparedStep, startup: Startup) -> None:
        """Turn into a new interpreter. The process stays the same, so output and killing work as before."""
        import shutil

        python = step.python or sys.executable
        self._clean.go_home()
        executable = shutil.which(os.path.expanduser(python))
        if not executable:
            raise BadInput(
                f"There is no executable {python!r} in {step.home} or on the PATH. Install it or change `python`."
            )
        executable = os.path.abspath(executable)
        environment.enter_folder(step.home, startup.cwd)
        if step.secrets:  # an interpreter may quote a variable that it objects to
            self._channel.agree(Terms([*map(os.fsencode, step.secrets)]))
        remedy = f"Check {names_of(startup.variables)} in `env`. " if startup.variables else ""
        self._channel.send(Switching(f"{python} cannot run programs; see the log. {remedy}".rstrip()))
        remove_kept_folder()
        for descriptor in self._descriptors:
            os.set_inheritable(descriptor, True)
        withheld = "=".join(WITHHELD)  # the one character that no name holds
        arguments = map(str, (step.home, startup.cwd or "", self._place, withheld, *self._descriptors))
        os.environ.update(WITHHELD)
        try:
            command, variables = python_command(
                executable, "nightrun.worker.interpreter", startup.variables, is_own=not step.python
            )
            os.execve(executable, [*command, *arguments], variables)
        except OSError as error:
            os.write(2, os.fsencode(f"{executable}: {error.strerror}\n"))
            os._exit(1)

    def _work(
        self, assignment: Assignment, step: PreparedStep, secrets: Secrets | None, uncounted: int
    ) -> Done:
        progress = Progress(assignment.run, secrets, self._progress_place, self._announce_progress)
        run = self._run = CurrentRun(assignment, step, progress)
        set_current(run)
        if step.definition.tree:
            from nightrun.worker.tasks.calls import Tools
            from nightrun.worker.tasks.job import run_tree_job

            tools = Tools(self._channel, self._steps, self._programs, self._clean, self._reuse, self._usage)
            done = run_tree_job(step.definition.tree, run, tools)
        elif step.in_python:
            done = run_program(step, run, self._programs, self._clean, self._reuse)
        else:
            done = run_external(step, run, self._usage)
        done.at = time.monotonic()
        run.close()
        self._reuse.reset(step)
        if not run.signalled:
            leftovers.report(done, step.written.leave_running)
        if not self._usage.measure(done, uncounted):
            self._reuse.must_exit = True
        set_current(None)
        self._run = None
        if run.signalled:
            # If the pool or the keeper asked for this, the pool knows a better reason.
            done.report.reason, done.report.message = Reason.LOST, "The work process was ended by SIGTERM."
            done.report.result = done.tree_progress = None
            done.then = "exit"
        return done

    def _on_sigterm(self, *_: object) -> None:
        if self._run:
            self._run.on_sigterm()
        else:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTERM)
