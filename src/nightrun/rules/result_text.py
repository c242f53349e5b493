"""Read what a command has written to $NIGHTRUN_RESULT."""

import re
from collections.abc import Sequence

from msgspec import DecodeError, json

from nightrun.model.errors import BadInput
from nightrun.model.values import to_json
from nightrun.rules.masking import Secrets

VARIABLE = "NIGHTRUN_RESULT"
NOT_A_FILE = (
    f"${VARIABLE} is no longer a plain file that the step's user owns and can read. "
    "Write into it, and put no link or folder in its place."
)
_LINE = r"([^\W\d][\w-]*)[ \t]*=(.*)"


def parse_result(data: bytes, limit: int, secrets: Sequence[str] = ()) -> str | None:
    """The result as JSON. No message quotes the text, since a part of a secret would not be masked."""
    if len(data) > limit:
        raise BadInput(
            f"${VARIABLE} holds more than the {limit:,} bytes that a result may have. "
            "Write the data to a file, and give its path as the result."
        )
    try:
        text = data.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        number = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"Line {number} of ${VARIABLE} is not UTF-8. Convert it, as with iconv.") from None
    if not text.strip():
        return None
    try:
        value = json.decode(text)
    except (DecodeError, RecursionError) as error:
        if text.lstrip().startswith(("{", "[", '"')):
            cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
            raise BadInput(
                f"${VARIABLE} cannot be read: {cause}. Write one JSON value, or only NAME=value lines."
            ) from None
        # First, since a secret would not be recognised once it is trimmed, or split at its '='.
        value = _lines(Secrets(secrets).mask_text(text) if any(secrets) else text) or None
    return None if value is None else to_json(value, f"The result in ${VARIABLE}", limit)


def _lines(text: str) -> dict[str, str]:
    values = {}
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if found := re.fullmatch(_LINE, line):
            values[found[1]] = found[2].strip()
        elif line and not line.startswith("#"):
            raise BadInput(
                f"Line {number} of ${VARIABLE} is not NAME=value. Begin each line with a name and '=', "
                "or write JSON, which can also hold a value of several lines."
            )
    return values
