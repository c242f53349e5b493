"""Writes the two pages that list what the code offers. `make docs` runs it, and a test compares."""

import inspect
from pathlib import Path

import click

from nightrun.cli import catalog
from nightrun.cli.main import nightrun
from nightrun.client.local import Client
from nightrun.operations.described import read_help
from nightrun.operations.operation import Operation
from nightrun.operations.routes import Route

_NOTICE = "<!-- Written by `make docs`. To change it, change the code's docstrings. -->"
_EVERYWHERE = ("home", "url", "as_json", "as_csv", "reason")

_COMMANDS = f"""\
{_NOTICE}
# All commands

`nightrun COMMAND --help` explains each argument and option, and gives an example. Left out here are `--home`, `--url`,
`--json`, `--csv` and `--reason`: [the command line](command-line.md) has those, and the exit codes.
"""
_METHODS = f"""\
{_NOTICE}
# All methods and routes

These are the methods of the [Python client](python.md), with their routes in the [HTTP API](http.md), below `/api/v1`.
A route takes the same parameters, but `from_` and `all_` lose their underscore. Those with `=` are optional, and
whatever changes something also takes `reason`. `help(client.METHOD)` explains each, and so does `GET /openapi.json`,
with the fields of each result. The role is the least that [a user](users.md#roles) needs.

| Method | Route | Role | Does |
|---|---|---|---|
"""


def commands() -> str:
    lines = [_COMMANDS]
    for title, section in catalog.SECTIONS.items():
        lines += [f"## {title}\n", "| Command | Does |", "|---|---|"]
        for name in section:
            command = nightrun
            for word in name.split():
                command = command.get_command(click.Context(command), word)
            lines.append(_row(f"`{_synopsis(name, command)}`", command.text.summary))
        lines.append("")
    return "\n".join(lines)


def _synopsis(name: str, command: click.Command) -> str:
    context = click.Context(command)
    params = [each for each in command.params if each.name not in _EVERYWHERE]
    arguments = [each.make_metavar(context) for each in params if isinstance(each, click.Argument)]
    options = []
    for option in (each for each in params if isinstance(each, click.Option) and not each.hidden):
        value = "" if option.is_flag else f" {option.make_metavar(context).strip('[]')}"
        spelled = "|".join([option.opts[0], *option.secondary_opts]) + value
        options.append((spelled if option.required else f"[{spelled}]") + "..." * option.multiple)
    ends_options = any(each.lstrip("[").startswith("-- ") for each in arguments)
    return " ".join([name, *(options + arguments if ends_options else arguments + options)])


def methods() -> str:
    rows = []
    for name, member in sorted(vars(Client).items()):
        if name.startswith("_"):
            continue
        route, role = "", ""
        if isinstance(member, Operation) and not member.local:
            route, role = "`{0.method} {0.path}`".format(Route(member)), member.role
        summary = read_help(member.__doc__).summary
        rows.append(_row(f"`{name}{_signature(member)}`", route, role, summary))
    return _METHODS + "\n".join(rows) + "\n"


def _signature(method: object) -> str:
    _, *parameters = inspect.signature(method).parameters.values()
    words = [each.name + "=" * (each.default is not each.empty) for each in parameters]
    return f"({', '.join(word for word in words if word != 'reason=')})"


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


PAGES = {"commands.md": commands, "methods.md": methods}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (Path(__file__).parent / name).write_text(page())
