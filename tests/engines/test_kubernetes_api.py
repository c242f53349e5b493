"""Reaching Kubernetes, and what a small real cluster does not do on demand."""

import base64
import json
import sys
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from engines.places.kubernetes import new_account, real_cluster
from served import until

from nightrun.engines import Launch, Setup
from nightrun.engines.kubernetes import Kubernetes
from nightrun.engines.kubernetes.api import Api
from nightrun.engines.kubernetes.kubeconfig import find_context
from nightrun.engines.kubernetes.log_lines import Position, new_lines
from nightrun.engines.kubernetes.log_reader import LogReader
from nightrun.model.errors import BadInput, Refused, Unavailable


@pytest.fixture
def engine_of(request, tmp_path):
    def make(**settings):
        engine = Kubernetes(Setup("far", settings, tmp_path, 1))
        request.addfinalizer(engine.close)
        return engine

    return make


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"namespce": "a"}, "namespce"),
        ({"namespace": "a/b"}, "namespace"),
        ({"pod_spec": {"restartPolicy": "Always"}}, "retry"),
        ({"pod_spec": {"containers": [{"name": "step", "args": []}]}}, "'args'"),
        ({"pod_spec": {"containers": [{"image": "a"}]}}, "`name`"),
    ],
)
def test_wrong_settings_are_refused(engine_of, settings, cause):
    with pytest.raises(BadInput, match=cause):
        engine_of(**settings)


def test_kubeconfigs_are_merged_as_by_kubectl(tmp_path, monkeypatch):
    (tmp_path / "b").mkdir()
    first, second = tmp_path / "config", tmp_path / "b" / "config"
    first.write_text(
        "current-context: one\ncontexts: [{name: one, context: {cluster: c, user: u, namespace: n}}]"
    )
    second.write_text(
        "current-context: two\n"
        "contexts: [{name: one, context: {cluster: other}}, {name: two, context: {cluster: c}}]\n"
        "clusters: [{name: c, cluster: {server: 'https://127.0.0.1:1'}}]\n"
        "users: [{name: u, user: {tokenFile: token}}]"
    )
    monkeypatch.setenv("KUBECONFIG", f"{first}:{tmp_path}/absent:{second}")
    cluster = {"server": "https://127.0.0.1:1"}
    assert find_context(None, None) == (cluster, {"tokenFile": f"{tmp_path}/b/token"}, "n", "one")
    assert find_context(None, "two") == (cluster, {}, "default", "two")
    with pytest.raises(BadInput, match=r"no context 'twoo'\. Did you mean 'two'"):
        find_context(None, "twoo")
    with pytest.raises(BadInput, match="No such file"):
        find_context(tmp_path / "absent", None)
    first.write_text("users: [{token: canary")
    with pytest.raises(BadInput, match="is no kubeconfig") as error:
        find_context(None, None)
    assert "canary" not in str(error.value)


def test_certificates_and_plugins_log_in(request, engine_of, tmp_path):
    cluster = real_cluster(request)
    namespace, token = new_account(cluster)

    def engine_as(user):
        cluster.write_kubeconfig(tmp_path / "config", cluster.api.base_url.port, user, namespace)
        return engine_of(kubeconfig="config")

    issued = cluster.authority.issue_cert(
        "admin.example", common_name="admin", organization_name="system:masters"
    )
    parts = {"client-certificate-data": issued.cert_chain_pems[0], "client-key-data": issued.private_key_pem}
    engine_as({key: base64.b64encode(pem.bytes()).decode() for key, pem in parts.items()}).check()

    given = tmp_path / "given"
    plugin = {"command": sys.executable, "args": ["-c", f"print(open({str(given)!r}).read())"]}
    engine = engine_as({"exec": plugin})
    with pytest.raises(Unavailable, match="ended with code 1"):
        engine.check()
    given.write_text(json.dumps({"status": {"token": "expired"}}))
    with pytest.raises(Unavailable, match="401"):
        engine.check()
    given.write_text(json.dumps({"status": {"token": token}}))
    engine.check()


@pytest.fixture
def scripted(tmp_path):
    """A server that gives its `answers` in turn, and then 503. The file `config` leads to it."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.paths.append(self.path)
            status, body = server.answer(self.path)
            self.send_response(status)
            self.send_header("Retry-After", "30")
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode() + b"\n")

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths = []
        server.answer = lambda path: server.answers.pop(0) if server.answers else (503, {})
        (tmp_path / "config").write_text(
            "current-context: c\ncontexts: [{name: c, context: {cluster: c}}]\n"
            f"clusters: [{{name: c, cluster: {{server: 'http://127.0.0.1:{server.server_port}'}}}}]"
        )
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_server_that_throttles_is_left_alone(scripted, engine_of):
    scripted.answers = [(429, {"message": "Too many requests"})]
    engine = engine_of(kubeconfig="config")
    for _ in range(3):
        with pytest.raises(Refused, match="429: Too many requests"):
            engine.start(Launch(name="a", job="a", run=1, argv=["true"], image="a"))
    assert len(scripted.paths) == 1


def test_a_new_login_keeps_to_the_context_of_the_first(scripted, tmp_path):
    scripted.answers = [(401, {"message": "Expired"}), (200, b"pods")]
    config = tmp_path / "config"
    with closing(Api(config, None, None)) as api:
        with pytest.raises(Unavailable, match="401"):
            api.call("GET", "pods")
        config.write_text(config.read_text().replace("current-context: c", "current-context: other"))
        assert api.call("GET", "pods") == b"pods"


def test_a_pod_is_not_lost_because_its_context_now_leads_to_another_cluster(scripted, engine_of, tmp_path):
    """As when a kubeconfig is overwritten by one with the same names. The watch of the first lasts a while."""
    watch_ends = threading.Event()

    def answer(path):
        if "watch=true" in path:
            watch_ends.wait(60)
            return 410, {"message": "Too old"}
        if "/pods/" in path:
            return 404, {"reason": "NotFound", "message": "No such pod"}
        pods = [] if path.startswith("/other") else [{"metadata": {"name": "a"}}]
        return 200, {"metadata": {"resourceVersion": "1"}, "items": pods}

    scripted.answer, config, port = answer, tmp_path / "config", scripted.server_port
    expired = json.dumps({"status": {"token": "t", "expirationTimestamp": "2000-01-01T00:00:00Z"}})
    users = [{"name": "u", "user": {"exec": {"command": "echo", "args": [expired]}}}]
    config.write_text(
        config.read_text().replace("{cluster: c}", "{cluster: c, user: u}") + f"\nusers: {json.dumps(users)}"
    )
    engine = engine_of(kubeconfig="config")
    cursor = until(lambda: engine.follow({"a": ""}).get("a")).cursor
    until(lambda: len(scripted.paths) > 1)
    config.write_text(config.read_text().replace(f":{port}", f":{port}/other"))
    cursor = engine.follow({"a": cursor})["a"].cursor
    watch_ends.set()
    until(lambda: engine.follow({"a": cursor})["a"].waiting != "Its pod waits for a node.")
    state = engine.follow({"a": cursor})["a"]
    assert not state.end
    assert f"looks in the namespace 'default' at http://127.0.0.1:{port}/other" in state.waiting


def test_a_watch_that_is_too_old_begins_with_a_new_list(scripted, engine_of):
    def listed(version, **status):
        pod = {"metadata": {"name": "a"}, "status": status}
        return 200, {"metadata": {"resourceVersion": version}, "items": [pod]}

    too_old = 200, {"type": "ERROR", "object": {"code": 410}}
    evicted = listed("9", phase="Failed", reason="Evicted", message="The node was low on memory.")
    scripted.answers = [listed("1"), too_old, evicted, too_old, evicted]
    engine = engine_of(kubeconfig="config")
    end = until(lambda: (state := engine.follow({"a": ""}).get("a")) and state.end)
    assert (end.reason, end.message) == (
        "lost",
        "Its node ended its pod: Evicted: The node was low on memory.",
    )
    until(lambda: any("resourceVersion=9" in path for path in scripted.paths))


def test_a_watch_is_resumed_at_its_bookmark(scripted, engine_of):
    bookmark = {
        "kind": "Pod",
        "metadata": {"resourceVersion": "5"},
        "spec": {"containers": None},
        "status": {},
    }
    scripted.answers = [
        (200, {"metadata": {"resourceVersion": "1"}, "items": []}),
        (200, {"type": "BOOKMARK", "object": bookmark}),
    ]
    with suppress(Unavailable):  # the answers may be used up already
        engine_of(kubeconfig="config").follow({})
    until(lambda: len(scripted.paths) > 2)
    assert "resourceVersion=5" in scripted.paths[2]


def test_a_log_is_resumed_after_any_line_although_stamps_repeat_and_go_back():
    stamps = ["00.500000000", "00.400000000", "00.400000000", "00.600000000", "00.500000001", "07.000000000"]
    log = [f"2027-01-01T00:00:{stamp}Z {number}\n".encode() for number, stamp in enumerate(stamps)]
    lines = list(new_lines(log, Position(), is_whole=True))
    assert [text for _, text in lines] == [b"%d\n" % number for number in range(6)]
    for number, (position, _) in enumerate(lines):
        assert list(new_lines(log, Position.of(position.cursor), is_whole=True)) == lines[number + 1 :]
    assert list(new_lines([*log[:5], log[5][:-1]], lines[4][0], is_whole=False)) == []
    assert list(new_lines(log[5:], lines[3][0], is_whole=False)) == [None, lines[5]]
    assert list(new_lines([b"unable to retrieve container logs"], Position(), is_whole=True)) == [None]


@pytest.mark.parametrize("was_skipped", [True, False])
def test_a_file_that_the_node_skips_is_told_from_a_pause(scripted, tmp_path, monkeypatch, was_skipped):
    monkeypatch.setattr("nightrun.engines.kubernetes.log_reader._ROTATION_SECONDS", 0)
    one, two = b"2027-01-01T00:00:00Z one\n", b"2027-01-01T00:00:20Z two\n"
    scripted.answers = [(200, one + two), (200, two if was_skipped else one + two)]
    with closing(Api(tmp_path / "config", None, None)) as api:
        reader = LogReader(api, "a", None, "", lambda: None)
        while scripted.answers:
            reader.read()
            until(lambda: not reader.is_reading)
    first, *marks, last = reader.take()[1].splitlines()
    assert (first, last) == (b"one", b"two")
    assert [b"Output may be missing" in mark for mark in marks] == [True] * was_skipped
