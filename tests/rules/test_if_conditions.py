"""What the condition of an `if` gives."""

import datetime as dt

import pytest

from nightrun import BadInput
from nightrun.rules.templates.conditions import evaluate
from nightrun.rules.templates.names import Context
from nightrun.timing.workdays import Workdays, pack

CONTEXT = Context(
    date=dt.date(2027, 1, 29),  # a Friday
    due=dt.datetime(2027, 1, 29, 2, tzinfo=dt.UTC),
    params={
        "code": "007",
        "ten": "10",
        "nine": "9",
        "off": "false",
        "word": "many",
        "part": "0.1",
        "no": None,
    },
    results={"count": {"rows": 100_000}, "skipped": None},
    calendar=Workdays(pack("weekdays", range(2027, 2028), lambda day: day.weekday() > 4)),
)


@pytest.mark.parametrize(
    "text",
    [
        "params.code == 7 and params.code == '007' and params.code != '7'",
        "params.ten > params.nine and params.part == 0.1 and params.word != 0",
        "-100000.5 < params.code <= 7 < results.count.rows",
        "not params.off and params.off == false and params.word and params.no == none",
        "params.code in [1, 7] and 'an' in params.word and 'rows' in results.count and 8 not in (1, 7)",
        "date is workday and date is last_workday and date is not first_workday",
        "date | add(days=1) is not workday and date != date | month_end",
        "date == '2027-01-29' and due == date and due < '2027-01-29 03:00' and due is workday",
        "not (results.skipped.rows is defined and results.skipped.rows > 0)",
        "{{ date | strftime('%a') == 'Fri' or params.word > 0 }}",
    ],
)
def test_it_holds_and_its_opposite_does_not(text):
    assert evaluate(text, CONTEXT).holds
    assert not evaluate(f"not ({text.strip('{}')})", CONTEXT).holds


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("params.word > 0", "not two numbers"),
        ("params.word > params.nine", "not two numbers"),
        ("params.no < 1", "not two numbers"),
        ("results.skipped.rows > 0", "results.skipped.rows is not defined"),
        ("1 in 2", "needs a list"),
        ("date is workdays", "Did you mean 'workday'"),
        ("date | add(months=12) is workday", "2028"),
        ("params.word.upper()", "only names"),
        ("", "Write it like"),
    ],
)
def test_it_cannot_be_evaluated(text, cause):
    with pytest.raises(BadInput, match=cause):
        evaluate(text, CONTEXT)
