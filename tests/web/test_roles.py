"""Each operation over real HTTP, with every role and with none."""

import re

import pytest

from nightrun.client.local import Client, every_operation
from nightrun.model.user import ROLES
from nightrun.operations.access import arguments
from nightrun.operations.routes import Route, wire_name

pytestmark = pytest.mark.databases("sqlite")

EVERY = every_operation()
OPERATIONS = [each for each in EVERY if not each.local]
# Well formed, so that the request gets as far as the door.
VALUES = {
    "run": "999",
    "jobs": [999],
    "runs": [999],
    "stream": "log",
    "waits": [{"name": "GO", "since": 0}],
    "role": "viewer",
    "files": {"jobs.yaml": "jobs: {}"},
    "program": "work:ok",
    "params": [],
    "from_": "2027-01-01",
    "to": "2027-01-02",
    "current": "correct horse",
}


def send(http, operation, **options):
    route = Route(operation)
    given = {
        wire_name(each.name): VALUES.get(each.name, 999 if each.alternatives == (int,) else "nothing")
        for each in route.described.parameters
        if each.required
    }
    path = re.sub(r"{(\w+)}", lambda found: str(given.pop(found[1])), route.path)
    return http.request(
        route.method, path, **{"params" if route.method == "GET" else "json": given}, **options
    )


def test_each_operation_takes_its_role_and_no_lower_one(system):
    admin = system.web.http()
    for role in ROLES:
        system.client.add_user(role, role=role)
        http = system.web.http(system.client.create_token(role))
        for operation in OPERATIONS:
            if operation is Client.change_password:
                system.client.set_password(role, VALUES["current"])
            before = system.client.audit(limit=1)
            answer = send(http, operation)
            if ROLES.index(role) < ROLES.index(operation.role):
                assert (answer.status_code, system.client.audit(limit=1)) == (403, before), (
                    role,
                    operation.name,
                )
            else:
                assert answer.status_code in (200, 204, 400, 404, 409), (role, operation.name, answer.text)

    del admin.headers["authorization"]
    for headers in ({}, {"authorization": "Bearer nr_guess"}):
        for operation in OPERATIONS:
            status = send(admin, operation, headers=headers).status_code
            assert status == 401, operation.name


def test_what_works_on_the_callers_files_is_not_offered(system, http):
    offered = {
        each["operationId"]
        for path in http.get("/openapi.json").json()["paths"].values()
        for each in path.values()
    }
    assert {each.name for each in EVERY} - offered == {"check", "apply", "backup", "restore", "doctor"}
    assert http.post("/backup", json={"file": str(system.folder / "copy")}).status_code == 404
    assert http.post("/apply", json={"paths": [str(system.folder)]}).status_code == 400


def test_each_check_that_an_operation_names_exists():
    assert [each.name for each in EVERY if each.check and not hasattr(arguments, each.check)] == []


def test_the_roles_are_those_of_the_manual():
    by_role = {role: {each.name for each in OPERATIONS if each.role == role} for role in ROLES}
    assert [each.name for each in OPERATIONS if each.changes and each.role == "viewer"] == ["change_password"]
    assert {"start", "hold", "kill", "approve", "raise_event"} <= by_role["operator"]
    assert {"submit", "submit_many", "apply_files", "set_var"} <= by_role["scheduler"]
    assert {
        name for each in OPERATIONS if re.search("user|token|set_password|config_(un)?set", name := each.name)
    } <= by_role["admin"]


def test_an_operation_that_does_not_keep_to_job_patterns_is_refused_to_a_limited_user(system):
    system.client.add_user("sam", role="scheduler", jobs=["own-*"])
    http = system.web.http(system.client.create_token("sam"))
    assert not any(each.patterns for each in EVERY if each.local)
    for operation in OPERATIONS:
        if not operation.patterns:
            assert send(http, operation).status_code == 403, operation.name
    hidden = system.client.submit("work:ok")
    assert [http.get(f"/runs/{hidden}{part}").status_code for part in ("", "/log", "/spool", "/wait")] == [
        404
    ] * 4
