"""Start one of nightrun's modules under a job's own `python`, which need not have nightrun installed."""

import os
import sys
from collections.abc import Mapping

from nightrun.programs.startup import environment_with


def python_command(
    executable: str, module: str, variables: Mapping[bytes, bytes], *, is_own: bool
) -> tuple[list[str], dict[bytes, bytes]]:
    """The command's first words, and its environment. `is_own` if the job names no `python`."""
    environment = environment_with(variables)
    # What this process has borrowed, it passes on.
    lender = next((each.nightrun_lender for each in sys.meta_path if hasattr(each, "nightrun_lender")), None)
    if is_own and not lender:
        return [executable, "-P", "-m", module], environment
    import json

    from nightrun.programs import borrowing

    script = os.path.abspath(borrowing.__file__)
    lender = lender or {
        "python": borrowing.python_build(),
        "executable": sys.executable,
        "folder": os.path.dirname(os.path.dirname(os.path.dirname(script))),
        "path": [entry for entry in sys.path if os.path.isabs(entry)],
    }
    environment[borrowing.VARIABLE.encode()] = json.dumps(lender).encode()
    return [executable, script, module], environment
