"""`bypass`, whose result is typed as JSON."""

from typing import Any

import click
import msgspec

from nightrun.cli.derived import Perform, derive
from nightrun.operations import control


def _bypass(perform: Perform, result: str | None, **typed: Any) -> None:
    perform(result=_read_result(result), **typed)


def _read_result(text: str | None) -> Any:
    try:
        return None if text is None else msgspec.json.decode(text)
    except (ValueError, RecursionError):
        advice = """Write it as in '{"rows": 0}', and a text with its quotes, as in '"done"'."""
        raise click.BadParameter(f"it is not JSON. {advice}", param_hint="--result") from None


bypass = derive(control.bypass, _bypass)
