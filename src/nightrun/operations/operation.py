"""@operation: something that people ask for, written once for Python, the command line and HTTP."""

from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum
from functools import cache, update_wrapper, wraps
from types import MethodType
from typing import (
    Any,
    Concatenate,
    Generic,
    Literal,
    NamedTuple,
    ParamSpec,
    Protocol,
    Self,
    TypedDict,
    TypeVar,
    Unpack,
    overload,
)

from nightrun.model.user import Role
from nightrun.operations.argument_types import ArgumentTypes
from nightrun.operations.call import Call
from nightrun.operations.secret_arguments import refuse_in_arguments

P = ParamSpec("P")
R = TypeVar("R")

# How an operation keeps to the job patterns of a user who is limited to some jobs.
PatternRule = Literal[
    "lookup",  # it finds its run or job through `lookup`, which does not find the others
    "filter",  # it leaves the other jobs out of its answer
    "arguments",  # what it is given is checked against the patterns, in `access`
    "no job",  # it tells of no job
]

NOT_OFFERED = ""  # the spelling of a parameter that only Python and HTTP can give


class Section(StrEnum):
    """The headings of `nightrun --help`, in their order."""

    SET_UP = "Set up"
    DEFINE = "Define jobs"
    START = "Start runs"
    SCRIPTS = "For existing scripts"
    LOOK = "Look at runs"
    DELIVERIES = "Mail, prints and alerts"
    CONTROL = "Control runs and jobs"
    TREES = "Work off activity trees"
    SYSTEM = "Look after the system"
    USERS = "Users"


class Cli(NamedTuple):
    """A command's place in the command line, and how it shows its operation's result."""

    name: str  # one word, or a group's and its own
    section: Section
    position: int = 1000  # a section is sorted by it; without one, the command comes last
    # "module:function" in cli/layouts, which turns the result into lines; else a plain table or list of fields
    layout: str | None = None
    done: str = ""  # what to say after an operation that gives nothing back; may name its {parameters}
    spellings: Mapping[str, str] = {}  # by parameter: "--option" or "ARGUMENT"
    starts: bool = False  # it makes a run, so it prints the number and takes --wait
    rows: str | None = None  # the field that --csv prints, of a result that is more than a list


class Declaration(TypedDict, total=False):
    """What @operation may say beside the role."""

    # Such as "POST /runs/{run}/hold"; else its own name: GET /status, or POST /set-var for a change.
    route: str
    patterns: PatternRule  # without one, it is refused to a user who is limited to some jobs
    check: str  # the function in access/arguments.py for users below admin; as text, since only a server imports it
    cli: Cli  # without one, it has no command
    local: bool  # it reads or writes the caller's own paths, and is never offered over HTTP
    over_http: str  # the operation to which a remote client sends the text of a local one's `paths`
    bulk: bool  # its request may be large
    secret: bool  # its answer must not be stored


_argument_types = cache(ArgumentTypes)  # made at the first call, so that a command starts quickly


def check_arguments(
    call: Call | None,
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    stores: bool,
) -> dict[str, Any]:
    """The arguments by name, as plain values. There is no `call` if they go to a server."""
    given = _argument_types(function).check(args, kwargs)
    if stores:
        refuse_in_arguments(call, function.__name__, given)
    return given


def checked(
    function: Callable[Concatenate[Call, P], R], *, stores: bool = True
) -> Callable[Concatenate[Call, P], R]:
    """The function behind the check of its arguments, by whichever way it is called."""
    perform: Callable[..., R] = function

    @wraps(function)
    def check_and_perform(call: Call, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return perform(call, **check_arguments(call, function, args, kwargs, stores))

    return check_and_perform


class Performer(Protocol):
    def _perform(self, operation: "Operation[P, R]", /, *args: P.args, **kwargs: P.kwargs) -> R: ...


class Operation(Generic[P, R]):
    """Called with a Call, it is the plain function. As an attribute of a client, it is that client's method."""

    def __init__(
        self, function: Callable[Concatenate[Call, P], R], role: Role, declared: Declaration
    ) -> None:
        self.name = function.__name__
        self.role = role
        self.route, self.cli = declared.get("route"), declared.get("cli")
        self.patterns, self.check = declared.get("patterns"), declared.get("check")
        self.local, self.over_http = declared.get("local", False), declared.get("over_http")
        self.bulk, self.secret = declared.get("bulk", False), declared.get("secret", False)
        self.changes = "reason" in (function.__kwdefaults__ or {})
        self.function, self.unchecked = checked(function, stores=self.changes), function
        update_wrapper(self, function)

        def method(client: Performer, /, *args: P.args, **kwargs: P.kwargs) -> R:
            return client._perform(self, *args, **kwargs)

        self._method = update_wrapper(method, function)

    def __call__(self, call: Call, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(call, *args, **kwargs)

    @overload
    def __get__(self, client: None, owner: type) -> Self: ...
    @overload
    def __get__(self, client: Performer, owner: type) -> Callable[P, R]: ...
    def __get__(self, client: Performer | None, owner: type) -> object:
        return self if client is None else MethodType(self._method, client)


def operation(
    role: Role, **declared: Unpack[Declaration]
) -> Callable[[Callable[Concatenate[Call, P], R]], Operation[P, R]]:
    """Mark a function as an operation, with the least role that may ask for it.

    Its docstring is its help: a summary, then `name: text` for each parameter under "Parameters:", then
    command lines under "Example:". One that changes anything takes `reason` and writes to the audit trail.
    `make docs` enters it in the client's methods and in the command line's catalog.
    """
    return lambda function: Operation(function, role, declared)
