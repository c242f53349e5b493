"""The one door for requests that come over HTTP: role, job patterns and arguments, then the operation."""

from collections.abc import Mapping
from typing import Any

from nightrun.model.errors import Forbidden
from nightrun.model.user import Actor
from nightrun.operations.access import arguments
from nightrun.operations.operation import Call, Operation, R

# The operations that keep to a user's job patterns, by how they do it. Others are refused to such a user.
_LIMITED = {
    "finds its run or job through lookup": "get show wait why read_output start backfill repeat restart "
    "hold release cancel kill approve disable enable plan resize last_lines",
    "does so for what a run has put out": "files read_file spool_pdf deliveries resend discard",
    "leaves other jobs out": "tonight runs jobs export forecast events next_events audit status stats",
    "keeps to the jobs that it sees": "edit remove_job preview_starts job_show job_parameters "
    "program_show names",
    "has its arguments checked": "submit submit_many raise_event apply_files check_files set_var",
    "tells of no job": "whoami change_password calendar modes programs config_get event_mark",
}
LIMITED = frozenset(" ".join(_LIMITED.values()).split())

_CHECKS = {
    "submit": arguments.check_submit,
    "submit_many": arguments.check_submit,
    "raise_event": arguments.check_raise,
    "tree_create": arguments.check_tree_create,
    "tree_execute": arguments.check_tree_execute,
}


def perform(call: Call, operation: Operation[..., R], kwargs: Mapping[str, Any]) -> R:
    if call.remote and (cause := refusal(call.actor, operation)):
        raise Forbidden(cause)
    if not call.actor.has("admin"):
        if check := _CHECKS.get(operation.name):
            check(call, kwargs)
        elif kwargs.get("params") or kwargs.get("target"):
            arguments.check_start(call, kwargs)
    return operation.function(call, **kwargs)


def refusal(actor: Actor, operation: Operation[..., Any]) -> str | None:
    """Why this user may not ask for it over HTTP, whatever the arguments."""
    name = operation.name
    if operation.local:
        return f"'{name}' works on files, so it is not offered over HTTP."
    if not actor.has(operation.role):
        return f"'{name}' needs the role {operation.role}, and {actor.name!r} is {actor.role}. Ask an admin."
    if actor.jobs and name not in LIMITED:
        return f"'{name}' concerns all jobs, and {actor.name!r} is limited to some. Ask an admin."
    return None
