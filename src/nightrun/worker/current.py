"""current(): what a program can know about the run it works for."""

import datetime as dt
import signal
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from nightrun.model import limits
from nightrun.model.engine import Inherited
from nightrun.model.errors import BadInput, Refused
from nightrun.model.messages import Assignment
from nightrun.secrets import step_secrets
from nightrun.worker.progress import Progress
from nightrun.worker.step import PreparedStep
from nightrun.worker.values import RaisedEvent, due_of, event_of

if TYPE_CHECKING:
    from nightrun.client.local import Client
    from nightrun.home import Home
    from nightrun.operations.as_run import RunCall
    from nightrun.operations.documents import Content
    from nightrun.operations.submit import Program
    from nightrun.store.database import Database


class CurrentRun:
    """The run that this process is working on."""

    def __init__(self, assignment: Assignment, step: PreparedStep, progress: Progress) -> None:
        self.assignment = assignment
        self.signalled = False
        self.own_code = 0
        self.interruptible = False  # true only while users' code runs
        self._step, self._definition = step, step.definition
        self._opened: tuple[Database, Home] | None = None
        self._progress = progress
        self._watches_stopping = False

    @property
    def id(self) -> int:
        return self.assignment.run

    @property
    def job(self) -> str:
        return self._definition.name

    @property
    def user(self) -> str:
        return self.assignment.user

    @property
    def date(self) -> dt.date:
        """The day that the run was planned for."""
        return dt.date.fromisoformat(self.assignment.date)

    @property
    def due(self) -> dt.datetime:
        """When the run fell due, in its job's time zone."""
        return due_of(self.assignment, self._definition)

    @property
    def event(self) -> RaisedEvent | None:
        """The event that released the run, if one did."""
        return event_of(self.assignment)

    def progress(self, done: float, total: float | None = None, text: str | None = None) -> None:
        """Say how far the step is: a fraction, or `done` of `total`. A text stays until the next one."""
        self._progress.tell(done, total, text)

    def set_return_code(self, code: int) -> None:
        """The step's return code once the program has returned. The step's `ok` judges it."""
        if self._definition.tree:
            raise Refused("A tree's task has no return code. To fail it, raise an exception.")
        if not (isinstance(code, int) and 0 <= code <= limits.RETURN_CODE):
            raise BadInput(f"A return code is a whole number from 0 to 255, not {code!r}.")
        self.own_code = int(code)

    @property
    def stopping(self) -> bool:
        """Whether the run was told to stop. A program that asks is trusted to end by itself."""
        self._watches_stopping = True
        return self.signalled

    def submit(
        self,
        program: "Program | None" = None,
        params: Mapping[str, Any] | None = None,
        *,
        detached: bool = False,
        **options: Any,
    ) -> int:
        """Submit a child, with the options of `Client.submit`. This run ends after it, and fails with it.

        A detached run is no child: it inherits only the user and the zone.
        """
        return self.client(detached=detached).submit(program, params, **options)

    def submit_many(
        self,
        program: "Program",
        params: Iterable[Mapping[str, Any]],
        *,
        detached: bool = False,
        **options: Any,
    ) -> list[int]:
        """As `submit`, with one run for each set of parameters."""
        return self.client(detached=detached).submit_many(program, params, **options)

    def raise_event(self, name: str, param: str | None = None) -> None:
        self.client().raise_event(name, param)

    def attach(self, file: "Content", name: str | None = None) -> None:
        """Add a file to the run's spool: a path, or bytes with a name. It replaces one of that name."""
        from nightrun.operations import documents

        call = self.call()
        call.database.repeated(lambda: documents.attach(call, self.id, file, name))

    def send(
        self,
        file: "Content",
        *,
        to: str | Sequence[str],
        subject: str | None = None,
        body: str = "",
        key: str | int | None = None,
        name: str | None = None,
    ) -> bool:
        """Mail one document to these addresses alone, once the run has finished.

        It goes once per job, date and key. False if this key has had its document already.
        """
        is_new = self._send(file, name, to, subject, body, key)
        if not is_new:
            print("nightrun: a document is not sent, because its key has had one already.", file=sys.stderr)
        return is_new

    def _send(
        self,
        file: "Content",
        name: str | None,
        to: str | Sequence[str],
        subject: str | None,
        body: str,
        key: object,
    ) -> bool:
        from nightrun.operations import documents

        call = self.call()
        return call.database.repeated(
            lambda: documents.send(call, self.id, file, name, to, subject, body, key)
        )

    def client(self, *, detached: bool = False) -> "Client":
        """A client that acts as this run. It is closed when the step ends."""
        from nightrun.client.local import Client
        from nightrun.operations.argument_types import check_type

        check_type("current().client", "detached", detached, bool)
        return Client(self.call(detached=detached))

    def call(self, *, detached: bool = False) -> "RunCall":
        """For nightrun's own operations."""
        from nightrun.operations.as_run import RunCall, open_as_run

        self._opened = self._opened or open_as_run(self._step.home, lambda: not self.signalled)
        call = RunCall(*self._opened, self.assignment, self._definition.zone, None)
        call.hand_down(self._definition, inherited_from(self._step), detached=detached)
        return call

    def close(self) -> None:
        if self._opened:
            self._opened[0].close()

    def on_sigterm(self) -> None:
        first, self.signalled = not self.signalled, True
        if first and self.interruptible and not self._watches_stopping:
            raise SystemExit(128 + signal.SIGTERM)


def inherited_from(step: PreparedStep) -> Inherited:
    return Inherited(step.values.env, step.python)


_current: CurrentRun | None = None


def set_current(run: CurrentRun | None) -> None:
    global _current
    _current = run
    if run:
        work_on(run, run._step)
    else:
        step_secrets.leave()


def work_on(run: CurrentRun, step: PreparedStep) -> None:
    """Children inherit this step's `env`, and its secrets are refused. In a tree job it is the activity's."""
    run._step = step
    step_secrets.enter(step.values.env, step.env, step.secrets)


def current() -> CurrentRun:
    """The run that the calling program works for."""
    if _current is None:
        raise Refused(
            "nightrun.current() was called outside a run. "
            "Call it in a program that nightrun has started, or in a test through nightrun.testing.run."
        )
    return _current
