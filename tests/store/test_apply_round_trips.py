"""`apply` waits for PostgreSQL a few times, however many jobs it has."""

import json
from functools import partial

import pytest
from round_trips import RoundTrips

pytestmark = pytest.mark.databases("postgres")


def jobs(count, hour="02", word="a"):
    starts = (
        f'start: {{time: "{hour}:00"}}, deadline: "09:00"',
        'start: {after: BEFORE}, deadline: "10:00"',
        f'start: {{time: "{hour}:30", after: BEFORE}}, locks: [ledger]',
        f'start: {{cron: "0 {hour} * * *"}}, in_order: true',
        f"start: {{event: came-{hour}}}",
        f"start: {{file: in/{hour}.csv}}",
        "description: by hand",
    )
    lines = (
        f"  j{n}: {{run: [echo, {word}], {starts[n % len(starts)].replace('BEFORE', f'j{n - 1}')}}}\n"
        for n in range(count)
    )
    return "locks: {ledger: 1}\njobs:\n" + "".join(lines)


@pytest.mark.parametrize("count", [7, 140])
def test_an_apply_takes_at_most_25(system, monkeypatch, count):
    trips = RoundTrips(monkeypatch)

    def of(text, **options):
        with system.database.transaction("read") as tx:
            tx.definitions.clear()  # as in a new process
        return trips.of(lambda: system.client.apply_files({"jobs.yaml": text}, project="p", **options))

    counted = {
        "first, dry": of(jobs(count), dry_run=True),
        "first": of(jobs(count)),
        "unchanged": of(jobs(count)),
        "other work": of(jobs(count, word="b")),
        "other starts, dry": of(jobs(count, hour="03"), dry_run=True),
        "other starts": of(jobs(count, hour="03")),
        "pruned, dry": of(jobs(1), prune=True, dry_run=True),
        "pruned": of(jobs(1), prune=True),
    }
    assert max(counted.values()) <= 25, str(counted)


def test_renaming_many_jobs_takes_no_more_than_renaming_one(system, monkeypatch):
    trips, counted = RoundTrips(monkeypatch), []
    for count in (1, 20):
        job = {"run": "true", "start": {"time": "02:00"}}
        old = [f"old-{count}-{n}" for n in range(count)]
        system.apply(json.dumps({"jobs": dict.fromkeys(old, job)}))
        renamed = json.dumps({"jobs": {f"new-{name}": job | {"renamed_from": name} for name in old}})
        counted.append(trips.of(partial(system.apply, renamed)))
    assert {job.name[:3] for job in system.client.jobs("*old-*")} == {"new"}
    assert counted[1] == counted[0] <= 25
