"""Makes a command from an operation's signature and docstring."""

from collections.abc import Callable
from functools import partial
from typing import Any, get_args, get_origin, get_type_hints

import click

from nightrun.cli import catalog, options, results, terminal
from nightrun.cli.command import Command, ask
from nightrun.model.printable import printable
from nightrun.operations.described import describe
from nightrun.operations.operation import Operation

Perform = Callable[..., None]


def derive(
    name: str, operation: Operation[..., Any], entry: catalog.Entry, around: Perform | None = None
) -> Command:
    """`around` takes over: it is given what the command would do by itself, and then what was typed."""
    described = describe(operation)
    spellings = {**catalog.SPELLINGS, **entry.spellings}
    offered = [each for each in described.parameters if spellings.get(each.name) != catalog.NOT_OFFERED]
    params = [options.spell(each, spellings.get(each.name)) for each in offered]
    if entry.starts:
        wait_help = "Wait until the run has ended; exit with 1 if it is cancelled."
        params.append(click.Option(["--wait"], is_flag=True, help=wait_help))
    params.append(options.json_option())
    listed = get_type_hints(described.returns)[entry.rows] if entry.rows else described.returns
    if get_origin(listed) is list:
        params.append(options.csv_option())

    def perform(as_json: bool, as_csv: bool = False, **typed: Any) -> None:
        options.refuse_both_forms(as_json, as_csv)
        wait = entry.starts and typed.pop("wait")
        given = {key: value for key, value in typed.items() if value not in (None, ())}
        result = ask(operation, **given)
        if entry.starts:
            from nightrun.cli.commands.waiting import report_start

            report_start(result, wait=wait, as_json=as_json)
        elif as_json:
            results.print_json(result)
        elif as_csv:
            results.print_csv(get_args(listed)[0], getattr(result, entry.rows) if entry.rows else result)
        elif entry.layout:
            terminal.show(catalog.load(entry.layout)(result))
        elif result is None:
            terminal.show([printable(entry.done.format_map(typed))] if entry.done else [])
        else:
            results.print_plain(result)

    callback = partial(around, perform) if around else perform
    return Command(name, operation.function.__doc__ or "", params=params, callback=callback)
