"""What a step sends to another machine's shell, and how the marks in the answer are read."""

import os
from collections.abc import Iterator
from pathlib import Path
from shlex import join, quote

from nightrun.model.errors import BadInput
from nightrun.worker.parallel import keys as split_keys
from nightrun.worker.step import PreparedStep

SPOOL, LOG = 1, 2
_STARTED, NO_FOLDER = b"run", b"cwd"  # any other mark is a return code
_MARK_LENGTH = 3
_PREAMBLE_KEPT = 8192


def script(step: PreparedStep, variables: dict[str, str], tag: str) -> bytes:
    """One compound command, so that a shell which gets only a part of it runs nothing."""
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
    if step.definition.sub_job_of or step.script:
        yield "nr_files=$(mktemp -d) || exit"
        yield "trap 'rm -rf \"$nr_files\"' EXIT"
    if step.definition.sub_job_of:
        yield f'export {split_keys.VARIABLE}="$nr_files/keys"'
        yield f'printf %s {quote(split_keys.keys_text(step))} > "$nr_files/keys" || exit'
    if step.script:
        yield 'set -- "$@" "$nr_files/script"'
        yield f'printf %s {quote(step.script)} > "$nr_files/script" || exit'


class Relay:
    """Passes one stream on without its marks. What ssh or a login script writes before the step goes to the log."""

    def __init__(self, target: int, tag: str) -> None:
        self.started = False
        self.outcome = b""
        self.preamble = b""
        self._target = target
        self._sign = b"\x1e" + tag.encode()
        self._held = b""

    def feed(self, data: bytes) -> None:
        """No data means that the stream has ended."""
        rest = self._held + data
        while True:
            before, _, after = rest.partition(self._sign)
            if len(after) < _MARK_LENGTH:
                break
            self._pass_on(before)
            mark, rest = after[:_MARK_LENGTH], after[_MARK_LENGTH:]
            if mark != _STARTED:
                self.outcome = mark
                return
            self.started = True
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
