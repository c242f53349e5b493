"""The workstations of nightrun.toml, and their tokens."""

from contextlib import suppress

from nightrun.home import SETTINGS_FILE, Home
from nightrun.model.errors import BadInput
from nightrun.model.follows.workstation import Workstation, unknown_workstation, with_local
from nightrun.secrets.values import read_secret


def workstation_of(home: Home, name: str) -> Workstation:
    known = with_local(home.settings.workstations)
    if name not in known:
        raise BadInput(f"{home.path / SETTINGS_FILE}: {unknown_workstation(name, known)}")
    return known[name]


def tokens(home: Home) -> list[str]:
    """Those that can be read now."""
    found = []
    for name in home.settings.workstations:
        with suppress(BadInput):
            found.append(token_of(home, name))
    return [token for token in found if token]


def token_of(home: Home, name: str) -> str:
    token = workstation_of(home, name).token or ""
    return (token if isinstance(token, str) else read_secret("token", token, home.path)).strip()
