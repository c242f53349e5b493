"""One container, in a thread of its own: pull, run, read its output, and tell how it ended."""

import math
import os
import re
import selectors
import stat
import subprocess
import threading
from contextlib import suppress
from typing import Any

from nightrun.engines import End, Launch, Setup, State
from nightrun.engines.container.client import Client, sentence
from nightrun.engines.container.options import Options
from nightrun.engines.container.watchdog import Watchdog
from nightrun.model.errors import BadInput, NightrunError
from nightrun.model.limits import MIB

RESULT_BYTES = MIB
_HELD_BYTES = MIB  # then the step waits until its output is taken
_CAUSE_BYTES = 4096
_POLL_SECONDS = 0.2
_RETRY_SECONDS = 1.0

_NO_IMAGE = re.compile(rb"image not known|no such image", re.IGNORECASE)
_NO_INIT = re.compile(rb"init binary")
_AWAY = re.compile(rb"(cannot|failed to|unable to) connect to (the docker|podman)", re.IGNORECASE)
# The init process starts the program, so only its last words tell a missing one from one that failed.
_NOT_EXECUTED = re.compile(
    rb"^(?:ERROR \(catatonit:\d+\): failed to exec pid1|\[FATAL tini \(\d+\)\] exec .* failed): (.+)$",
    re.MULTILINE,
)


class Step:
    def __init__(self, launch: Launch, client: Client, watchdog: Watchdog, setup: Setup) -> None:
        self.ended = threading.Event()
        self._launch, self._client, self._watchdog, self._wake = launch, client, watchdog, setup.wake
        self._options = Options(launch, watchdog.folder / launch.name)
        self._options.write_files()
        self._stopping = threading.Event()
        self._is_abandoned = self._was_created = False
        self._room = threading.Condition()
        self._spool, self._log = bytearray(), bytearray()
        self._last_errors = b""
        self._waiting: str | None = None
        self._end: End | None = None
        threading.Thread(target=self._work, name=launch.name, daemon=True).start()

    def take(self) -> State:
        with self._room:
            state = State(
                spool=bytes(self._spool), log=bytes(self._log), waiting=self._waiting, end=self._end
            )
            self._spool.clear()
            self._log.clear()
            self._room.notify()
        return state

    def stop(self, grace: float) -> None:
        self._stopping.set()
        if not self.ended.is_set():
            threading.Thread(target=self._stop, args=[math.ceil(grace)], daemon=True).start()

    def abandon(self) -> None:
        """End it at once. Nobody takes its output any more."""
        if not self._is_abandoned:
            self._is_abandoned = True
            self.take()
            self.stop(0)

    def _stop(self, grace: int) -> None:
        # Repeated, since it does nothing to a container that is still being created.
        while not self.ended.is_set():
            with suppress(NightrunError):
                self._client.stop(self._launch.name, grace)
            self.ended.wait(_POLL_SECONDS)

    def _work(self) -> None:
        end = End(reason="lost", message="nightrun could not follow its container.")
        try:
            end = self._run_when_possible()
        except BadInput as error:
            end = End(reason="error", message=str(error))
        except (OSError, ValueError) as error:
            end = End(reason="error", message=f"The container could not be started: {error}.")
        finally:
            self._end = end
            self.ended.set()
            self._wake()

    def _run_when_possible(self) -> End:
        """It is tried again only if no container was created."""
        client, pull = self._client, self._client.settings.pull
        if pull == "always":
            self._pull()
        while not self._stopping.is_set():
            with_init = client.has_init
            code = self._run(with_init)
            if self._was_created or not 0 < code < 128:
                return self._end_of(code)
            if with_init and _NO_INIT.search(self._last_errors):
                client.has_init = False
            elif _AWAY.search(self._last_errors):
                self._wait(f"{client.name} is away: {sentence(self._last_errors)}")
                self._stopping.wait(_RETRY_SECONDS)
            elif not _NO_IMAGE.search(self._last_errors):
                raise BadInput(f"{client.name} could not create the container: {sentence(self._last_errors)}")
            elif pull == "missing":
                self._pull()
                pull = "never"
            else:
                raise BadInput(f"There is no image {self._launch.image} on this machine. Pull or build it.")
        return End()

    def _pull(self) -> None:
        image = str(self._launch.image)
        while not self._stopping.is_set():
            self._wait(f"The image {image} is being pulled.")
            with self._begin(["pull", "--quiet", "--", image], stdout=subprocess.DEVNULL) as process:
                errors = None
                while errors is None and not self._stopping.is_set():
                    with suppress(subprocess.TimeoutExpired):
                        errors = process.communicate(timeout=_POLL_SECONDS)[1]
                process.kill()
            if errors is None or not process.returncode:
                return
            if not _AWAY.search(errors):
                raise BadInput(f"The image {image} could not be pulled: {sentence(errors)}")
            self._wait(f"{self._client.name} is away: {sentence(errors)}")
            self._stopping.wait(_RETRY_SECONDS)

    def _run(self, with_init: bool) -> int:
        """Without `--rm`: the result does not wait for the removal, and a failure can still be inspected."""
        client, launch, options = self._client, self._launch, self._options
        # As process 1, a program would ignore SIGTERM unless it handles it.
        words = ["run", *(["--init"] if with_init else []), *client.settings.run_options]
        words += [f"--volume={each}" for each in client.mounts]
        words += [f"--label={self._watchdog.label}", *options.words, "--", str(launch.image), *launch.argv]
        self._last_errors = b""
        with open(options.stdin or os.devnull, "rb") as stdin, self._watchdog.watching() as descriptor:
            process = self._begin(words, stdin=stdin, env=options.environment, pass_fds=[descriptor])
        with process, selectors.DefaultSelector() as streams:
            assert process.stdout
            assert process.stderr
            streams.register(process.stdout, selectors.EVENT_READ, self._spool)
            streams.register(process.stderr, selectors.EVENT_READ, self._log)
            while streams.get_map():
                ready = streams.select(None if self._was_created else _POLL_SECONDS)
                pieces = [(key, os.read(key.fd, 65536)) for key, _ in ready]
                self._notice_creation()
                for key, data in pieces:
                    if data:
                        self._keep(key.data, data)
                    else:
                        streams.unregister(key.fileobj)
        return process.returncode

    def _begin(self, words: list[str], **options: Any) -> "subprocess.Popen[bytes]":
        # In a session of its own, or Ctrl-C at the instance's terminal would reach the step.
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, **options}
        return subprocess.Popen(
            [self._client.program, *words], stderr=subprocess.PIPE, start_new_session=True, **options
        )

    def _notice_creation(self) -> None:
        with suppress(FileNotFoundError):
            if not self._was_created and self._options.id_file.stat().st_size:
                self._was_created, self._waiting = True, None

    def _keep(self, stream: bytearray, data: bytes) -> None:
        if stream is self._log:
            self._last_errors = (self._last_errors + data)[-_CAUSE_BYTES:]
            if not self._was_created:  # so these are the command's own words
                return
        with self._room:
            while len(stream) >= _HELD_BYTES and not self._is_abandoned:
                self._wake()
                self._room.wait()
            if not self._is_abandoned:
                stream += data

    def _wait(self, cause: str) -> None:
        self._waiting = cause
        self._wake()

    def _end_of(self, code: int) -> End:
        """The command gives its own failures as return codes too, so the container has the last word."""
        if code == 0:
            return self._with_result(0)
        name, program = self._client.name, self._launch.argv[0]
        state = self._state()
        if state is None:
            return End(reason="lost", message="Its container was removed.")
        if state["Status"] in ("created", "configured", "initialized"):
            cause = sentence(state.get("Error", "").encode() or self._last_errors)
            return End(reason="error", message=f"{name} could not start {program}: {cause}")
        if state["Status"] not in ("exited", "stopped", "dead"):
            while (state := self._state()) and state["Status"] in ("running", "paused", "stopping"):
                with suppress(NightrunError):
                    self._client.remove([self._launch.name])
                self.ended.wait(_POLL_SECONDS)
            return End(reason="lost", message=f"{name} ended before its container, which was then removed.")
        if state.get("OOMKilled"):
            advice = "Raise the step's `memory`." if self._launch.memory else "It has no limit of its own."
            return End(state["ExitCode"], reason="error", message=f"It ran out of memory. {advice}")
        if code in (1, 126, 127) and (found := _NOT_EXECUTED.search(self._last_errors)):
            message = f"{program} cannot be started in the image {self._launch.image}: {sentence(found[1])}"
            return End(reason="error", message=message)
        if state["ExitCode"] != code:
            self._keep(self._log, f"nightrun: {name} ended early, so output may be missing.\n".encode())
        return self._with_result(state["ExitCode"])

    def _state(self) -> dict[str, Any] | None:
        while True:
            try:
                return self._client.state(self._launch.name)
            except NightrunError as error:
                if self._is_abandoned:
                    return None
                self._wait(str(error))
                self.ended.wait(_RETRY_SECONDS)

    def _with_result(self, code: int) -> End:
        """The step may have put anything there, such as a link to a file of this machine."""
        try:
            descriptor = os.open(self._options.result, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except FileNotFoundError:
            return End(code)
        except OSError:
            pass
        else:
            try:
                if stat.S_ISREG(os.fstat(descriptor).st_mode):
                    with open(descriptor, "rb", closefd=False) as file:
                        return End(code, file.read(RESULT_BYTES + 1))
            finally:
                os.close(descriptor)
        message = (
            "Its result is no plain file that the instance can read. Write to $NIGHTRUN_RESULT directly."
        )
        return End(code, reason="error", message=message)
