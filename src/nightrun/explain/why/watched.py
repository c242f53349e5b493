"""Why a run still waits for what a watcher brings: a file, or another system's event."""

from math import isfinite

from nightrun.explain.advice import advice
from nightrun.explain.facts import Facts
from nightrun.explain.sentences import one_line, when
from nightrun.model.blocker import Advice, Cause, Finding
from nightrun.model.follows.sap_options import LOCAL, followed_by
from nightrun.model.state import ANYWHERE, RunState
from nightrun.rules import series
from nightrun.rules.file_starts import changed_from, shown_path
from nightrun.store.triggers import watches


def followed_event(facts: Facts, run: RunState, finding: Finding) -> None:
    workstation, (name, param, _) = followed_by(run.awaits or "")
    given = f" with the parameter '{param}'" if param else ""
    finding.subject = name
    finding.sentence = f"It waits for the event {name}{given} on workstation {workstation}."
    watch = watches.get(facts.tx, run.job)
    if watch and watch.gap_found:
        finding.details.append(
            f"It has missed raises, which {workstation} deleted before they were fetched. "
            f"That was found at {when(facts, watch.gap_found)}."
        )
    if watch is None or watch.awaits != run.awaits:
        finding.details.append("Its job no longer follows that event, so no further raise is fetched.")
    elif watch.fault:
        finding.cause, finding.subject = Cause.UNREACHABLE, workstation
        finding.details += [
            f"{workstation} has been out of reach since {when(facts, watch.fault_since or facts.now)}.",
            one_line(watch.fault),
            "What is raised there meanwhile is fetched once it answers again.",
        ]
    elif watch.since is None:
        finding.details.append(f"No instance has had an answer from {workstation} for it yet.")
    else:
        earliest = series.counts_from(facts.definition(run), run.due)
        if not watch.history:
            earliest = max(earliest, watch.began)
        if earliest:
            finding.details.append(f"A raise counts only from {when(facts, earliest)}.")
        if earliest <= facts.now:
            here = advice("To raise it", "raise_event", name=name, param=param or None)
            there = Advice(f"To raise it, on {workstation}", here.command)
            finding.advise(here if workstation == LOCAL else there)


def file(facts: Facts, run: RunState, finding: Finding) -> None:
    """Only an instance of its target can see the folder, so this passes on what that has noted."""
    definition = facts.definition(run)
    assert definition.job.start
    assert definition.job.start.on_file
    path = shown_path(run, definition, facts.now)
    place = "" if run.target == ANYWHERE else f" on {run.target}"
    finding.cause, finding.subject = Cause.FILE, path
    finding.sentence = f"It waits for a file{place}: {one_line(path)}"
    finding.advise()  # without its file, such a run seldom makes sense
    if not any(run.target in instance.targets for instance in facts.alive):
        finding.details.append("No instance is running that would look for it.")
    elif run.message:
        finding.details.append(one_line(run.message))
    if isfinite(earliest := changed_from(run, definition)):
        finding.details.append(f"A file counts if it has come or changed from {when(facts, earliest)} on.")
