"""A home's programs are found without importing its other files."""

from inspecting import inspect_programs

from nightrun.programs.discovery import discover_programs

MARKED = "import nightrun\n@nightrun.program\ndef run(n: int): ...\ndef unmarked(): ...\n"
SCRIPT = "open('imported', 'w')\n"


def test_marked_functions_are_found(tmp_path):
    files = {
        "billing.py": MARKED,
        "reports/__init__.py": "from nightrun import program as job\n@job()\nasync def close(): ...\n",
        "reports/daily.py": "import nightrun as nr\ndef f(): ...\nrun = nr.program(f)\n",
        "failing.py": MARKED + "1 / 0\n",
        "broken.py": MARKED + "def (",
        "script.py": SCRIPT,
        "old_script.py": "print 'hello'",
        "submit.py": "import nightrun  # submits a @nightrun.program\n" + SCRIPT,
        ".hidden/a.py": MARKED,
        "env/pyvenv.cfg": "",
        "env/b.py": MARKED,
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    names, faults = discover_programs(tmp_path)
    found = dict(sorted((inspect_programs(tmp_path, names) | faults).items()))
    assert list(found) == ["billing:run", "broken", "failing:run", "reports.daily:run", "reports:close"]
    assert found["billing:run"].parameters[0].type == "int"
    assert found["reports.daily:run"].parameters == found["reports:close"].parameters == []
    assert "failing.py:5: ZeroDivisionError" in found["failing:run"]
    assert found["broken"].startswith("broken.py:5: SyntaxError")
    assert not (tmp_path / "imported").exists()
