"""Signatures are read in a throwaway process, whatever the modules do."""

import sys
import time
from contextlib import suppress

import psutil
import pytest
from inspecting import inspect_programs

WORK = "\nimport nightrun\n@nightrun.program\ndef work(count: int): pass\n"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("input()", "bad.py:1: EOFError"),
        ("raise SystemExit(0)", "bad.py:1: SystemExit"),
        ("import os; os._exit(3)", "module 'bad' ended the process with exit code 3"),
        ("import os; os.kill(os.getpid(), 9)", "module 'bad' ended the process with signal 9"),
        ("import time; time.sleep(600)", "module 'bad' did not finish within 4 s"),
    ],
)
def test_a_bad_module_is_named_and_the_others_are_answered(tmp_path, source, cause):
    (tmp_path / "bad.py").write_text(source + WORK)
    (tmp_path / "loud.py").write_text("import os; print('a' * 100000); os.write(2, b'b')" + WORK)
    (tmp_path / "plain.py").write_text(WORK)
    answers = inspect_programs(tmp_path, ["loud:work", "bad:work", "plain:work"], seconds=4)
    assert cause in answers["bad:work"]
    assert answers["loud:work"].parameters[0].type == answers["plain:work"].parameters[0].type == "int"
    assert "plain" not in sys.modules


def test_what_an_import_starts_is_ended(tmp_path):
    (tmp_path / "busy.py").write_text(
        "import pathlib, subprocess\n"
        "pathlib.Path('pid').write_text(str(subprocess.Popen(['sleep', '600']).pid))" + WORK
    )
    assert inspect_programs(tmp_path, ["busy:work"])["busy:work"].name == "busy:work"
    with suppress(psutil.NoSuchProcess):
        child = psutil.Process(int((tmp_path / "pid").read_text()))
        deadline = time.monotonic() + 20
        while child.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline, "the child is still running"
            time.sleep(0.01)


def test_an_unfit_interpreter_is_named(tmp_path):
    bare = tmp_path / "bare"
    bare.write_text("#!/bin/sh\necho out of order; exit 1\n")
    bare.chmod(0o755)
    assert (
        "./bare cannot load programs: out of order." in inspect_programs(tmp_path, ["a:b"], "./bare")["a:b"]
    )
    assert "./absent: No such file" in inspect_programs(tmp_path, ["a:b"], "./absent")["a:b"]
