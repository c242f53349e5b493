"""Let a command ask the system that it names, and never another."""

import click

from nightrun.cli.command import ask, has_url_option, named_home
from nightrun.client.workstations import WorkstationConnection
from nightrun.home import Home, find_home
from nightrun.model.follows.sap_options import LOCAL
from nightrun.model.follows.workstation import Workstation
from nightrun.operations.call import Call
from nightrun.operations.operation import Operation, P, R
from nightrun.operations.workstations import workstation_of
from nightrun.store.opening import open_home


class System:
    """The system that any command asks: the home, or the server of --url or $NIGHTRUN_URL."""

    settings = Workstation()

    def ask(self, operation: Operation[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        return ask(operation, *args, **kwargs)


class WorkstationSystem(System):
    """$NIGHTRUN_URL plays no part here."""

    def __init__(self, home: Home, name: str, *, fail_fast: bool = False) -> None:
        self.settings = workstation_of(home, name)
        self._connection = (
            Call(open_home(home), home)
            if name == LOCAL
            else WorkstationConnection(home, name, fail_fast=fail_fast)
        )
        closing = self._connection.database if isinstance(self._connection, Call) else self._connection
        click.get_current_context().call_on_close(closing.close)

    def ask(self, operation: Operation[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        if isinstance(self._connection, Call):
            return operation(self._connection, *args, **kwargs)
        with self._connection.client() as client:
            return client._perform(operation, *args, **kwargs)


def home_with_workstations() -> Home:
    refuse_url()
    return find_home(named_home())


def refuse_url() -> None:
    if has_url_option():
        raise click.UsageError("The command names its system itself, so it takes no --url.")


def named_workstation(name: str, *, fail_fast: bool = False) -> System:
    return WorkstationSystem(home_with_workstations(), name, fail_fast=fail_fast)
