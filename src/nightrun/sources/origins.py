"""What a process needs to reach users' rows, and connecting to a source."""

from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from nightrun.checks.parallel import unknown_source
from nightrun.model.errors import NotFound
from nightrun.model.settings import Source
from nightrun.programs.loading import Loaded
from nightrun.secrets.values import read_secret
from nightrun.sources.connection import Connection


class Origins(NamedTuple):
    home: Path  # relative paths count from here
    sources: Mapping[str, str | Source]  # of the settings
    load: Callable[[str], Loaded]  # `load` of this process's Programs


def connect(name: str, origins: Origins) -> closing[Connection]:
    if cause := unknown_source(name, list(origins.sources)):
        raise NotFound(cause)
    source = origins.sources[name]
    source = source if isinstance(source, Source) else Source(url=source)
    if (path := source.url.removeprefix("sqlite:///")) != source.url:
        from nightrun.sources.sqlite import SqliteSource

        return closing(SqliteSource(name, origins.home / path))
    try:
        from nightrun.sources.postgres import PostgresSource
    except ImportError:
        raise NotFound(f"source {name!r} needs a driver: pip install 'psycopg[binary]'") from None
    password = read_secret(f"source {name!r}", source.password, origins.home) if source.password else None
    return closing(PostgresSource(name, source.url, password))
