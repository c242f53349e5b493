"""The timeout that a step has to keep: its own run's, or that of a run above it if that is up earlier."""

from nightrun.instance.active_step import Timeout
from nightrun.lifecycle.children import killed_with
from nightrun.model.run import Reason, Status
from nightrun.model.state import RunState
from nightrun.rules.outcome import past_timeout
from nightrun.store import definitions, runs
from nightrun.store.transaction import Transaction

_REMEMBERED = 10_000


class Timeouts:
    def __init__(self) -> None:
        self._untimed: set[int] = set()  # parents that have none, even from above, so that they are read once

    def of(self, tx: Transaction, run: RunState) -> Timeout | None:
        timed = [run] if run.expires and _has_timeout(tx, run) else []
        if run.parent and run.parent not in self._untimed:
            above = [each for each in runs.ancestors(tx, run) if _has_timeout(tx, each)]
            timed += [each for each in above if each.expires and each.status == Status.ACTIVE]
            if not above:
                if len(self._untimed) >= _REMEMBERED:
                    self._untimed.clear()
                self._untimed.add(run.parent)
        if not timed:
            return None
        first = min(timed, key=lambda each: each.expires or 0)
        assert first.expires
        if first is run:
            reason, message = Reason.TIMEOUT, past_timeout(definitions.get(tx, run.definition).job)
        else:
            reason, message = Reason.KILLED, killed_with(first)
        return Timeout(first.expires, first.expires - tx.now, reason, message)


def _has_timeout(tx: Transaction, run: RunState) -> bool:
    return bool(definitions.get(tx, run.definition).job.timeout)
