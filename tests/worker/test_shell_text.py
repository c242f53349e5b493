"""The first line of `shell` text, a closed pipe, and templates in `stdin` and `cwd`: here and over ssh."""

import os
import shutil
from pathlib import Path

import pytest
from ssh_server import sshd  # noqa: F401

from nightrun.model.event import Event

AWK = '#!/usr/bin/env -S awk -f\n{ print "got " $0 }\n'


@pytest.fixture(params=["here", "ssh"])
def where(request, tmp_path):
    if request.param == "here":
        return {}
    shutil.copy(request.getfixturevalue("sshd") / "ssh_config", tmp_path)
    return {"host": "far"}


def test_the_first_line_names_the_interpreter(driver, where):
    text = "#!/usr/bin/env python3\nimport sys\nprint(sys.stdin.read() * 2, __file__)\nsys.exit(3)"
    run = driver.run(shell=text, stdin="é'", shell_program="/bin/sh", **where)
    said, script = run.spool.split()
    assert (said, run.report.return_code) == ("é'é'", 3)
    assert run.failure.startswith("python3 ")
    driver.until(lambda: not Path(script).parent.exists())


def test_the_line_s_options_come_before_the_script(driver, where):
    assert driver.run(shell=AWK, stdin="a\n", **where).spool == "got a\n"


@pytest.mark.parametrize(
    "line", ["/bin/sh", "/usr/bin/env sh", " /bin/bash --norc", "/usr/bin/env -S A=1 bash"]
)
def test_sh_and_bash_stay_strict_and_add_their_options(driver, where, line):
    assert driver.run(shell=f"#!{line}\necho $UNSET.; false | true; echo on", **where).spool == ".\n"
    assert driver.run(shell=f"#!{line} -u\necho $UNSET.", **where).spool == ""
    assert driver.run(shell=f"#!{line} +e\nfalse; cat", stdin="on", **where).spool == "on"


def test_another_user_can_read_the_script(driver):
    run = driver.run(shell=AWK, stdin="a\n", os_user="nobody", cwd="/")
    assert run.spool == "got a\n" if os.geteuid() == 0 else "Only root" in run.failure


def test_a_missing_interpreter_is_named(driver):
    assert "'no-such': it is not on the PATH" in driver.run(shell="#!/usr/bin/env no-such\nx").failure


def test_a_closed_pipe_is_explained_and_the_ways_out_work(driver, where):
    run = driver.run(shell="yes | head -1", **where)
    assert run.report.return_code == 141
    assert "SIGPIPE" in run.failure
    assert "{ COMMAND || [ $? = 141 ]; } | head" in run.failure
    for text in ("{ yes || [ $? = 141 ]; } | head -1", "set +o pipefail; yes | head -1"):
        assert driver.run(shell=text, **where).report.reason is None


def test_stdin_and_cwd_are_filled_in(driver, where):
    (driver.home / "2027-01-15").mkdir()
    job = {"cwd": f"{driver.home}/{{{{ date }}}}", "params": {"a": "x"}, **where}
    run = driver.run(steps=[{"shell": "pwd; cat", "stdin": "{{ date.year }} {{ params.a }}"}], **job)
    assert run.spool == f"{driver.home}/2027-01-15\n2027 x"
    assert driver.run(run="cat", stdin="{{ date }}", saved=False, **where).spool == "{{ date }}"


@pytest.mark.parametrize(("value", "cause"), [("..", "'..'"), ("a/../..", "'..'"), ("", "empty")])
def test_a_value_cannot_lead_out_of_the_written_folder(driver, value, cause):
    (driver.home / "in" / "a").mkdir(parents=True)
    run = driver.run(run="pwd", cwd="in/{{ event.param }}", event=Event(1, "GO", value, 0, "ada"))
    assert run.failure.startswith("cwd: ")
    assert cause in run.failure
    assert driver.run(run="pwd", cwd="in/../in/{{ 'a' }}").spool == f"{driver.home}/in/a\n"
