"""A PostgreSQL URL, taken apart so that its password stays out of every message."""

import os
import re
from urllib.parse import unquote

from psycopg import Error, pq
from psycopg.conninfo import conninfo_to_dict

from nightrun.model.errors import BadInput, did_you_mean
from nightrun.secrets.values import DATABASE, with_masked_password, withheld

# With a bare @ or / in a password, libpq takes the rest of it for the host or the database's name.
_URL = re.compile(r"postgres(?:ql)?://(?:[^@/]*@)?[^@?\0]*(?:\?[^\0]*)?")
_DEFAULTS = {
    "fallback_application_name": "nightrun",
    "keepalives_idle": "20",
    "keepalives_interval": "5",
    "keepalives_count": "3",
}


class Address:
    def __init__(self, url: str) -> None:
        url = _unmasked(url)
        given = _parse(url)
        if given is None:
            _refuse_unknown_option(url)
            raise BadInput(
                "The database URL is malformed. Its form is postgresql://USER:PASSWORD@HOST:PORT/NAME. "
                "In a password, write @ as %40, / as %2F, % as %25 and a blank as %20."
            )
        if not ("password" in given or "PGPASSWORD" in os.environ) and (password := withheld("PGPASSWORD")):
            given["password"] = password
        self.options = {**_DEFAULTS, **given, "client_encoding": "UTF8"}
        user, host, port, name = (given.get(key, "") for key in ("user", "host", "port", "dbname"))
        self.label = f"postgresql://{user and user + '@'}{host}{port and ':' + port}/{name}"
        passwords = {given.get("password"), given.get("sslpassword"), os.environ.get("PGPASSWORD")} - {""}
        as_written = re.findall(r"://[^:@/]*:([^@/]+)@", url) + re.findall(r"password=([^&]+)", url)
        self.secrets = sorted(
            {*filter(None, passwords), *(text for text in as_written if unquote(text) in passwords)}
        )


def _unmasked(url: str) -> str:
    """A step has $NIGHTRUN_DATABASE with *** for its password."""
    if "***" not in url or with_masked_password(url) != url:
        return url
    if (whole := withheld(DATABASE)) and with_masked_password(whole) == url:
        return whole
    raise BadInput(
        "The database URL has *** for its password, and no running instance supplies the real one. "
        f"Give the job `env: {{{DATABASE}: {{from_env: {DATABASE}}}}}`."
    )


def _refuse_unknown_option(url: str) -> None:
    address, _, query = url.partition("?")
    if "@" in query or _parse(address) is None:  # then what looks like an option may be part of a password
        return
    known = [option.keyword.decode() for option in pq.Conninfo.get_defaults()]
    follows_password = False
    for option in query.split("&"):
        name = option.partition("=")[0]
        if option and (name not in known or option.count("=") != 1) and _parse(f"{address}?{option}") is None:
            if follows_password:
                raise BadInput(
                    "The database URL has an unknown option after its password. "
                    "Remove it; or in the password, write & as %26."
                )
            if name in known:
                raise BadInput(f"The database URL's option {name!r} needs one value. In it, write = as %3D.")
            raise BadInput(
                f"The database URL has the option {name[:50]!r}, which PostgreSQL's libpq does not know."
                f"{did_you_mean(name, known) or ' Remove it.'}"
            )
        follows_password |= name.endswith("password")


def _parse(url: str) -> dict[str, str] | None:
    """libpq's own complaints quote the URL, so none is passed on."""
    try:
        given = {key: str(value) for key, value in conninfo_to_dict(url).items()}
    except (Error, UnicodeError):
        return None
    return given if _URL.fullmatch(url) and re.fullmatch(r"[0-9,]*", given.get("port", "")) else None
