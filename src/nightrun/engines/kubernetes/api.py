"""Requests to one namespace of the API server, from any thread."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

from nightrun.engines.kubernetes.credentials import Login, log_in
from nightrun.engines.kubernetes.kubeconfig import find_context
from nightrun.model.errors import BadInput, Unavailable

_ANSWER_SECONDS = 15.0
_LONGEST_RETRY_AFTER = 60


class Rejected(Unavailable):
    """The server has answered with an error. Unless its caller knows better, that may pass."""

    def __init__(self, status: int, reason: str, message: str) -> None:
        super().__init__(f"Kubernetes answers {status}: {message.rstrip('.')}.")
        self.status, self.reason = status, reason


class Silent(Unavailable):
    """The server was reached, and then sent nothing in time."""


class Api:
    def __init__(self, kubeconfig: Path | None, context: str | None, namespace: str | None) -> None:
        self._kubeconfig, self._context, self._namespace = kubeconfig, context, namespace
        self._lock = threading.Lock()
        self._login: Login | None = None
        self._throttled: tuple[float, str] = 0.0, ""

    @property
    def namespace(self) -> str:
        # It stays, even if the kubeconfig is switched to another, since the pods that run are there.
        self._namespace = self._namespace or self._logged_in().namespace
        return self._namespace

    @property
    def place(self) -> str:
        """Where it looks for pods."""
        return f"the namespace '{self.namespace}' at {self._logged_in().client.base_url}"

    def call(self, method: str, path: str, body: object = None, **query: str) -> bytes:
        with self.stream(method, path, body, query) as answer:
            return answer.read()

    @contextmanager
    def stream(
        self, method: str, path: str, body: object, query: dict[str, str], silence: float = _ANSWER_SECONDS
    ) -> Iterator[httpx.Response]:
        """A path without a leading slash counts from the namespace."""
        if time.monotonic() < self._throttled[0]:
            raise Unavailable(self._throttled[1])
        client = self._logged_in().client
        kind = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        try:
            with client.stream(
                method,
                path if path.startswith("/") else f"/api/v1/namespaces/{self.namespace}/{path}",
                params=query,
                json=body,
                headers={"Content-Type": kind},
                timeout=httpx.Timeout(_ANSWER_SECONDS, read=silence),
            ) as answer:
                if not answer.is_success:
                    raise self._rejection(answer)
                yield answer
        except httpx.ReadTimeout:
            raise Silent(f"Kubernetes at {client.base_url} does not answer.") from None
        except httpx.HTTPError as error:
            cause = str(error).rstrip(".") or type(error).__name__
            raise Unavailable(f"Cannot reach Kubernetes at {client.base_url}: {cause}.") from None

    def close(self) -> None:
        if self._login:
            self._login.client.close()

    def _logged_in(self) -> Login:
        with self._lock:
            if not self._login or time.time() >= self._login.expires:
                try:
                    context = find_context(self._kubeconfig, self._context)
                    # The former client is not closed, since other threads may still read from it.
                    self._login = log_in(context)
                    self._context = context.name  # it stays, as the namespace does
                except BadInput as error:  # no fault of a step, which waits until it is mended
                    raise Unavailable(str(error)) from None
            return self._login

    def _rejection(self, answer: httpx.Response) -> Rejected:
        answer.read()
        try:
            status: Any = answer.json()
            reason, message = str(status.get("reason", "")), str(status["message"])
        except (ValueError, KeyError, AttributeError):
            reason, message = "", answer.text.strip()[:200] or answer.reason_phrase
        error = Rejected(answer.status_code, reason, message)
        if error.status == 401:
            self._login = None
        elif error.status == 429:
            after = answer.headers.get("Retry-After", "")
            seconds = min(int(after), _LONGEST_RETRY_AFTER) if after.isdecimal() else 1
            self._throttled = time.monotonic() + seconds, str(error)
        return error


def lines_of(answer: httpx.Response) -> Iterator[bytes]:
    """Each with its newline, which only the last may lack. httpx's own lines are text, and also end at a \\r."""
    begun: list[bytes] = []
    for data in answer.iter_bytes():
        *whole, rest = data.split(b"\n")
        for line in whole:
            yield b"".join([*begun, line, b"\n"])
            begun.clear()
        begun.append(rest)
    if last := b"".join(begun):
        yield last
