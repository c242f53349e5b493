"""No statement on the hot path or behind a list grows with the history.

A plan that names an index can still walk all of it, so these tests count the steps of SQLite's virtual machine
for each statement that is really sent, on a short history and on a long one.
"""

import re
from collections import Counter
from contextlib import closing

import apsw
import pytest
from harness import System

from nightrun.delivery import incidents
from nightrun.delivery.sending import Sending
from nightrun.model.delivery_settings import Alerts
from nightrun.model.settings import Settings
from nightrun.model.state import RunState
from nightrun.retention.expired_runs import NeededOccurrences
from nightrun.rules.locks import Request
from nightrun.store.maintenance import expiry
from nightrun.store.reports import tonight
from nightrun.store.work import locks, occurrences

SHORT, LONG = 200, 20_000
STEPS_PER_TICK = 10
# Room for batches of another size. One pass over a tenth of the long history takes more.
SLACK = 5_000

JOBS = """
    locks: {ledger: 1}
    jobs:
      hourly: {start: {every: 1h}, locks: [ledger], program: "work:ok"}
      follower: {start: {after: hourly}, program: "work:ok"}
      listener: {start: {event: GO}, locks: [ledger], program: "work:ok"}
      both: {start: {time: "13:00", event: GO}, program: "work:ok"}
      timed: {start: {time: "13:00", after: hourly}, program: "work:ok"}
      lined: {start: {time: "13:00", after: [{job: hourly, match: all}, follower]}, in_order: true, program: "work:ok"}
      summary: {start: {after: [follower, listener]}, deadline: "14:00", program: "work:ok"}
      broken: {retry: {times: 1}, program: "work:fail"}
      rescue: {start: {after: {job: broken, when: failed}}, program: "work:ok"}
"""


def add_history(system, size):
    """Old runs of the same jobs, each with output, an edge, an event and an audit entry. One in ten has failed."""
    model = system.client.submit("work:ok")
    system.client.cancel(model)
    with system.database.transaction("write") as tx:
        columns = {name: name for name in RunState.__struct_fields__} | {
            "id": "NULL",
            "key": "n",
            "job": "?3 ->> (n % 7)",
            "status": "iif(n % 10, 'finished', 'cancelled')",
            "reason": "iif(n % 10, NULL, 'error')",
            **dict.fromkeys(["created", "due", "fell_due", "started", "ended"], "created - 90 * 86400 + n"),
            "for_due": "iif(n % 7 < 6, created - 90 * 86400 + n, NULL)",
            "for_date": "iif(n % 7 < 6, '2026-12-01', NULL)",
            "date": "'2026-12-01'",
            "passed_until": "iif(n % 10 = 0 AND n % 7 = 0, created - 90 * 86400 + n, NULL)",
        }
        jobs = ["hourly", "follower", "listener", "both", "timed", "broken", "work:ok"]
        tx.write(
            "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?1) "
            f"INSERT INTO runs ({', '.join(columns)}) SELECT {', '.join(columns.values())} "
            "FROM numbers, runs WHERE id = ?2",
            (size, model, tx.each(jobs)),
        )
        tx.write("DELETE FROM runs WHERE id = ?", (model,))
        old = "FROM runs WHERE ended IS NOT NULL"
        tx.write(f"INSERT INTO output (run, stream, position, data) SELECT id, 'log', 0, x'0a' {old}")
        tx.write(
            "INSERT INTO outbox (kind, lane, status, run, job, envelope, created, token, step, attempts, failures, "
            f"ended) SELECT 'spool', 'mail', 'sent', id, job, '{{}}', ended, '', 0, 1, 0, ended {old}"
        )
        tx.write(
            "INSERT INTO edges (predecessor, successor, needs) "
            f"SELECT id - 1, id, 'finished' {old} AND id - 1 IN (SELECT id {old})"
        )
        tx.write(
            f"INSERT INTO audit (time, username, action, subject, run) SELECT ended, 'ada', 'start', job, id {old}"
        )
        tx.write(
            "INSERT INTO events (name, param, time, username, run, outcome) "
            f"SELECT iif(id % 2, 'GO', 'END_OF_JOB'), job, ended, 'ada', id, 'finished' {old}"
        )


def submit(system):
    client = system.client
    first = client.submit("work:ok", key="once")
    client.submit("work:ok", after=[first, *client.submit_many("work:ok", [{}] * 3, locks=["ledger"])])
    client.submit(run=["echo", "hello"], event="GO")
    system.settle()


def fall_due(system):
    system.client.raise_event("GO")
    system.at("2027-03-01T13:00")


def fail_and_restart(system):
    system.client.start("broken")
    system.settle()
    system.client.restart("broken")
    system.client.repeat("hourly")
    system.settle()


def other_days(system):
    system.client.start("hourly", no_deliver=True)
    system.client.start("hourly", date="2027-02-02"), system.client.start("timed")
    system.settle()


def control(system):
    client = system.client
    client.hold("hourly"), client.release("hourly"), client.cancel("hourly")
    client.disable("listener"), client.enable("listener")
    client.pause(), client.resume()
    blocking = system.submit_blocking()
    system.settle()
    client.why(blocking), client.kill(blocking)
    system.settle()


def change_jobs(system):
    system.apply(JOBS.replace("1h", "2h").replace("event: GO", "event: STOP"))
    system.settle()


def start_anew(system):
    system.stop()
    system.start()
    system.settle()


def alert(system):
    settings = Settings(alerts=Alerts(default=["ops@example.com"]))
    system.client.start("broken")
    system.settle()
    incidents.route(system.database, settings), incidents.follow_up(system.database, settings)
    Sending(system.database, system.home, "alert-mail").work()
    (
        system.client.deliveries(),
        system.client.deliveries(status="undelivered"),
        system.client.resend(all_=True),
    )
    system.instances[0].watching.step()


def needed_occurrences(system):
    with system.database.transaction("read") as tx:
        NeededOccurrences(tx)
        expiry.other_outcomes(tx, list(range(60, 80)))
        occurrences.latest_failures(tx, "broken", 2)


def runs(**wanted):
    return lambda system: system.client.runs(limit=10, **wanted)


def each_job(name):
    return lambda system: [getattr(system.client, name)(job.name) for job in system.client.jobs()]


FILTERS = [
    {},
    {"before": 100},
    *({"job": job} for job in ("hourly", "rescue", "*o*", "unknown")),
    *({"status": word} for word in ("released", "ready", "active", "finished", "cancelled", "failed")),
    *({"user": user} for user in ("ada", "unknown")),
    {"since": "12h"},
    {"since": "1y"},
    {"parent": 100},
    {"job": "hourly", "status": "released"},
    {"job": "rescue", "status": "failed"},
    {"status": "failed", "since": "12h"},
    {"job": "hourly", "since": "12h"},
    {"job_class": "A", "event": "GO", "since": "12h"},
    {"program": "work:*", "status": "failed", "job": "*o*", "sort": "took", "since": "12h"},
    {"job_class": "C", "before": 100},
    {"date": "today"},
    {"date": "2027-02-02", "job": "*o*", "status": "failed", "sort": "took", "since": "1y"},
    {"date": "today", "job": "hourly", "user": "ada"},
    {"sort": "oldest"},
    {"sort": "job", "reverse": True, "before": 100},
    {"user": "*A*"},
    *({"status": word} for word in ("held", "restarted", "bypassed")),
    {"status": "bypassed", "sort": "took"},
    {"sort": "job"},
    {"sort": "job", "before": 100},
    {"sort": "job", "job": "*o*"},
    {"program": "work:*"},
    {"job": "unknown", "job_class": "A"},
    {"job": "unknown", "sort": "took"},
    {"job": "*o*", "sort": "oldest"},
    {"user": "unknown", "sort": "start"},
    {"status": "active", "instance": "other"},
    {"status": ["released", "ready"], "sort": "start", "job": "*o*", "user": "ada"},
    {"status": "failed", "job_class": "C"},
    {"user": "ada", "sort": "oldest", "before": 100, "since": "12h"},
]
LOADS = {
    **{load.__name__: load for load in (submit, fall_due, fail_and_restart, other_days, control, alert)},
    **{" ".join(["runs", *(f"{k}={v}" for k, v in each.items())]): runs(**each) for each in FILTERS},
    **{name: each_job(name) for name in ("show", "why", "log", "forecast")},
    "status": lambda system: (system.client.status(), system.client.locks()),
    "days": lambda system: (system.client.days(from_="-20d"), system.client.days("follower")),
    "day table": lambda system: system.client.day_table(failed=True),
    "night graph": lambda system: system.client.night_graph("follower"),
    "needed occurrences": needed_occurrences,
    "stats": lambda system: system.client.stats(),
    "tonight": lambda system: system.client.tonight(),
    "last lines": lambda system: system.client.last_lines("broken", "log", find="wrong"),
    "audit": lambda system: system.client.audit(),
    "audit --user": lambda system: system.client.audit(user="nobody"),
    "audit --action": lambda system: system.client.audit(action="approve"),
    "audit by patterns": lambda system: system.client.audit(user="*o*", action="*prov*"),
    "events by pattern": lambda system: system.client.events("*g*"),
    "audit --since": lambda system: system.client.audit(since="+1d"),
    "events": lambda system: (system.client.events(), system.client.events("GO")),
    **{load.__name__: load for load in (change_jobs, start_anew)},
}


class Meter:
    """The most steps that each statement has taken in one go."""

    def __init__(self):
        self.most, self._statement, self._steps = Counter(), None, 0

    def watch(self, connection):
        connection.exec_trace = self._begin
        connection.set_progress_handler(self._tick, STEPS_PER_TICK)

    def _begin(self, cursor, sql, values):
        self._statement, self._steps = re.sub(r"SELECT id, job, [\w, ]+ FROM", "SELECT * FROM", sql), 0
        return True

    def _tick(self):
        self._steps += STEPS_PER_TICK
        self.most[self._statement] = max(self.most[self._statement], self._steps)
        return False  # go on


def measure(folder, size, analysed):
    meter, steps = Meter(), {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(apsw, "connection_hooks", [meter.watch])
        patch.setattr(tonight, "EARLIER_FAILURES", SHORT // 10)  # so that both histories reach it
        with closing(System(folder)) as system:
            # Settling lists runs, and would be measured with the load.
            whole_list = system.client.runs
            patch.setattr(system.client, "runs", lambda **wanted: whole_list(**at_most(30, wanted)))
            system.apply('jobs: {hourly: {program: "work:ok"}}')
            add_history(system, size)
            if analysed:
                assert "runs" in system.client.update_statistics()
            system.apply(JOBS)
            system.start()
            for name, load in LOADS.items():
                meter.most = steps[name] = Counter()
                load(system)
            meter.most = Counter()
    return steps


def at_most(limit, wanted):
    return wanted | {"limit": min(limit, wanted["limit"])}


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    histories = [(SHORT, False), (LONG, False), (LONG, True)]
    return [measure(tmp_path_factory.mktemp("history"), *each) for each in histories]


@pytest.mark.parametrize("load", LOADS)
def test_no_statement_does_more_work_on_a_long_history(measured, load):
    short, plain, analysed = (steps[load] for steps in measured)
    long = plain | analysed  # the greater of each
    assert long, "the meter saw no statement"
    assert {sql: (short[sql], steps) for sql, steps in long.items() if steps > short[sql] + SLACK} == {}


def test_a_lock_is_taken_without_fetching_its_holders_or_reading_its_line(tmp_path, monkeypatch):
    meter, fetched = Meter(), []
    monkeypatch.setattr(apsw, "connection_hooks", [meter.watch])
    with closing(System(tmp_path)) as system:
        system.apply("locks: {pool: 100}")
        system.client.submit_many("work:ok", [{}] * 1500, locks=["pool"], target="absent")
        system.start()
        monkeypatch.setattr(locks, "Request", lambda *row: fetched.append(row) or Request(*row))
        system.turn()
        waiting = system.client.status().runs
    assert (waiting["ready"], waiting["released"], len(fetched)) == (100, 1400, 100)
    assert max(steps for sql, steps in meter.most.items() if "FROM lock_requests" in sql) < 1000
