"""Holding, cancelling and bypassing nights that lie ahead."""

import pytest
from round_trips import RoundTrips

from nightrun import BadInput, NotFound, Refused
from nightrun.client.local import Client
from nightrun.operations.call import Call
from nightrun.store.administration import system as stored_system

NIGHT = """
    jobs:
      load:   {start: {time: "23:30"}, program: "work:ok"}
      bill:   {start: {after: load}, program: "work:ok"}
      report: {start: {time: "06:00", after: {job: load, if_not_due: skip}}, program: "work:ok"}
"""
CHAIN = """
    jobs:
      close:
        start: {time: "23:30"}
        protected: %s
        members:
          bank:   {program: "work:ok", params: {value: real}}
          inner:  {members: {stock: {program: "work:ok"}}}
          report: {start: {after: bank}, program: "work:ok", params: {value: "{{ results.bank }}"}}
"""


def nights(system, job):
    """What became of each run that has ended or is held, by the day of its date."""
    return [
        f"{run.date.day} {run.reason or ('bypassed' if run.bypassed else 'ran' if run.started else 'held')}"
        for run in system.runs(job)
        if run.job == job and (run.ended or run.status == "scheduled")
    ]


def play(system, *days):
    for day in days:
        system.at(f"2027-03-{day:02} 23:30")
        system.at(f"2027-03-{day + 1:02} 06:00")


def changed_jobs(system):
    with system.database.transaction("read") as tx:
        return stored_system.read(tx).changed_jobs


@pytest.mark.parametrize("day", [1, 2])
def test_a_cancelled_night_is_skipped_with_what_follows(system, day):
    system.apply(NIGHT)
    system.start()
    system.client.cancel_days("load", date=f"2027-03-0{day}", reason="stocktaking")
    play(system, 1, 2, 3)
    assert nights(system, "load") == [f"{n} {'withdrawn' if n == day else 'ran'}" for n in (1, 2, 3)]
    assert nights(system, "bill") == [f"{n} ran" for n in (1, 2, 3) if n != day]
    assert nights(system, "report") == [f"{n + 1} {'skipped' if n == day else 'ran'}" for n in (1, 2, 3)]
    assert system.runs("load")[day - 1].message == "Cancelled by ada: stocktaking"
    assert changed_jobs(system) == []


@pytest.mark.parametrize("action", ["hold", "cancel", "bypass"])
def test_a_change_is_undone_until_its_time(system, action):
    system.apply(NIGHT.replace("06:00", "20:00").replace("if_not_due: skip", "match: next"))
    system.start()
    getattr(system.client, f"{action}_days")("load", from_="today", to="tomorrow")
    system.at("2027-03-01 23:29")
    assert nights(system, "report") == []
    assert [each.date.day for each in system.client.release_days("load", from_="today", to="+9d")] == [1, 2]
    system.at("2027-03-01 23:30")
    assert nights(system, "load") == nights(system, "report") == ["1 ran"]


def test_a_cancel_is_final_once_its_time_has_come(system):
    system.apply(NIGHT)
    system.start()
    system.client.cancel_days("load", date="today")
    with pytest.raises(Refused, match="release load --date 2027-03-01"):
        system.client.release("load", now=True)
    system.at("2027-03-01 23:30")
    with pytest.raises(Refused, match="no hold on 2027-03-01"):
        system.client.release_days("load", date="today")


def test_later_nights_wait_behind_a_held_one(system):
    system.apply(NIGHT.replace('"23:30"},', '"23:30"}, missed: all,'))
    system.start()
    system.client.hold_days("load", date="tomorrow", reason="new prices")
    play(system, 1, 2, 3)
    assert nights(system, "load") == ["1 ran", "2 held"]
    assert "put on hold by ada" in system.client.why(system.runs("load")[-1].id).text
    system.client.release_days("load", date="2027-03-02")
    system.settle()
    assert nights(system, "load") == nights(system, "bill") == ["1 ran", "2 ran", "3 ran"]


def test_a_cancelled_night_does_not_lift_the_jobs_hold(system):
    system.apply(NIGHT)
    system.start()
    system.client.hold("load")
    system.client.cancel_days("load", date="today")
    play(system, 1, 2)
    assert nights(system, "load") == ["1 withdrawn", "2 held"]


def test_a_bypassed_night_releases_what_follows(system):
    system.apply(NIGHT)
    system.start()
    system.client.bypass_days("load", date="tomorrow", result=5)
    play(system, 1, 2, 3)
    assert nights(system, "load") == ["1 ran", "2 bypassed", "3 ran"]
    assert (nights(system, "bill"), system.runs("load")[1].result) == (["1 ran", "2 ran", "3 ran"], 5)
    assert nights(system, "report") == ["2 ran", "3 ran", "4 ran"]


@pytest.mark.parametrize(
    ("action", "outcome"), [("cancel", "withdrawn"), ("bypass", "bypassed"), ("hold", "held")]
)
def test_a_followers_night_is_changed(system, action, outcome):
    system.apply(NIGHT)
    system.start()
    getattr(system.client, f"{action}_days")("bill", date="tomorrow")
    play(system, 1, 2, 3)
    assert nights(system, "bill") == ["1 ran", f"2 {outcome}"] + ["3 ran"] * (action != "hold")
    if action == "hold":
        system.client.release("bill")
        system.settle()
        assert nights(system, "bill") == ["1 ran", "2 ran", "3 ran"]


@pytest.mark.parametrize(("action", "outcome"), [("cancel", "withdrawn"), ("hold", "held")])
def test_a_followers_change_holds_when_its_predecessor_is_mended_days_later(system, action, outcome):
    system.apply(
        NIGHT.replace('"23:30"}, program: "work:ok"', '"23:30"}, program: "work:need", params: {file: f}')
    )
    system.start()
    getattr(system.client, f"{action}_days")("bill", date="today")
    play(system, 1)
    system.write("f", "")
    play(system, 2)
    system.client.restart(system.runs("load")[0].id)
    system.settle()
    assert nights(system, "bill")[1:] == ["2 ran", f"1 {outcome}"]


@pytest.mark.parametrize(
    ("missed", "action", "day", "expected"),
    [
        ("once", "cancel", 3, ["1 missed", "2 ran", "3 withdrawn"]),
        ("once", "cancel", 2, ["1 missed", "2 withdrawn", "3 ran"]),
        ("once", "cancel", 1, ["1 withdrawn", "2 missed", "3 ran"]),
        ("once", "bypass", 3, ["1 missed", "2 ran", "3 bypassed"]),
        ("once", "hold", 2, ["1 missed", "2 held"]),
        ("skip", "hold", 2, ["1 missed", "2 held"]),
        ("skip", "bypass", 2, ["1 missed", "2 bypassed", "3 missed"]),
        ("all", "cancel", 2, ["1 ran", "2 withdrawn", "3 ran"]),
    ],
)
def test_a_change_outlasts_a_downtime(system, missed, action, day, expected):
    system.apply(f'jobs: {{load: {{start: {{time: "23:30"}}, missed: {missed}, program: "work:ok"}}}}')
    getattr(system.client, f"{action}_days")("load", date=f"2027-03-0{day}")
    system.clock.set("2027-03-04 09:00")
    system.start()
    system.settle()
    assert nights(system, "load") == expected


def test_a_cancelled_night_stands_in_for_no_other(system):
    system.apply(NIGHT.replace("report: {", "report: {missed: all, "))
    system.client.cancel_days("load", date="tomorrow")
    system.clock.set("2027-03-04 09:00")
    system.start()
    system.settle()
    assert nights(system, "report") == ["2 ran", "3 skipped", "4 ran"]


@pytest.mark.parametrize(("jobs", "name"), [(NIGHT, "bill"), (CHAIN % "false", "close/bank")])
def test_a_hold_goes_on_to_the_night_that_stands_in(system, jobs, name):
    system.apply(jobs)
    system.client.hold_days(name, date="tomorrow")
    system.clock.set("2027-03-04 09:00")
    system.start()
    system.settle()
    assert nights(system, name) == ["3 held"]


def test_a_cancelled_night_is_not_late_after_a_downtime(system):
    system.apply('jobs: {load: {start: {time: "23:30"}, deadline: 1h, program: "work:ok"}}')
    system.client.cancel_days("load", date="today")
    system.clock.set("2027-03-02 09:00")
    system.start()
    system.settle()
    assert (system.runs("load")[0].reason, system.runs("load")[0].late) == ("withdrawn", False)


def test_a_date_names_all_of_its_coming_times(system):
    system.apply('jobs: {poll: {start: {cron: "0 11,13,15 * * *"}, program: "work:ok"}}')
    system.start()
    system.at("2027-03-01 13:00")
    system.client.cancel_days("poll", from_="today", to="tomorrow")
    for time in ("01 15", "02 11", "02 13", "02 15", "03 11"):
        system.at(f"2027-03-{time}:00")
    assert nights(system, "poll") == ["1 ran", "1 withdrawn", *["2 withdrawn"] * 3, "3 ran"]


def test_failed_and_missed_nights_are_bypassed_at_once(system):
    system.apply(
        NIGHT.replace('"23:30"}, program: "work:ok"', '"23:30"}, missed: skip, program: "work:fail"')
    )
    system.start()
    play(system, 1)
    system.at("2027-03-05 12:00")
    done = system.client.bypass_days("load", from_="2027-03-01", to="2027-03-05")
    assert [(each.date.day, bool(each.run)) for each in done] == [(n, n < 5) for n in range(1, 6)]
    system.settle()
    assert nights(system, "bill")[-4:] == ["1 ran", "2 ran", "3 ran", "4 ran"]
    with pytest.raises(Refused, match="is finished"):
        system.client.bypass_days("load", date="2027-03-03")


def test_a_change_survives_a_new_time_and_a_new_name_but_not_removal(system):
    system.apply('jobs: {a: {start: {time: "23:30"}, program: "work:ok"}}')
    system.client.cancel_days("a", from_="today", to="tomorrow")
    system.apply('jobs: {b: {renamed_from: a, start: {time: "22:00"}, program: "work:ok"}}')
    system.start()
    system.at("2027-03-01 22:00")
    assert nights(system, "b") == ["1 withdrawn"]
    system.client.remove_job("b")
    assert changed_jobs(system) == []


def test_members_are_changed(system):
    system.apply(CHAIN % "false")
    system.start()
    system.client.bypass_days("close/bank", date="today", result="by hand")
    system.client.hold_days("close/inner/stock", date="today")
    system.client.cancel_days("close/report", date="tomorrow")
    by_hand = system.client.start("close", date="today")
    system.settle()
    assert system.client.show(by_hand).members[0].result == "real"
    system.at("2027-03-01 23:30")
    assert system.client.get("close/report").result == "by hand"
    assert nights(system, "close/inner/stock") == ["1 ran", "1 held"]
    system.client.release_days("close/inner/stock", date="today")
    system.settle()
    play(system, 2, 3)
    assert nights(system, "close/report") == ["1 ran", "1 ran", "2 withdrawn", "3 ran"]
    assert changed_jobs(system) == []


def test_leaving_out_a_protected_jobs_member_takes_a_second_user(system):
    system.apply(CHAIN % "true")
    system.start()
    with pytest.raises(Refused, match="takes a reason"):
        system.client.cancel_days("close/report", date="today")
    for day in ("today", "today", "tomorrow"):
        with pytest.raises(Refused, match="Another user must approve"):
            system.client.cancel_days("close/report", date=day, reason="not needed")
    Client(Call(system.database, system.home, "bo")).cancel_days("close/report", date="tomorrow")
    system.client.cancel_days("close", date="+2d")
    play(system, 1, 2, 3)
    assert nights(system, "close/report") == ["1 ran", "2 withdrawn"]
    assert "Cancelled by bo: not needed (asked for by ada)" in [run.message for run in system.runs()]


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize(
    ("job", "days", "error", "words"),
    [
        ("load", {}, BadInput, "either --date"),
        ("load", {"date": "today", "to": "tomorrow"}, BadInput, "either --date"),
        ("load", {"from_": "+2d", "to": "today"}, BadInput, "Swap"),
        ("load", {"from_": "today", "to": "2099-01-01"}, BadInput, "shorter span"),
        ("load", {"date": "yesterday"}, Refused, "no occurrence on 2027-02-28"),
        ("load/x", {"date": "today"}, NotFound, "no member 'x'"),
        ("loan", {"date": "today"}, NotFound, "no job"),
        ("manual", {"date": "today"}, Refused, "leave the date out"),
    ],
)
def test_bad_input_changes_nothing(system, job, days, error, words):
    system.apply(NIGHT + '      manual: {program: "work:ok"}')
    with pytest.raises(error, match=words):
        system.client.cancel_days(job, **days)
    assert changed_jobs(system) == []


def test_several_runs_are_changed_all_or_not_at_all(system):
    numbers = [system.client.submit("work:ok", at="+1d") for _ in range(3)]
    remote = system.web.connect()
    assert [run.status for run in remote.hold_runs(numbers[:2])] == ["scheduled"] * 2
    with pytest.raises(Refused, match="is not held"):
        remote.release_runs(numbers)
    assert system.statuses(numbers) == ["scheduled", "scheduled", "released"]
    remote.cancel_runs([*numbers, numbers[0]])
    assert system.statuses(numbers) == ["withdrawn"] * 3


def test_a_members_night_is_changed_over_http(system):
    system.apply(CHAIN % "false")
    (night,) = system.web.connect().bypass_days("close/bank", date="tomorrow", result={"rows": 0})
    assert (night.job, night.date.day, night.change) == ("close/bank", 2, "bypassed")
    assert system.client.audit()[0].subject == "job close/bank on 2027-03-02"


@pytest.mark.databases("postgres")
def test_another_jobs_change_costs_no_round_trip(system, monkeypatch):
    system.apply("""
        jobs:
          chain: {start: {time: "23:30"}, members: {m: {start: {event: GO}, run: "true"}}, overlap: allow}
          other: {start: {at: 2027-04-01}, run: "true"}
    """)
    trips, counts = RoundTrips(monkeypatch), []
    system.start()
    for day in range(1, 7):
        if day == 4:
            system.client.hold_days("other", date="2027-04-01")
        system.at(f"2027-03-0{day} 23:29:58")
        system.clock.advance(seconds=2)
        counts.append(trips.of(system.instances[0].dispatcher.turn))
    assert min(counts[3:]) == min(counts[:3]) > 2
