"""A server that accepts the connection and never greets."""

import os
import socket

import pytest
from outside import require

from nightrun.worker.ssh import session


@pytest.fixture
def config(tmp_path):
    require("ssh")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        path = tmp_path / "ssh_config"
        path.write_text(f"HostName 127.0.0.1\nPort {silent.getsockname()[1]}\nIdentityAgent none\n")
        yield path


@pytest.mark.timeout(20)
def test_ssh_gives_up_without_being_configured_to(config, monkeypatch):
    monkeypatch.setattr(session, "_CONNECT_SECONDS", 1)
    errors, theirs = os.pipe()
    argv, _ = session._command("far", config.parent)
    pid = session._spawn(argv, (os.open(os.devnull, os.O_RDONLY), os.dup(theirs), theirs))
    with open(errors) as said:
        assert "banner exchange" in said.read()
    os.waitpid(pid, 0)


@pytest.mark.timeout(20)
def test_the_configuration_s_timeout_wins_and_the_step_says_why(config, driver):
    config.write_text(config.read_text() + "ConnectTimeout 1\n")
    assert (
        "did not start: it accepted the connection, but sent no" in driver.run(host="far", run="true").failure
    )
