"""Why a run has not started: what an operator did, and its start condition."""

from collections.abc import Callable, Iterator

from nightrun.explain.advice import advice, start_now_advice
from nightrun.explain.facts import Facts
from nightrun.explain.sentences import LISTED, by_whom, listed, one_line, when
from nightrun.explain.why import locks, modes, nights, occurrences, ready, trees, watched
from nightrun.model.blocker import Blocker, Cause, Finding
from nightrun.model.event import (
    FILE,
    MODE_SWITCH,
    START_OF_JOB,
    SYSTEM_EVENTS,
    is_watched,
    name_and_param,
)
from nightrun.model.run import Reason, Status
from nightrun.model.start import VERBS
from nightrun.model.state import RunState
from nightrun.model.text import counted
from nightrun.readiness.predecessors import Verdict, ending_for, gravest
from nightrun.rules import blockers, needed_event, outcome, series
from nightrun.store.applied import jobs
from nightrun.store.triggers import events
from nightrun.store.work import children, edges, runs
from nightrun.timing.durations import spell


def findings(facts: Facts, run: RunState) -> Iterator[Finding]:
    own = list(_own(facts, run))
    if not own and run.status == Status.RELEASED and not run.bypassed:
        own = list(locks.findings(facts, run))
    yield from own
    if own:
        yield from nights.findings(facts, run)
    if own and run.bypassed:
        yield Finding(
            cause=Cause.BYPASSED,
            sentence="Once nothing is in its way, it will count as finished without doing its work. "
            + one_line(run.message or ""),
            advice=[advice("To have it do its work", "release", run=run.id)],
        )
    stops = list(ready.stops(facts, run))
    yield from stops
    if not own and not stops:
        yield from ready.findings(facts, run)


def awaited_run(facts: Facts, run: RunState) -> RunState | None:
    """A run that has to start or end before this one can go on."""
    if run.status == Status.ACTIVE:
        found = children.first_open(facts.tx, run, 1) if run.queue is None else []
        return found[0] if found else None
    if run.predecessors:
        found = runs.load(facts.tx, edges.open_predecessors(facts.tx, run.id, 1))
        return found[0] if found else None
    if found_first := gravest(facts.dependencies(run)):
        cause = found_first.occurrence and found_first.occurrence.run
        return cause if cause and cause.ended is None else None
    name = next((each.subject for each in _unmet(facts, run) if each.cause == Cause.JOB), None)
    if name is None:
        return None
    latest = facts.last_run(name)
    needs_start = name_and_param(run.awaits or "")[0] == START_OF_JOB
    if latest and latest.ended is None and not latest.alone and not (needs_start and latest.started):
        return latest
    return facts.next_run(name)


def _own(facts: Facts, run: RunState) -> Iterator[Finding]:
    if ending := _ending(facts, run):
        reason, message = ending
        sentence = f"It will not start, but be cancelled ({reason}). {one_line(message)}"
        yield Finding(cause=Cause.ENDING, subject=reason, sentence=sentence)
        return
    if run.intercept:
        yield Finding(
            cause=Cause.INTERCEPTED,
            sentence=f"Its start condition is met, but it was intercepted by the rule for {run.intercept}.",
            advice=[advice("To let it start", "release", run=run.id)],
        )
    elif run.held:
        yield Finding(
            cause=Cause.HELD,
            sentence=f"It was put on hold{by_whom(facts, 'hold', run)}",
            advice=[advice("To lift the hold", "release", run=run.id)],
        )
    job = jobs.get(facts.tx, run.job) if run.standing and run.status == Status.SCHEDULED else None
    if job and not facts.definition(run).job.has_condition:
        yield Finding(
            cause=Cause.NO_CONDITION,
            sentence="Its job has no start condition, so it starts only by hand.",
            advice=[advice("To start it", "start", job=run.job)],
        )
    elif job and job.disabled:
        yield Finding(
            cause=Cause.DISABLED,
            subject=run.job,
            sentence=f"Its job was disabled{by_whom(facts, 'disable', f'job {run.job}')}",
            advice=[advice("To go on with its next start", "enable", job=run.job)],
        )
    else:
        work = facts.definition(run).tree
        for blocker in _unmet(facts, run):
            if work and (of_tree := trees.waiting(facts, run, work, blocker)):
                yield of_tree
                continue
            if blocker.cause == Cause.JOB and facts.dependencies(run):
                yield from occurrences.findings(facts, run)
                continue
            finding = Finding(
                cause=blocker.cause,
                subject=blocker.subject,
                until=facts.moment(blocker.until) if blocker.until else None,
                sentence="",
                advice=[start_now_advice(run)],
            )
            _WORDS[blocker.cause](facts, run, blocker, finding)
            yield finding


def _unmet(facts: Facts, run: RunState) -> list[Blocker]:
    """An event that has been raised is not in the way, though no instance may have seen it yet."""
    unmet = blockers.unmet(run, facts.now)
    unmet = [each for each in unmet if each.cause not in (Cause.EVENT, Cause.JOB) or not facts.raised(run)]
    is_met = all(each.verdict == Verdict.MET for each in facts.dependencies(run))
    if is_met and series.awaits_occurrences(run, facts.definition(run)):
        unmet = [each for each in unmet if each.cause != Cause.JOB]
    shut = None if unmet else blockers.shut_window(run, facts.definition(run), facts.now)
    return [shut] if shut else unmet


def _ending(facts: Facts, run: RunState) -> tuple[Reason, str] | None:
    """What the rules will cancel it for as soon as they look at it."""
    if run.stop:
        return Reason(run.stop), run.message or ""
    definition = facts.definition(run)
    if too_late := blockers.too_late(run, definition, facts.now):
        return too_late
    if run.status != Status.RELEASED or (run.not_before or 0) > facts.now:
        return None
    if run.standing and run.not_before and run.due and not run.bypassed:
        stands_still = facts.system.paused or not facts.alive
        if gap := series.gap(
            run, definition, facts.now, facts.now if stands_still else facts.system.running_since
        ):
            return Reason.MISSED, series.describe_gap(gap, run.due, definition)
    if worst := gravest(facts.dependencies(run)):
        if ending := ending_for(worst):
            return ending
        if worst.verdict == Verdict.MET:
            return None
    event, after = facts.raised(run), definition.job.followed
    if event and after and (ending := outcome.follower_ending(event, after.when)):
        return ending
    if run.awaits and not event and run.expires and run.expires <= facts.now:
        return series.expiry(run)
    return None


def _time(facts: Facts, run: RunState, blocker: Blocker, finding: Finding) -> None:
    finding.sentence = f"It waits for its time: {when(facts, blocker.until or facts.now)}."
    if run.awaits and needed_event.is_lacking(run, facts.definition(run)):
        awaited = "file" if run.awaits == FILE else "event"
        finding.advise(
            advice(f"To start it as soon as its {awaited} has come", "release", run=run.id, now=True)
        )


def _window(facts: Facts, run: RunState, blocker: Blocker, finding: Finding) -> None:
    start = facts.definition(run).job.start
    opens = when(facts, blocker.until or facts.now)
    finding.sentence = f"It starts only within its window, {start and start.window}, which opens at {opens}."


def _calendar(facts: Facts, run: RunState, blocker: Blocker, finding: Finding) -> None:
    finding.subject = facts.definition(run).job.calendar
    finding.sentence = f"Its next time cannot be told. {one_line(run.message or '')}"


def _retry(facts: Facts, run: RunState, blocker: Blocker, finding: Finding) -> None:
    retry = facts.definition(run).job.retry
    attempts = retry.times + 1 if retry else run.attempt
    finding.sentence = (
        f"Attempt {run.attempt} of {attempts} starts at {when(facts, blocker.until or facts.now)}."
    )
    finding.details = [f"The last one failed: {one_line(run.message)}"] if run.message else []
    if retry and retry.backoff > 1 and run.attempt < attempts:
        delay = spell(outcome.retry_delay(retry, run.attempt))
        finding.details.append(f"If that one fails too, the next follows after {delay}.")


def _event(facts: Facts, run: RunState, blocker: Blocker, finding: Finding) -> None:
    name, param = name_and_param(run.awaits or "")
    if is_watched(name):
        (watched.file if name == FILE else watched.followed_event)(facts, run, finding)
        _expiry(facts, run, finding)
        return
    if name == MODE_SWITCH and param:
        modes.awaited(facts, param, finding)
        _expiry(facts, run, finding)
        return
    finding.subject = name
    finding.sentence = f"It waits for the event {name}" + (
        f" with the parameter '{param}'." if param else "."
    )
    for last in events.matching(facts.tx, events.Search(name, newest_first=True)):
        given = f"with '{last.param}'" if last.param else "without a parameter"
        verdict = (
            f"{given}, which does not match"
            if param not in (None, last.param)
            else "which was too early for this run, or was used by another"
        )
        finding.details.append(f"It was last raised at {when(facts, last.time)}, {verdict}.")
    counts_from = series.counts_from(facts.definition(run), run.due)
    if counts_from > facts.now:
        finding.details.append(f"A raise counts only from {when(facts, counts_from)}.")
    elif name not in SYSTEM_EVENTS:
        finding.advise(advice("To raise it", "raise_event", name=name, param=param or None))
    _expiry(facts, run, finding)


def _job(facts: Facts, run: RunState, blocker: Blocker, finding: Finding) -> None:
    start = facts.definition(run).job.start
    on_start = name_and_param(run.awaits or "")[0] == START_OF_JOB
    needs = start.followed.when if start and start.followed else "started" if on_start else "ended"
    finding.sentence = f"It waits for job '{blocker.subject}' to {VERBS[needs]}."
    if not awaited_run(facts, run):
        finding.details.append("No run of that job is coming by itself.")
    _expiry(facts, run, finding)


def _expiry(facts: Facts, run: RunState, finding: Finding) -> None:
    if run.expires:
        fate = "Its series ends, as 'until' says," if run.due is None else "It counts as missed"
        finding.details.append(f"{fate} at {when(facts, run.expires)}.")


def _predecessors(facts: Facts, run: RunState, blocker: Blocker, finding: Finding) -> None:
    first = runs.load(facts.tx, edges.open_predecessors(facts.tx, run.id, LISTED))
    some = listed(facts, first, more=run.predecessors > len(first))
    finding.sentence = f"It waits for {counted(run.predecessors, 'run', 'runs')}: {some}."


# Each cause that `_unmet` can give, with what puts it into words.
_WORDS: dict[Cause, Callable[[Facts, RunState, Blocker, Finding], None]] = {
    Cause.TIME: _time,
    Cause.WINDOW: _window,
    Cause.CALENDAR: _calendar,
    Cause.RETRY: _retry,
    Cause.EVENT: _event,
    Cause.JOB: _job,
    Cause.PREDECESSORS: _predecessors,
}
