"""What the end of a backfill's run means for its date, and for the rest of the backfill."""

from collections.abc import Sequence

from nightrun.model.run import FAILURES, Reason
from nightrun.model.state import RunState
from nightrun.store.transaction import Transaction
from nightrun.store.triggers import watches
from nightrun.store.work import backfills


def note_ends(tx: Transaction, ended: Sequence[RunState]) -> None:
    withdrawn = [run for run in ended if run.reason == Reason.WITHDRAWN]
    for run in withdrawn:
        run.for_due = run.for_date = None  # so its date is as it was before, not skipped
    if released := [run.id for run in withdrawn if run.event]:
        watches.give_back_files(tx, released)
    for run in ended:
        if run.stops_backfill and run.reason in FAILURES:
            backfills.stop(tx, run, f"Run {run.id} of its backfill failed, which has --stop-on-failure.")
