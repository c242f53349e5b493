"""No page or operation asks PostgreSQL once for each job, run or day. New ones are found and counted by themselves."""

from types import SimpleNamespace

import pytest
from monitor import Monitor
from round_trips import RoundTrips
from web_server import WebServer

from benchmarks.busy_night import BusyNight
from nightrun.home import create_home, find_home

MOST = 25
# This asks more, but as much at any size. Lower its number when you can.
ALLOWED = {"/runs/{run}": 31}
# A released run takes its place in a lock's line by itself.
FOR_EACH_RUN = {"release_runs": 1}
# Sets grow eightfold, and some are read only for many jobs, so a larger installation may need a few more.
MORE_WHEN_LARGE = 8
SMALL, LARGE = 4, 16


def counted(postgres, folder, size):
    """With so many departments of ten jobs, and twice as many runs or days in a change."""
    with postgres.migrated_database() as url, pytest.MonkeyPatch.context() as patch:
        (folder / "nightrun.toml").write_text(f'timezone = "UTC"\ndatabase = "{url}"\n')
        night = BusyNight(find_home(create_home(folder).path), size, nights=2)
        web = WebServer(night.database, night.home)
        monitor = Monitor(SimpleNamespace(web=web, database=night.database, home=night.home), None)
        try:
            http, trips, found = monitor.http(), RoundTrips(patch), {}
            for name, ask in night.readings():
                night.database._definitions.clear()  # as a command has none at hand
                found[name] = trips.of(ask)
            for name, address in night.pages():
                night.database._definitions.clear()
                found[name] = trips.of(lambda address=address: http.get(address).raise_for_status())
            return found | {name: trips.of(change) for name, change in night.changes(2 * size)}
        finally:
            monitor.close()
            web.close()
            night.close()


def test_round_trips_are_few_and_do_not_grow(postgres, tmp_path_factory):
    small, large = (counted(postgres, tmp_path_factory.mktemp("home"), size) for size in (SMALL, LARGE))
    assert {"/", "forecast", "days", "why summary", "/jobs/{job}/graph open", "backfill"} <= large.keys()
    too_many = {}
    for name, count in large.items():
        kind = name.split()[0]
        for_each = 2 * FOR_EACH_RUN.get(kind, 0)
        most = min(
            ALLOWED.get(kind, MOST) + for_each * LARGE,
            small[name] + MORE_WHEN_LARGE + for_each * (LARGE - SMALL),
        )
        if count > most:
            too_many[name] = f"{small[name]} when small, {count} when large"
    assert too_many == {}


@pytest.mark.databases("postgres")
def test_showing_a_chain_does_not_ask_for_each_member(system, monkeypatch):
    counts, trips = [], RoundTrips(monkeypatch)
    for size in (2, 30):
        members = ", ".join(f"m{n}: {{run: 'true'}}" for n in range(size))
        system.apply(f"jobs: {{chain-{size}: {{members: {{{members}}}}}}}")
        system.client.start(f"chain-{size}")
        system.database._definitions.clear()
        before = trips.count
        assert len(system.client.show(f"chain-{size}").members) == size
        counts.append(trips.count - before)
    assert counts[0] == counts[1]


@pytest.mark.databases("postgres")
def test_a_long_line_of_followers_and_a_long_backfill_are_read_by_sets(system, monkeypatch):
    followers = "".join(f"  j{n + 1}: {{run: 'true', start: {{after: j{n}}}}}\n" for n in range(60))
    system.apply(f"jobs:\n  j0: {{run: 'true', start: {{event: go}}}}\n{followers}")
    trips = RoundTrips(monkeypatch)
    assert trips.of(lambda: system.client.why("j60")) <= MOST
    assert trips.of(lambda: system.client.backfill("j0", from_="-60d", to="yesterday")) <= MOST


@pytest.mark.databases("postgres")
def test_why_finds_the_one_failure_among_many_predecessors_at_once(system, monkeypatch):
    before = [*system.client.submit_many("work:ok", [{}] * 40), system.client.submit("work:fail")]
    last = system.client.submit("work:ok", after=before)
    system.start()
    system.settle()
    assert f"It began with run {before[-1]} " in system.client.why(last).text
    assert RoundTrips(monkeypatch).of(lambda: system.client.why(last)) <= MOST
