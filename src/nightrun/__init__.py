"""nightrun, a batch scheduler."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nightrun.client.connection import connect
    from nightrun.client.local import Client
    from nightrun.model.errors import BadInput, NightrunError, NotFound, Refused, Skip, Unavailable
    from nightrun.model.parallel import Parallel, Worklist
    from nightrun.model.run import Reason, Run, Status
    from nightrun.programs.marker import program
    from nightrun.selections.selection import Selection
    from nightrun.worker.as_pdf import as_pdf
    from nightrun.worker.current import current

__all__ = [
    "BadInput",
    "Client",
    "NightrunError",
    "NotFound",
    "Parallel",
    "Reason",
    "Refused",
    "Run",
    "Selection",
    "Skip",
    "Status",
    "Unavailable",
    "Worklist",
    "as_pdf",
    "connect",
    "current",
    "program",
]

# Imported on first use, so that a work process does not load the client, nor the command line the worker.
_MODULES = {
    "client.connection": ("connect",),
    "client.local": ("Client",),
    "model.errors": ("BadInput", "NightrunError", "NotFound", "Refused", "Skip", "Unavailable"),
    "model.parallel": ("Parallel", "Worklist"),
    "model.run": ("Reason", "Run", "Status"),
    "selections.selection": ("Selection",),
    "programs.marker": ("program",),
    "worker.as_pdf": ("as_pdf",),
    "worker.current": ("current",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "testing":
            return import_module("nightrun.testing")
        for module, names in _MODULES.items():
            if name in names:
                found = globals()[name] = getattr(import_module(f"nightrun.{module}"), name)
                return found
        raise AttributeError(f"module 'nightrun' has no attribute {name!r}")
