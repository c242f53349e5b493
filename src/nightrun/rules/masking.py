"""Replace secrets in a run's output and report."""

import os
import re
from collections.abc import Iterable

from msgspec import json

from nightrun.model.messages import Report

MASK = "***"
_TELLING_LINE = 8
_JSON_SCALAR = re.compile(r'"(?:[^"\\]++|\\.)*"|[^\s"\[\]{}:,]+')


def forms(value: str) -> set[str]:
    """As it is, as an exception or a printed dictionary shows it, and a key file's lines one by one."""
    from json import dumps

    lines = (line.strip() for line in value.splitlines())
    escaped = (repr(value)[1:-1], repr(os.fsencode(value))[2:-1], dumps(value)[1:-1])
    return {value, *escaped, *(line for line in lines if len(line) >= _TELLING_LINE)}


class Secrets:
    def __init__(self, values: Iterable[str]) -> None:
        self.values = values = set(values)
        # Longest first, so that a secret that begins with another is masked whole.
        texts = sorted({form for value in values if value for form in forms(value)}, key=len, reverse=True)
        self._in_text = re.compile("|".join(map(re.escape, texts)))
        self._encoded = [os.fsencode(text) for text in texts]
        self._in_bytes = re.compile(b"|".join(map(re.escape, self._encoded)))

    def mask_piece(self, data: bytes) -> tuple[bytes, bytes]:
        """What can be shown now, masked, and the end that must wait because a secret may start there."""
        pieces = []
        position, cut = 0, self._undecided(data, 0)
        # Most output holds none, which plain searches show far sooner than the pattern.
        for match in self._in_bytes.finditer(data) if any(map(data.__contains__, self._encoded)) else ():
            if match.start() >= cut:
                break
            pieces.append(data[position : match.start()])
            position = match.end()
            if position > cut:
                cut = self._undecided(data, position)
        return MASK.encode().join([*pieces, data[position:cut]]), data[cut:]

    def mask_bytes(self, data: bytes) -> bytes:
        return self._in_bytes.sub(MASK.encode(), data)

    def mask_text(self, text: str) -> str:
        return self._in_text.sub(MASK, text)

    def mask_report(self, report: Report) -> None:
        if report.message:
            report.message = self.mask_text(report.message)
        if report.dump:
            report.dump = self.mask_text(report.dump)
        if report.result and ("\\" in report.result or self._in_text.search(report.result)):
            report.result = _JSON_SCALAR.sub(self._mask_scalar, report.result)

    def _mask_scalar(self, match: re.Match[str]) -> str:
        """One value at a time, so that the result stays JSON and escapes hide nothing."""
        token = match[0]
        masked, count = self._in_text.subn(MASK, json.decode(token) if token[0] == '"' else token)
        return json.encode(masked).decode() if count else token

    def _undecided(self, data: bytes, start: int) -> int:
        """The first position from which the rest of the data is the beginning of a secret."""
        cut = len(data)
        for secret in self._encoded:
            position = data.find(secret[0], max(start, len(data) - len(secret) + 1), cut)
            while position >= 0 and not secret.startswith(data[position:]):
                position = data.find(secret[0], position + 1, cut)
            if position >= 0:
                cut = position
        return cut
