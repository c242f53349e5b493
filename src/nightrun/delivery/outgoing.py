"""What a transport is handed, and how it says that it could not deliver."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from nightrun.delivery.tracking import Tracked
from nightrun.model.errors import BadInput
from nightrun.model.step import Secret
from nightrun.model.text import printable
from nightrun.secrets.values import read_secret

TIMEOUT_SECONDS = 30
_SUBJECT_LENGTH = 250


class File(NamedTuple):
    name: str
    data: bytes


class Outgoing(NamedTuple):
    envelope: Tracked
    token: str
    body: str
    files: Sequence[File] = ()
    facts: dict[str, Any] | None = None  # of an alert, for a webhook

    @property
    def subject(self) -> str:
        # `=?` would begin an encoded word, which can hold a line break again.
        return printable(self.envelope.subject[:_SUBJECT_LENGTH]).replace("=?", "= ?")


class NotDelivered(Exception):
    """`final`: trying again cannot help. `accepted` are the addresses that have it all the same.

    `wait` is how many seconds the other side wants to be left alone.
    """

    def __init__(
        self, cause: str, *, final: bool = False, accepted: Sequence[str] = (), wait: float = 0
    ) -> None:
        super().__init__(cause)
        self.final, self.accepted, self.wait = final, accepted, wait


def reveal(place: str, value: str | Secret, home: Path) -> str:
    try:
        return value if isinstance(value, str) else read_secret(place, value, home)
    except BadInput as error:
        raise NotDelivered(str(error)) from None
