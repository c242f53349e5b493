"""Reading programs' signatures in throwaway processes, so that users' code cannot harm the caller."""

import os
import signal
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, json

from nightrun.model.limits import IMPORT_SECONDS
from nightrun.model.signature import Signature
from nightrun.programs.lending import python_command
from nightrun.programs.startup import names_of, startup_variables

if TYPE_CHECKING:
    from subprocess import Popen

Answers = dict[str, Signature | str]

# The inspector's first line. What comes before it is from an interpreter that is starting, or failing to.
READY = b"nightrun inspector"


class Request(Struct):
    names: list[str]
    env: dict[bytes, bytes]
    folder: bytes
    are_libraries: bool = False  # those that can be imported get an empty answer
    code: bytes | None = None  # the folder that takes the home's place


class Reply(Struct):
    """One for each name. The exit code of the process that imported them follows the last."""

    name: str
    answer: Signature | str
    raised: bool = False


class ModuleFault(str):
    """A cause that lies in what a module did on import, and so may depend on its variables or its folder."""


def library_faults(home: Path, names: Iterable[str]) -> dict[str, str]:
    """Those of the libraries of `preload` that cannot be imported, each with the cause."""
    with closing(Inspector(home)) as inspector:
        answers = inspector.inspect(names, {}, home, are_libraries=True)
    return {name: str(cause) for name, cause in answers.items() if cause}


class Inspector:
    """An interpreter that serves each request in a clean fork. It starts anew for other start-up variables."""

    def __init__(self, home: Path, python: str | None = None, *, seconds: float = IMPORT_SECONDS) -> None:
        """Each import may take `seconds`."""
        self._home, self._python, self._seconds = home.absolute(), python or sys.executable, seconds
        self._process: Popen[bytes] | None = None
        self._lines: Iterator[bytes] = iter(())
        self._unfit: str | None = None  # why the interpreter does not start
        self._startup: tuple[dict[bytes, bytes], Path] = {}, self._home

    def inspect(
        self,
        names: Iterable[str],
        env: Mapping[str, str],
        folder: Path,
        *,
        are_libraries: bool = False,
        code: str | None = None,
    ) -> Answers:
        """Each program's signature, or the cause why it cannot be loaded."""
        wanted = list(dict.fromkeys(names))
        variables = {os.fsencode(name): os.fsencode(value) for name, value in env.items()}
        read_at_start = startup_variables(env)
        if (startup := (read_at_start, folder if read_at_start else self._home)) != self._startup:
            self.close()
            self._startup, self._unfit = startup, None
        answers: Answers = {}
        # A module that ends or blocks the process costs the others only a new one.
        while waiting := [name for name in wanted if name not in answers]:
            if not (self._process or self._unfit):
                self._unfit = self._start()
            if self._unfit:
                answers |= dict.fromkeys(waiting, self._unfit)
            else:
                place, release = os.fsencode(folder.absolute()), os.fsencode(code) if code else None
                answers |= self._ask(Request(waiting, variables, place, are_libraries, release))
        return {name: answers[name] for name in wanted}

    def close(self) -> int:
        """Gives the interpreter's exit code."""
        process, self._process = self._process, None
        if not process:
            return 0
        # The whole group, for what an import may have started.
        with process, suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        return process.returncode

    def _start(self) -> str | None:
        import subprocess

        variables, folder = self._startup
        is_elsewhere = folder != self._home and os.sep in self._python  # a path counts from the home
        python = self._home / self._python if is_elsewhere else self._python
        command, environment = python_command(
            str(python), "nightrun.programs.inspector", variables, is_own=python == sys.executable
        )
        try:
            self._process = subprocess.Popen(
                [*command, self._home, str(self._seconds)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                bufsize=0,
                cwd=folder,
                env=environment,
                start_new_session=True,
            )
        except OSError as error:
            return f"Python cannot be started: {error.filename}: {error.strerror}."
        except ValueError:
            return f"Python cannot be started: one of {names_of(variables)} holds NUL."
        assert self._process.stdout
        self._lines, last_line = _lines(self._process.stdout.fileno(), self._seconds), b""
        try:
            for line in self._lines:
                if line == READY:
                    return None
                # Python follows the line that tells its fatal error with others about its own state.
                last_line = last_line if last_line.startswith(b"Fatal") else line or last_line
            ending = _ending(self.close())
        except TimeoutError:
            ending = self._give_up()
        said = last_line.decode(errors="replace") or f"its start {ending}"
        if variables:
            return ModuleFault(
                f"{self._python} cannot load programs with {names_of(variables)} as in `env`: {said}"
            )
        return f"{self._python} cannot load programs: {said.rstrip('.')}."

    def _ask(self, request: Request) -> Answers:
        assert self._process
        assert self._process.stdin
        unsent = json.encode(request) + b"\n"
        with suppress(BrokenPipeError):
            while unsent:
                unsent = unsent[self._process.stdin.write(unsent) :]
        answers: Answers = {}
        try:
            for line in self._lines:
                if isinstance(reply := json.decode(line, type=Reply | int), int):
                    ending = _ending(reply)
                    break
                answers[reply.name] = ModuleFault(reply.answer) if reply.raised else reply.answer
            else:
                ending = _ending(self.close())
        except TimeoutError:
            ending = self._give_up()
        if request.are_libraries:
            unanswered = [name for name in request.names if name not in answers]
            return answers | dict.fromkeys(unanswered[:1], f"its import {ending}")
        left = [(name, name.partition(":")[0]) for name in request.names if name not in answers]
        return answers | {
            name: ModuleFault(
                f"program '{name}' cannot be imported: the import of module '{module}' {ending}. "
                "Move its work into a function, or under if __name__ == '__main__'."
            )
            for name, module in left
            if module == left[0][1]
        }

    def _give_up(self) -> str:
        self.close()
        return f"did not finish within {self._seconds:g} s"


def _ending(code: int) -> str:
    if code < 0:
        return f"ended the process with signal {-code} ({signal.strsignal(-code)})"
    return f"ended the process with exit code {code}"


def _lines(pipe: int, seconds: float) -> Iterator[bytes]:
    import select

    rest, waiting = b"", select.poll()
    waiting.register(pipe, select.POLLIN)
    while waiting.poll(seconds * 1000):
        if not (data := os.read(pipe, 1 << 16)):
            return
        *lines, rest = (rest + data).split(b"\n")
        yield from lines
    raise TimeoutError
