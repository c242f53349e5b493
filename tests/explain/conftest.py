"""Ask why, and follow the advice on the real command line."""

import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

from nightrun.cli.main import nightrun
from nightrun.store import opening


@pytest.fixture
def follow(system, monkeypatch):
    """Type the command of a cause, and let the system come to rest."""
    open_database = opening.open_database
    monkeypatch.setattr(
        opening,
        "open_database",
        lambda address, **options: open_database(address, **options | {"clock": system.clock}),
    )
    monkeypatch.setenv("NIGHTRUN_HOME", str(system.folder))

    def type_command(finding):
        program, *words = shlex.split(finding.command)
        assert program == "nightrun"
        with ThreadPoolExecutor(1) as typing:
            typed = typing.submit(CliRunner().invoke, nightrun, words, catch_exceptions=False)
            if words[0] == "kill":  # it waits for the run's end
                system.until(typed.done)
        result = typed.result()
        assert result.exit_code == 0, result.output
        if system.instances:
            system.settle()

    return type_command


@pytest.fixture
def only(system):
    """The one cause that a run has."""

    def ask(run, cause):
        answer = system.client.why(run)
        assert [finding.cause for finding in answer.causes] == [cause], answer.text
        return answer.causes[0]

    return ask
