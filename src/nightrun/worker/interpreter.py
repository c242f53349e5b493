"""Where a work process goes on after it has turned into a job's own `python`."""

import os
import sys
from pathlib import Path

from nightrun.model.secret_values import withhold
from nightrun.worker.channel import Descriptors
from nightrun.worker.work_process import WorkProcess

if __name__ == "__main__":
    home, python, slot, withheld, *descriptors = sys.argv[1:]
    del sys.argv[1:]
    withhold(withheld.split("="))
    WorkProcess(Path(home), Descriptors(*map(int, descriptors)), int(slot), python).serve()
    os._exit(0)  # without waiting for threads that a program left
