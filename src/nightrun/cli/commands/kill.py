"""`kill` and `approve`, which wait for the run's end, so that they never report a kill that did not happen."""

from typing import Any

from nightrun.cli import results
from nightrun.cli.command import ask, local_call, named_home, named_url
from nightrun.cli.derived import derive
from nightrun.cli.layouts import runs as layout
from nightrun.home import find_home
from nightrun.model.errors import Unavailable
from nightrun.model.run import WAITING, Run
from nightrun.model.settings import Settings
from nightrun.model.text import printable
from nightrun.operations import control, runs, why
from nightrun.operations.operation import Operation
from nightrun.timing import durations

_EXTRA_SECONDS = 10.0  # after the grace period; enough for a frozen keeper to be replaced
_DATABASE_SECONDS = 10.0  # whoever kills a run is in a hurry
_IN_DOUBT = "It is not known whether"  # as an error says when the answer to a change was lost


def _waiting(operation: Operation[..., Run]) -> Any:
    def perform(_: object, as_json: bool, **typed: Any) -> None:
        run = _asked(operation, typed)
        is_to_come = run.bypassed and run.status in WAITING  # an approved bypass waits for the run's turn
        results.show(run if is_to_come else _ended(run), layout.state, as_json)

    return derive(operation, perform)


def _asked(operation: Operation[..., Run], typed: dict[str, Any]) -> Run:
    try:
        if not named_url():
            local_call(_DATABASE_SECONDS)
        return ask(operation, **typed)
    except Unavailable as error:
        if _IN_DOUBT in str(error):
            raise
        raise Unavailable(
            f"Run {printable(str(typed['run']))} was not killed, and goes on: {str(error).rstrip('.')}. "
            "Give the command again once that is over."
        ) from None


def _ended(run: Run) -> Run:
    settings = Settings() if named_url() else find_home(named_home()).settings
    try:
        return ask(runs.wait, run.id, timeout=durations.seconds(settings.kill_grace) + _EXTRA_SECONDS)
    except TimeoutError:
        state = " ".join(each.sentence for each in ask(why.why, run.id).causes)
    except Unavailable as error:
        state = f"{error}."
    raise Unavailable(
        f"{layout.title(run)} could not be killed yet, or its end could not be stored. {state} "
        f"The kill stays in force. To wait for the end: nightrun wait {run.id}"
    )


kill = _waiting(control.kill)
approve = _waiting(control.approve)
