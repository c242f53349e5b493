"""The options of `apply` and `check` that a deployment script uses."""

FILE = 'jobs: {a: {run: "true", start: {time: "{{ vars.at }}"}}}'


def test_the_exit_code_tells_changes_from_errors(home, cli):
    home.write("jobs.yaml", FILE)
    home.write("prod.yaml", "at: 02:00\n")
    asked = ("apply", "jobs.yaml", "--vars", "prod.yaml", "--dry-run", "--exit-code")
    assert "added" in cli(*asked, code=1).output
    cli("apply", "jobs.yaml", "--var", "at=02:00", "--project", "p")
    cli(*asked, code=0)
    cli(*asked, "--json", "--var", "at=03:00", code=1)
    cli(*asked, "--var", "at=late", code=2)
    assert "needs --dry-run" in cli("apply", "jobs.yaml", "--exit-code", code=2).output
    home.apply("jobs: {b: {run: 'true', start: {after: a}}}")
    pruning = ("apply", "jobs.yaml", "--project", "p", "--prune", "--dry-run")
    cli(*pruning, code=1)
    assert "cannot be pruned" in cli(*pruning, "--exit-code", code=2).output


def test_check_takes_vars_without_a_home(tmp_path, cli):
    (tmp_path / "jobs.yaml").write_text(FILE)
    (tmp_path / "prod.yaml").write_text("at: 25:00\n")
    cli("check", "jobs.yaml", "--vars", "prod.yaml", code=2)
    assert "1 job in 1 file" in cli("check", "jobs.yaml", "--vars", "prod.yaml", "--var", "at=02:00").output
