"""What each release has stored opens whole: as a database, and as a backup on either kind of database."""

import json
from contextlib import closing

import msgspec
import pytest
from filling import JOBS
from harness import System
from mail_server import MailServer
from ruamel.yaml import YAML
from stored_data import RECORD, RELEASES, answer, as_recorded, opened, version

from nightrun.delivery.sending import Sending
from nightrun.home import find_home
from nightrun.model.job import JobFile
from nightrun.store.work import definitions

every_release = pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda path: path.name)


def test_an_answer_may_only_gain_fields():
    recorded = [{"id": 1, "steps": [{"name": "a"}]}]
    assert as_recorded([{"id": 1, "new": 2, "steps": [{"name": "a", "new": 3}]}], recorded) == recorded
    for other in ([], recorded * 2, [{"id": 1}], [{"id": 1, "steps": [{"name": "b"}]}]):
        assert as_recorded(other, recorded) != recorded


@every_release
@pytest.mark.parametrize("way", ["opened", "restored on sqlite", "restored on postgres"])
def test_it_answers_as_it_did_and_goes_on(release, way, tmp_path, request):
    record, restored = json.loads((release / RECORD).read_bytes()), way != "opened"
    url = request.getfixturevalue("postgres_url") if "postgres" in way else None
    with opened(release, tmp_path / "home", restored=restored, database_url=url) as system:
        expected = record["answers"] | (record["changed by a restore"] if restored else {})
        for question, recorded in expected.items():
            assert as_recorded(answer(system.client, question), recorded) == recorded, question

        with_token = system.web.connect(record["token"])
        assert with_token.whoami().name == "bo"
        with_token.change_password(record["password"], "it was the right one")

        for name, text in record["files"].items():
            system.write(name, text)
        check_that_mail_goes_on(system, restored)
        check_that_runs_go_on(system, restored)
        if release.name != "0.1.0":
            check_that_mended_nights_go_on(system)


def check_that_mail_goes_on(system, restored):
    if restored:
        system.client.resend(all_=True)
    with MailServer() as server:
        system.write("nightrun.toml", (system.folder / "nightrun.toml").read_text() + server.settings)
        Sending(system.database, find_home(system.folder), "alert-mail").work()
    assert "[nightrun] billing finished" in [mail["Subject"] for mail in server.received]


def check_that_runs_go_on(system, restored):
    client, before = system.client, {run.id for run in system.runs() if run.ended}

    def since(job):
        return [run.reason or run.status for run in system.runs(job) if run.id not in before and run.ended]

    for name in ("gate", "mended"):
        system.write(name, "")
    if restored:
        client.resume()
    instance = system.start()
    client.raise_event("GO", "now")
    assert client.restart("mendable").kept == ["step 1 (work:ok)"]
    for job in ("held", "intercepted"):
        client.release(system.runs(job)[0].id)
    client.tree_execute("T1", "later")
    system.write("second.arrived", "")
    system.at("2027-03-01T12:11")
    instance.watching.step()
    system.at("2027-03-01T13:00")
    system.at("2027-03-01T20:00")
    system.at("2027-03-03T03:00")

    once = "once waiting committing following filed mendable held intercepted close cron billing"
    for job in once.split():
        assert since(job) == ["finished"], job
    for job in ("hourly", "nightly", "successor"):
        assert "finished" in since(job), job
    assert since("submitted") == ["finished"] * 2
    assert since("disabled") == since("elsewhere") == []
    assert (client.get("close/report").result, client.get("billing").date.isoformat()) == (
        "kept",
        "2027-03-02",
    )
    assert client.spool("billing").startswith(b"007 2027-03-31 True False\nsaid to-archive\n")
    assert [task.status for task in client.tree_tasks("T1", "later")] == ["finished"] * 4
    # They were active. A restore keeps them from being tried again.
    assert [client.get(job).status for job in ("stuck", "chain")] == [
        "cancelled" if restored else "finished"
    ] * 2
    assert client.submit("work:ok", {"value": "keyed"}, key="once") in before


def check_that_mended_nights_go_on(system):
    def nights(job):
        return {f"{run.date:%m-%d}": (run.status, run.result) for run in system.runs(job) if run.date}

    assert [nights("backfilled")[day] for day in ("02-26", "02-27", "02-28")] == [("finished", None)] * 3
    assert system.client.get("reading").result == "by hand"
    system.at("2027-03-03T06:00")
    assert nights("changed") == {"03-02": ("finished", "ahead"), "03-03": ("scheduled", None)}


def test_this_version_has_its_data():
    assert ".dev" in version() or (RELEASES / version()).exists(), "Run `make stored-data`."


@every_release
def test_no_field_of_a_definition_is_dropped_in_reading(release, tmp_path):
    """A renamed one would take its default, which an answer may not show."""
    with opened(release, tmp_path / "home") as system, system.database.transaction("read") as tx:
        for number, body in tx.rows("SELECT id, body FROM definitions"):
            read, stored = msgspec.json.encode(definitions.get(tx, number)), json.loads(body)
            assert as_recorded(json.loads(read), stored) == stored


@every_release
def test_its_migrated_schema_equals_a_fresh_one(release, tmp_path):
    def schema(system):
        with system.database.transaction("read") as tx:
            return sorted(tx.rows("SELECT name, sql FROM sqlite_schema WHERE name NOT LIKE 'sqlite_stat%'"))

    with opened(release, tmp_path / "old") as old, closing(System(tmp_path / "new")) as new:
        assert schema(old) == schema(new), "Add a migration. For an unpublished release: make stored-data"


def test_the_filling_uses_every_key_of_the_job_file():
    keys, used, seen = set(), set(), set()

    def walk(kind, values):
        """A key that two structs inherit, as jobs and activities do those of a step, counts for both."""
        mappings = [value for value in values if isinstance(value, dict)]
        if isinstance(kind, msgspec.inspect.UnionType):
            for each in kind.types:
                walk(each, values)
        elif isinstance(kind, msgspec.inspect.ListType):
            walk(kind.item_type, [item for value in values if isinstance(value, list) for item in value])
        elif isinstance(kind, msgspec.inspect.DictType):
            walk(kind.value_type, [item for value in mappings for item in value.values()])
        elif isinstance(kind, msgspec.inspect.StructType) and (mappings or kind.cls not in seen):
            seen.add(kind.cls)
            for field in (each for each in kind.fields if not each.encode_name.startswith("_")):
                owner = next(each for each in kind.cls.__mro__ if field.name in vars(each))
                given = [value[field.encode_name] for value in mappings if field.encode_name in value]
                keys.add(key := f"{owner.__name__}.{field.encode_name}")
                used.update([key] * bool(given))
                walk(field.type, given)

    walk(msgspec.inspect.type_info(JobFile), [YAML(typ="base", pure=True).load(JOBS)])
    assert keys - used == {"Calendar.years", "Calendar.events"}  # which applying makes of `ics`
