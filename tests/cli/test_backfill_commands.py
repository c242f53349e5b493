import json

JOBS = 'jobs: {j: {start: {time: "02:00"}, run: "true"}}'
SPAN = ("--from", "-3d", "--to", "-1d")


def test_a_backfill_is_previewed_started_and_cancelled(cli, home):
    home.apply(JOBS)
    assert "It would make 3 runs" in cli("start", "j", *SPAN, "--only", "missing", "--dry-run").stdout
    assert [each["state"] for each in json.loads(cli("start", "j", *SPAN, "--dry-run", "--json").stdout)] == [
        None
    ] * 3
    started = cli("start", "j", *SPAN, "--only", "missing", "--stop-on-failure", "--at-once", "1")
    assert started.stdout == "2\n3\n4\n"
    assert "nightrun cancel-backfill 2" in started.stderr
    assert "None of those days" in cli("start", "j", *SPAN, "--only", "missing", "--wait").stderr
    assert "Withdrew 3 runs" in cli("cancel-backfill", "2").stdout


def test_options_that_do_not_go_together_are_refused(cli, home):
    home.apply(JOBS)
    assert "Add --from and --to" in cli("start", "j", "--dry-run", code=2).stderr
    assert "Add --from and --to" in cli("start", "j", "--at-once", "0", code=2).stderr
    assert "--at is for one run" in cli("start", "j", *SPAN, "--at", "22:00", code=2).stderr
