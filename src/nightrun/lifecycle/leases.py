"""Instances join and leave. The runs of one that died end as lost, unless their steps are on a cluster."""

from collections.abc import Sequence
from itertools import count
from math import inf

from nightrun.lifecycle import engines, events, modes, outbox
from nightrun.lifecycle.control import by_user
from nightrun.lifecycle.record import record_lost
from nightrun.model.event import SYSTEM_START
from nightrun.model.state import REPLACED, InstanceRecord, RunState
from nightrun.rules.leases import allowed_silence
from nightrun.store.administration import audit, instances, system
from nightrun.store.database import Database
from nightrun.store.transaction import Transaction
from nightrun.store.work import runs


def join(tx: Transaction, database: Database, instance: InstanceRecord, timezone: str) -> None:
    """The name must be free."""
    others = instances.every(tx)
    if is_first := not database.living(others, tx.now):
        modes.move_to_zone(tx, timezone)  # a further machine's own zone moves nothing
    state = system.read(tx)
    if is_first:
        state.running_since = tx.now
        events.raise_event(tx, SYSTEM_START)
    system.save(tx, state)
    instance.started = instance.renewed = tx.now
    instances.add(tx, instance)
    audit.add(tx, "serve", f"instance {instance.name}")


def leave(tx: Transaction, instance: InstanceRecord) -> None:
    if any(other.token == instance.token for other in instances.every(tx)):
        _remove(tx, instance, f"Instance '{instance.name}' stopped while the run was active.")
        audit.add(tx, "stop", f"instance {instance.name}")


def reap(tx: Transaction, dead: InstanceRecord) -> None:
    _remove(tx, dead, f"Instance '{dead.name}' died while the run was active.")
    _tell_of_loss(tx, dead)


def give_up_on(tx: Transaction, silent: InstanceRecord, seconds: float) -> bool:
    """End the runs that do not outlast so long a silence. True if it has no more, and was removed."""
    if seconds < (silent.lease or inf) or not instances.mark_out_of_touch(tx, silent):
        return False
    at_work = runs.in_process(tx, silent.name)
    if not silent.out_of_touch:
        engines.let_go(tx, at_work)
        system.revise(tx)
    at_work = engines.dying_with_instance(tx, at_work)
    lost = [run for run in at_work if seconds >= allowed_silence(silent, run.started)]
    if len(lost) == len(at_work):
        reap(tx, silent)
        return True
    _tell_of_loss(tx, silent)
    if lost:
        record_lost(tx, lost, f"Instance '{silent.name}' died while the run was active.")
        system.revise(tx)
    return False


def declare_dead(tx: Transaction, dead: InstanceRecord) -> None:
    """On an admin's word, which nothing has confirmed, so none of its runs is tried again."""
    forbid_retries(tx, engines.dying_with_instance(tx, runs.in_process(tx, dead.name)))
    _remove(tx, dead, by_user(tx, f"Instance '{dead.name}' was declared dead"))


def forbid_retries(tx: Transaction, at_work: Sequence[RunState]) -> None:
    """A parent's retry would start them again too."""
    for run in [*at_work, *(parent for each in at_work for parent in runs.ancestors(tx, each))]:
        run.no_retry = True


def step_aside(tx: Transaction, old: InstanceRecord) -> None:
    """Free its name. It keeps its active runs under another, but for those on clusters, which go with the name."""
    taken = {each.name for each in instances.every(tx)}
    name = next(name for number in count(1) if (name := f"{old.name}{REPLACED}{number}") not in taken)
    rename(tx, old, name, engines.let_go(tx, runs.in_process(tx, old.name)))


def rename(tx: Transaction, instance: InstanceRecord, name: str, at_work: Sequence[RunState]) -> None:
    for run in at_work:
        run.instance = name
    instances.rename(tx, instance, name)
    system.revise(tx)


def _tell_of_loss(tx: Transaction, instance: InstanceRecord) -> None:
    if not instance.out_of_touch:  # then it has been told
        audit.add(tx, "lost", f"instance {instance.name}")
        outbox.alert_lost(tx, instance.name)


def reap_owners(tx: Transaction, database: Database, killed: Sequence[RunState]) -> None:
    """Those that have died. Nobody else would notice, if one was the only instance."""
    owners = {run.instance for run in killed}
    for instance in instances.every(tx):
        if instance.name in owners and database.has_died(instance):
            reap(tx, instance)


def _remove(tx: Transaction, instance: InstanceRecord, message: str) -> None:
    record_lost(tx, engines.let_go(tx, runs.in_process(tx, instance.name)), message)
    instances.remove(tx, instance)
    system.revise(tx)
