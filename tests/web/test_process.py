"""The web process under a real `nightrun serve`."""

import http.client
import json
import re
import socket
import subprocess

import httpx
import psutil
import pytest
import trustme
from served import Served, is_alive, until
from web_server import token_for

import nightrun
from nightrun import BadInput, Unavailable
from nightrun.home import find_home


@pytest.fixture
def home(tmp_path):
    served = Served(tmp_path / "home")
    served.token = token_for(served.client._call.database)
    yield served
    served.close()


def serve(home, *words, web="port = 0"):
    home.write("nightrun.toml", f"work_processes = 2\n[web]\n{web}\n")
    return home.begin("serve", *words, stderr=subprocess.PIPE, text=True)


def logged(process, pattern):
    return next(found for line in process.stderr if (found := re.search(pattern, line)))[0]


def web_process(process):
    (found,) = (each for each in psutil.Process(process.pid).children() if "nightrun.web" in each.cmdline())
    return found


def test_the_link_that_creates_the_admin_is_in_a_private_file_and_not_in_the_log(home):
    home.client.remove_user("ada")
    file = home.folder / ".nightrun" / "first-admin"
    assert logged(serve(home), "To create the monitor's admin.*").endswith(f"open the link in {file}")
    assert file.stat().st_mode & 0o777 == 0o600
    assert "Create the admin" in httpx.get(file.read_text().strip(), trust_env=False, timeout=60).text


@pytest.mark.parametrize(("words", "web"), [(["--port", 0], ""), ([], "port = 0")])
def test_an_alert_links_to_the_port_that_was_picked(home, words, web):
    with socket.create_server(("127.0.0.1", 0)) as hook:
        hook.settimeout(60)
        contacts = f'[contacts]\nops = [{{url = "http://127.0.0.1:{hook.getsockname()[1]}/"}}]'
        instance = serve(home, *words, web=f'{web}\n{contacts}\n[alerts]\ndefault = ["ops"]')
        address = logged(instance, r"http://127\.0\.0\.1:\d+")
        run = home.client.submit(run=["false"])
        with hook.accept()[0] as caller, caller.makefile("rb") as request:
            size = int(http.client.parse_headers(request.readline() and request)["content-length"])
            assert json.loads(request.read(size))["url"] == f"{address}/runs/{run}"


def test_it_is_started_again_and_dies_with_its_instance(home):
    instance = serve(home, "--port", 0, web="")
    with nightrun.connect(logged(instance, r"http://127\.0\.0\.1:\d+"), token=home.token) as client:
        assert client.wait(client.submit(run=["true"])).status == "finished"
        web_process(instance).kill()
        assert client.wait(client.submit(run=["true"])).status == "finished"
    assert logged(instance, "web process got signal 9")
    second = web_process(instance)
    instance.kill()
    until(lambda: not is_alive(second))


def test_a_port_in_use_stops_only_an_instance_that_was_given_it(home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        strict = serve(home, "--name", "two", "--port", port, web=f"port = {port}")
        lenient = home.begin("serve", stderr=subprocess.PIPE, text=True)
        assert home.outcome(home.client.submit(run=["true"])) == "finished"
        assert logged(lenient, f"Cannot listen on port {port} .* in use.* Jobs run all the same")
        assert strict.wait(30) == 1
        assert strict.stderr.read().startswith(f"Cannot listen on port {port}")
    lenient.terminate()
    assert lenient.wait(30) == 0


def test_tls_by_a_certificate(home):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(home.folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(home.folder / "own.pem")
    instance = serve(home, web='port = 0\ncertificate = "own.pem"')
    url = logged(instance, r"https://[\d.]+:\d+")
    with nightrun.connect(url, token=home.token, ca_file=home.folder / "ca.pem") as client:
        assert client.runs() == []
    with nightrun.connect(url, token=home.token) as client, pytest.raises(Unavailable, match="CA_FILE"):
        client.runs()
    web = web_process(instance)
    instance.terminate()
    assert instance.wait(30) == 0
    assert not is_alive(web)


def test_jobs_run_even_if_the_certificate_is_missing(home):
    instance = serve(home, web='port = 0\ncertificate = "gone.pem"')
    assert logged(instance, "API cannot start.*gone.pem")
    assert home.outcome(home.client.submit(run=["true"])) == "finished"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('host = "0.0.0.0"', "tokens would travel in the clear"),
        ('host = ""', "must be an address"),
        ("port = 70000", "from 0 to 65535"),
        ('key = "key.pem"', "needs a certificate"),
        ('proxies = ["*"]', "no address or network"),
        ('url = "batch"', "such as https"),
        ("prot = 1", "Did you mean 'port'"),
    ],
)
def test_wrong_settings(tmp_path, line, cause):
    (tmp_path / "nightrun.toml").write_text(f"[web]\n{line}\n")
    with pytest.raises(BadInput, match=f"nightrun.toml:2: .*{cause}"):
        find_home(tmp_path)


@pytest.mark.parametrize("line", ['certificate = "own.pem"', 'proxies = ["10.0.0.0/24"]'])
def test_other_machines_may_be_served_with_tls(tmp_path, line):
    (tmp_path / "nightrun.toml").write_text(f'[web]\nhost = "0.0.0.0"\n{line}\n')
    assert find_home(tmp_path).settings.web.host == "0.0.0.0"
