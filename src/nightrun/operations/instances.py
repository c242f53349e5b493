"""Reloading an instance."""

from contextlib import suppress

from nightrun.model.errors import Refused, Unavailable
from nightrun.model.state import InstanceRecord
from nightrun.model.views.system import InstanceState
from nightrun.operations.call import Call
from nightrun.operations.operation import Cli, Section, operation
from nightrun.operations.polling import polls
from nightrun.operations.system import find_instance, status
from nightrun.store.administration import audit, instances, system

_RELOAD_SECONDS = 55


@operation("admin", cli=Cli("reload", Section.SYSTEM, 85, layout="system:reloaded"))
def reload(call: Call, instance: str | None = None, *, reason: str | None = None) -> list[InstanceState]:
    """Have newly installed code and changed settings take over, without a gap and without ending a run.

    If they cannot start, the instance goes on as it was.

    Parameters:
        instance: The instance's name. By default, each that is running, one after the other.
        reason: Why, for the audit trail.

    Example:
        nightrun reload app01
    """
    with call.read() as tx:
        running = [each for each in call.database.living(instances.every(tx), tx.now) if not each.stopping]
    names = [instance] if instance else [each.name for each in running]
    if not names:
        raise Refused("No instance is running. To start one: nightrun serve")
    for name in names:
        old = _ask(call, name, reason)
        if old.reload_asked:
            # Somebody else has asked, and that successor may have read the settings before a change.
            with suppress(Refused):
                _await_successor(call, old)
            old = _ask(call, name, reason)
        _await_successor(call, old)
    return [each for each in status(call, brief=True).instances if each.name in names]


def _ask(call: Call, name: str, reason: str | None) -> InstanceRecord:
    with call.write(reason) as tx:
        old = find_instance(tx, name)
        if old.stopping or not call.database.is_alive(old, tx.now):
            state = "stopping" if old.stopping else "not running"
            raise Refused(
                f"Instance '{name}' is {state}, so it cannot be reloaded. To start it: nightrun serve"
            )
        instances.ask_for_reload(tx, old)
        system.revise(tx)
        audit.add(tx, "reload", f"instance {name}")
    return old


def _await_successor(call: Call, old: InstanceRecord) -> None:
    for _ in polls(_RELOAD_SECONDS):
        with call.read() as tx:
            now = find_instance(tx, old.name)
        if now.token != old.token:
            return
        if now.reload_failure:
            raise Refused(
                f"Instance '{old.name}' goes on as it was, since the new one could not start. {now.reload_failure}"
            )
    raise Unavailable(f"Instance '{old.name}' was not replaced within {_RELOAD_SECONDS} s. See its log.")
