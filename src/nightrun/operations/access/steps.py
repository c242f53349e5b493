"""What a program on an engine may ask for over HTTP. Whatever is not listed here is refused."""

from collections.abc import Mapping
from typing import Any

from nightrun.model.errors import Forbidden
from nightrun.operations import lookup
from nightrun.operations.access.arguments import check_raise
from nightrun.operations.call import Call
from nightrun.store.work import runs

# By operation, its parameter that names runs.
OPERATIONS = {
    "submit": "after",
    "submit_many": "after",
    "raise_event": None,
    "runs": "parent",
    **dict.fromkeys(("get", "show", "wait", "read_output", "files", "read_file"), "run"),
}
# Not `parallel`, which is planned in a work process, nor `target`, whose instance has other secrets.
_SUBMIT = frozenset(
    {
        *("program", "params", "run", "command", "args", "variant", "name", "job_class", "locks"),
        *("timeout", "retry", "at", "after", "event", "event_param", "key", "reason"),
    }
)


def require_offered(operation: str) -> None:
    if operation not in OPERATIONS:
        raise Forbidden(
            f"A program on an engine cannot call '{operation}'. It can call {', '.join(OPERATIONS)}. "
            "For more, give it a user's token, and use nightrun.connect()."
        )


def check_request(call: Call, own: int, operation: str, given: Mapping[str, Any]) -> None:
    require_offered(operation)
    if (parameter := OPERATIONS[operation]) is None:
        check_raise(call, given)
        return
    named = given.get(parameter)
    if parameter == "after":
        for name, value in given.items():
            if name not in _SUBMIT and value is not None:
                raise Forbidden(f"A program on an engine cannot submit with '{name}'. Leave it out.")
        named = [] if named is None else named
    with call.read() as tx:
        for each in map(str, named if isinstance(named, list) else [named]):
            run = runs.get(tx, number) if (number := lookup.as_number(each)) else None
            if not run or own not in (above.id for above in (run, *runs.ancestors(tx, run))):
                raise Forbidden(
                    f"A program on an engine reaches only its own run and that run's children. "
                    f"As '{parameter}', give {own} or a child's number."
                )
