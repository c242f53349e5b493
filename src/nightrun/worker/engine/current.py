"""current() on an engine: what needs the database goes over the HTTP API."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn

from nightrun.model import limits
from nightrun.model.engine import Attachment, Document, ToldProgress
from nightrun.model.errors import NightrunError, Refused
from nightrun.model.messages import Assignment
from nightrun.rules.masking import Secrets
from nightrun.worker.current import CurrentRun
from nightrun.worker.engine.files import Api
from nightrun.worker.progress import Progress
from nightrun.worker.step import PreparedStep

if TYPE_CHECKING:
    from nightrun.client.step import StepClient
    from nightrun.operations.documents import Content

_PROGRESS_SECONDS = 2.0  # each one is a write, and there may be hundreds of steps


class EngineRun(CurrentRun):
    def __init__(self, assignment: Assignment, step: PreparedStep, api: Api | None) -> None:
        sender = _ProgressSender(api)
        secrets = Secrets(step.secrets) if step.secrets else None
        super().__init__(assignment, step, Progress(assignment.run, secrets, lambda: sender, sender.start))
        self._api = api
        self._clients: dict[bool, StepClient] = {}

    def client(self, *, detached: bool = False) -> "StepClient":
        from nightrun.client.step import StepClient
        from nightrun.operations.argument_types import check_type

        check_type("current().client", "detached", detached, bool)
        if not self._api:
            raise Refused(
                "On an engine, this part of current() needs the HTTP API, and the step has no address for it. "
                "In nightrun.toml, set `url` under [web], or `api_url` in the engine's table."
            )
        if detached not in self._clients:
            self._clients[detached] = StepClient(self._api.url, self._api.token, detached=detached)
        return self._clients[detached]

    def call(self, *, detached: bool = False) -> NoReturn:
        raise Refused("This program needs nightrun's database, so it cannot run on an engine.")

    def attach(self, file: "Content", name: str | None = None) -> None:
        from nightrun.operations import documents
        from nightrun.operations.secret_arguments import refuse_in_attachment

        _check(documents.attach, self.id, file, name)
        name, data = documents.read(file, name, limits.ATTACHED_BYTES)
        refuse_in_attachment(None, name, data)
        self.client().post("/attach", Attachment(data, name))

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

        _check(documents.send, self.id, file, name, to, subject, body, key)
        name, data = documents.read(file, name, limits.DOCUMENT_BYTES)
        addresses = [to] if isinstance(to, str) else list(to)
        document = Document(data, name, addresses, subject, body, None if key is None else str(key))
        return bool(self.client().post("/send", document))


def _check(function: Any, *arguments: object) -> None:
    """Here, since the server does not know the step's secrets."""
    from nightrun.operations.operation import check_arguments

    check_arguments(None, function.__wrapped__, arguments, {}, True)


class _ProgressSender:
    """A thread sends the latest progress, so that the program never waits for the API."""

    def __init__(self, api: Api | None) -> None:
        self._api = api
        self._fraction, self._text = 0.0, ""

    def write_fraction(self, run: int, fraction: float) -> None:
        self._fraction = fraction

    def write_text(self, text: str) -> None:
        self._text = text

    def start(self) -> None:
        if self._api:
            from nightrun.client.step import StepClient

            with suppress(NightrunError):
                client = StepClient(self._api.url, self._api.token, fail_fast=True)
                threading.Thread(target=self._send, args=(client,), name="progress", daemon=True).start()

    def _send(self, client: "StepClient") -> None:
        sent = None
        while True:
            if (latest := ToldProgress(self._fraction, self._text or None)) != sent:
                with suppress(NightrunError, TimeoutError):
                    client.post("/progress", latest, once=False)
                    sent = latest
            time.sleep(_PROGRESS_SECONDS)
