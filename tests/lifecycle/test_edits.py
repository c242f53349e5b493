"""Changing a job's start loses no night and doubles none."""

import pytest
from harness import outcome


def apply(system, start, more="", **options):
    job = ", ".join(filter(None, (f"start: {{{start}}}", more, 'program: "work:ok"')))
    shared = "calendars: {c: {}}\nlocks: {l: 1}\n"
    return system.apply(f'{shared}jobs: {{other: {{program: "work:ok"}}, j: {{{job}}}}}', **options)


def nights(system):
    """Each run's due time and outcome, and its date if that is another day."""
    return [
        f"{run.due:%d %H:%M} {outcome(run)}" + (f" for {run.date:%d}" if run.date != run.due.date() else "")
        for run in system.runs("j")
    ]


def at(system, *times):
    for time in times:
        system.at(f"2027-03-{time}")


@pytest.mark.parametrize(
    ("missed", "result", "said"),
    [("once", "finished", "runs once"), ("all", "finished", "runs once"), ("skip", "missed", "as missed")],
)
def test_a_time_that_moves_into_the_past_follows_missed(system, missed, result, said):
    apply(system, 'time: "23:30"', f"missed: {missed}")
    system.start()
    at(system, "01 22:30")
    trial = apply(system, 'time: "22:00"', f"missed: {missed}", dry_run=True)
    assert f"{trial.changes[0].starts_after[0]:%d %H:%M}" == "01 22:00"
    assert nights(system) == ["01 23:30 released"]
    (warning,) = apply(system, 'time: "22:00"', f"missed: {missed}").warnings
    assert trial.warnings == [warning]
    assert "from 2027-03-01 23:30 back to 2027-03-01 22:00" in warning
    assert said in warning
    at(system, "01 22:30", "01 23:31")
    assert nights(system) == [f"01 22:00 {result}", "02 22:00 released"]


@pytest.mark.parametrize("first", ["finished", "withdrawn"])
def test_a_night_that_is_over_does_not_come_again_however_often_its_time_moves(system, first):
    apply(system, 'time: "22:00"')
    system.start()
    if first == "withdrawn":
        system.client.cancel("j")
    at(system, "01 22:30")
    trial = apply(system, 'time: "23:30"', dry_run=True)
    assert f"{trial.changes[0].starts_after[0]:%d %H:%M}" == "02 23:30"
    assert "does not come again at 2027-03-01 23:30" in trial.warnings[0]
    assert apply(system, 'time: "23:30"').warnings == trial.warnings
    for start in ('time: "21:00"', 'cron: "50 23 * * *"', 'time: "23:45"'):
        apply(system, start)
    at(system, "01 23:59")
    assert nights(system) == [f"01 22:00 {first}", "02 23:45 released"]


def test_a_night_that_never_ran_comes_at_its_new_time(system):
    system.clock.set("2027-03-01 22:15")
    apply(system, 'time: "22:00"', "missed: skip")
    assert not apply(system, 'time: "23:30"', "missed: skip").warnings
    apply(system, 'time: "21:00"', "missed: skip")
    system.start()
    system.settle()
    apply(system, 'time: "23:00"', "missed: skip")
    at(system, "01 23:00")
    assert nights(system) == ["01 21:00 missed", "01 23:00 finished", "02 23:00 released"]


def test_a_held_run_keeps_its_hold_and_its_night(system):
    apply(system, 'time: "23:30"')
    system.client.hold("j")
    system.start()
    at(system, "01 22:30")
    assert "stays held" in apply(system, 'time: "22:00"').warnings[0]
    system.settle()
    assert nights(system) == ["01 22:00 scheduled"]
    system.client.release("j")
    system.settle()
    assert nights(system) == ["01 22:00 finished", "02 22:00 released"]


def dates(system):
    return [f"{run.date:%m-%d} {outcome(run)}" for run in system.runs("j")]


def cron(days):
    return f'cron: "0 2 {days}"'


@pytest.mark.parametrize(
    ("starts", "following"),
    [
        ([cron("* * tue"), cron("* * thu"), cron("* * sun")], "03-14"),
        ([cron("2 * *"), cron("15 * *"), cron("L * *")], "04-30"),
        (['workday: 2, time: "02:00"', 'workday: 5, time: "02:00"', cron("20 * *")], "04-20"),
        ([cron("* * tue"), cron("* * thu,fri")], "03-04"),
        ([cron("* * tue"), cron("5 * *")], "03-05"),
        ([cron("* * tue"), "every: 1w, at: 2027-03-04"], "03-04"),
    ],
)
def test_a_job_that_stays_weekly_or_monthly_does_not_run_twice_in_that_period(system, starts, following):
    apply(system, starts[0], "calendar: c" * ("workday" in starts[0]))
    system.start()
    at(system, "02 02:00", "03 12:00")
    for start in starts[1:]:
        warnings = apply(system, start, "calendar: c" * ("workday" in start)).warnings
        assert ["does not come again" in each for each in warnings] == [True] * (following > "03-05")
    system.settle()
    assert dates(system) == ["03-02 finished", f"{following} released"]


@pytest.mark.parametrize(
    ("was", "start", "result"),
    [
        ("* * thu", "* * tue", ["03-02 finished", "03-09 released"]),
        ("15 * *", "2 * *", ["03-02 finished", "04-02 released"]),
        ("* * thu", "* * fri", ["03-05 released"]),
        ("15 * *", "1 * *", ["04-01 released"]),  # it was applied at noon on the 1st
    ],
)
def test_a_weekly_or_monthly_start_that_moves_into_the_past_is_not_lost(system, was, start, result):
    apply(system, cron(was))
    system.start()
    at(system, "03 12:00")
    assert len(apply(system, cron(start)).warnings) == len(result) - 1
    system.settle()
    assert dates(system) == result


def test_a_weekly_start_that_moves_into_the_past_and_gets_an_event_waits_for_that(system):
    apply(system, cron("* * thu"))
    system.start()
    at(system, "03 12:00")
    apply(system, cron("* * tue") + ", event: GO")
    system.settle()
    assert dates(system) == ["03-02 released"]


def test_a_weekly_run_that_waits_for_a_lock_stands_for_its_week(system):
    apply(system, cron("* * tue"), "locks: [l]")
    system.start()
    system.client.submit("work:block", locks=["l"])
    at(system, "02 02:00", "03 12:00")
    apply(system, cron("* * thu"), "locks: [l]")
    system.open_gate()
    at(system, "05 12:00")
    assert dates(system) == ["03-02 finished", "03-11 released"]
    assert [(str(each.date), each.state) for each in system.client.days("j", from_="-4d", to="+6d")] == [
        ("2027-03-02", "finished"),
        ("2027-03-11", "planned"),
    ]


def test_a_single_time_runs_whenever_it_is_changed(system):
    apply(system, "at: 2027-03-01 22:00")
    system.start()
    at(system, "01 22:30")
    assert not apply(system, "at: 2027-03-01 23:30").warnings
    (warning,) = apply(system, "at: 2027-03-01 22:15").warnings
    assert "runs once" in warning
    system.settle()
    assert nights(system) == ["01 22:00 finished", "01 22:15 finished"]


def test_a_series_that_has_ended_is_not_run_again_for_its_last_night(system):
    apply(system, 'time: "22:00", until: 2027-03-01')
    system.start()
    at(system, "01 22:30")
    apply(system, 'time: "23:30"')
    assert nights(system) == ["01 22:00 finished", "02 23:30 released"]


@pytest.mark.parametrize(
    ("before", "after", "ran"),
    [
        ("6,18", "6,11", "06 11"),
        ("6,18", "13,18", "06 18"),
        ("6,18", "7,19", "06 19"),
        ("6,18", "19", "06 19"),
        ("6,18", "11", "06 11"),
        ("6,10", "19", "06 10"),
        ("6", "6,18", "06 18"),
        ("18", "6,18", "18"),
        ("18", "6,11", "11"),
        ("6,13", "13,18", "06 13 18"),
        ("6,10,18", "6,9,10", "06 10"),
    ],
)
def test_several_times_a_day_are_paired(system, before, after, ran):
    system.clock.set("2027-03-01 00:00")
    apply(system, f'cron: "0 {before} * * *"')
    system.start()
    at(system, "01 06:00", "01 10:00", "01 12:00")
    apply(system, f'cron: "0 {after} * * *"')
    at(system, "01 12:00", "01 13:00", "01 18:00", "01 19:00")
    assert nights(system)[:-1] == [f"01 {hour}:00 finished" for hour in ran.split()]


@pytest.mark.parametrize(
    ("before", "after", "coming"),
    [
        ('time: "13:00"', "every: 1h", "01 23:30"),
        ('time: "13:00"', "at: 2027-03-01 23:00, every: 1h", "01 23:00"),
        ('cron: "0 * * * *", window: "13:00-14:00"', 'cron: "0 * * * *", window: "23:00-24:00"', "01 23:00"),
    ],
)
def test_a_short_interval_or_a_window_follows_the_clock(system, before, after, coming):
    apply(system, before)
    system.start()
    at(system, "01 13:00", "01 22:30")
    apply(system, after)
    assert nights(system) == ["01 13:00 finished", f"{coming} released"]


@pytest.mark.parametrize(
    ("missed", "start", "expected"),
    [
        ("all", 'time: "23:30"', "01 23:30 finished, 02 23:30 finished, 03 23:30 released"),
        (
            "all",
            'time: "06:00"',
            "01 06:00 finished, 02 06:00 finished, 03 06:00 finished, 04 06:00 released",
        ),
        ("once", 'time: "23:30"', "01 23:30 missed, 02 23:30 finished, 03 23:30 released"),
        ("once", 'time: "22:00", start_within: 2d', "01 22:00 missed, 02 22:00 finished, 03 22:00 released"),
        ("once", 'cron: "0 22 * * fri"', "01 22:00 finished, 05 22:00 released"),
        ("once", "at: 2027-03-20 22:00, every: 1d", "20 22:00 released"),
    ],
)
def test_nights_that_passed_while_nothing_served_outlast_an_edit(system, missed, start, expected):
    apply(system, 'time: "22:00"', f"missed: {missed}")
    system.clock.set("2027-03-03 12:00")
    apply(system, start, f"missed: {missed}")
    system.start()
    system.settle()
    assert nights(system) == expected.split(", ")


@pytest.mark.parametrize(
    "change", ["event: GO, since: 2h", 'event: GO, window: "13:00-20:00"', "event: OTHER"]
)
def test_a_run_that_waits_for_more_than_its_time_goes_on_waiting(system, change):
    apply(system, 'time: "13:00", event: GO', "missed: skip")
    system.start()
    at(system, "01 13:00", "01 15:00")
    assert not apply(system, f'time: "13:00", {change}', "missed: skip").warnings
    system.settle()
    assert nights(system) == ["01 13:00 released"]
    system.client.raise_event("GO")
    system.client.raise_event("OTHER")
    system.settle()
    assert nights(system) == ["01 13:00 finished", "02 13:00 released"]


def test_a_run_starts_once_its_predecessor_is_taken_out(system):
    apply(system, 'time: "13:00", after: other')
    system.start()
    at(system, "01 13:00", "01 15:00")
    apply(system, 'time: "13:00"')
    system.settle()
    assert nights(system) == ["01 13:00 finished", "02 13:00 released"]


def test_a_raise_from_before_the_edit_still_counts(system):
    apply(system, 'time: "13:00", event: GO')
    system.client.raise_event("GO")
    system.clock.set("2027-03-01 12:30")
    apply(system, 'time: "14:00", event: GO')
    system.start()
    at(system, "01 14:00")
    assert nights(system) == ["01 14:00 finished", "02 14:00 released"]


def test_a_job_that_loses_its_time_does_not_follow_old_ends(system):
    apply(system, 'time: "23:00", after: other')
    system.start()
    system.client.start("other")
    system.settle()
    apply(system, "after: other")
    system.settle()
    assert system.outcomes("j") == ["released"]


def test_a_run_that_waits_for_a_lock_stands_for_its_night(system):
    apply(system, 'time: "22:00"', "locks: [l]")
    system.start()
    system.submit_blocking(locks=["l"])
    at(system, "01 12:00", "01 22:30")
    for time in ("23:30", "23:45"):
        assert "does not come again" in apply(system, f'time: "{time}"', "locks: [l]").warnings[0]
    assert "01 23:45" not in [f"{each.due:%d %H:%M}" for each in system.client.forecast("j", count=2)]
    system.open_gate()
    at(system, "01 23:50")
    assert nights(system) == ["01 22:00 finished", "02 23:45 released"]


def test_a_disabled_job_owes_no_night(system):
    apply(system, 'time: "23:30"')
    system.client.disable("j")
    system.start()
    at(system, "01 22:30")
    assert not apply(system, 'time: "22:00"').warnings
    system.client.enable("j")
    system.settle()
    assert nights(system) == ["02 22:00 released"]


def test_the_preview_of_a_form_shows_what_saving_would_do(system):
    apply(system, 'time: "22:00"')
    system.start()
    at(system, "01 22:30")
    preview = system.client.preview_starts('jobs: {j: {start: {time: "23:30"}}}', count=1)
    assert [f"{due:%d %H:%M}" for due in preview.due] == ["02 23:30"]
    assert "does not come again" in preview.warning


@pytest.mark.parametrize(
    ("before", "after", "coming"),
    [
        ("every: 7d", "every: 1w, start_within: 2h", "08 12:00"),
        ("every: 7d", "every: 7d, after: other", "08 12:00"),
        ('every: 1w, time: "09:00"', 'every: 1w, time: "9:00", until: 2027-12-31', "08 09:00"),
        ("every: 7d", "every: 8d", "12 15:00"),
        ('every: 1w, time: "09:00"', 'every: 1w, time: "10:00"', "11 10:00"),
    ],
)
def test_an_interval_keeps_its_phase_unless_its_times_change(system, before, after, coming):
    apply(system, before)
    system.clock.set("2027-03-04 15:00")
    apply(system, after)
    system.clock.set("2027-03-05 16:00")
    apply(system, f'{after}, window: "08:00-20:00"')
    assert nights(system) == [f"{coming} released"]


WEEKEND = 'cron: "0 6 * * sat,sun", on_closed_day: '


@pytest.mark.parametrize("more", ["missed: once", "missed: skip", "overlap: skip", "in_order: true"])
@pytest.mark.parametrize(("rule", "day"), [("next", 8), ("previous", 5)])
def test_two_starts_that_move_on_to_one_day_both_run(system, rule, day, more):
    apply(system, WEEKEND + rule, f"calendar: c, {more}")
    assert [(each.due.day, each.date.day) for each in system.client.forecast("j", count=3)] == [
        (day, 6),
        (day, 7),
        (day + 7, 13),
    ]
    system.start()
    at(system, f"{day:02} 06:00:01")
    assert nights(system) == [
        f"{day:02} 06:00 finished for 06",
        f"{day:02} 06:00 finished for 07",
        f"{day + 7} 06:00 released for 13",
    ]


def test_starts_that_share_a_time_are_passed_over_and_caught_up_together(system):
    apply(system, WEEKEND + "next", "calendar: c")
    system.clock.set("2027-03-15 09:00")
    system.start()
    system.settle()
    assert nights(system)[:3] == [
        "08 06:00 missed for 06",
        "15 06:00 finished for 13",
        "15 06:00 finished for 14",
    ]
    assert system.runs("j")[0].message.startswith("2 starts")


def test_one_of_two_starts_that_share_a_time_stays_withdrawn(system):
    apply(system, WEEKEND + "next", "calendar: c")
    system.client.cancel("j")
    system.client.disable("j")
    system.client.enable("j")
    system.apply("calendars: {c: {closed: [2027-03-08]}}")
    assert nights(system) == ["08 06:00 withdrawn for 06", "09 06:00 released for 07"]
    apply(system, 'cron: "0 7 * * sat,sun", on_closed_day: next', "calendar: c")
    assert nights(system) == ["08 06:00 withdrawn for 06", "08 07:00 released for 07"]


def test_each_of_two_starts_that_share_a_time_can_be_started_by_hand(system):
    apply(system, WEEKEND + "next", "calendar: c")
    numbers = system.client.backfill("j", from_="2027-02-20", to="2027-02-21")
    numbers += [system.client.start("j", date=f"2027-02-{day}") for day in (27, 28)]
    assert [f"{(run := system.client.get(each)).due:%d %H} {run.date:%d}" for each in numbers] == [
        "22 06 20",
        "22 06 21",
        "01 06 27",
        "01 06 28",
    ]


def test_moved_starts_come_in_the_order_of_their_times_and_spare_a_day_that_has_its_own(system):
    apply(
        system, "at: 2027-03-06 20:00, every: 12h, until: 2027-03-08, on_closed_day: previous", "calendar: c"
    )
    assert [f"{each.due:%d %H} {each.date:%d}" for each in system.client.forecast("j", count=9)] == [
        "05 08 07",
        "05 20 06",
        "05 20 07",
        "08 08 08",
        "08 20 08",
    ]
    apply(system, 'cron: "0 6 * * sat,sun,mon", on_closed_day: next', "calendar: c")
    assert [(each.due.day, each.date.day) for each in system.client.forecast("j", count=2)] == [
        (8, 8),
        (15, 15),
    ]
