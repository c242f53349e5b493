"""A condition needs no braces, but may have them."""

import pytest

from nightrun.checks.programs import Installed
from nightrun.checks.review import Review
from nightrun.formats.job_file import read_job_file
from nightrun.model.errors import BadInput


def review(condition):
    text = f"jobs: {{a: {{if: '{condition}', run: ls}}}}"
    return Review([read_job_file(text, "f")], {}, Installed(None), "UTC")


def test_a_condition_may_stand_in_braces():
    assert "a" in review("{{ date.day == 1 }}").definitions


@pytest.mark.parametrize("condition", ["{{ date.day }} == 1", "{{ date.weekday == 1 }}"])
def test_a_wrong_one_is_refused_as_a_condition(condition):
    with pytest.raises(BadInput, match="'if': "):
        review(condition)
