"""The results that a run can read now."""

from collections.abc import Collection
from typing import Any

from msgspec.json import decode

from nightrun.model.job import Definition
from nightrun.model.state import RunState
from nightrun.store.transaction import Transaction
from nightrun.store.work import children, runs


def results_for(
    tx: Transaction, run: RunState, definition: Definition, names: Collection[str]
) -> dict[str, Any]:
    """Each member is looked for in the run's own chain, then in the chains around that."""
    found: dict[str, Any] = {}
    wanted = list(names)
    while wanted and run.parent and (chain := runs.get(tx, run.parent)):
        for name in list(wanted):
            if member := children.latest_member(tx, chain, name):
                wanted.remove(name)
                found[name] = decode(member.result or "null")
        run = chain
    return found
