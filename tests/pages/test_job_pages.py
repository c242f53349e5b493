"""The pages of jobs, trees and the system, as plain requests: forms, roles and markup."""

import re
from html.parser import HTMLParser

import pytest

from nightrun.web.pages import conditions, trees

MARKUP = "<img src=x>"
EVERYTHING = """
vars: {out: "<img src=x>"}
locks: {"<img src=x>": 1}
calendars: {"<img src=x>": {events: {"2027-05-03": "<img src=x>"}}}
modes: {"<img src=x>": {from: "06:00", description: "<img src=x>"}, night: {from: "20:00"}}
events: {"<img src=x>": {description: "<img src=x>"}}
variants: {"work:ok": {"<img src=x>": {value: "<img src=x>"}}}
jobs:
  "<img src=x>": {description: "<img src=x>", program: "work:ok", variant: "<img src=x>"}
  next: {start: {after: "<img src=x>"}, program: "work:fail"}
trees:
  big: {description: "<img src=x>", activities: {copy: {program: "work:need", tasks: {csv: tasks.csv}}}}
"""
INTRICATE = """
locks: {ledger: 3, a=b: 1}
jobs:
  steps:
    description: "two\\r\\nlines "
    start: {time: "02:00", event: {name: GO, history: true}, since: 3h}
    locks: {ledger: 2, a=b: 1}
    env: {KEY: {from_env: KEY}}
    protected: true
    retry: {times: 2}
    params: {none: null, empty: "", one: [a], many: ["010", {x: y}], text: "a\\nb", json: '["x"]'}
    recipients: [{printer: office, options: {sides: one-sided}}]
    steps:
      - {run: [echo, "", " a b "], ok: [0, 3]}
      - {shell: "echo 1\\n  echo 2\\n", stdin: x}
  single: {run: cat, stdin: hello, cwd: /, start: {after: {job: steps, when: finished}}}
  chain: {members: {a: {run: "true"}, b: {start: {after: a}, run: "true"}}}
"""


class Form(HTMLParser):
    """What a browser would post of a page's main form, untouched."""

    def __init__(self, answer):
        super().__init__()
        assert answer.status_code == 200
        self.fields, self._open = {}, None
        self.feed(answer.text.partition("<main")[2])

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "input":
            self.fields.setdefault(given["name"], []).append(re.sub("[\r\n]", "", given["value"]))
        elif tag in ("textarea", "select"):
            self._open = tag, given["name"]
            self.fields[given["name"]] = [""]
        elif tag == "option" and "selected" in given:
            self.fields[self._open[1]] = [given["value"]]

    def handle_data(self, data):
        if self._open and self._open[0] == "textarea":
            self.fields[self._open[1]] = [re.sub("\r\n?|\n", "\r\n", data.removeprefix("\n"))]

    def handle_endtag(self, tag):
        if tag in ("textarea", "select"):
            self._open = None


@pytest.fixture
def save(monitor):
    monitor.system.home.delivers = False  # or the job that prints, which never runs, would need `lp` here
    monitor.system.apply(INTRICATE)
    http = monitor.http()

    def save(job, changes):
        fields = Form(http.get(f"/jobs/{job}/edit")).fields
        changes = changes(fields) if callable(changes) else changes
        answer = http.post("/jobs/-/save", data=fields | changes)
        assert answer.status_code == 303, answer.text
        return monitor.system.client.job_show(job).keys

    return save


def test_the_form_changes_only_what_was_typed(system, save):
    for job in ("steps", "single", "chain"):
        before = system.client.job_show(job).keys
        assert save(job, {}) == before
        assert system.client.job_show(job).origin.edited_by is None
        assert save(job, {"job.timeout": "5m"}) == before | {"timeout": "5m"}

    before = system.client.job_show("steps").keys
    after = save(
        "steps",
        lambda shown: {
            "job.params": shown["job.params"][0] + "\nnew=1",
            "job.locks": "ledger=1",
            "start.event.param": "P",
            "recipients.0.printer": "hall",
            "steps": ["1", "0"],
        },
    )
    assert after == before | {
        "params": before["params"] | {"new": "1"},
        "locks": {"ledger": 1, "a=b": 1},
        "start": before["start"] | {"event": {"name": "GO", "param": "P", "history": True}},
        "recipients": [{"printer": "hall", "options": {"sides": "one-sided"}}],
        "steps": before["steps"][::-1],
    }

    grown = save("single", {"steps": ["own", "run-1"], "steps.run-1.run": "true", "start.after.job": ""})
    assert grown == {
        "cwd": "/",
        "timeout": "5m",
        "steps": [{"run": "cat", "stdin": "hello"}, {"run": "true"}],
    }


def test_a_form_that_is_out_of_date_saves_nothing(monitor, system):
    system.apply("jobs: {a: {run: 'true'}}")
    http = monitor.http()
    forms = {"/jobs/-/save": Form(http.get("/jobs/a/edit")), "/jobs/a/text": Form(http.get("/jobs/a/text"))}
    system.apply("jobs: {a: {run: 'false'}}")
    for address, form in forms.items():
        assert http.post(address, data=form.fields).status_code == 409
    assert system.client.job_show("a").keys == {"run": "false"}


def test_each_role_sees_markup_as_text_and_only_its_own_controls(monitor, system):
    system.write("tasks.csv", f"file\n{MARKUP}\n")
    system.apply(EVERYTHING)
    system.start()
    client = system.client
    client.start(MARKUP, reason=MARKUP)
    client.raise_event(MARKUP, MARKUP)
    (job,) = client.tree_execute(client.tree_create("big"), filter={"file": f"!{MARKUP}x"})
    system.until(lambda: client.get(job).ended and client.jobs("next")[0].last_status == "cancelled/error")
    client.add_user("erp", role="viewer", jobs=[MARKUP])
    client.create_token("erp", label=MARKUP)
    program = "/jobs/-/programs/work:ok"
    seen = ["/jobs", f"/jobs/{MARKUP}", "/jobs/next", program, "/trees", "/trees/T1", "/trees/T1/tasks"]
    seen += [
        "/trees/T1/jobs",
        "/events",
        "/calendars",
        "/modes",
        "/locks",
        "/statistics",
        "/audit",
        "/settings",
    ]
    editing = [f"/jobs/{MARKUP}/{part}" for part in ("start", "edit", "text")] + [
        f"{program}/variant?name={MARKUP}"
    ]
    controls = {}
    for role, paths in (
        ("viewer", seen),
        ("operator", seen),
        ("admin", [*seen, *editing, "/users", "/users/erp"]),
    ):
        http, controls[role] = monitor.http(role), set()
        for path in paths:
            answer = http.get(path)
            assert (answer.status_code, MARKUP in answer.text) == (200, False), path
            assert "&lt;img src=x&gt;" in answer.text, path
            found = re.findall(
                r'(?:method="post" action|href)="[^"]*/(\w+)"', answer.text.partition("<main")[2]
            )
            controls[role] |= set(found)
    operating = {"start", "disable", "execute", "kill", "stop", "reset", "skip", "raise", "commit", "switch"}
    defining = {"new", "edit", "text", "remove", "variant", "set", "var"}
    assert [controls[role] & (operating | defining) for role in controls] == [
        set(),
        operating,
        operating | defining,
    ]
    viewer = monitor.http("viewer")
    assert {viewer.get(path).status_code for path in [*editing[1:], "/users"]} == {403}
    limited = monitor.http("scheduler", "sam", ["next"])
    for path in (
        "/jobs",
        "/events",
        "/calendars",
        "/modes",
        "/statistics",
        "/audit",
        "/settings",
        "/jobs/-/new",
    ):
        assert limited.get(path).status_code == 200, path
    assert "src=x" not in limited.get(program).text
    assert limited.get(f"/jobs/{MARKUP}").status_code == 404


def test_empty_pages_say_what_to_do_and_bad_input_is_named(monitor, system):
    http = monitor.http()
    for path in ("/jobs", "/trees", "/events", "/calendars", "/modes", "/locks", "/statistics", "/settings"):
        assert 'class="empty"' in http.get(path).text, path
    for path, status in {
        "/jobs/none": 404,
        "/trees/T9": 404,
        "/users/none": 404,
        "/calendars?name=none": 400,
        "/calendars?year=soon": 400,
        "/statistics?since=soon": 400,
        "/audit?before=x": 400,
        "/events?before=x": 400,
        "/trees?before=x": 400,
    }.items():
        assert http.get(path).status_code == status, path
    for form in (
        {"name": ""},
        {"name": "a", "steps": "7"},
        {"name": "a\0", "steps": "run-1", "steps.run-1.run": "ls"},
    ):
        assert http.post("/jobs/-/save", data=form).status_code == 400, form
    assert system.client.jobs() == []


def test_modes_events_settings_and_users_are_changed_by_their_forms(monitor, system):
    system.apply('modes: {day: {from: "06:00"}, night: {from: "20:00"}}\njobs: {a: {run: "true"}}')
    http, client = monitor.http(), system.client

    def post(path, **fields):
        assert http.post(path, data=fields).status_code == 303, path

    post("/modes/switch", name="night")
    assert client.modes().in_force[0].mode == "night"
    post("/modes/timetable")
    assert client.modes().in_force[0].mode == "day"
    post("/events/raise", name="GO", param="")
    post("/events/raise", name="GO")
    post("/events/commit", name="GO", ids=client.events("GO")[0].id)
    assert [each.state for each in client.events("GO")] == ["committed", "new"]
    post("/settings/set", key="work_processes", value="9")
    assert client.config_get("work_processes")[0].value == 9
    post("/settings/unset", key="work_processes")
    assert client.config_get("work_processes")[0].value != 9
    post("/users", name="erp", role="viewer", jobs="a*\r\n b ")
    assert [user.jobs for user in client.users() if user.name == "erp"] == [["a*", "b"]]
    post("/users/erp", role="operator", jobs="")
    post("/users/erp/lock")
    assert [(user.role, user.jobs, user.locked) for user in client.users() if user.name == "erp"] == [
        ("operator", [], True)
    ]
    http = monitor.http("viewer")
    client.set_password("viewer", "correct horse")
    http.post("/login", data={"name": "viewer", "password": "correct horse"})
    assert (
        http.post("/account", data={"current": "correct horse", "new": "battery staple"}).status_code == 400
    )
    post("/account", current="correct horse", new="battery staple", again="battery staple")
    post("/login", name="viewer", password="battery staple")
    http = monitor.http(name="chief")
    post("/jobs/a/remove")
    assert client.jobs() == []


def test_a_variant_offers_only_the_changes_that_would_be_accepted(monitor, system):
    system.apply("""
        variants: {"work:ok": {spare: {}, own: {}, shared: {}, admins: {}}}
        jobs:
          a: {steps: [{program: "work:ok", variant: own}, {program: "work:ok", variant: shared}]}
          b: {program: "work:ok", variant: shared}
          c: {program: "work:ok", variant: admins, cwd: /}
          d: {program: "nightrun.standard.database:check"}
          a2: {program: "work:ok", start: {after: b}}
    """)
    program, scheduler = "/jobs/-/programs/work:ok", monitor.http("scheduler")
    limited = monitor.http("scheduler", "sam", ["a*"])
    for http, editable in ((scheduler, {"spare", "own", "shared"}), (limited, {"own"})):
        assert set(re.findall(r'aria-label="Edit (\w+)"', http.get(program).text)) == editable
    assert limited.get(f"{program}/variant?name=shared").status_code == 403
    foreign = "/jobs/-/programs/nightrun.standard.database:check"
    assert ["New variant" in scheduler.get(path).text for path in (program, foreign)] == [True, False]
    assert ["/edit" in limited.get(f"/jobs/{job}").text for job in ("a", "a2")] == [True, False]
    follower = limited.get("/jobs/a2").text
    assert ("ask an admin" in follower, 'href="/jobs/b"' in follower) == (True, False)

    assert re.findall(r'name="variant" value="(\w+)"', scheduler.get(program).text) == ["spare"]
    for variant, status in (("own", 409), ("admins", 403), ("spare", 303), ("spare", 404)):
        assert scheduler.post(f"{program}/remove", data={"variant": variant}).status_code == status, variant
    assert {each.name for each in system.client.program_show("work:ok").variants} == {
        "own",
        "shared",
        "admins",
    }


@pytest.mark.parametrize(
    ("path", "jobs", "row"),
    [
        ("/events", [], r"</a> n(\d)"),
        ("/events?name=GO", [], r"</a> n(\d)"),
        ("/events", ["next"], r"</a> n(\d)"),
        ("/trees", [], r">T(\d) big"),
    ],
)
def test_events_and_tree_runs_are_paged(monitor, system, monkeypatch, path, jobs, row):
    monkeypatch.setattr(conditions, "_EVENTS", 2)
    monkeypatch.setattr(trees, "_RUNS", 2)
    system.write("tasks.csv", "file\na\n")
    system.apply(EVERYTHING.replace('{after: "<img src=x>"}', "{event: GO}"))
    for number in range(1, 5):
        system.client.raise_event("GO", f"n{number}")
        system.client.tree_create("big")
    http, seen = monitor.http("viewer", jobs=jobs), []
    for _ in range(3):
        text = http.get(path).text
        seen.append(re.findall(row, text))
        path = "".join(re.findall(r'href="([^"]*)">Older', text)).replace("&amp;", "&")
    assert (seen, path) == ([["4", "3"], ["2", "1"], []], "")
    assert "There are no older" in text


@pytest.mark.parametrize(
    ("path", "row"),
    [
        ("/jobs", r'href="/jobs/job(\d)"'),
        ("/days?limit=2", r">job(\d)<"),
        ("/trees/T1/tasks?activity=copy", r"file(\d)"),
    ],
)
def test_jobs_days_and_tasks_are_paged(monitor, system, monkeypatch, path, row):
    monkeypatch.setattr("nightrun.web.pages.jobs._LISTED", 2)
    monkeypatch.setattr(trees, "_TASKS", 2)
    system.write("tasks.csv", "name\nfile1\nfile2\nfile3\n")
    system.apply("""
        jobs: {job1: &job {program: "work:ok", start: {time: "23:00"}}, job2: *job, job3: *job}
        trees: {big: {activities: {copy: {run: ["true"], tasks: {csv: tasks.csv}}}}}
    """)
    if "tasks" in path:
        (number,) = system.client.tree_execute(system.client.tree_create("big"))
        system.start()
        system.until(lambda: system.client.get(number).ended)

    def read(address):
        text = http.get(address).text
        links = {label: href for href, label in re.findall(r'href="([^"]*)">(First|Next)<', text)}
        return sorted(set(re.findall(row, text))), links

    http = monitor.http("viewer")
    rows, links = read(path)
    assert (rows, list(links)) == (["1", "2"], ["Next"])
    assert read(links["Next"].replace("&amp;", "&")) == (["3"], {"First": path})


WITH_VARS = """
vars: {at: "02:00", where: one, team: [a@example.com], box: there}
jobs:
  a:
    start: {time: "{{ vars.at }}"}
    target: "{{ vars.where }}"
    code: .
    notify: "{{ vars.team }}"
    recipients: [{email: a@example.com, cc: "{{ vars.team }}", subject: "Of {{ date }}"}]
    steps: [{run: ls}, {run: ls, host: "{{ vars.box }}"}]
"""


def test_the_job_form_keeps_the_templates(monitor, system):
    system.home.delivers = False
    system.apply(WITH_VARS)
    before, http = system.client.job_show("a").keys, monitor.http()
    fields = Form(http.get("/jobs/a/edit")).fields
    assert fields["start.time"] == ["{{ vars.at }}"]
    assert http.post("/jobs/-/save", data=fields | {"job.timeout": "5m"}).status_code == 303
    assert system.client.job_show("a").keys == before | {"timeout": "5m"}
    assert http.get("/jobs/a").status_code == 200


def test_a_runs_page_names_its_code_and_can_force_a_restart(monitor, system):
    job = "jobs: {a: {code: ., steps: [{run: echo %s}, {run: 'false'}]}}"
    system.apply(job % "old")
    system.start()
    first, http = system.client.start("a"), monitor.http()
    system.settle()
    system.apply(job % "new")
    page = http.get(f"/runs/{first}").text
    assert str(system.folder) in page
    assert 'name="force" value="true"' in http.get(f"/runs/{first}/restart").text
    http.post(f"/runs/{first}/restart")
    assert len(system.runs("a")) == 1
    http.post(f"/runs/{first}/restart", data={"force": "true"})
    assert system.client.show(system.runs("a")[-1].id).restart_of == first
