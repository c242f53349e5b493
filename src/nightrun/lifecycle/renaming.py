"""Give a job all that another name had: history, waiting runs, raises, known files and locks."""

from collections.abc import Mapping

from nightrun.model.event import END_OF_JOB, START_OF_JOB, as_raised, awaited
from nightrun.rules.locks import overlap_lock
from nightrun.rules.renaming import new_name, with_new_names
from nightrun.store.administration import system
from nightrun.store.applied import renaming
from nightrun.store.transaction import Transaction
from nightrun.store.triggers import watches
from nightrun.store.work import definitions, runs


def rename(tx: Transaction, names: Mapping[str, str]) -> None:
    """`names` has the new name for each old one, and no name is both. The new definitions are to be installed next."""
    if not names:
        return
    histories = renaming.definitions_in_history(tx, list(names))
    # A run that goes on takes the names of its lock, its members and its sub-jobs from its definition.
    for run in runs.open_with(tx, [number for history in histories.values() for number in history]):
        copy = definitions.copy_of(with_new_names(definitions.get(tx, run.definition), names))
        definitions.save(tx, copy)
        run.job, run.definition = new_name(run.job, names), copy.id
    for watch in watches.of_jobs(tx, list(names)):
        brought = (as_raised(job, watch.awaits) for job in (watch.job, new_name(watch.job, names)))
        renaming.move_events(tx, *brought)
    awaits = {}
    for old, new in names.items():
        for event in (START_OF_JOB, END_OF_JOB):
            renaming.move_event_params(tx, event, old, new)
            awaits[awaited(event, old)] = awaited(event, new)
        renaming.move_lock(tx, overlap_lock(old), overlap_lock(new))
    for run in runs.awaiting(tx, list(awaits)):
        run.awaits = awaits[run.awaits or ""]
    renaming.move(tx, names, histories)
    system.revise(tx)
