"""The HTTP API as any program sees it."""

import json
import socket

import pytest
from web_server import token_for

from nightrun.client.local import Client, every_operation
from nightrun.model import limits
from nightrun.model.state import InstanceRecord
from nightrun.operations.operation import operation
from nightrun.store.administration import instances

pytestmark = pytest.mark.databases("sqlite")


def error_of(answer):
    assert set(answer.json()) == {"error", "message"}
    return answer.status_code, answer.json()["error"]


def raw(system, request):
    with socket.create_connection(("127.0.0.1", system.web.port), timeout=20) as connection:
        connection.sendall(request)
        return connection.recv(65536)


def test_a_night_by_plain_requests(system, http):
    system.apply("jobs: {close: {members: {bank: {start: {event: GO}, program: 'work:block'}}}}")
    system.start()
    chain = http.post("/jobs/close/start").json()
    system.settle()
    assert http.post("/events", json={"name": "GO", "param": "1000"}).status_code == 204
    system.settle()
    member = http.get("/runs/close%2Fbank").json()
    assert (member["status"], member["parent"], member["class"]) == ("active", chain, "C")
    http.post(f"/runs/{member['id']}/kill", json={"reason": "too slow"}).raise_for_status()
    system.until(lambda: system.client.get(chain).ended)
    assert [run["reason"] for run in http.get("/runs?job=close/bank&status=failed").json()] == ["killed"]
    assert [job["name"] for job in http.get("/jobs").json()] == ["close"]


def test_the_link_leads_through_all_pages(system, http):
    numbers = system.client.submit_many("work:ok", [{}] * 7)
    answer = http.get("/runs?limit=3&status=ready")
    seen = [run["id"] for run in answer.json()]
    while answer.links:
        answer = http.get(answer.url.join(answer.links["next"]["url"]))
        seen += [run["id"] for run in answer.json()]
    assert seen == numbers[::-1]


def test_every_operation_has_a_route_but_the_local_ones(http):
    paths = http.get("/openapi.json").json()["paths"]
    described = {each["operationId"] for path in paths.values() for each in path.values()}
    offered = {each.name for each in every_operation() if not each.local}
    assert described == offered | {"log", "spool", "file", "pdf"}
    assert not described & {"backup", "restore", "apply", "check"}


def test_a_new_operation_needs_no_further_work(system, monkeypatch):
    @operation("viewer")
    def add_up(call, numbers: list[int], *, from_: int = 0) -> int:
        """Add them."""
        return from_ + sum(numbers)

    monkeypatch.setattr(Client, "add_up", add_up, raising=False)
    assert system.web.connect().add_up([1, 2], from_=10) == 13
    assert system.web.http().get("/add-up?numbers=1&from=2").json() == 3
    system.client.add_user("sam", role="viewer", jobs=["own-*"])
    assert system.web.http(system.client.create_token("sam")).get("/add-up?numbers=1").status_code == 403


def test_nothing_but_healthz_is_answered_without_a_token(system, http):
    paths = http.get("/openapi.json").json()["paths"]
    asked = [(method, path.replace("{", "").replace("}", "")) for path in paths for method in paths[path]]
    asked += [("get", "/openapi.json"), ("get", "/nothing"), ("put", "/runs"), ("get", "/runs?limit=x")]
    asked += [("get", f"{system.web.url}/metrics"), ("get", f"{system.web.url}/nothing")]
    for credentials in ("", "Bearer nr_unknown", f"Basic {system.web.token}"):
        for method, path in asked:
            answer = http.request(method, path, headers={"authorization": credentials})
            assert error_of(answer) == (401, "unauthenticated"), path
    assert http.get(f"{system.web.url}/healthz", headers={"authorization": ""}).json() == {"status": "ok"}


def test_every_error_has_the_same_shape(system, http, monkeypatch, caplog):
    number = system.client.submit("work:ok")
    viewer = system.web.http(token_for(system.database, "bob", "viewer"))
    assert error_of(viewer.post("/pause")) == (403, "forbidden")
    assert error_of(http.get("/runs/99")) == error_of(http.get("/nothing")) == (404, "not_found")
    assert error_of(http.delete("/runs")) == (405, "method_not_allowed")
    assert set(http.delete("/runs").headers["allow"].split(", ")) == {"GET", "HEAD", "POST"}
    assert error_of(http.get(f"/runs/{number}/wait?timeout=0")) == (408, "timeout")
    assert error_of(http.post(f"/runs/{number}/restart")) == (409, "refused")
    for query in ("limit=many", "limit=1&limit=2", "limt=1", "limit=0", f"before={10**30}"):
        assert error_of(http.get(f"/runs?{query}")) == (400, "bad_input")
    for body in (b"{", b"[]", b"{}", b'{"name": 5}', b'{"name": "A", "parm": "x"}', b'{"name": "\xff"}'):
        assert error_of(http.post("/events", content=body)) == (400, "bad_input")
    assert b'"error":"bad_input"' in raw(system, b"this is not HTTP\r\n\r\n")

    monkeypatch.setattr(Client.jobs, "function", lambda call: 1 / 0)
    assert error_of(answer := http.get("/jobs")) == (500, "internal")
    assert "division" in caplog.text
    assert "division" not in answer.text


def test_an_oversized_body_is_refused_before_it_is_sent(system):
    head = "POST /api/v1/runs HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {}\r\n{}\r\n\r\n"
    declared, chunked = f"content-length: {limits.BODY_BYTES + 1}", "transfer-encoding: chunked"
    assert raw(system, head.format(system.web.token, declared).encode()).startswith(b"HTTP/1.1 413")
    for framing in (declared, chunked):
        assert raw(system, head.format("unknown", framing).encode()).startswith(b"HTTP/1.1 401")
    unfinished = b"%x\r\n%s" % (limits.BODY_BYTES * 2, b" " * (limits.BODY_BYTES + 1))
    assert raw(system, head.format(system.web.token, chunked).encode() + unfinished).startswith(
        b"HTTP/1.1 413"
    )
    assert error_of(system.web.http().post("/runs", content=b" " * 3 * limits.MIB)) == (413, "too_large")


def test_long_headers_are_refused_whether_they_end_or_not(system):
    for end in (b"", b"\r\n\r\n"):
        answer = raw(system, b"GET /healthz HTTP/1.1\r\nx: " + b"a" * limits.HEAD_BYTES + end)
        assert answer.startswith(b"HTTP/1.1 400")
        assert b"longer than" in answer


def test_a_request_that_offers_an_upgrade_keeps_its_body(system, http):
    system.apply("jobs: {a: {program: 'work:ok'}}")
    offer = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": ""}
    body = b'{"params": {"value": "given"}}'
    for content in (body, iter([body[:9], body[9:]])):
        number = http.post("/jobs/a/start", content=content, headers=offer).json()
        assert http.get(f"/runs/{number}", headers=offer).json()["params"] == {"value": "given"}
    at_once = (
        f"POST /api/v1/events HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {system.web.token}\r\n"
        'connection: close, upgrade\r\nupgrade: h2c\r\ncontent-length: 12\r\n\r\n{"name":"A"}'
    )
    assert raw(system, at_once.encode()).startswith(b"HTTP/1.1 204")
    assert b"not a proxy" in raw(system, b"CONNECT /healthz HTTP/1.1\r\nhost: x\r\n\r\n")


def test_a_request_names_one_host_unless_it_is_of_http_1_0(system):
    assert raw(system, b"GET /healthz HTTP/1.0\r\n\r\n").startswith(b"HTTP/1.1 200")  # as HAProxy checks
    for hosts in (b"", b"host: a\r\nhost: b\r\n"):
        answer = raw(system, b"GET /healthz HTTP/1.1\r\n%s\r\n" % hosts)
        assert answer.startswith(b"HTTP/1.1 400")
        assert b"Host" in answer


def test_a_request_that_trips_the_server_is_not_told_its_inner_error(system):
    answer = raw(system, b"GET http://127.0.0.1 HTTP/1.1\r\nhost: x\r\n\r\n")  # it has no path
    assert answer.startswith(b"HTTP/1.1 400")
    assert b'"This is not valid HTTP."' in answer


def test_too_many_files_are_refused_unread(http):
    answer = http.post("/check", json={"files": dict.fromkeys(map(str, range(limits.FILES_SENT + 1)), "[")})
    assert "the limit is 5,000" in answer.json()["message"]


@pytest.mark.parametrize("depth", [limits.NESTING, 900, 500_000])
def test_a_deeply_nested_body_is_refused(system, http, depth):
    body = b'{"run": ["true"], "params": {"a": %s%s}}' % (b"[" * depth, b"]" * depth)
    answer = http.post("/runs", content=body)
    assert error_of(answer) == (400, "bad_input")
    assert "nested more than 50" in answer.text
    assert system.runs() == []


def test_brackets_in_text_are_not_nesting(http):
    assert http.post("/runs", json={"program": "work:ok", "params": {"value": "[{" * 500}}).json() == 1


@pytest.mark.databases("postgres")
def test_metrics_add_up_the_engines_that_each_instance_has_for_itself(system, http):
    offers = json.dumps(
        {
            "box": {"at_once": 3, "outlives_instance": False},
            "cluster": {"at_once": 50, "outlives_instance": True},
        }
    )
    with system.database.transaction("write") as tx:
        for name in ("one", "two"):
            record = InstanceRecord(
                name, name, "far", 1, tx.now, 2, 0, lease=120, renewed=tx.now, engines=offers
            )
            instances.add(tx, record)
    assert {
        'nightrun_engine_at_once{engine="box"} 6.0',
        'nightrun_engine_at_once{engine="cluster"} 50.0',
    } <= set(http.get(f"{system.web.url}/metrics").text.splitlines())


def test_metrics(system, http):
    system.start()
    for _ in range(3):
        system.submit_blocking()
    system.settle()
    http.get("/runs/99")
    assert {
        'nightrun_runs{status="ready"} 1.0',
        'nightrun_work_processes_busy{name="one"} 2.0',
        'nightrun_instance_up{name="one"} 1.0',
        "nightrun_paused 0.0",
        'nightrun_http_request_seconds_count{status="404"} 1.0',
    } <= set(http.get(f"{system.web.url}/metrics").text.splitlines())
