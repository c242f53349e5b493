"""The doctor command, which also answers where the home cannot be opened."""

from contextlib import closing

import click

from nightrun.cli import options, results, terminal
from nightrun.cli.command import Command, named_home
from nightrun.home import find_home
from nightrun.model.errors import NightrunError
from nightrun.model.views.system import Diagnosis
from nightrun.operations.call import Call
from nightrun.operations.operation import Cli, Section
from nightrun.store.opening import open_home

_DATABASE_TIMEOUT = 10


@click.command(
    cls=Command,
    cli=Cli("doctor", Section.SYSTEM, 30),
    local=True,
    params=[options.json_option(), options.csv_option()],
)
@click.option("--send-test", is_flag=True)
def doctor(send_test: bool, as_json: bool, as_csv: bool) -> None:
    """Check the home and all that is applied. It exits with 1 on an error, not on a warning.

    Parameters:
        send_test: Also send a test alert to the default contacts.

    Example:
        nightrun doctor --send-test
    """
    from nightrun.operations.doctor import examination

    check = "settings"
    try:
        home, check = find_home(named_home()), "database"
        with closing(open_home(home, timeout=_DATABASE_TIMEOUT)) as database:
            found = examination.doctor(Call(database, home), send_test=send_test)
    except NightrunError as error:
        found = [Diagnosis(check=check, status="error", text=line) for line in str(error).splitlines()]
    if as_json:
        results.print_json(found)
    elif as_csv:
        results.print_csv(Diagnosis, found)
    else:
        results.print_plain(found)
    if errors := sum(each.status == "error" for each in found):
        terminal.note(f"Errors: {errors}")
        click.get_current_context().exit(1)
