"""All that users can ask of nightrun, and where each interface offers an operation."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from nightrun.cli.catalog import COMMANDS
from nightrun.client.local import Client
from nightrun.operations.operation import Operation
from nightrun.operations.routes import PREFIX, Route

PYTHON, CLI, HTTP, PAGES = INTERFACES = ("Python", "CLI", "HTTP", "pages")
INSTANCE = "instance"  # not an interface: the work that a request sets going


class Target(NamedTuple):
    interface: str
    name: str  # of an operation or a command, or a method and a path


EXCLUDED = {Target(CLI, "demo"): "it plays a fixed example until it is interrupted, so it has no size"}

OPERATIONS = {name: each for name, each in vars(Client).items() if isinstance(each, Operation)}

# The derived commands, and then the hand-written ones that ask for an operation.
_COMMANDS = {
    entry.function.partition(":")[2]: name
    for name, entry in COMMANDS.items()
    if entry.function.startswith("operations.")
} | {
    **{name: name for name in ("approve", "check", "doctor", "kill", "plan", "start", "wait")},
    **{f"tree_{name}": f"tree {name}" for name in ("create", "execute", "jobs", "show", "tasks")},
    **dict.fromkeys(("modes", "switch_mode"), "mode"),
    "backfill": "start",
    "read_file": "file",
}

# The forms whose fields are an operation's parameters. Cases post the others themselves.
_FORMS = {
    **{
        name: f"/runs/{{run}}/{name}"
        for name in ("hold", "release", "cancel", "kill", "approve", "resize", "repeat", "restart")
    },
    **{name: f"/jobs/{{job}}/{name}" for name in ("start", "disable", "enable")},
    **{f"tree_{name}": f"/trees/{{tree}}/{name}" for name in ("execute", "stop", "kill", "reset", "skip")},
    **{f"{name}_user": f"/users/{{name}}/{name}" for name in ("lock", "unlock", "remove")},
    "pause": "/pause",
    "resume": "/resume",
    "drain": "/instances/{instance}/drain",
    "resend": "/deliveries/resend",
    "discard": "/deliveries/discard",
    "remove_job": "/jobs/{job}/remove",
    "remove_variant": "/jobs/-/programs/{program}/remove",
    "tree_create": "/trees",
    "raise_event": "/events/raise",
    "commit_events": "/events/commit",
    "switch_mode": "/modes/switch",
    "follow_timetable": "/modes/timetable",
    "config_set": "/settings/set",
    "config_unset": "/settings/unset",
    "set_var": "/settings/var",
    "add_user": "/users",
    "change_user": "/users/{name}",
    "create_token": "/users/{name}/tokens",
    "revoke_token": "/tokens/{number}/revoke",
}


@cache
def targets_of(operation: str) -> dict[str, Target]:
    """By interface. One that does not offer the operation is left out."""
    route = Route(OPERATIONS[operation])
    names = {
        PYTHON: operation,
        CLI: _COMMANDS.get(operation),
        HTTP: None if route.operation.local else f"{route.method} {PREFIX}{route.path}",
        PAGES: f"POST {_FORMS[operation]}" if operation in _FORMS else None,
    }
    return {interface: Target(interface, name) for interface, name in names.items() if name}


def target_at(method: str, path: str) -> Target:
    is_api = path.startswith(PREFIX) or path in ("/healthz", "/metrics")
    return Target(HTTP if is_api else PAGES, f"{method} {path}")


def offered() -> Iterator[Target]:
    """Read from the product's own tables, so that what is added there is missed here."""
    from nightrun.web.api.metrics import Metrics
    from nightrun.web.api.routes import api_routes
    from nightrun.web.pages.site import page_routes

    yield from (Target(PYTHON, name) for name in OPERATIONS)
    yield from (Target(CLI, name) for name in COMMANDS)
    gateway: Any = None  # only a request needs one
    for route in (*api_routes(gateway), *Metrics(gateway).routes, *page_routes(gateway)):
        yield from (target_at(method, route.path_format) for method in (route.methods or set()) - {"HEAD"})
