"""Refuse to store a secret that a step hands over: it would be shown in clear to whoever may read the run."""

import os
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from msgspec import json

from nightrun.home import Home
from nightrun.model.errors import BadInput
from nightrun.operations.call import Call
from nightrun.secrets import secret_variables, step_secrets
from nightrun.store.database import Database

# These name what is there already, or are stored only as a hash. A file has a check of its own.
_NOT_SEARCHED = frozenset(
    {
        *("program", "command", "variant", "job", "tree", "activity", "after", "number"),
        *("password", "current", "new", "file"),
    }
)

_PASS_NO_VALUE = (
    "Leave it out, and read it from os.environ where it is needed: a child inherits this step's `env` unless "
    "it is detached, and any job or activity can name the secret in its own `env`."
)


def own_secrets(database: Database, home: Home | None) -> list[str]:
    """nightrun's own: of the database, the workstations, and the settings' variables."""
    from nightrun.operations.workstations import tokens

    if home is None:
        return list(database.secrets)
    values = (os.getenv(name, "") for name in sorted(secret_variables.of_settings(home.settings)))
    return [*database.secrets, *tokens(home), *(value for value in values if value.strip())]


def refuse_in_arguments(call: Call | None, function: str, given: Mapping[str, Any]) -> None:
    """Does nothing outside a step. There is no `call` if the operation goes to a server."""
    if finder := _finder(call):
        for name, value in given.items():
            names_a_run = name == "run" and isinstance(value, str | int)
            if name not in _NOT_SEARCHED and not names_a_run:
                _refuse(finder, f"{function}(): '{name}'", value)


def refuse_in(call: Call, what: str, value: object) -> None:
    if finder := _finder(call):
        _refuse(finder, what, value)


def refuse_in_json(call: Call, what: str, texts: list[str]) -> None:
    if finder := _finder(call):
        _refuse(finder, what, json.decode(f"[{','.join(texts)}]"))


def refuse_in_attachment(call: Call | None, name: str, data: bytes) -> None:
    """Masking would change the file without a word, and break one that is not text."""
    if (finder := _finder(call)) and (called := finder.find_in_file(data)):
        raise BadInput(
            f"attach(): {name!r} holds {called}, which all who may read the run could download. "
            "Leave it out of the file, or give it as a plain `env` value if it is no secret."
        )


def _refuse(finder: step_secrets.Finder, what: str, value: object) -> None:
    if called := finder.find(value):
        raise BadInput(f"{what} holds {called}, which would be stored and shown in clear. {_PASS_NO_VALUE}")


def _finder(call: Call | None) -> step_secrets.Finder | None:
    secrets = step_secrets.of_this_process()
    if secrets is None:
        return None
    if call:
        if own_secrets not in call.cache:
            # A password that is also the user's or the database's name is shown with the address anyway.
            hidden = (
                each for each in own_secrets(call.database, call.home) if each not in call.database.label
            )
            call.cache[own_secrets] = dict.fromkeys(hidden, "a password or token of nightrun's settings")
        secrets = call.cache[own_secrets] | secrets
    return _cached_finder(tuple(secrets.items())) if secrets else None


@lru_cache(maxsize=1)
def _cached_finder(secrets: tuple[tuple[str, str], ...]) -> step_secrets.Finder:
    return step_secrets.Finder(dict(secrets))
