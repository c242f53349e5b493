"""Operation modes: their timetable, switches by hand, and the jobs that start with them."""

import pytest

from nightrun.formats.job_file import read_job_file
from nightrun.model.errors import BadInput, NotFound, Refused
from nightrun.operations.definitions.apply import check_paths

# The clock starts on Monday 2027-03-01 at 12:00.
MODES = """
modes:
  day: {from: "06:00", work_processes: 2, reserved_for_a: 1}
  night: {from: "20:00", work_processes: 3}
  repair: {reserved_for_a: 0}
"""
JOBS = MODES + 'jobs: {nightly: {start: {mode: night}, program: "work:ok"}}'


def raised(system):
    return [event.param for event in system.client.events("MODE_SWITCH")][::-1]


def instances(system):
    return [
        (each.mode, each.work_processes, each.reserved_for_a) for each in system.client.status().instances
    ]


def test_a_mode_begins_once_for_all_instances_and_starts_its_jobs(system):
    system.apply(JOBS)
    system.start("one"), system.start("two")
    system.at("2027-03-01T19:59:59")
    assert (raised(system), instances(system)) == ([], [("day", 2, 1)] * 2)
    system.at("2027-03-01T20:00")
    assert (raised(system), instances(system)) == (["night"], [("night", 3, 0)] * 2)
    assert system.outcomes("nightly") == ["finished", "released"]
    assert [each.subject for each in system.client.audit() if each.action == "mode switch"] == ["mode night"]


@pytest.mark.databases("sqlite")
def test_a_switch_comes_by_itself_while_all_processes_are_busy_and_interrupts_no_run(system):
    system.apply(MODES)
    instance = system.start()
    system.at("2027-03-01T20:00")
    numbers = [system.submit_blocking(job_class="A") for _ in range(4)]
    system.settle()
    system.clock.set("2027-03-02T06:00")
    instance.run(until=lambda: raised(system) == ["night", "day"])
    assert system.statuses(numbers) == ["active"] * 3 + ["ready"]
    system.open_gate()
    assert (system.statuses(numbers), instances(system)) == (["finished"] * 4, [("day", 2, 1)])


@pytest.mark.parametrize("applies", [False, True])
@pytest.mark.databases("sqlite")
def test_after_downtime_only_the_mode_then_in_force_begins(system, applies):
    system.apply(JOBS)
    system.clock.set("2027-03-04T21:00")
    if applies:
        system.apply(JOBS.replace("3}", "4}"))
    for _ in range(2):
        system.start()
        system.settle()
        system.stop()
    assert (raised(system), system.outcomes("nightly")) == (["night"], ["finished", "released"])


@pytest.mark.databases("sqlite")
def test_a_beginning_that_apply_moves_into_the_past_is_not_lost(system):
    system.apply(JOBS)
    system.start()
    system.at("2027-03-01T15:00")
    system.apply(JOBS.replace("20:00", "14:00"))
    system.settle()
    assert (raised(system), instances(system)) == (["night"], [("night", 3, 0)])
    assert system.outcomes("nightly") == ["finished", "released"]


def test_a_mode_that_has_begun_does_not_begin_again_however_often_its_time_moves(system):
    system.apply(JOBS)
    system.start()
    system.at("2027-03-01T20:00"), system.at("2027-03-01T20:30")
    for time in ("21:00", "20:10", "22:00"):
        system.apply(JOBS.replace("20:00", time))
        system.settle()
    assert f"{system.client.forecast('nightly', count=1)[0].due:%d %H}" == "02 22"
    system.at("2027-03-01T22:00")
    assert (raised(system), instances(system)) == (["night"], [("night", 3, 0)])
    system.at("2027-03-02T22:00")
    assert raised(system) == ["night", "night"]


@pytest.mark.databases("sqlite")
def test_a_mode_that_has_not_begun_does_so_at_its_new_time(system):
    system.clock.set("2027-03-01T20:30")
    system.apply(JOBS)
    system.start()
    system.apply(JOBS.replace("20:00", "22:00"))
    system.settle()
    assert raised(system) == []
    system.at("2027-03-01T22:00")
    assert raised(system) == ["night"]


@pytest.mark.parametrize(("now", "zone"), [("19:30", "Europe/Berlin"), ("20:30", "America/Sao_Paulo")])
@pytest.mark.databases("sqlite")
def test_a_mode_begins_once_on_the_day_that_the_zone_changes(system, now, zone):
    system.apply(JOBS)
    system.start()
    system.at(f"2027-03-01T{now}")
    system.stop()
    system.start(timezone=zone)
    system.settle()
    system.at("2027-03-01T23:30")
    assert raised(system) == ["night"]


def test_a_switch_by_hand_holds_until_the_next_of_the_timetable(system):
    system.apply(JOBS)
    system.start(work_processes=4)
    (now,) = system.client.switch_mode("repair").in_force
    assert (now.mode, now.by_hand, now.until.hour, now.next_mode) == ("repair", True, 20, "night")
    system.apply(JOBS.replace("3}", "2}"))
    system.at("2027-03-01T19:00")
    assert instances(system) == [("repair", 4, 0)]
    system.at("2027-03-01T20:00")
    system.client.switch_mode("night"), system.client.switch_mode("repair"), system.client.follow_timetable()
    system.client.follow_timetable()
    system.settle()
    assert (raised(system), instances(system)) == (["repair", "night", "repair", "night"], [("night", 2, 0)])
    with pytest.raises(NotFound, match="Did you mean 'night'"):
        system.client.switch_mode("nigth")


@pytest.mark.databases("sqlite")
def test_a_mode_that_was_switched_on_early_does_not_begin_again(system):
    system.apply(JOBS)
    system.start()
    system.client.switch_mode("night")
    assert system.client.forecast("nightly")[0].due.day == 2
    system.at("2027-03-01T20:00")
    assert raised(system) == ["night"]
    system.at("2027-03-02T20:00")
    assert raised(system) == ["night", "night"]


@pytest.mark.databases("sqlite")
def test_an_instance_is_in_the_mode_that_began_last_and_the_narrower_target_wins_a_tie(system):
    system.apply(MODES + '  batch: {from: "20:00", target: "group:b"}\n  own: {from: "22:00", target: c}')
    system.start("a"), system.start("b", ["b"]), system.start("c", ["b"])
    for time, modes in (
        ("01T20", "night batch batch"),
        ("01T22", "night batch own"),
        ("02T06", "day day day"),
    ):
        system.at(f"2027-03-{time}:00")
        assert [mode for mode, *_ in instances(system)] == modes.split()
    assert sorted(raised(system)) == ["batch", "day", "night", "own"]


@pytest.mark.databases("sqlite")
def test_forecast_lists_what_weekdays_and_exception_dates_leave(system):
    system.apply("""
        modes:
          night: {from: "20:00", weekdays: [mon, tue, wed]}
          holiday: {from: ["00:00", "12:00"], dates: [2027-03-02]}
        jobs:
          nightly: {start: {mode: night, until: 2027-03-08}, program: "work:ok"}
          rare: {start: {mode: holiday}, program: "work:ok"}
    """)
    listed = [f"{each.job} {each.due:%d %H}" for each in system.client.forecast()]
    assert listed == ["nightly 01 20", "rare 02 00", "rare 02 12", "nightly 03 20", "nightly 08 20"]
    system.start()
    for each in system.client.forecast():
        system.at(each.due.isoformat())
    assert sorted(f"{run.job} {run.due:%d %H}" for run in system.runs() if run.ended) == sorted(listed)


@pytest.mark.databases("sqlite")
def test_config_says_when_a_mode_overrides_it(system):
    system.apply(MODES)
    system.start()
    note = "Mode 'day' overrides it with 2 until 2027-03-01 20:00."
    assert system.client.config_set("work_processes", 5).note == note
    (setting,) = system.client.config_get("work_processes")
    assert (setting.value, setting.source, setting.note) == (2, "mode", note)
    system.client.switch_mode("repair")
    system.settle()
    (setting,) = system.client.config_get("work_processes")
    assert (setting.value, setting.source, instances(system)) == (5, "config set", [("repair", 5, 0)])


@pytest.mark.databases("sqlite")
def test_why_names_the_mode(system):
    system.apply(JOBS)
    system.start()
    _, waiting = system.submit_blocking(), system.submit_blocking()
    system.settle()
    assert (
        "mode 'night' to begin.\n  By the timetable, that is at 2027-03-01 20"
        in system.client.why("nightly").text
    )
    (cause,) = system.client.why(waiting).causes
    assert cause.sentence.endswith("the idle one is reserved for class A in mode 'day'.")
    assert cause.command == "nightrun mode night"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("modes: {other: {from: '6:00 am', weekdays: [sun]}}", "on sun, and so does mode 'day'"),
        ("modes: {a: &a {from: '07:00', dates: [2027-05-01]}, b: *a}", "on 2027-05-01, and so does mode 'a'"),
        ("modes: {a: {from: '25:00'}}", "not a time of day"),
        ("modes: {a: {from: []}}", "lists from 1"),
        ("modes: {a: {from: '07:00', dates: [2027-02-30]}}", "not a date"),
        ("modes: {a: {weekdays: [mon]}}", "needs 'from'"),
        ("modes: {a: {work_processes: 0}}", "from 2 to"),
        ("modes: {a: {work_processes: 2, reserved_for_a: 2}}", "from 0 to 1"),
        ("modes: {a: {target: 'a b'}}", "instance's name"),
        ("jobs: {a: {start: {mode: nihgt}, run: ls}}", "no mode 'nihgt'. Did you mean 'night'"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused(tmp_path, text, message):
    (tmp_path / "jobs.yaml").write_text(text)
    with pytest.raises(BadInput, match=f"jobs.yaml:1: .*{message}"):
        check_paths([tmp_path / "jobs.yaml"], None, read_job_file(MODES, "applied").content)


@pytest.mark.databases("sqlite")
def test_a_mode_is_pruned_only_when_no_job_waits_for_it(system):
    system.apply(JOBS, project="p")
    system.start()
    system.client.switch_mode("repair")
    with pytest.raises(Refused, match="mode 'night' cannot be pruned while job 'nightly'"):
        system.apply(JOBS.removeprefix(MODES), project="p", prune=True)
    system.apply("modes: {night: {}}", project="p", prune=True)
    system.settle()
    assert instances(system) == [(None, 2, 0)]
