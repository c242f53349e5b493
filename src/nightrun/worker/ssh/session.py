"""Run an external step on another machine, through the OpenSSH client."""

import os
import re
import select
import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nightrun.model.errors import BadInput
from nightrun.model.messages import Done, Report
from nightrun.model.run import Reason
from nightrun.worker import environment
from nightrun.worker.current import CurrentRun
from nightrun.worker.reports import command_ended, failed, with_result
from nightrun.worker.ssh.script import LOG, NO_FOLDER, SPOOL, Relay, script
from nightrun.worker.step import PreparedStep
from nightrun.worker.usage import Usage

_OPTIONS = (
    "BatchMode=yes",
    "StrictHostKeyChecking=yes",
    "RequestTTY=no",
    "RemoteCommand=none",
    "ControlMaster=no",  # a master would be ended with the step, under those who share it
    "ServerAliveInterval=15",
)
# All that the login shell sees, and the same in every shell. The rest travels through standard input.
_REMOTE_COMMAND = "exec sh -s"
_SSH_FAILED = 255
_CONNECT_SECONDS = 30
_BEATS = 10  # within the silence that ends a step
_ADVICE = {
    "HOST IDENTIFICATION HAS CHANGED": "Its host key has changed. Find out why before you correct known_hosts.",
    "Host key verification failed": "Check its host key, and add it to known_hosts.",
    "Permission denied": "Authorize a key of the instance's user there; no password can be asked for.",
}


def run_remote(host: str, step: PreparedStep, run: CurrentRun, usage: Usage, limit: int) -> Done:
    tag = os.urandom(16).hex()
    argv, silence = _command(host, step.home)
    try:
        text = script(
            step, step.env | environment.run_variables(step, run.assignment), tag, limit + 1, silence
        )
    except BadInput as error:
        return failed(run.id, str(error))
    spool, log = Relay(SPOOL, tag, limit + 1), Relay(LOG, tag, limit + 1)
    (their_input, to_ssh), (output, their_output), (errors, their_errors) = os.pipe(), os.pipe(), os.pipe()
    try:
        try:
            pid = _spawn(argv, (their_input, their_output, their_errors))
        except OSError as error:
            return failed(run.id, f"Cannot start 'ssh': {error.strerror}. Install the OpenSSH client.")
        with _heartbeats(to_ssh, silence) as may_begin:
            _exchange(text, to_ssh, {output: spool, errors: log}, run, may_begin)
    finally:
        for descriptor in (to_ssh, output, errors):
            os.close(descriptor)
    os.kill(pid, signal.SIGHUP)  # it would wait for whatever still holds the output over there
    ssh_code = usage.wait_for(pid)
    if NO_FOLDER in (log.outcome, spool.outcome):
        return failed(run.id, f"Cannot work in the folder {step.cwd} on {host}. Create it or change `cwd`.")
    carrier = spool if spool.started else log  # of the result, which is whole only once the outcome follows
    if carrier.outcome:
        return with_result(command_ended(run.id, step, int(carrier.outcome)), step, carrier.result, limit)
    if log.started or spool.started:
        message = f"The connection to {host} ended before the step did. Check there how far it got."
        return Done(Report(run.id, Reason.LOST, message))
    return failed(run.id, _not_started(host, ssh_code, log.preamble.decode(errors="replace")))


def _command(host: str, home: Path) -> tuple[list[str], int]:
    """The client's command line, and after how many seconds it gives up a silent server; 0 for never."""
    config = home / "ssh_config"
    argv = ["ssh", *(["-F", str(config)] if os.path.lexists(config) else [])]
    argv += [f"-o{option}" for option in _OPTIONS]
    numbers = _configured_numbers(argv, host)
    # Without one, ssh waits for a greeting forever. An option would override the configuration's.
    if not numbers.get("connecttimeout"):
        argv.append(f"-oConnectTimeout={_CONNECT_SECONDS}")
    silence = numbers.get("serveraliveinterval", 0) * numbers.get("serveralivecountmax", 0)
    return [*argv, "--", host, _REMOTE_COMMAND], silence


def _spawn(argv: list[str], standard: tuple[int, int, int]) -> int:
    actions = [(os.POSIX_SPAWN_DUP2, descriptor, number) for number, descriptor in enumerate(standard)]
    try:
        # It must outlast SIGTERM, to carry the request to stop and what the step writes as it cleans up.
        return os.posix_spawnp(
            "ssh", argv, os.environ, file_actions=actions, setpgroup=0, setsigmask=[signal.SIGTERM]
        )
    finally:
        for descriptor in standard:
            os.close(descriptor)


def _configured_numbers(argv: list[str], host: str) -> dict[str, int]:
    with suppress(OSError, subprocess.TimeoutExpired):
        settings = subprocess.run(
            [*argv, "-G", "--", host], stdin=subprocess.DEVNULL, capture_output=True, timeout=_CONNECT_SECONDS
        ).stdout
        found = re.findall(rb"^(\w+) (\d+)$", settings, re.MULTILINE)
        return {name.decode(): int(number) for name, number in found}
    return {}


@contextmanager
def _heartbeats(to_ssh: int, silence: int) -> Iterator[threading.Event]:
    """They begin when the event is set. From a thread, since passing output on may block for long."""
    may_begin, ended = threading.Event(), threading.Event()

    def beat() -> None:
        while silence and not ended.wait(silence / _BEATS):
            with suppress(OSError):
                if may_begin.is_set():
                    os.write(to_ssh, b"\n")

    thread = threading.Thread(target=beat)
    thread.start()
    try:
        yield may_begin
    finally:
        ended.set()
        thread.join()


def _exchange(
    text: bytes, to_ssh: int, relays: dict[int, Relay], run: CurrentRun, sent_all: threading.Event
) -> None:
    """Send the script and pass the output on, until the step or the connection has ended."""
    os.set_blocking(to_ssh, False)
    unsent, stopping = memoryview(text), False
    while relays:
        if run.signalled and not stopping:
            if not any(relay.started for relay in relays.values()):
                return
            unsent, stopping = memoryview(b"stop\n"), True
        readable, writable, _ = select.select(relays, [to_ssh] if unsent else [], [], 0.1)
        if writable:
            sent = len(unsent)
            with suppress(BrokenPipeError):  # ssh says why
                sent = os.write(to_ssh, unsent)
            if not (unsent := unsent[sent:]):
                sent_all.set()
        for descriptor in readable:
            data = os.read(descriptor, 65536)
            relays[descriptor].feed(data)
            if not data or relays[descriptor].outcome:
                del relays[descriptor]


def _not_started(host: str, ssh_code: int, said: str) -> str:
    lines = said.strip().splitlines()
    cause = lines[-1].rstrip(". ") if lines else "it gave no reason"
    if "timed out during banner exchange" in said:
        cause = "it accepted the connection, but sent no SSH greeting in time"
    if ssh_code >= 0 and ssh_code != _SSH_FAILED:
        return f"{host} did not start the step: {cause}. The account there must be allowed to run `sh`."
    advice = next((advice for sign, advice in _ADVICE.items() if sign in said), f"Try: ssh {host} true")
    return f"Cannot connect to {host}, so the step did not start: {cause}. {advice}"
