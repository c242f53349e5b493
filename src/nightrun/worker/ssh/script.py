"""What a step sends to another machine's shell, and how the marks in the answer are read."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from shlex import join, quote

from nightrun.model import limits
from nightrun.model.errors import BadInput
from nightrun.rules import result_text
from nightrun.worker.parallel import keys as split_keys
from nightrun.worker.step import PreparedStep

SPOOL, LOG = 1, 2
_STARTED, NO_FOLDER, _NO_RESULT_FILE = b"run", b"cwd", b"bad"
_RESULT = b"res"  # a line with a piece of it follows, in hexadecimal; any other mark is a return code
_RESULT_LINE = 512
_MARK_LENGTH = 3
_PREAMBLE_KEPT = 8192


def script(step: PreparedStep, variables: dict[str, str], tag: str, result_bytes: int, silence: int) -> bytes:
    """One compound command, so that a shell which gets only a part of it runs nothing.

    The step is killed after `silence` seconds without a heartbeat, unless that is 0.
    """
    if step.os_user:
        raise BadInput("`os_user` cannot go with `host`. Write `host: USER@HOST`.")
    for name in variables:
        if not (name.isascii() and name.isidentifier()):
            raise BadInput(f"Cannot set the variable {name!r} over ssh. Use only A to Z, digits and '_'.")
    folder = step.cwd or "."
    if folder.partition("/")[0] == "~":  # a login begins there
        folder = "." + folder[1:]
    exports = join(f"{name}={value}" for name, value in variables.items())
    pieces = (step.values.stdin or "").split("\0")
    writes = "; printf '\\000'; ".join(f"printf %s {quote(piece)}" for piece in pieces)
    lines = [
        "{",
        f"set -- {join(step.argv)}",
        f"nr_tag={tag}",
        f"nr_result_bytes={result_bytes}",
        f"nr_silence={silence}",
        f"nr_folder={quote(os.path.join('.', folder))}",
        f"nr_leave_running={'1' if step.written.leave_running else ''}",
        f"nr_export() {{ export {exports}; }}",
        f"nr_input() {{ {writes}; }}",
        *_files(step),
        Path(__file__).with_name("remote.sh").read_text(),
        "}\n",
    ]
    text = "\n".join(lines)
    if "\0" in text:
        raise BadInput("An argument, a variable or `cwd` holds NUL, which it cannot. Remove it.")
    return os.fsencode(text)


def _files(step: PreparedStep) -> Iterator[str]:
    yield 'nr_files=$(mktemp -d 2>/dev/null || mktemp -d "$PWD/.nightrun-XXXXXX") || exit'
    yield "trap 'rm -rf \"$nr_files\"' EXIT"
    yield f'export {result_text.VARIABLE}="$nr_files/result"'
    yield '(umask 077 && : > "$nr_files/result") || exit'
    if step.definition.sub_job_of:
        yield f'export {split_keys.VARIABLE}="$nr_files/keys"'
        yield f'printf %s {quote(split_keys.keys_text(step))} > "$nr_files/keys" || exit'
    if step.script:
        yield 'set -- "$@" "$nr_files/script"'
        yield f'printf %s {quote(step.script)} > "$nr_files/script" || exit'


class Relay:
    """Passes one stream on without its marks. What ssh or a login script writes before the step goes to the log."""

    def __init__(self, target: int, tag: str, result_bytes: int = limits.RESULT_BYTES) -> None:
        self.started = False
        self.outcome = b""
        self.preamble = b""
        self._target = target
        self._sign = b"\x1e" + tag.encode()
        self._held = b""
        self._digits, self._most_digits = bytearray(), 2 * result_bytes
        self._has_result_file = True

    def result(self) -> bytes:
        if self._has_result_file:
            with suppress(ValueError):
                return bytes.fromhex(self._digits[: self._most_digits].decode())
        raise BadInput(result_text.NOT_A_FILE)

    def feed(self, data: bytes) -> None:
        """No data means that the stream has ended."""
        rest = self._held + data
        while True:
            before, _, after = rest.partition(self._sign)
            if len(after) < _MARK_LENGTH:
                break
            self._pass_on(before)
            mark, rest = after[:_MARK_LENGTH], after[_MARK_LENGTH:]
            if mark == _RESULT:
                if data and b"\n" not in rest and len(rest) < _RESULT_LINE:
                    self._held = self._sign + after
                    return
                digits, _, rest = rest.partition(b"\n")
                if len(self._digits) < self._most_digits:
                    self._digits += digits
            elif mark == _NO_RESULT_FILE:
                self._has_result_file = False
            elif mark == _STARTED:
                self.started = True
            else:
                self.outcome = mark
                return
        cut = rest.rfind(self._sign[:1], -len(self._sign) - _MARK_LENGTH)
        if not data or cut < 0 or not self._sign.startswith(rest[cut : cut + len(self._sign)]):
            cut = len(rest)
        self._pass_on(rest[:cut])
        self._held = rest[cut:]

    def _pass_on(self, data: bytes) -> None:
        if not self.started:
            self.preamble = (self.preamble + data)[-_PREAMBLE_KEPT:]
        while data:
            data = data[os.write(self._target if self.started else LOG, data) :]
