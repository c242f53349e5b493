"""Where a work process goes on after it has turned into a job's own `python`."""

import os
import sys
from pathlib import Path

from nightrun.model.secret_values import withhold
from nightrun.programs.loading import Programs
from nightrun.worker.channel import Descriptors
from nightrun.worker.libraries import Libraries
from nightrun.worker.work_process import WorkProcess

if __name__ == "__main__":
    home, python, place, withheld, *descriptors = sys.argv[1:]
    del sys.argv[1:]
    withhold(withheld.split("="))
    folder, ends = Path(home), Descriptors(*map(int, descriptors))
    WorkProcess(folder, ends, int(place), Programs(folder), Libraries(), python).serve()
    os._exit(0)  # without waiting for threads that a program left
