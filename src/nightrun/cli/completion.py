"""What a shell offers for values, beyond the commands, options and choices that click knows."""

from typing import TYPE_CHECKING

import click

from nightrun.model.errors import NightrunError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


def offer_values(param: click.Parameter) -> None:
    if param.type is not click.STRING or param.nargs != 1:
        return
    if param.name in ("job", "run", "pattern"):
        param.type = _JobName()
    elif param.name == "file":
        param.type = click.Path(readable=False)


class _JobName(click.types.StringParamType):
    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> "list[CompletionItem]":
        from click.shell_completion import CompletionItem

        from nightrun.cli.command import ask, named_url
        from nightrun.operations.definitions.jobs import jobs

        try:
            with ctx:
                # A server that is away would hold the prompt up for as long as the client tries again.
                found = [] if named_url() else ask(jobs)
        except NightrunError:
            return []
        return [CompletionItem(job.name) for job in found if job.name.startswith(incomplete)]
