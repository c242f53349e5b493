"""Each way to ask a running instance something, and the CPU time that each step took."""

import gc
import http.client
import re
import resource
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import msgspec
import psutil

import nightrun
from benchmarks import meter
from benchmarks.growth.catalog import (
    CLI,
    HTTP,
    INSTANCE,
    INTERFACES,
    PAGES,
    PYTHON,
    Target,
    target_at,
    targets_of,
)
from benchmarks.growth.spelling import as_fields, as_words
from benchmarks.growth.step import Step
from benchmarks.running import expect, seconds_until
from nightrun.web.pages.sessions import cookie_name

# Takes an operation's name, a label if need be, and its arguments. Gives the result in Python and over HTTP.
Via = Callable[..., Any]


class Sweep:
    """The test of coverage reads the cases' calls of `look`, `via`, `command`, `get` and `post`."""

    def __init__(self, system: Any, server: psutil.Process, port: int, token: str) -> None:
        self.system, self.client = system, system.client
        self.figures: dict[str, float] = {}
        self.url, self.session = f"http://127.0.0.1:{port}", token
        self._trees = [server, *filter(None, [meter.database_server()])]
        self._port, self._token, self._same_work = port, token, False
        self._remote = nightrun.connect(self.url, token=token)
        self._cookie = cookie_name("http", f"127.0.0.1:{port}", "session")

    @contextmanager
    def timed(self, target: Target, label: str = "") -> Iterator[None]:
        """Milliseconds of the client, the instance and the database together. Of several, the least counts."""
        gc.freeze()  # or a full collection of what the case itself holds would fall on any one step
        # In this order, reading the others' clocks is left out.
        used = sum(map(meter.tree_seconds, self._trees)) + _own_seconds()
        yield
        used = _own_seconds() + sum(map(meter.tree_seconds, self._trees)) - used
        figure = Step(*target, label, self._same_work).figure
        self.figures[figure] = min(1000 * used, self.figures.get(figure, float("inf")))

    def work(self, name: str) -> AbstractContextManager[None]:
        """For what the instance does, from the request to the end."""
        return self.timed(Target(INSTANCE, name))

    @contextmanager
    def same_work(self) -> Iterator[None]:
        """For steps that do no more at the larger size."""
        self._same_work = True
        yield
        self._same_work = False

    def interfaces(self, *only_with: str) -> Iterator[tuple[str, Via]]:
        """For steps that change something: each interface's name, and the way to ask through it.

        Where an interface lacks an operation, Python stands in, untimed. One that lacks all of `only_with` is
        passed over.
        """
        for interface in INTERFACES:
            if not only_with or any(interface in targets_of(operation) for operation in only_with):
                yield interface.lower(), partial(self._ask, interface)

    def look(self, operation: str, label: str = "", /, **arguments: Any) -> None:
        """A step that can be repeated, through each interface that offers it."""
        for interface in targets_of(operation):
            for _ in range(1 if interface == CLI else 2):  # the first time also loads code
                self._ask(interface, operation, label, **arguments)

    def _ask(self, interface: str, operation: str, label: str = "", /, **arguments: Any) -> Any:
        target = targets_of(operation).get(interface)
        if target is None:
            return getattr(self.client, operation)(**arguments)
        if interface == CLI:
            return self._run(target.name, label, as_words(target.name, arguments))
        if interface == PAGES:
            return self.post(target.name.split()[1], label, **_IN_FORMS.get(operation, dict)(**arguments))
        ask = getattr({PYTHON: self.client, HTTP: self._remote}[interface], operation)
        with self.timed(target, label):
            return ask(**arguments)

    def command(self, name: str, *words: object, label: str = "", typed: str = "") -> None:
        """For a command that is not spelled as an operation is."""
        self._run(name, label, [*name.split(), *map(str, words)], typed)

    def _run(self, name: str, label: str, words: list[str], typed: str = "") -> None:
        with self.timed(Target(CLI, name), label):
            done = subprocess.run(
                [self.system.shell_command[0], *words],
                input=typed.encode(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
            )
        expect(f"the exit code of {name} ({done.stderr[-500:]!r})", done.returncode, 0)

    def get(self, path: str, label: str = "", /, **values: Any) -> str:
        """A page, or a route that no operation has. What the path does not take goes into the query."""
        self._request("GET", path, label, values)
        return self._request("GET", path, label, values).decode(errors="replace")

    def post(self, path: str, label: str = "", /, **values: Any) -> None:
        self._request("POST", path, label, values)

    def _request(self, method: str, path: str, label: str, values: dict[str, Any]) -> bytes:
        target, in_path = target_at(method, path), re.findall(r"{(\w+)}", path)
        address = path.format_map({name: quote(str(values[name]), safe="") for name in in_path})
        fields = urlencode(as_fields({name: each for name, each in values.items() if name not in in_path}))
        address, body = (
            (address, fields) if method == "POST" else (address + "?" * bool(fields) + fields, None)
        )
        as_browser = {"cookie": f"{self._cookie}={self.session}", "origin": self.url}
        if method == "POST":  # a GET is for the whole page, not the part that a script refreshes
            as_browser["nightrun-script"] = "1"
            as_browser["nightrun-seen"] = str(self.client.audit(limit=1)[0].id)  # as on a fresh page
        headers = as_browser if target.interface == PAGES else {"authorization": f"Bearer {self._token}"}
        connection = http.client.HTTPConnection("127.0.0.1", self._port)
        try:
            with self.timed(target, label):
                connection.request(method, address, body, headers)
                answer = connection.getresponse()
                content = answer.read()
        finally:
            connection.close()
        leads_to = answer.getheader("nightrun-location", "")
        is_shut_out = leads_to.startswith("/login") and path not in ("/logout", "/account")
        is_done = answer.status in (200, 204) and not is_shut_out
        expect(f"{method} {address} ({answer.status} {content[:500]!r}) succeeded", is_done, True)
        if given := re.search(f"{self._cookie}=([^;]*)", answer.getheader("set-cookie", "")):
            self.session = given[1].strip('"') or self._token
        return content

    def apply(self, definitions: Mapping[str, Any]) -> None:
        """Untimed, to fill the system."""
        self.client.apply([job_file(definitions)])

    def latest(self, job: str) -> int:
        return int(self.client.runs(job=job, limit=1)[0].id)

    def wait(self, number: int, outcome: str = "finished") -> None:
        seconds_until(lambda: self.client.get(number).ended)
        run = self.client.get(number)
        expect(f"the end of run {number} ({run.message})", str(run.reason or run.status), outcome)

    def wait_for_count(self, count: int, **filters: Any) -> None:
        """Until so many runs match. They are counted only when none is ready or active."""
        seconds_until(
            lambda: (
                not self.client.runs(status=["ready", "active"], limit=1)
                and len(self.client.runs(**filters, limit=count)) == count
            )
        )


def job_file(definitions: Mapping[str, Any]) -> Path:
    path = Path("jobs.yaml")
    path.write_bytes(msgspec.json.format(msgspec.json.encode(definitions), indent=1))  # JSON is YAML
    return path


# Where a form's path names something other than the operation's parameters do.
_IN_FORMS: dict[str, Callable[..., dict[str, Any]]] = {
    "create_token": lambda user, **rest: {"name": user, **rest},
    **dict.fromkeys(("tree_stop", "tree_kill"), lambda jobs: {"tree": jobs[0], "jobs": jobs}),
}


def _own_seconds() -> float:
    commands = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + commands.ru_utime + commands.ru_stime
