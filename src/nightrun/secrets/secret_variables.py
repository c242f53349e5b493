"""Which of an instance's variables are secrets, and so reach only the steps that name them."""

import re
from collections.abc import Iterable, Iterator, Mapping

from nightrun.model.job import Job
from nightrun.model.settings import Settings, Source
from nightrun.model.step import Secret, Step
from nightrun.model.trees.definition import Activity, Tree
from nightrun.secrets.values import DATABASE, with_masked_password

# A job may copy one of these with `from_env`, but the others cannot do without it.
_NEEDED = frozenset(
    {
        *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "PWD", "TMPDIR", "TZ", "LANG", "LC_ALL", "LC_CTYPE"),
        *("PYTHONPATH", "LD_LIBRARY_PATH", "SSH_AUTH_SOCK"),
        *("NIGHTRUN_HOME", "NIGHTRUN_DATABASE", "NIGHTRUN_KEEPER"),
        *("PGHOST", "PGPORT", "PGUSER", "PGDATABASE", "PGSERVICE", "PGSERVICEFILE", "PGPASSFILE"),
        *("PGHOSTADDR", "PGOPTIONS", "PGSSLMODE", "PGSSLCERT", "PGSSLKEY", "PGSSLROOTCERT"),
    }
)


def of_definitions(values: Iterable[object]) -> set[str]:
    return _names(each for value in values for step in _steps(value) for each in step.env.values())


def of_sources(settings: Settings) -> set[str]:
    return _names(source.password for source in settings.sources.values() if isinstance(source, Source))


def of_settings(settings: Settings) -> set[str]:
    mail, oidc = settings.mail, settings.web.oidc
    endpoints = [
        each for entries in settings.contacts.values() for each in entries if not isinstance(each, str)
    ]
    return _names(
        [
            *(mail and mail.password, oidc and oidc.secret),
            *(its for each in endpoints for its in (each.url, each.secret)),
            *(each.token for each in settings.workstations.values()),
        ]
    )


def of_database(address: str) -> set[str]:
    """Where nightrun has no use for $PGPASSWORD, it is there for the steps."""
    if not address.startswith(("postgresql://", "postgres://")):
        return set()
    return {"PGPASSWORD" if with_masked_password(address) == address else DATABASE}


def holding(secrets: Iterable[str], variables: Mapping[str, str]) -> list[str]:
    """Those whose value is one of the secrets, or has it where a URL or a connection string has its password."""
    if not (either := "|".join(re.escape(each.strip()) for each in secrets if each.strip())):
        return []
    holds = re.compile(rf"\A\s*(?:{either})\s*\Z|:(?:{either})@|=['\"]?(?:{either})(?:[&;'\"\s]|\Z)").search
    return sorted(name for name, value in variables.items() if holds(value))


def _names(values: Iterable[object]) -> set[str]:
    return {value.from_env for value in values if isinstance(value, Secret) and value.from_env} - _NEEDED


def _steps(value: object) -> Iterator[Step]:
    if isinstance(value, Step):
        yield value
    if isinstance(value, Job):
        for part in (*value.steps, *value.members.values()):
            yield from _steps(part)
    elif isinstance(value, Tree | Activity):
        for activity in value.activities.values():
            yield from _steps(activity)
