"""The options with which other schedulers name an SAP event: -evtid, -evtpar and -commit."""

import re
import shlex
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

from nightrun.model.errors import BadInput, did_you_mean
from nightrun.model.event import FOLLOWS, check_event

LOCAL = "LOCAL"
WORKSTATION_NAME = r"[A-Za-z][A-Za-z0-9_-]{0,63}"
_LENGTH = 500
_FLAG = "-commit"
_FOLLOWS = re.compile(rf'({WORKSTATION_NAME})::"(.*)"')


class Dependency(NamedTuple):
    name: str
    param: str | None
    commit: bool


class Follows(NamedTuple):
    workstation: str
    event: Dependency


def read_follows(text: str) -> Follows:
    found = _FOLLOWS.fullmatch(text.strip())
    if not found:
        raise BadInput(
            """write it like SAPWS::"-evtid NAME -evtpar PARAM -commit", with the double quotes."""
        )
    return Follows(found[1], read_dependency(found[2]))


def awaits_of(follows: Follows) -> str:
    """What a run awaits. It leaves out spacing and -commit, so that a change to those repeats no raise."""
    name, param, _ = follows.event
    options = f"-evtid '{name}'" + (f" -evtpar '{param}'" if param else "")
    return f'{FOLLOWS}{follows.workstation}::"{options}"'


@lru_cache(maxsize=10_000)
def followed_by(awaits: str) -> Follows:
    return read_follows(awaits.removeprefix(FOLLOWS))


def read_dependency(text: str) -> Dependency:
    return dependency_of(read_options(text, ("-evtid", "-evtpar", _FLAG)))


def dependency_of(options: dict[str, str]) -> Dependency:
    if "-evtid" not in options:
        raise BadInput("-evtid is missing. Name the event: -evtid NAME")
    if options.get("-evtpar") == "":
        raise BadInput("-evtpar is empty. Leave it out to mean every parameter.")
    check_event(options["-evtid"], options.get("-evtpar"))
    return Dependency(options["-evtid"], options.get("-evtpar"), _FLAG in options)


def read_options(given: str | Sequence[str], known: Collection[str]) -> dict[str, str]:
    """From one line, or from the words that a shell has made of it."""
    words, options = iter(_words(given) if isinstance(given, str) else given), {}
    for word in words:
        if word not in known:
            advice = did_you_mean(word, known) or " Put a value with blanks between single quotes."
            raise BadInput(f"{word!r} is none of {', '.join(known)}.{advice}")
        if word in options:
            raise BadInput(f"{word} is given twice. Keep one.")
        value = "" if word == _FLAG else next(words, None)
        if value is None or value in known:
            raise BadInput(f"{word} has no value. Write one after it.")
        options[word] = value
    return options


def _words(text: str) -> list[str]:
    if len(text) > _LENGTH or not text.isprintable():
        raise BadInput(f"the options must be one line of at most {_LENGTH} characters.")
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.quotes, lexer.escape, lexer.commenters = True, "'", "", ""
    try:
        return list(lexer)
    except ValueError:
        raise BadInput("a single quote is not closed. Add the second one.") from None
