"""Users and tokens on the command line."""

from click.testing import CliRunner

from nightrun.cli.main import nightrun
from nightrun.model.user import Actor
from nightrun.operations.call import Call
from nightrun.operations.users.authentication import by_token, log_in


def test_a_user_gets_a_password_from_the_input_and_a_token_alone_on_a_line(home, cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    call = Call(home.database, home.home)
    cli("user", "add", "sam", "--role", "operator", "--jobs", "a-*", "--jobs", "b", "--expires", "90d")
    assert CliRunner().invoke(nightrun, ["user", "password", "sam"], input="correct horse\n").exit_code == 0
    assert by_token(call, log_in(call, "sam", "correct horse", "here")).name == "sam"

    (token,) = cli("token", "create", "sam").stdout.splitlines()
    cli("user", "set", "sam", "--role", "viewer")
    assert by_token(call, token) == Actor("sam", "viewer", ("a-*", "b"))
    assert token not in cli("token", "list", "--json").output
    assert "a-*" in cli("user", "list", "--csv").output
    assert "admin" in cli("whoami").output
    assert "Did you mean 'sam'?" in cli("user", "lock", "samm", code=2).output
