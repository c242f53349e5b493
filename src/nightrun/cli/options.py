"""An operation's parameters as arguments and options."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click

from nightrun.model.values import by_name
from nightrun.operations.arguments import Moment
from nightrun.operations.described import Parameter

_METAVARS = {
    "after": "RUN",
    "parent": "RUN",
    "program": "M:F",
    "reason": "TEXT",
    "result": "JSON",
    "jobs": "PATTERN",
    "skip": "STEP_OR_MEMBER",
    "timeout": "DURATION",
    "older_than": "DURATION",
}


def json_option() -> click.Option:
    return click.Option(["--json", "as_json"], is_flag=True, help="Print JSON.")


def csv_option() -> click.Option:
    return click.Option(["--csv", "as_csv"], is_flag=True, help="Print CSV.")


def params_option(*declarations: str) -> click.Option:
    return click.Option(declarations, multiple=True, metavar="K=V", callback=_pairs)


def _pairs(_: click.Context, __: click.Parameter, pairs: Sequence[str]) -> dict[str, Any] | None:
    found = []
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise click.BadParameter(f"{pair[:60]!r} is not NAME=VALUE, such as company=1000.")
        found.append((name, value))
    return by_name(found) or None


def spell(parameter: Parameter, spelling: str | None) -> click.Parameter:
    """What was not typed comes out as None or (), so that the operation's own default holds."""
    name, many = parameter.name, parameter.takes_list
    word = name.rstrip("_").replace("_", "-")
    spelling = spelling or (f"--{word}" if parameter.keyword_only else word.upper())
    if not spelling.startswith("-"):
        shown = f"{spelling}..." if many else spelling
        return click.Argument(
            [name],
            type=_type(parameter),
            nargs=-1 if many else 1,
            required=parameter.required,
            metavar=shown if parameter.required else f"[{'-- ' * (spelling == 'ARGV')}{shown}]",
        )
    declarations = [*spelling.split(), name]
    if parameter.takes_mapping and not many:
        return params_option(*declarations)
    if parameter.alternatives == (bool,):
        flag = f"{spelling}/--no-{spelling[2:]}" if parameter.default else spelling
        return click.Option([flag, name], is_flag=True, default=parameter.default)
    usual = f" By default, {parameter.default}." if parameter.default else ""
    return click.Option(
        declarations,
        type=_type(parameter),
        multiple=many,
        required=parameter.required,
        metavar=_metavar(parameter, spelling),
        help=parameter.help + usual + " May be repeated." * many,
    )


def _type(parameter: Parameter) -> Any:
    first, *others = parameter.alternatives
    if get_origin(first) is Literal:
        return click.Choice(get_args(first))
    if first == Sequence[str | Path]:
        return click.Path(readable=False)
    if first == Sequence[int] and not others:
        return int
    return first if first in (int, float) and not others else str


def _metavar(parameter: Parameter, spelling: str) -> str | None:
    if set(parameter.alternatives) == set(get_args(Moment)):
        return "TIME"
    if parameter.alternatives == (Sequence[str | Path],):
        return "FILE"
    if _type(parameter) is int:
        return "N"
    if _type(parameter) is str:
        return _METAVARS.get(parameter.name, spelling.rpartition("-")[2].upper())
    return None
