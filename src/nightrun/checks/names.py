"""What is wrong with a name or a change of name, and with text that no database can store."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from msgspec import Struct, json, structs

from nightrun.model import limits
from nightrun.model.errors import KeyPath, Problem
from nightrun.model.job import Job
from nightrun.model.mode import Mode
from nightrun.model.parallel import Parallel
from nightrun.model.state import GROUP, TARGET

_NO_SLASH = "{}'s name cannot hold '/'. Use '-' or '.' instead."
_FOLDERS = (".", "..")
_TARGET = re.compile(TARGET)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_NOT_TEXT = re.compile(r"[\x00\ud800-\udfff]")


def check_name(name: str, what: str) -> str | None:
    """Why this cannot be the name of anything, such as "a lock", if it cannot."""
    if not name.strip():
        return f"{what}'s name cannot be empty."
    if len(name) > limits.NAME_LENGTH:
        return f"{what}'s name has at most {limits.NAME_LENGTH} characters, not {len(name)}."
    if _CONTROL.search(name) or _NOT_TEXT.search(name):
        return f"{what}'s name cannot hold control characters."
    if name != name.strip():
        return f"{what}'s name cannot begin or end with a space."
    return None


def check_job_name(name: str) -> str | None:
    """Why this cannot be a job's name, if it cannot."""
    if cause := check_name(name, "a job"):
        return cause
    if "/" in name:
        return _NO_SLASH.format("a job")
    if name in _FOLDERS:
        return f"a job's name cannot be {name!r}, because no web address can hold that. Add a letter."
    if name.isdigit():
        return "a job's name cannot be all digits, because that means a run's number. Add a letter."
    return None


def check_member_name(name: str) -> str | None:
    return check_name(name, "a member") or (_NO_SLASH.format("a member") if "/" in name else None)


def unstorable_text(value: object, path: KeyPath) -> Iterator[Problem]:
    with suppress(ValueError, TypeError, OverflowError, RecursionError):
        if rb"\u0000" not in json.encode(value):  # which spares nearly all definitions the walk
            return
    yield from _unstorable(value, path)


def _unstorable(value: object, path: KeyPath) -> Iterator[Problem]:
    if isinstance(value, str):
        if found := _NOT_TEXT.search(value):
            what = "a NUL character" if found[0] == "\0" else "bytes that are not UTF-8"
            key = next(part for part in reversed(path) if isinstance(part, str))
            yield Problem(path, f"{key!r} holds {what}, which cannot be stored.")
    elif isinstance(value, Struct):
        for key, item in zip(value.__struct_encode_fields__, structs.astuple(value), strict=True):
            if item:
                yield from _unstorable(item, (*path, key))
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _unstorable(key, (*path, key))
            yield from _unstorable(item, (*path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _unstorable(item, (*path, index))


def check_target(job: Job | Mode | Parallel) -> Iterator[Problem]:
    if job.target is not None and not _TARGET.fullmatch(job.target):
        cause = f"'target' must be an instance's name or {GROUP}NAME, of letters, digits, '_', '.' and '-'."
        yield Problem(("target",), cause)


def check_renames(given: Mapping[str, Job], applied: Mapping[str, Job]) -> Iterator[tuple[str, Problem]]:
    """Each with the name of the given job that it is about."""
    heirs: dict[str, str] = {}
    for name, job in given.items():
        old = job.renamed_from
        if old is None or (name in applied and applied[name].renamed_from == old):
            continue
        misnamed = None if old in _FOLDERS else check_job_name(old)  # earlier releases stored such names
        if cause := misnamed or _conflict(name, old, given, applied, heirs.setdefault(old, name)):
            yield name, Problem(("renamed_from",), cause)


def _conflict(
    name: str, old: str, given: Mapping[str, Job], applied: Mapping[str, Job], heir: str
) -> str | None:
    if old == name:
        return "'renamed_from' is the job's own name. Write the name that it had before, or leave it out."
    if heir != name:
        return f"job {heir!r} is renamed from {old!r} too, and only one can take its place. Keep one."
    if old in applied and name in applied:
        return (
            f"both {old!r} and {name!r} are applied, so one cannot become the other. "
            f"Remove {name!r} first, or leave 'renamed_from' out."
        )
    if old in applied and old in given:
        return (
            f"job {old!r} is still in the files. Take it out. "
            "To give its name to another job, do that in a later apply."
        )
    return None
