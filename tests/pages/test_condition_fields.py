"""The job form and the keys of branches."""

from starlette.datastructures import QueryParams

from nightrun.web.pages.job_form import JobForm

SAVED = {
    "if": "date is workday",
    "shell": "exit 99",
    "skip_codes": [99],
    "retry": {"times": 2, "delay": "1m", "backoff": 2.0, "max_delay": "1h", "codes": [75]},
    "start": {"after": {"job": "load", "when": "not_failed"}},
}


def test_an_untouched_form_keeps_them():
    assert JobForm(SAVED, QueryParams()).read() == SAVED


def test_the_condition_of_a_job_stays_with_it_when_it_gets_a_second_step():
    typed = QueryParams("steps=own&steps=run-1&steps.run-1.run=true&steps.run-1.if=params.full")
    job = JobForm(SAVED, typed).read()
    assert job["if"] == "date is workday"
    assert job["steps"] == [{"shell": "exit 99", "skip_codes": [99]}, {"run": "true", "if": "params.full"}]
