import datetime as dt

import pytest

from nightrun.model.errors import BadInput
from nightrun.timing.wall_clock import parse_day

TODAY = dt.date(2027, 3, 1)


@pytest.mark.parametrize(
    ("text", "day"),
    [("-14d", "2027-02-15"), ("+2d", "2027-03-03"), ("-0d", "2027-03-01"), ("-1W", "2027-02-22")],
)
def test_days_are_counted_from_today(text, day):
    assert parse_day(text, TODAY).isoformat() == day


@pytest.mark.parametrize("text", ["14d", "-14", "-3h", "-1.5d", "+99999999999d", "-"])
def test_anything_else_is_refused_with_an_example(text):
    with pytest.raises(BadInput, match=r"-14d or \+2d"):
        parse_day(text, TODAY)


def test_a_day_out_of_range_is_refused():
    with pytest.raises(BadInput, match="out of range"):
        parse_day("-9999w", TODAY)
