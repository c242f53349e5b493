"""Commands against a home, as the manual shows them."""

import csv
import io
import json

import pytest
from click.testing import CliRunner

from nightrun.cli.main import nightrun

JOBS = """
locks: {ledger: 1}
jobs:
  nightly: {start: {time: "02:00"}, class: A, program: "work:ok"}
  load:
    steps:
      - {name: first, program: "work:ok"}
      - {name: second, program: "work:need", params: {file: input}}
"""


def shown(cli, *words):
    return json.loads(cli(*words, "--json").stdout)


def test_init_makes_a_home_that_is_named_before_or_after_the_command(cli, tmp_path):
    assert "nightrun serve" in cli("init", "batch").stdout
    assert (tmp_path / "batch/.nightrun/nightrun.db").exists()
    assert "nightrun init" in cli("runs", code=2).stderr
    cli("--home", "batch", "event", "raise", "ONE")
    cli("event", "--home", "batch", "raise", "TWO")
    assert [each["name"] for each in shown(cli, "event", "list", "--home", "batch")] == ["TWO", "ONE"]
    assert "it is empty" in cli("runs", "--home", "", code=2).stderr


def test_submit_prints_the_number_alone_and_says_if_nothing_will_start_it(cli, home):
    result = cli("submit", "--class", "A", "--", "echo", "--json", "a b")
    assert "No instance is running" in result.stderr
    home.start()
    home.settle()
    assert cli("spool", int(result.stdout)).stdout == "--json a b\n"
    assert shown(cli, "show", int(result.stdout))["class"] == "A"
    assert cli("submit", "true").stderr == ""
    cli("pause")
    assert "nightrun resume" in cli("submit", "true").stderr


def test_a_repeated_parameter_is_a_list(cli, home):
    home.write(
        "sums.py", "import nightrun\n@nightrun.program\ndef add(n: list[int], note: str): return sum(n)\n"
    )
    run = shown(cli, "submit", "--program", "sums:add", "-p", "n=1", "-p", "n=2", "-p", "note=a=b")
    assert run["params"] == {"n": ["1", "2"], "note": "a=b"}
    assert "NAME=VALUE" in cli("submit", "--program", "sums:add", "-p", "n", code=2).stderr


def test_exit_codes(cli, home):
    good, bad = (cli("submit", word).stdout.strip() for word in ("true", "false"))
    assert "still ready after 0.1 s" in cli("wait", good, "--timeout", "100ms", code=124).stderr
    cli("wait", good, "--timeout", "0", code=124)
    cli("wait", good, "--timeout", "soon", code=2)
    cli("wait", 99, code=2)
    home.start()
    home.settle()
    assert "finished" in cli("wait", good).stdout
    assert "return code 1" in cli("wait", bad, code=1).stderr
    assert json.loads(cli("wait", bad, "--json", code=1).stdout)["reason"] == "error"
    cli("cancel", good, code=1)


def test_apply_shows_the_difference_on_a_dry_run(cli, home):
    file = home.write("jobs.yaml", JOBS)
    assert cli("apply", file).stdout.endswith("3 added.\n")
    home.write("jobs.yaml", JOBS.replace("02:00", "03:00"))
    text = cli("apply", file, "--dry-run").stdout
    assert '  -      time: "02:00"\n  +      time: "03:00"\n' in text
    assert "1 changed, 2 unchanged. This was a dry run" in text
    assert "daily at 02:00" in cli("jobs").stdout
    due = shown(cli, "forecast", "nightly", "--from", "2027-03-01", "--count", "1")
    assert [(each["job"], each["due"]) for each in due] == [("nightly", "2027-03-01T02:00:00Z")]


def test_a_failed_run_is_shown_explained_and_restarted(cli, home):
    home.apply(JOBS)
    home.start()
    number = int(cli("start", "load", "--reason", "trial").stdout)
    home.settle()
    text = cli("show", "load").stdout
    for part in ("cancelled/error", "CPU time", "Peak memory", "second", "FileNotFoundError", "trial"):
        assert part in text
    assert f"nightrun restart {number}" in cli("why", number).stdout
    result = cli("restart", "load")
    assert int(result.stdout) > number
    assert result.stderr == "Kept: step 1 (first)\n"


def test_controls_say_what_they_did_and_keep_the_reason(cli, home):
    home.apply(JOBS)
    assert "(nightly) is scheduled" in cli("hold", "nightly", "--reason", "no prices").stdout
    assert "(nightly) is ready" in cli("release", "nightly", "--now").stdout
    assert "is disabled" in cli("disable", "nightly").stdout
    cli("config", "set", "rdisp/wp_no_btc", 6)
    cli("var", "set", "out", "/srv/out")
    assert shown(cli, "config", "get", "work_processes")[0]["value"] == 6
    assert "/srv/out" in cli("var", "list").stdout
    assert "no prices" in cli("audit").stdout


@pytest.mark.parametrize(
    "command",
    ["runs", "jobs", "programs", "forecast", "locks", "audit", "config get", "event list", "var list"],
)
def test_a_list_has_the_same_rows_as_json_and_csv(cli, home, command):
    home.apply(JOBS + "vars: {out: [a, b]}")
    home.client.raise_event("GO")
    objects = shown(cli, *command.split())
    rows = list(csv.DictReader(io.StringIO(cli(*command.split(), "--csv").stdout)))
    assert [list(row) for row in rows] == [list(each) for each in objects] != []
    assert len(cli(*command.split()).stdout.splitlines()) > len(rows)
    cli(*command.split(), "--csv", "--json", code=2)


def test_stats_as_csv_has_a_row_for_each_job(cli, home):
    home.start()
    home.client.submit("work:ok")
    home.settle()
    [row] = csv.DictReader(io.StringIO(cli("stats", "--csv").stdout))
    assert (row["job"], row["runs"]) == ("work:ok", "1")


def test_status_shows_what_each_process_does(cli, home, monkeypatch):
    assert "No instance is running" in cli("status").stdout
    home.start()
    number = home.submit_blocking()
    home.settle()
    text = cli("status").stdout
    assert "1 of 2 work processes" in text
    assert text.split()[-1] == "work:block"
    monkeypatch.setattr("nightrun.cli.commands.kill._EXTRA_SECONDS", 0)  # nobody turns the instance
    assert f"nightrun wait {number}" in cli("kill", number, code=1).stderr


def test_spool_and_log_come_back_byte_for_byte(cli, home):
    home.start()
    cli("submit", "--", "sh", "-c", r"printf 'a\000\377\033[31m'; printf 'wär\n' >&2")
    home.settle()
    assert cli("spool", 1).stdout_bytes == b"a\0\xff\x1b[31m"
    assert cli("log", 1, "-f").stdout == shown(cli, "log", 1) == "wär\n"
    assert cli("log", 2, "--json", code=2).stdout == ""


@pytest.mark.parametrize(
    "command",
    [
        "show {}", "start {}", "runs --job {} --user {} --json", "runs --since {}", "jobs {}", "event raise {}",
        "event list {}", "var set a {}", "config set scheduler_interval {}", "pause --reason {}", "drain {}",
        "submit echo {}", "submit --name {} true", "submit --key {} true", "submit --program work:ok -p value={}",
        "check {}.yaml --json", "apply {}.yaml --json", "export {}", "import crontab {}.cron --json", "forecast {}",
    ],
)  # fmt: skip
def test_an_argument_that_is_not_utf8_causes_no_traceback(home, command):
    home.write("\udcff.yaml", "jobs: {a: {run: 'true'}}")
    home.write("\udcff.cron", "@daily true\n")
    result = CliRunner().invoke(nightrun, command.replace("{}", "\udcff").split(), catch_exceptions=False)
    assert result.exit_code in (0, 2)


def test_check_needs_no_home_and_leaves_none(cli, tmp_path):
    (tmp_path / "jobs.yaml").write_text("jobs:\n  a: {run: 'true'}\n")
    assert cli("check", "jobs.yaml").stdout == "No errors: 1 job in 1 file.\n"
    (tmp_path / "jobs.yaml").write_text("jobs:\n  a: {run: 'true', clas: A}\n")
    assert cli("check", "jobs.yaml", code=2).stderr.startswith("jobs.yaml:2: job 'a': unknown key 'clas'.")
    assert [each.name for each in tmp_path.iterdir()] == ["jobs.yaml"]


def test_an_imported_crontab_runs_and_warnings_stay_out_of_the_file(cli, home):
    result = cli("import", "crontab", home.write("my.crontab", "RANDOM_DELAY=5\n0 2 * * * echo hello\n"))
    assert "my.crontab:1: RANDOM_DELAY" in result.stderr
    assert "timezone: UTC" in result.stdout
    assert cli("run", home.write("cron.yaml", result.stdout)).stdout == "hello\n"


def test_serve_checks_its_flags(cli, home):
    assert "--work-processes" in cli("serve", "--work-processes", 1, code=2).stderr
    assert "cannot name an instance" in cli("serve", "--name", "a/b", code=2).stderr


@pytest.mark.databases("sqlite")
def test_drain_shows_what_became_of_the_instance(cli, home):
    home.start()
    assert "one: drained" in cli("drain", "one").stdout
    assert "one: running" in cli("drain", "one", "--undo").stdout
