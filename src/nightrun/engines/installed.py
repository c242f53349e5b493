"""Make an engine from its settings, by the entry point `nightrun.engines`."""

from collections.abc import Callable, Sequence
from importlib.metadata import entry_points
from typing import Any

from nightrun.engines import Engine, Setup
from nightrun.home import Home
from nightrun.model.engine import LOCAL, SHARED_KEYS, shared_settings
from nightrun.model.errors import BadInput, did_you_mean
from nightrun.timing import durations


def engine_table(home: Home, name: str) -> dict[str, Any]:
    table = home.settings.engines.get(name, {"kind": "container"} if name == LOCAL else None)
    if table is None:
        raise BadInput(
            f"There is no engine {name!r}.{did_you_mean(name, home.settings.engines)} "
            f"Add [engines.{name}] to nightrun.toml, and reload the instance."
        )
    return table


def open_engine(
    home: Home, name: str, wake: Callable[[], None] = lambda: None, keep_open: Sequence[int] = ()
) -> Engine:
    table = engine_table(home, name)
    kind, kinds = shared_settings(table).kind, entry_points(group="nightrun.engines")
    own = {key: value for key, value in table.items() if key not in SHARED_KEYS}
    try:
        if kind not in kinds.names:
            raise BadInput(f"there is no kind {kind!r}. Installed are: {', '.join(sorted(kinds.names))}.")
        setup = Setup(name, own, home.path, durations.seconds(home.settings.kill_grace), wake, keep_open)
        engine: Engine = kinds[kind].load()(setup)
    except ImportError as error:
        raise BadInput(
            f"engines.{name} in nightrun.toml: the kind {kind!r} needs a library: {error}. Install it."
        ) from None
    except BadInput as error:
        raise BadInput(f"engines.{name} in nightrun.toml: {error}") from None
    return engine
