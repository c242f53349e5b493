"""The pages that define a job or a variant."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from starlette.responses import Response

from nightrun.model.errors import BadInput, Forbidden, NightrunError, NotFound, Refused, did_you_mean
from nightrun.model.signature import Parameter
from nightrun.model.views.details import JobDetail, ProgramDetail, Variant
from nightrun.operations.definitions import details, edit, jobs
from nightrun.web.pages import job_fields, keyed_fields, parameter_fields
from nightrun.web.pages.job_form import JobForm
from nightrun.web.pages.keyed_fields import Field
from nightrun.web.pages.page import Pages, Visit

pages = Pages()


# The form's own posts name the job in a field, so that one set of them serves new jobs too.
@pages.get("/jobs/-/new")
@pages.get("/jobs/{job}/edit")
def job_form(visit: Visit) -> Response:
    job = _editable(visit, visit.path.get("job"))
    form = JobForm(job.keys if job else {}, visit.form)
    if not job:
        form.steps.change("add", "program")
    programs = visit.ask(jobs.programs)
    suggestions = visit.ask(details.names) | {
        "jobs": [each.name for each in visit.ask(jobs.jobs)],
        "programs": [each.name for each in programs],
        "variants": sorted({name for each in programs for name in each.variants}),
    }
    return visit.render(
        "job_form.html",
        job=job,
        form=form,
        fields=job_fields,
        suggestions=suggestions,
        **_preview(visit, form),
    )


@pages.post("/jobs/-/rows")
def change_rows(visit: Visit) -> Response:
    job, form = _posted(visit)
    name, verb, subject = (visit.form.get("do", "").split(" ") + [""] * 3)[:3]
    (form.steps if name == "steps" else form.recipients).change(verb, subject)
    return visit.render("job_form.html", job=job, form=form, fields=job_fields, suggestions={}, preview=None)


@pages.post("/jobs/-/preview")
def preview(visit: Visit) -> Response:
    return visit.render("job_preview.html", **_preview(visit, _posted(visit)[1]))


@pages.post("/jobs/-/save")
def save_job(visit: Visit) -> Response:
    job, form = _posted(visit)
    name = job.name if job else visit.form.get("name", "").strip()
    with _without_lines():
        return _save(visit, _written({"jobs": {name: form.read()}}), visit.url("jobs", name))


@pages.get("/jobs/{job}/text")
def job_text(visit: Visit) -> Response:
    return visit.render("job_text.html", job=_editable(visit, visit.path["job"]))


@pages.post("/jobs/{job}/text")
def save_text(visit: Visit) -> Response:
    return _save(visit, visit.form.get("text", ""), visit.url("jobs", visit.path["job"]))


@pages.get("/jobs/-/programs/{program}/variant")
def variant_form(visit: Visit) -> Response:
    _require_scheduler(visit)
    program = visit.ask(details.program_show, program=visit.path["program"])
    variant = _variant(program, visit.query.get("name"))
    if not (variant.editable if variant else program.may_add):
        raise Forbidden("This would change a program or a job that is not yours to define. Ask an admin.")
    params = variant.params if variant else {}
    shown = keyed_fields.show(_variant_fields(program, params), params, {}, "param.")
    return visit.render("variant_form.html", program=program.program, variant=variant, shown=shown)


@pages.post("/jobs/-/programs/{program}/variant")
def save_variant(visit: Visit) -> Response:
    _require_scheduler(visit)
    program, name = (
        visit.ask(details.program_show, program=visit.path["program"]),
        visit.form.get("name", ""),
    )
    variant = _variant(program, name if visit.form.get("version") else None)
    saved = variant.params if variant else {}
    params = keyed_fields.read(_variant_fields(program, saved), saved, visit.form, "param.")
    text = _written({"variants": {program.program.name: {name.strip(): params}}})
    with _without_lines():
        return _save(visit, text, visit.url("jobs", "-", "programs", program.program.name))


def _require_scheduler(visit: Visit) -> None:
    if not visit.may("edit"):
        raise Forbidden("To define jobs and variants needs the role scheduler. Ask an admin.")


def _editable(visit: Visit, name: str | None) -> JobDetail | None:
    _require_scheduler(visit)
    job = visit.ask(details.job_show, job=name) if name else None
    if job and not job.editable:
        raise Forbidden(f"Job {job.name!r} has keys that you may not set. Ask an admin.")
    return job


def _posted(visit: Visit) -> tuple[JobDetail | None, JobForm]:
    version = visit.form.get("version")
    job = _editable(visit, visit.form.get("name") if version else None)
    if job and job.origin.version != version:  # the form's rows may be other ones by now
        raise Refused(f"Job {job.name!r} was changed since this form was opened. Open it anew.")
    return job, JobForm(job.keys if job else {}, visit.form)


def _preview(visit: Visit, form: JobForm) -> dict[str, Any]:
    name, keys = visit.path.get("job") or visit.form.get("name") or "new", form.schedule()
    try:
        with _without_lines():
            text = _written({"jobs": {name: {key: value for key, value in keys.items() if value}}})
            return {"preview": visit.ask(edit.preview_starts, text=text)}
    except BadInput as error:
        return {"preview": str(error)}


def _save(visit: Visit, text: str, then: str) -> Response:
    version, reason = visit.form.get("version") or None, visit.form.get("reason") or None
    applied = visit.ask(edit.edit, text=text, version=version, reason=reason)
    warnings = [f"Warning: {_without_place(warning)}" for warning in applied.warnings]
    return visit.redirect(
        then, " ".join(["Saved." if applied.changes else "Nothing was changed.", *warnings])
    )


def _variant(program: ProgramDetail, name: str | None) -> Variant | None:
    found = {each.name: each for each in program.variants}
    if name and name not in found:
        raise NotFound(
            f"{program.program.name} has no variant {name[:200]!r}.{did_you_mean(name[:200], found)}"
        )
    return found[name] if name else None


def _variant_fields(program: ProgramDetail, params: dict[str, Any]) -> list[Field]:
    known = {each.name: each for each in program.program.parameters}
    others = [Parameter(name=name, type="", required=False) for name in params if name not in known]
    return [parameter_fields.for_variant(each) for each in (*known.values(), *others)]


def _written(content: dict[str, Any]) -> str:
    from nightrun.formats.yaml_writer import write_yaml

    return write_yaml(content)


def _without_place(message: str) -> str:
    return re.sub(rf"(?m)^{edit.PLACE}(:\d+)?: ", "", message)


@contextmanager
def _without_lines() -> Iterator[None]:
    """Whoever fills in a form never sees the text that is made of it."""
    try:
        yield
    except NightrunError as error:
        error.args = (_without_place(str(error)),)
        raise
