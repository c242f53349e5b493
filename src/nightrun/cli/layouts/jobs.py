"""How definitions look: jobs, programs, the forecast, and what apply changes."""

import datetime as dt
from collections import Counter
from collections.abc import Iterator, Sequence

import click
from msgspec.json import encode

from nightrun.cli import terminal
from nightrun.cli.layouts.runs import minute
from nightrun.model.job import Key
from nightrun.model.text import printable
from nightrun.model.views.definitions import Applied, JobSummary, PlannedStart, ProgramSummary


def jobs(found: Sequence[JobSummary]) -> Iterator[str]:
    if not found:
        terminal.note("There are no such jobs. To add some: nightrun apply FILE")
        return
    rows = [
        (
            job.name,
            job.job_class,
            "disabled" if job.disabled else minute(job.next_due),
            job.last_run,
            job.last_status,
            job.start or "by hand",
        )
        for job in found
    ]
    yield from terminal.table(["JOB", "CL", "NEXT", "LAST", "STATUS", "STARTS"], rows)


def programs(found: Sequence[ProgramSummary]) -> Iterator[str]:
    if not found:
        terminal.note("There are no programs. Mark a function in the home with @nightrun.program.")
    for index, program in enumerate(found):
        if index:
            yield ""
        yield printable(program.name)
        parameters = [
            f"{each.name}: {each.type}" + ("" if each.required else f" = {encode(each.default).decode()}")
            for each in program.parameters
        ]
        about = {
            "  About": " ".join(program.description.split()),
            "  Parameters": "\n".join(parameters),
            "  Variants": program.variants,
            "  Problem": program.problem,
        }
        yield from terminal.fields(about)


def forecast(starts: Sequence[PlannedStart]) -> Iterator[str]:
    if not starts:
        terminal.note("Nothing falls due in that time.")
        return
    shown = terminal.spell if any(each.due and each.due.second for each in starts) else minute

    def clock(moment: dt.datetime | None, due: dt.datetime | None) -> str:
        if not (moment and due):
            return ""
        return f"{moment:%H:%M}" if moment.date() == due.date() else f"{moment:%a %H:%M}"

    rows = [
        (
            f"{each.due:%a} {shown(each.due)}" if each.due else "unknown",
            each.due and each.due.tzname(),
            each.job,
            each.date if each.due and each.date != each.due.date() else None,
            clock(each.start, each.due) if each.start != each.due else "",
            clock(each.end, each.due),
            "; ".join(filter(None, (each.after and f"after {each.after}", each.note))),
        )
        for each in starts
    ]
    yield from terminal.table(["DUE", "ZONE", "JOB", "FOR", "STARTS", "ENDS", "NOTE"], rows)


def applied(result: Applied) -> Iterator[str]:
    warn(result.warnings)
    for change in result.changes:
        was = f" from {change.renamed_from!r}" if change.renamed_from else ""
        yield f"{change.action:8} {printable(f'{Key(change.kind, change.name)}{was}')}"
        yield from (f"  After {printable(job)}: {words}" for job, words in change.matches.items())
        if result.dry_run:
            # The first two lines only name the two sides.
            for line in terminal.lines(change.difference)[2:]:
                colour = {"+": "green", "-": "red"}.get(line[:1])
                yield "  " + (click.style(line, fg=colour) if colour else line)
            if change.starts_before or change.starts_after:
                for label, times in (("were", change.starts_before), ("would be", change.starts_after)):
                    listed = ", ".join(f"{due:%a} {minute(due)}" for due in times)
                    yield f"  Next starts {label + ':':9} {listed or 'none'}"
    counts = Counter[str](change.action for change in result.changes) + Counter(unchanged=result.unchanged)
    summary = ", ".join(f"{count} {action}" for action, count in counts.items()) or "No definitions"
    yield f"{summary}." + " This was a dry run: nothing was saved." * result.dry_run


def warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        terminal.note(f"Warning: {warning}")
