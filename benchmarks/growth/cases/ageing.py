"""Spare a case the minutes for which a run that has ended is neither collected nor deleted."""

import time
from contextlib import closing

from benchmarks.growth.sweep import Sweep
from nightrun.operations.call import open_call
from nightrun.store.reports import figures


def count_as_collected(until: float) -> None:
    call = open_call(None)
    with closing(call.database), call.write() as tx:
        figures.set_mark(tx, (until, 0))


def delete_ended_runs(sweep: Sweep) -> None:
    count_as_collected(time.time())
    sweep.client.delete_runs(older_than="1ms")
