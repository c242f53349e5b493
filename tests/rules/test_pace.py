import pytest

from nightrun.rules.trees.chunks import Pace


def rate_after(*phases, idle=0):
    """Each phase is so many chunks, of so many tasks and seconds."""
    pace, now = Pace(0), 0
    for chunks, tasks, seconds in phases:
        for _ in range(chunks):
            now += seconds
            pace.note(tasks, now)
    return pace.rate(now + idle)


FAST = (3000, 2000, 0.1)


@pytest.mark.parametrize(
    ("phases", "rate"),
    [
        ([FAST], 20_000),
        ([FAST, (50, 1, 0.1)], 10),
        ([FAST, (5, 1, 30)], 1 / 30),
        ([(20, 1, 30), (50, 2000, 0.1)], 20_000),
        ([(4, 1, 10), (1, 1, 60)], 5 / 100),
    ],
)
def test_it_follows_a_change_within_five_seconds_or_five_tasks(phases, rate):
    assert rate_after(*phases) == pytest.approx(rate)


def test_it_falls_while_no_task_ends_and_is_unknown_before_the_first():
    assert rate_after(FAST, idle=100) == pytest.approx(5 / 100, rel=0.01)
    assert rate_after((1, 0, 1), idle=1) is None
