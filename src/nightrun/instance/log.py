"""The server's own log, on standard error."""

import datetime as dt
import logging
from collections.abc import Iterator
from contextlib import contextmanager

from nightrun.model.text import printable


class _Format(logging.Formatter):
    def formatTime(self, record: logging.LogRecord, datefmt: str | None = None) -> str:
        return dt.datetime.fromtimestamp(record.created).astimezone().isoformat(timespec="seconds")

    def formatMessage(self, record: logging.LogRecord) -> str:
        """One line, so that a user's text can neither forge an entry nor steer a terminal."""
        return printable(super().formatMessage(record))


class _JsonFormat(_Format):
    def format(self, record: logging.LogRecord) -> str:
        import json

        entry = {"time": self.formatTime(record), "level": record.levelname, "message": record.getMessage()}
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry)


@contextmanager
def server_log(level: int = logging.INFO, *, form: str = "text") -> Iterator[None]:
    logger, handler = logging.getLogger("nightrun"), logging.StreamHandler()
    handler.setFormatter(
        _JsonFormat() if form == "json" else _Format("%(asctime)s %(levelname)s %(message)s")
    )
    before = logger.level
    logger.setLevel(level)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(before)
