"""What only the remote client and `--url` have to get right. tests/operations runs the rest both ways."""

import importlib.util
import json
from itertools import count

import httpx
import pytest
from click.testing import CliRunner
from web_server import token_for

import nightrun
from nightrun import BadInput, Refused, Unavailable
from nightrun.cli.main import nightrun as command
from nightrun.model.errors import Forbidden, Unauthenticated
from nightrun.store.administration import requests

pytestmark = pytest.mark.databases("sqlite")


def lose_answers(monkeypatch, times):
    send, lost = httpx.Client.send, []

    def losing(self, request, **options):
        answer = send(self, request, **options)
        if len(lost) < times:
            lost.append(answer)
            raise httpx.ReadError("connection reset")
        return answer

    monkeypatch.setattr(httpx.Client, "send", losing)


def test_a_change_whose_answer_was_lost_is_made_once(system, monkeypatch):
    lose_answers(monkeypatch, 2)
    assert [system.web.connect().submit("work:ok")] == [run.id for run in system.runs()]


def test_an_outage_after_a_lost_answer_is_not_taken_for_a_refusal(system, monkeypatch):
    claim, tries = requests.claim, count(1)

    def away_at_the_second_try(*arguments):
        if next(tries) == 2:
            raise Unavailable("the connection broke. Nothing was changed; try again")
        return claim(*arguments)

    lose_answers(monkeypatch, 1)
    monkeypatch.setattr(requests, "claim", away_at_the_second_try)
    assert [system.web.connect().submit("work:ok")] == [run.id for run in system.runs()]
    assert next(tries) == 4


def test_giving_up_says_that_the_change_may_be_made(system, monkeypatch):
    lose_answers(monkeypatch, 100)
    monkeypatch.setattr("nightrun.client.http._RETRY_SECONDS", 0.01)
    with pytest.raises(Unavailable, match="not known whether"):
        system.web.connect().raise_event("GO")


def test_a_function_stands_for_its_program(system):
    spec = importlib.util.spec_from_file_location("work", system.folder / "work.py")
    spec.loader.exec_module(work := importlib.util.module_from_spec(spec))
    client = system.web.connect()
    assert client.get(client.submit(work.ok, {"value": "a"})).job == "work:ok"


def test_refusals(system, tmp_path):
    with pytest.raises(Forbidden):
        system.web.connect(token_for(system.database, "bob", "viewer")).pause()
    with pytest.raises(Unauthenticated) as caught:
        system.web.connect("nr_canary").runs()
    assert "canary" not in str(caught.value)
    with pytest.raises(Refused, match="server's own machine"):
        system.web.connect().backup(tmp_path / "backup")


@pytest.mark.parametrize(
    ("url", "token", "cause"),
    [
        ("http://batch.invalid:8432", "canary", "plain HTTP"),
        ("http://127.0.0.1.invalid", "canary", "plain HTTP"),
        ("https://ada:canary@batch.invalid", "t", "without a user"),
        ("https://batch.invalid?token=canary", "t", "or a query"),
        ("https://batch.invalid:port", "canary", "must be like"),
        ("https://batch.invalid", "canary\nx", "Copy it again"),
        ("sqlite:///nightrun.db", "canary", "goes with a server's URL"),
    ],
)
def test_connect_refuses_before_it_sends_anything(url, token, cause):
    with pytest.raises(BadInput, match=cause) as caught:
        nightrun.connect(url, token=token)
    assert "canary" not in str(caught.value)


def test_a_plain_token_does_not_go_through_a_proxy(system, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", system.web.url)
    monkeypatch.setenv("NO_PROXY", "")
    client = system.web.connect()
    assert client.runs() == []
    assert not client._http._session().trust_env


def test_the_command_line_needs_no_home(system, tmp_path, monkeypatch):
    def cli(*words, code=0):
        result = CliRunner().invoke(command, words, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.output

    monkeypatch.chdir(tmp_path)
    assert "$NIGHTRUN_TOKEN" in cli("runs", "--url", system.web.url, code=1)
    monkeypatch.setenv("NIGHTRUN_TOKEN", system.web.token)
    (tmp_path / "mine.yaml").write_text("jobs:\n  hello:\n    clas: A\n")
    assert "mine.yaml:3: job 'hello': unknown key" in cli(
        "--url", system.web.url, "check", "mine.yaml", code=2
    )

    monkeypatch.setenv("NIGHTRUN_URL", system.web.url)
    (tmp_path / "mine.yaml").write_text("jobs: {hello: {shell: 'echo hello $NIGHTRUN_TOKEN$NIGHTRUN_URL'}}")
    cli("apply", "mine.yaml")
    number = cli("start", "hello").split()[0]
    cli("wait", number, "--timeout", "0.01", code=124)
    system.start()
    system.settle()
    assert cli("spool", "hello") == "hello\n"
    assert json.loads(cli("show", number, "--json"))["user"] == "ada"
    assert "not both" in cli("runs", "--url", system.web.url, "--home", ".", code=2)
    assert "takes no --url" in cli("--url", system.web.url, "init", code=2)
