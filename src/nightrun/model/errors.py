"""What users are told when something cannot be done: the place, the cause and the way out."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from nightrun.model import limits

# It ends each entry of the server's log about an error that nightrun has worked around, but did not expect.
UNFORESEEN = "This is a fault in nightrun or in its stored data."


class NightrunError(Exception):
    """An error whose message is complete, so that no traceback is needed."""


class BadInput(NightrunError, ValueError):
    """A file, parameter or setting is wrong. Nothing was changed."""


class NotFound(BadInput):
    """There is no run, job or program of that number or name."""


class Refused(NightrunError):
    """The request is well formed, but the state of things does not allow it."""


class Unauthenticated(Refused):
    """Nobody is known by that token or password."""


class TooManyAttempts(Unauthenticated):
    """Logins are turned away for a while after several have failed."""


class Forbidden(Refused):
    """The user's role or job patterns do not allow it."""


class Unavailable(NightrunError):
    """The database is unreachable, busy or full. The same request may succeed later."""


class Skip(Exception):
    """A program raises it when there is nothing to do. Its run ends `cancelled/skipped`, with this message."""


KeyPath = tuple[str | int, ...]


class Problem(NamedTuple):
    """A fault in a definition, at a path of keys and indexes that a file reader can turn into a line."""

    path: KeyPath
    cause: str


def attempt(path: KeyPath, check: Callable[..., object], *arguments: object) -> list[Problem]:
    """The BadInput that a check raises, as a problem at that path."""
    try:
        check(*arguments)
    except BadInput as error:
        return [Problem(path, str(error))]
    return []


def under(path: KeyPath, problems: Iterable[Problem]) -> list[Problem]:
    return [Problem((*path, *problem.path), problem.cause) for problem in problems]


def refuse_all(messages: Sequence[str], error: type[NightrunError] = BadInput) -> None:
    """Raise the first few messages as one error, if there are any."""
    if messages:
        more = ["And more errors after these."] if len(messages) > limits.PROBLEMS_SHOWN else []
        raise error("\n".join([*messages[: limits.PROBLEMS_SHOWN], *more]))


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing if no known word is close."""
    from difflib import get_close_matches

    by_lower_case = {name.lower(): name for name in known}
    close = get_close_matches(word.lower(), by_lower_case, n=1)
    return f" Did you mean '{by_lower_case[close[0]]}'?" if close else ""
