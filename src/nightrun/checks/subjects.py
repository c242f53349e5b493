"""Whether the templates in the subjects of a job's recipients can be filled in when its run ends."""

from collections.abc import Iterator, Mapping
from typing import Any

from nightrun.checks.chains import Placed
from nightrun.checks.templates import Scope, settled_params
from nightrun.model.errors import Problem, under
from nightrun.rules.templates.names import Known
from nightrun.rules.templates.rendering import render_text


def check_subjects(placed: Placed, variables: Mapping[str, Any]) -> Iterator[Problem]:
    job = placed.definition.job
    if not job.recipients:
        return
    # `check_results` judges the names of results.
    known = Known(params=job.params, results=None, event=placed.has_event, calendar=bool(job.calendar))
    scope = Scope(known, variables, settled_params(placed, job.params))
    for index, recipient in enumerate(job.recipients):
        yield from under(("recipients", index, "subject"), scope.problems(recipient.subject, render_text))
