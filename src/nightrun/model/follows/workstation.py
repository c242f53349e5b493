"""The [workstations] settings: the systems whose events this one follows, raises and commits."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Literal

from msgspec import Struct

from nightrun.model.errors import Problem, did_you_mean
from nightrun.model.follows.sap_options import LOCAL, WORKSTATION_NAME
from nightrun.model.step import Secret
from nightrun.model.web import is_loopback

_URL = r"(https?)://(\[[0-9A-Fa-f:.]+\]|[\w.-]+)(:\d{1,5})?(/[\w./~-]*)?"


class Workstation(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    url: str | None = None
    token: str | Secret | None = None
    ca_file: str | None = None
    commit_dependency: bool | Literal["on", "off"] = False
    xbpversion: Literal[2, 3] = 2
    # What sapevt knows it by.
    sid: str | None = None
    nr: str | int | None = None

    @property
    def commits(self) -> bool:
        return self.commit_dependency in (True, "on")

    @property
    def has_history(self) -> bool:
        return self.xbpversion == 3


def with_local(workstations: Mapping[str, Workstation]) -> dict[str, Workstation]:
    """LOCAL needs no settings."""
    return {LOCAL: Workstation(), **workstations}


def unknown_workstation(name: str, known: Collection[str]) -> str:
    advice = did_you_mean(name, known) or " Add it under [workstations] in nightrun.toml."
    return f"there is no workstation {name[:80]!r}.{advice}"


def system_number(text: str | int) -> int | None:
    return int(text) if re.fullmatch(r"[0-9]{1,2}", str(text)) else None


def check_workstations(workstations: Mapping[str, Workstation]) -> Iterator[Problem]:
    for name, workstation in workstations.items():
        for key, cause in _causes(name, workstation):
            yield Problem(("workstations", name, *key.split()), f"workstation {name!r} {cause}")


def _causes(name: str, workstation: Workstation) -> Iterator[tuple[str, str]]:
    """No value is repeated in them, since a token may stand in the wrong place."""
    if not re.fullmatch(WORKSTATION_NAME, name):
        yield "", "needs another name: a letter, then up to 63 letters, digits, '-' or '_'."
    if workstation.sid is not None and not re.fullmatch(WORKSTATION_NAME, workstation.sid):
        yield "sid", "needs a 'sid' such as \"C11\"."
    if workstation.nr is not None and system_number(workstation.nr) is None:
        yield "nr", 'needs an \'nr\' from "00" to "99".'
    if name == LOCAL:
        for key in ("url", "token", "ca_file"):
            if getattr(workstation, key) is not None:
                yield key, f"is this system, so it takes no '{key}'."
        return
    url, token = re.fullmatch(_URL, workstation.url or "", re.ASCII), workstation.token
    if not url:
        cause = "needs a 'url' such as https://erp.example.com:8432, without a user or a query."
        yield "url" * (workstation.url is not None), cause
    elif url[1] == "http" and not is_loopback(url[2].strip("[]")):
        yield "url", "would get its token in the clear. Use https://."
    if not (token.strip() if isinstance(token, str) else token):
        yield "", """needs a 'token', such as {from_env = "ERP_TOKEN"}."""
    elif isinstance(token, Secret) and not token.has_one_source:
        yield "token", "needs exactly one of 'from_env' and 'from_file' for its token."
