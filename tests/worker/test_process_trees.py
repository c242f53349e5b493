"""The keeper's record of process trees, at moments that a real keeper meets only by chance."""

import subprocess
import sys

import pytest

# In a process of its own, since it has to adopt orphans and collects every child.
DIES_DURING_THE_SWEEP = """
import os, subprocess
from nightrun.process_tree import ProcessTable, adopt_orphans
from nightrun.worker import process_trees

def work_process(number):
    script = "setsid sh -c 'trap \\"\\" TERM; echo $$; exec sleep 60' & wait"
    process = subprocess.Popen(["sh", "-c", script], stdout=subprocess.PIPE, start_new_session=True)
    kept.add(number, process.pid)
    return process, int(process.stdout.readline())

def kill(process):
    os.kill(process.pid, 9)
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)

def table_after_a_death(*root):
    process_trees.ProcessTable = ProcessTable
    kill(second)
    return ProcessTable(*root)

adopt_orphans()
kept = process_trees.ProcessTrees(kill_grace=60)
(first, _), (second, orphan) = work_process(1), work_process(2)
kill(first)
kept.sweep()
process_trees.ProcessTable = table_after_a_death
print([gone.process for _ in range(3) for gone in kept.sweep()], os.path.exists(f"/proc/{orphan}"))
kept.kill_all()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt orphans")
def test_a_work_process_that_dies_during_anothers_sweep_waits_for_its_own_orphan():
    printed = subprocess.check_output([sys.executable, "-c", DIES_DURING_THE_SWEEP], text=True)
    assert printed == "[] True\n"


SIGNALLED_DURING_THE_IMPORT = """
import signal, sys
from nightrun.process_tree import ProcessTable

def hook(event, details):
    if event == "import" and details[0] == "psutil._common":
        signal.raise_signal(signal.SIGUSR2)

sys.addaudithook(hook)
signal.signal(signal.SIGUSR2, lambda *_: print(bool(ProcessTable().members)))
ProcessTable()
"""


def test_a_signals_handler_can_read_the_table_while_the_first_one_is_being_made():
    assert subprocess.check_output([sys.executable, "-c", SIGNALLED_DURING_THE_IMPORT], text=True) == "True\n"
