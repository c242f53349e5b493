"""Where a work process goes on after it has turned into a job's own `python`, or started anew with its variables."""

import os
import sys
from pathlib import Path

from nightrun.model.messages import Startup
from nightrun.programs.loading import Programs
from nightrun.programs.startup import take_over
from nightrun.secrets.values import withhold
from nightrun.worker.channel import Descriptors
from nightrun.worker.libraries import Libraries
from nightrun.worker.work_process import WorkProcess

if __name__ == "__main__":
    home, cwd, place, withheld, *descriptors = sys.argv[1:]
    del sys.argv[1:]
    startup = Startup(take_over(), cwd or None)
    withhold(withheld.split("="))
    folder, ends = Path(home), Descriptors(*map(int, descriptors))
    programs = Programs(folder)
    WorkProcess(folder, ends, int(place), programs, Libraries(programs), startup).serve()
    os._exit(0)  # without waiting for threads that a program left
