"""Set up the instance and the mail server that a case is measured on."""

import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import psutil
from aiosmtpd.controller import Controller

import nightrun
from benchmarks import processes
from benchmarks.growth.cases import engines
from benchmarks.growth.sweep import Sweep
from benchmarks.running import free_port, seconds_until

REFUSED = "nobody@example.com"  # the mail server takes mail for any other address


def measure(system: Any, case: Callable[[Sweep, int], None], size: int) -> dict[str, float]:
    port = free_port()
    system.client.add_user("bench", role="admin")
    token = system.client.create_token("bench")
    if case is engines.engine_steps:
        engines.install()
    with _mail_server():
        system.client = nightrun.connect()  # it reads the settings once
        serve = [system.shell_command[0], "serve", "--port", str(port), "--name", "one", "--group", "batch"]
        server = subprocess.Popen(serve)
        try:
            sweep = Sweep(system, psutil.Process(server.pid), port, token)
            seconds_until(partial(_answers, sweep))
            # What is loaded at the first use would count as work at both sizes, and so hide growth.
            sweep.apply({"jobs": {"warm-up": system.step("noop", 0)}})
            system.submit("noop", range(20))
            seconds_until(system.is_drained)
            sweep.figures.clear()
            case(sweep, size)
        finally:
            processes.kill([server])
    return sweep.figures


class _Postbox:
    async def handle_RCPT(self, _server: Any, _session: Any, envelope: Any, address: str, _: Any) -> str:
        if address == REFUSED:
            return "550 There is no such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"


@contextmanager
def _mail_server() -> Iterator[None]:
    server = Controller(_Postbox(), hostname="127.0.0.1", port=free_port(), server_hostname="mail")
    with open("nightrun.toml", "a") as settings:
        settings.write(f'\n[mail]\nhost = "127.0.0.1"\nport = {server.port}\n')
        settings.write('from = "nightrun@example.com"\ntls = "none"\n')
    server.start()
    try:
        yield
    finally:
        server.stop()


def _answers(sweep: Sweep) -> bool:
    with suppress(ConnectionRefusedError):
        sweep.get("/healthz")
        return True
    return False
