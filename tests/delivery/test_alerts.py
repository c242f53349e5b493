import hmac
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from zoneinfo import ZoneInfo

import pytest

from nightrun.instance.duties import deadlines
from nightrun.instance.duties.outbox import Outbox
from nightrun.lifecycle import leases
from nightrun.model.state import InstanceRecord
from nightrun.store.triggers import watches

sqlite = pytest.mark.databases("sqlite")
OPS = '[contacts]\nops = ["ops@example.com"]\n[alerts]\ndefault = ["ops"]\n'
FLAKY = "shell: 'seq 30 >&2; test -e mended'"


@pytest.fixture
def post(post):
    post.configure(OPS + '[web]\nurl = "https://batch.example.com/"\n')
    return post


def test_a_job_that_keeps_failing_gives_one_alert_a_count_and_a_recovery(system, post):
    system.apply(f"jobs: {{load: {{{FLAKY}, retry: {{times: 1}}, start: {{every: 1m}}}}}}")

    def minutes(count):
        subjects = []
        for _ in range(count):
            system.clock.advance(minutes=1)
            system.settle()
            subjects += post.subjects()
        return subjects

    assert minutes(3) == ["load failed"]
    first, text = system.runs("load")[0].id, post.server.received[0].text
    assert system.client.why(first).text.splitlines()[1:] == text.split("\n\n")[1].splitlines()[1:]
    assert "attempt 2" in text
    assert "  | 11\n" in text
    assert text.endswith(f"https://batch.example.com/runs/{first}\n")
    system.client.disable("load")
    assert post.subjects(hours=6) == ["load failed (3 times)"]
    assert post.subjects(hours=6) == []
    system.client.enable("load")
    system.write("mended", "")
    assert minutes(2) == ["load has recovered"]
    assert "load failed 3 times" in post.server.received[-1].text
    (system.folder / "mended").unlink()
    assert minutes(1) == ["load failed"]
    system.write("mended", "")
    assert minutes(1) == []  # having relapsed, it must hold for a while
    assert post.subjects(minutes=15) == ["load has recovered"]
    post.deliver(minutes=15)
    with system.database.transaction("read") as tx:
        assert tx.rows("SELECT * FROM incidents") == []


def test_a_cascade_gives_each_contact_one_alert(system, post):
    line = "".join(f"  j{n}: {{start: {{after: j{n - 1}}}, program: 'work:ok'}}\n" for n in range(1, 8))
    last = "  last: {start: {after: j7}, program: 'work:ok', owner: fin@example.com}\n"
    system.apply(f"jobs:\n  j0: {{{FLAKY}}}\n{line}{last}")
    post.run("j0")
    ops, finance = post.deliver()
    assert (ops["Subject"], ops.addresses) == ("[nightrun] j0 failed", ["ops@example.com"])
    assert "8 runs were cancelled with it" in ops.text
    assert (finance["Subject"], finance.addresses) == ("[nightrun] last failed", ["fin@example.com"])
    assert "It began with run" in finance.text
    assert post.deliver(days=1) == []
    post.run("j0")
    assert post.subjects() == ["j0 failed (2 times)", "last failed"]


@sqlite
def test_a_limited_schedulers_contacts_learn_nothing_of_other_jobs(system, post):
    system.client.add_user("sam", role="scheduler", jobs=["bill-*"])
    system.apply("""
        locks: {ledger: 1}
        jobs:
          merger: {shell: "echo hush >&2; test -e mended"}
          layoffs: {program: "work:block", locks: [ledger]}
          gate: {start: {after: merger}, program: "work:ok"}
          bill-1: {start: {after: gate}, program: "work:ok"}
          bill-2: {start: {after: bill-1}, program: "work:ok", notify: sam@example.com}
          bill-3: {program: "work:ok", locks: [ledger], deadline: 1m, notify: sam@example.com}
    """)
    for job in ("merger", "layoffs", "bill-3", "merger"):
        post.run(job)
        post.deliver(hours=7)
    system.write("mended", "")
    post.run("merger")
    post.deliver()

    def told(name):
        mails = [mail for mail in post.server.received if mail.addresses == [f"{name}@example.com"]]
        return "".join(mail["Subject"] + mail.text for mail in mails)

    hidden = ["merger", "layoffs", "hush"]
    assert [word for word in hidden if word in told("ops")] == hidden
    assert [word for word in hidden if word in told("sam")] == []
    for words in ("bill-2 failed", "bill-3 is late", "(of another job)", "bill-1 has recovered"):
        assert words in told("sam")


@sqlite
@pytest.mark.parametrize(
    ("change", "is_told"),
    [(None, False), ({"role": "viewer"}, False), ({"jobs": ["other"]}, False), ({"all_jobs": True}, True)],
)
def test_a_limited_schedulers_contacts_stay_limited_without_that_user(system, post, change, is_told):
    def alert_to(name):
        system.apply(f"""
            jobs:
              merger: {{program: "work:fail"}}
              gate: {{start: {{after: merger}}, program: "work:ok"}}
              bill: {{start: {{after: gate}}, program: "work:ok", notify: {name}@example.com}}
        """)
        if name == "sam":
            system.client.change_user("sam", **change) if change else system.client.remove_user("sam")
        post.run("merger")
        (mail,) = [mail for mail in post.deliver() if mail.addresses == [f"{name}@example.com"]]
        return mail.text

    system.client.add_user("sam", role="scheduler", jobs=["bill"])
    assert ("merger" in alert_to("sam")) == is_told
    assert "merger" in alert_to("successor")


@sqlite
def test_an_alert_leaves_even_if_its_run_cannot_be_explained(system, post, monkeypatch):
    monkeypatch.setattr("nightrun.delivery.wording.explain", lambda *_: 1 / 0)
    system.apply(f"jobs: {{load: {{{FLAKY}}}}}")
    post.run("load")
    (mail,) = post.deliver()
    assert "  | 30\n" in mail.text


def test_a_workstation_that_stays_out_of_reach(system, post):
    post.configure(OPS + '[workstations.ERP]\nurl = "http://127.0.0.1:1"\ntoken = {from_env = "ERP_TOKEN"}\n')
    system.apply("""jobs: {load: {start: {follows: 'ERP::"-evtid GO"'}, program: "work:ok"}}""")
    (watch,) = [each.look for each in Outbox(system.database, system.home).duties() if "reach" in each.name]

    def after(minutes, fault):
        with system.database.transaction("write") as tx:
            watches.set_fault(tx, "load", fault)
        post.deliver(minutes=minutes)
        watch()
        return post.subjects()

    alert = ["load cannot reach workstation ERP"]
    assert [after(minutes, "Refused.") for minutes in (4, 1, 1, 360)] == [[], alert, [], alert]
    assert "Refused." in post.server.received[0].text
    assert after(400, None) == []


@sqlite
def test_a_chain_is_told_once_and_only_for_its_last_attempt(system, post):
    system.apply("""
        jobs:
          close:
            retry: {times: 1, delay: 1m}
            members:
              bank: {program: "work:fail", notify: [bank@example.com, ops]}
              report: {start: {after: bank}, program: "work:ok"}
    """)
    post.run("close")
    assert post.deliver(minutes=1) == []
    system.settle()
    assert sorted(mail.addresses for mail in post.deliver()) == [["bank@example.com"], ["ops@example.com"]]
    assert post.deliver(days=1) == []


@sqlite
def test_times_passed_over_alert_and_many_alerts_come_as_one_list(system, post):
    job = "{start: {time: '13:00'}, missed: skip, program: 'work:ok'}"
    system.apply("jobs:\n" + "".join(f"  j{n}: {job}\n" for n in range(20)))
    system.at("2027-03-01 15:00")
    mails = post.deliver()
    assert [mail["Subject"][-6:] for mail in mails] == ["failed"] * 5 + ["alerts"]
    assert "passed over" in mails[0].text
    assert mails[-1].text.count(" failed (run ") == 15


def test_finished_at_risk_long_and_late(system, post):
    system.apply("jobs: {load: {program: 'work:block', deadline: 1h, notify: {finished: me@example.com}}}")
    (watch_long,) = [
        duty.look for duty in Outbox(system.database, system.home).duties() if "long" in duty.name
    ]
    for gate in "abc":
        post.run("load", {"gate": gate})
        system.clock.advance(minutes=10)
        system.open_gate(gate)
        assert post.subjects() == ["load finished"]
    post.run("load")
    for minutes, expected in ((19, []), (2, ["load is running unusually long"]), (1, [])):
        system.clock.advance(minutes=minutes)
        watch_long()
        assert post.subjects() == expected
    system.clock.advance(minutes=40)
    system.settle()
    assert post.subjects() == ["load is late"]
    system.open_gate()
    assert post.subjects() == ["load finished"]
    system.apply("jobs: {load: {program: 'work:block', deadline: 5m}}")
    post.run("load", {"gate": "shut"})
    deadlines.duty(system.database, ZoneInfo("UTC")).look()
    assert post.subjects() == ["load is at risk of missing its deadline"]


@sqlite
def test_a_lost_instance_and_a_calendar_that_has_run_out(system, post):
    with system.database.transaction("write") as tx:
        leases.reap(tx, InstanceRecord("app02", "token", "host", 1, 0, 2, 0))
    assert post.subjects() == ["Instance app02 was lost"]
    system.apply("""
        calendars: {office: {years: 2027..2027}}
        jobs: {close: {calendar: office, start: {workday: -1, time: "02:00"}, missed: skip, program: "work:ok"}}
    """)
    system.at("2028-01-01 02:00")
    assert "close has stalled at the end of its calendar" in post.subjects()


@pytest.fixture
def hook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.calls.append(
                (self.path, self.headers, self.rfile.read(int(self.headers["content-length"])))
            )
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.status = [], 200
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@sqlite
def test_a_webhook_is_signed_and_no_url_is_stored(system, post, hook, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    host = f"127.0.0.1:{hook.server_port}"
    post.configure(
        f'[contacts]\nops = [{{url = "http://{host}/t0ken", secret = "s"}}, "json://{host}/t0ken2"]\n'
    )
    system.apply("jobs: {load: {program: 'work:fail', notify: ops}}")
    number, hook.status = post.run("load"), 503
    post.deliver()
    assert post.states() == ["waiting"] * 2
    with system.database.transaction("read") as tx:
        assert "t0ken" not in repr(tx.rows("SELECT * FROM outbox") + tx.rows("SELECT * FROM incidents"))
    hook.status = 200
    post.deliver(seconds=5)
    assert post.states() == ["sent"] * 2
    (_, _, first), (_, headers, body) = [call for call in hook.calls if call[0] == "/t0ken"]
    signed = hmac.new(b"s", headers["nightrun-timestamp"].encode() + b"." + body, "sha256").hexdigest()
    assert (headers["nightrun-signature"], first) == (f"sha256={signed}", body)
    assert json.loads(body).items() >= {"topic": "failed", "job": "load", "run": number}.items()
    assert "it went wrong" in json.loads(hook.calls[-1][2])["message"]
