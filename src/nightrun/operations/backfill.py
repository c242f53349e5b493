"""Start a job for a span of days."""

import datetime as dt
from collections.abc import Mapping
from typing import Any

from nightrun.lifecycle import create
from nightrun.operations import arguments, lookup
from nightrun.operations.call import Call
from nightrun.operations.new_runs import params_checker
from nightrun.operations.operation import operation
from nightrun.operations.start import audit_and_advance, refuse_overlap
from nightrun.rules import past_times
from nightrun.store.work import definitions


@operation("operator", route="POST /jobs/{job}/backfill", patterns="lookup")
def backfill(
    call: Call,
    job: str,
    params: Mapping[str, Any] | None = None,
    *,
    from_: str | dt.date,
    to: str | dt.date,
    alone: bool = False,
    no_deliver: bool = False,
    target: str | None = None,
    reason: str | None = None,
) -> list[int]:
    """Start a job once for each of its due times in a span of days, in order. Give the runs' numbers.

    Parameters:
        job: The job's name.
        params: Parameters, on top of the job's.
        from_: The first day.
        to: The last day.
        alone: Do not start the jobs that come after it.
        no_deliver: Rehearse: mail and print nothing, and alert nobody.
        target: The instance, or group:NAME, to run on.
        reason: Why, for the audit trail.

    Example:
        nightrun start billing --from 2027-01-01 --to 2027-01-31
    """
    given, where = arguments.params(params), arguments.target(target)
    with call.read() as tx:
        copy = definitions.load(tx, lookup.find_job(tx, job).definition)
        first, last = (arguments.day(each, copy.definition.zone, tx.now) for each in (from_, to))
    params_checker(call, copy.definition)(given)
    numbers = []
    with call.write(reason) as tx:
        copy = definitions.load(tx, lookup.find_job(tx, job).definition)
        refuse_overlap(tx, copy)
        for day, due in past_times.dues_from(copy.definition, first, last, tx.now):
            run = create.blank(tx, copy)
            run.params, run.alone, run.target = arguments.params_json(given), alone, where or run.target
            run.by_hand, run.due, run.date = True, due, day.isoformat()
            run.no_deliver = no_deliver
            numbers.append(audit_and_advance(tx, create.by_hand(tx, run, copy), "backfill"))
    return numbers
