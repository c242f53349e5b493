"""On PostgreSQL, no statement reads more rows as the history or the queue grows.

The server counts the rows and index entries that each statement reads, under the plan that it really keeps.
"""

import re
from collections import Counter
from functools import partial

import pytest
from postgres_server import execute
from store.test_query_plans import JOBS, LOADS, at_most

from nightrun.model.state import RunState
from nightrun.store.maintenance import expiry
from nightrun.store.reports import figures, tonight
from nightrun.store.work import runs

MANY = 5000
MOST = 700  # a bounded look at the history reads up to 500
READ = (
    b"SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class "
    b"WHERE relnamespace = 'nightrun_state'::regnamespace AND relname ~ '^(runs|edges|events|output|audit)'"
)


class Meter:
    """The most rows that each statement has read in one go."""

    def __init__(self, patch):
        from nightrun.store.postgres.wire import Wire

        self.most, exchange = Counter(), partial(Wire.exchange, seconds=None)

        def counting(wire, statements, _):
            answers = []
            for sql, values in statements:
                if not re.search(rb"\b(runs|edges|events|output|audit)\b", sql):
                    answers += exchange(wire, [(sql, values)])
                    continue
                before, answer, after = exchange(wire, [(READ, ()), (sql, values), (READ, ())])
                text = re.sub(r"SELECT id, job, [\w, ]+ FROM", "SELECT * FROM", sql.decode())
                self.most[text] = max(self.most[text], wire.rows(after)[0][0] - wire.rows(before)[0][0])
                answers.append(answer)
            return answers

        patch.setattr(Wire, "exchange", counting)

    def excess(self):
        assert self.most, "the meter saw no statement"
        most, self.most = self.most, Counter()
        return [f"{rows} rows: {sql}" for sql, rows in most.items() if rows > MOST]


def add_history(system):
    """Old runs of the same jobs, each with output, an edge, an event and an audit entry. One in ten has failed."""
    model = system.client.submit("work:ok", at="23:00")
    system.client.cancel(model)
    columns = {name: name for name in RunState.__struct_fields__[1:]} | {
        "key": "n",
        "job": "(ARRAY['hourly', 'follower', 'listener', 'both', 'timed', 'broken', 'work:ok'])[n % 7 + 1]",
        "status": "CASE WHEN n % 10 = 0 THEN 'cancelled' ELSE 'finished' END",
        "reason": "CASE WHEN n % 10 = 0 THEN 'error' END",
        **dict.fromkeys(["created", "due", "fell_due", "started", "ended"], "created - 90 * 86400 + n"),
        "for_due": "CASE WHEN n % 7 < 6 THEN created - 90 * 86400 + n END",
        "for_date": "CASE WHEN n % 7 < 6 THEN '2026-12-01' END",
        "date": "'2026-12-01'",
        "passed_until": "CASE WHEN n % 70 = 0 THEN created - 90 * 86400 + n END",
    }
    old = f"FROM runs WHERE id > {model}"
    execute(
        system.home.database,
        f"""SET search_path = nightrun_state;
        INSERT INTO runs ({", ".join(columns)}) SELECT {", ".join(columns.values())}
            FROM generate_series(1, {MANY}) AS n, runs WHERE id = {model};
        INSERT INTO output (run, stream, position, data) SELECT id, 'log', 0, 'text' {old};
        INSERT INTO edges (predecessor, successor, needs) SELECT id - 1, id, 'finished' {old};
        INSERT INTO audit (time, username, action, subject, run) SELECT ended, 'ada', 'start', job, id {old};
        INSERT INTO events (name, param, time, username, run, outcome)
            SELECT (ARRAY['OLD', 'END_OF_JOB'])[id % 2 + 1], job, ended, 'ada', id, 'finished' {old}""",
    )


@pytest.fixture
def measured(system, monkeypatch):
    # Settling lists runs, and would be measured with the load.
    whole_list = system.client.runs
    monkeypatch.setattr(system.client, "runs", lambda **wanted: whole_list(**at_most(30, wanted)))
    execute(system.home.database, "ALTER TABLE nightrun_state.runs SET (autovacuum_enabled = off)")
    return system


@pytest.mark.databases("postgres")
def test_no_statement_reads_a_long_history(measured, monkeypatch):
    monkeypatch.setattr(tonight, "EARLIER_FAILURES", 100)  # so that this history goes beyond it
    add_history(measured)
    execute(measured.home.database, "ANALYZE")
    measured.apply(JOBS)
    measured.start()
    meter, found = Meter(monkeypatch), {}
    for name, load in LOADS.items():
        load(measured)
        found[name] = meter.excess()
    assert not (wrong := [f"{name}: {line}" for name, lines in found.items() for line in lines]), "\n".join(
        wrong
    )


@pytest.mark.databases("postgres")
@pytest.mark.parametrize("known", ["nothing", "empty tables", "a history"])
def test_plans_that_were_made_early_still_fit_a_long_history_and_queue(measured, monkeypatch, known):
    def work():
        client = measured.client
        first = client.submit(run=["echo", "hello"], locks=["ledger"], timeout="1h")
        last = client.submit(
            "work:ok", after=[first, client.submit("work:ok", event="GO")], key=f"after {first}"
        )
        client.raise_event("GO")
        started = client.start("job")
        measured.until(lambda: client.get(last).ended and client.get(started).ended)

    if known == "a history":
        add_history(measured)
    if known != "nothing":
        execute(measured.home.database, "VACUUM ANALYZE")
    measured.apply('{locks: {ledger: 1}, jobs: {job: {program: "work:ok"}}}')
    measured.start()
    work()
    if known != "a history":
        add_history(measured)
    measured.client.submit_many("work:ok", [{}] * MANY, target="elsewhere")
    meter = Meter(monkeypatch)
    work()
    assert not (wrong := meter.excess()), "\n".join(wrong)


@pytest.mark.databases("postgres")
def test_housekeeping_reads_the_history_a_page_at_a_time(measured, monkeypatch):
    add_history(measured)
    execute(measured.home.database, "ANALYZE")
    meter = Meter(monkeypatch)
    for table in (expiry, figures):
        with measured.database.transaction("read") as tx:
            assert len(table.ended_after(tx, (0, 0), tx.now, 100)) == 100
    assert not (wrong := meter.excess()), "\n".join(wrong)


@pytest.mark.databases("postgres")
def test_several_runs_are_updated_together_by_their_numbers(measured, monkeypatch):
    numbers = measured.client.submit_many("work:ok", [{}] * 11)

    def update(text):
        with measured.database.transaction("write") as tx:
            loaded = runs.load(tx, numbers)
            for run in loaded:
                run.message, run.progress = f"{text} {run.id}", run.id / 16 if run.id % 2 else None
            wanted = [(run.message, run.progress) for run in loaded]
        with measured.database.transaction("read") as tx:
            assert [(run.message, run.progress) for run in runs.load(tx, numbers)] == wanted

    execute(measured.home.database, "VACUUM ANALYZE")
    update("early")
    add_history(measured)
    meter = Meter(monkeypatch)
    update("late")
    assert not (wrong := meter.excess()), "\n".join(wrong)


@pytest.mark.databases("postgres")
def test_tonight_does_not_go_through_the_jobs_for_each_run(measured):
    measured.client.tonight()  # so that its plans are made while the tables are empty
    jobs = "".join(f"  j{n}: {{run: 'true', start: {{time: '23:00'}}}}\n" for n in range(200))
    measured.apply(f"jobs:\n{jobs}")
    asked, rows = "SELECT pg_stat_get_xact_numscans('runs_failed_of_job'::regclass)", []
    with measured.database.transaction("read") as tx:
        rows += tx.rows(asked)
        tonight.troubled(tx, tx.now, tx.now)
        rows += tx.rows(asked)
    assert rows[1][0] - rows[0][0] <= 200
