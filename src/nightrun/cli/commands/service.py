"""The service command: a systemd unit for this home."""

import os
import sys

import click

from nightrun.cli import results, terminal
from nightrun.cli.command import Command, named_home
from nightrun.cli.commands.home import serve
from nightrun.cli.options import json_option
from nightrun.formats.systemd_unit import write_unit
from nightrun.home import STATE_FOLDER, VARIABLES_FILE, find_home
from nightrun.operations.operation import Cli, Section


@click.command(cls=Command, cli=Cli("service", Section.SET_UP, 40), local=True, params=[json_option()])
@click.option("--user", "of_user", is_flag=True)
@click.argument("options", metavar="[-- OPTION...]", nargs=-1)
def service(of_user: bool, options: tuple[str, ...], as_json: bool) -> None:
    """Print a systemd unit that serves this home as its owner, with the present PATH.

    Parameters:
        of_user: A unit for `systemctl --user`.
        options: Options for `nightrun serve`.

    Example:
        nightrun service -- --name app01 | sudo tee /etc/systemd/system/nightrun.service
    """
    home = find_home(named_home())
    serve.make_context("nightrun serve", list(options))  # refuses what it would refuse at the start
    command = [sys.executable, "-P", "-m", "nightrun", "serve", "--home", str(home.path), *options]
    owned = home.state if home.state.exists() else home.path
    try:
        owner = owned.owner()
    except KeyError:
        owner = str(owned.stat().st_uid)
    variables = home.path / STATE_FOLDER / VARIABLES_FILE
    path = os.environ.get("PATH", os.defpath)
    unit = write_unit(command, path, str(variables), None if of_user else owner)
    (results.print_json if as_json else results.print_plain)(unit)
    if os.environ.get("NIGHTRUN_DATABASE"):
        terminal.note(f"$NIGHTRUN_DATABASE is not in the unit. Set it in {variables}.")
