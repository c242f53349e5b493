"""A locked or expired user's runs are cancelled when they come to start."""

from collections.abc import Mapping, Sequence

from nightrun.lifecycle.end import end
from nightrun.model.run import Reason, Status
from nightrun.model.state import RunState
from nightrun.model.user import UserRecord
from nightrun.store.transaction import Transaction


def cause(run: RunState, users: Mapping[str, UserRecord], now: float) -> str | None:
    """One that has children behind it is active already, and goes on."""
    user = users.get(run.username)
    barred = user and run.status != Status.ACTIVE and user.barred(now)
    return f"Its user {run.username!r} {barred}." if barred else None


def turn_away(
    tx: Transaction, starting: Sequence[RunState], users: Mapping[str, UserRecord]
) -> list[RunState]:
    """Give the runs that may start."""
    ending = []
    for run in starting:
        if message := cause(run, users, tx.now):
            run.reason, run.message = Reason.ERROR, message
            ending.append(run)
    end(tx, ending)
    return [run for run in starting if run.ended is None]
