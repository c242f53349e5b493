"""Answers that were read ahead, kept for as long as no write of their transaction can have changed them."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from nightrun.store.postgres.wire import Batch, Statement


class EarlyAnswers:
    def __init__(self) -> None:
        self._answers: dict[bytes, tuple[Sequence[Any], tuple[Batch, int]]] = {}

    def keep(self, asked: Sequence[Statement], batch: Batch) -> None:
        """They are the last ones in the batch, whose answers may still be out."""
        for place, (sql, values) in enumerate(asked, -len(asked)):
            self._answers[sql] = values, (batch, place)

    def take(self, sql: bytes, values: Sequence[Any]) -> tuple[Batch, int] | None:
        """Where the answer is: the batch, and the place in it."""
        kept = self._answers.pop(sql, None)
        return kept[1] if kept and kept[0] == values else None

    def outdate(self, sql: bytes) -> None:
        """Forget the answer to each query that names the table which this statement changes."""
        if self._answers and (table := _changed_table(sql)) is not None:
            self._answers = {query: kept for query, kept in self._answers.items() if table not in query}

    def clear(self) -> None:
        self._answers.clear()


@cache
def _changed_table(sql: bytes) -> bytes | None:
    """None for a query. Where it is not plain to see, the empty name, which every query holds."""
    if sql.startswith(b"SELECT"):
        return None
    found = re.match(rb"(?:INSERT INTO|UPDATE|DELETE FROM) (\w+)", sql)
    return found[1] if found else b""
