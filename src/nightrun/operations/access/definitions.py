"""Whether a user below admin may apply these definitions. It is asked before anything is read or imported."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

from msgspec import structs

from nightrun.checks.cycles import cycles, lock_cycle
from nightrun.checks.review import places
from nightrun.formats import parts
from nightrun.formats.job_file import Source
from nightrun.formats.parts import Parts
from nightrun.model.calendar import Calendar
from nightrun.model.errors import Forbidden, Problem, did_you_mean, refuse_all, under
from nightrun.model.event import END_OF_JOB, START_OF_JOB, SYSTEM_EVENTS
from nightrun.model.job import JOBS, TREES, VARS, Job, JobFile, Key
from nightrun.model.user import Actor
from nightrun.operations.call import Call
from nightrun.programs.discovery import discover_programs, is_in_home
from nightrun.rules.access import admin_parts, fields_set
from nightrun.rules.access_inputs import awaited_events, command_inputs
from nightrun.rules.resolving import define, uses, with_members

_LOCK_CYCLE = (
    "this chain and one outside your job patterns could wait for each other's locks forever. "
    "Put the member's locks on its chain."
)


def offered(call: Call) -> Callable[[str], bool]:
    """Which programs a scheduler may name. To import any other module would run code of their choosing."""
    return cache(partial(is_in_home, call.home.path if call.home else None))


def require_rights(call: Call, sources: Sequence[Source], saved: Parts, prunable: Collection[Key]) -> None:
    actor = call.actor
    if actor.has("admin"):
        return
    is_offered = offered(call)
    programs = cache(lambda: discover_programs(call.home.path)[0] if call.home else [])
    given, origins = places(sources)
    touched = {key for key, value in given.items() if key in saved and value != _as_written(saved[key])}
    # A key that is left in the file after it has done its work asks for nothing.
    former = {
        key: Key(JOBS, job.renamed_from)
        for key, job in given.items()
        if key.kind == JOBS
        and job.renamed_from
        and (key not in saved or saved[key].renamed_from != job.renamed_from)
    }
    refuse_all(
        [
            origins[key].locate(Problem((*key.path, "renamed_from"), actor.outside(old.name)))
            for key, old in former.items()
            if not actor.sees(old.name)
        ],
        Forbidden,
    )
    prunable = [*prunable, *(old for key, old in former.items() if old in saved and key not in saved)]
    touched |= {key for key in prunable if key not in given}
    shared, content = {key for key in touched if key.kind != JOBS or key not in given}, parts.join(saved)
    reaches = _reached(actor, is_offered, saved, shared)
    new_jobs = {key for key in given if key.kind == JOBS and key not in saved}
    if new_jobs and _job_name_chooses_command(content):
        steered = "what an admin's job executes, since that takes a command or an option from each job's name"
        reaches |= dict.fromkeys(new_jobs, steered)
    foreign = dict(foreign_vars(actor, given, saved))
    refusals: list[str] = []
    for key in (*given, *sorted(touched - given.keys())):
        cause = (_out_of_reach(actor, is_offered, key, saved[key]) if key in saved else None) or reaches.get(
            key
        )
        problems = [Problem((), f"this would change {cause}. Ask an admin.")] if cause else []
        if key in given:
            own = [
                *beyond_patterns(actor, key, given[key]),
                *([foreign[key]] if key in foreign else []),
                *admin_parts(key, given[key], is_offered, programs),
            ]
            refusals += map(origins[key].locate, under(key.path, own or problems))
        else:
            refusals += [f"removing: {problem.cause}" for problem in problems]
    refuse_all(refusals, Forbidden)
    if actor.jobs:
        own_jobs = {key.name: value for key, value in given.items() if key.kind == JOBS}
        staying = {name: job for name, job in content.jobs.items() if Key(JOBS, name) not in prunable}
        refuse_all(
            [
                origins[Key(JOBS, name)].locate(placed)
                for name, problem in _faults_among_others(actor, own_jobs, staying | own_jobs)
                for placed in under(Key(JOBS, name).path, [problem])
            ]
        )


def foreign_vars(actor: Actor, given: Parts, saved: Parts) -> Iterator[tuple[Key, Problem]]:
    """The given definitions that read a var which only jobs outside the user's patterns use, and so would show it."""
    if not actor.jobs:
        return
    coming, content = parts.join(saved | given), parts.join(saved)
    read = {
        key: {used for used in uses(key, value, coming) if used.kind == VARS} for key, value in given.items()
    }
    if not any(read.values()):
        return
    own: set[Key] = set()
    others: set[Key] = set()
    for key, value in saved.items():
        if key.kind in (JOBS, TREES):
            (own if key.kind == JOBS and actor.sees(key.name) else others).update(uses(key, value, content))
    for key, variables in read.items():
        if foreign := sorted(variables & (others - own)):
            cause = f"only jobs outside your job patterns use the {foreign[0]}."
            yield (
                key,
                Problem((), f"{cause} Ask an admin to add it to one of yours, or use a var of your own."),
            )


def changeable(call: Call, saved: Parts, keys: set[Key]) -> set[Key]:
    """Those of these applied definitions that `require_rights` lets the user change or remove."""
    actor, is_offered = call.actor, offered(call)
    if actor.has("admin"):
        return keys
    if not actor.has("scheduler"):
        return set()
    own = {key for key in keys if not _out_of_reach(actor, is_offered, key, saved[key])}
    return own - _reached(actor, is_offered, saved, own).keys()


def _out_of_reach(actor: Actor, is_offered: Callable[[str], bool], key: Key, applied: Any) -> str | None:
    if (key.kind == JOBS and not actor.sees(key.name)) or (key.kind == TREES and actor.jobs):
        return "a job outside your job patterns"
    problem = next(admin_parts(key, applied, is_offered), None)
    return problem and f"the applied {key}, which is an admin's: {problem.cause.rstrip('.')}"


def _reached(actor: Actor, is_offered: Callable[[str], bool], saved: Parts, keys: set[Key]) -> dict[Key, str]:
    """Those that something out of the user's reach draws on, each with what that is."""
    content = parts.join(saved)
    return {
        used: cause
        for key, value in (saved.items() if keys else ())
        for used in uses(key, value, content) & keys
        if (cause := _out_of_reach(actor, is_offered, key, value))
    }


def _job_name_chooses_command(content: JobFile) -> bool:
    """The parameter of START_OF_JOB and END_OF_JOB is a name, which whoever defines a job chooses."""
    return any(
        command_inputs(define(name, job, content, "UTC", saved=True)).event
        for name, job in content.jobs.items()
        if any(each.name in (START_OF_JOB, END_OF_JOB) and each.param is None for each in awaited_events(job))
    )


def _faults_among_others(
    actor: Actor, given: Mapping[str, Job], jobs: Mapping[str, Job]
) -> Iterator[tuple[str, Problem]]:
    """The usual check finds these too, but its messages would name jobs outside the user's patterns."""
    seen = {name: job for name, job in jobs.items() if actor.sees(name)}
    for name, job in given.items():
        for after in (need for need in job.predecessors if need.job not in jobs):
            advice = did_you_mean(after.job, seen) or " Apply it first, or together with this one."
            yield name, Problem(("start", "after"), f"there is no job {after.job!r}.{advice}")
    for ring in cycles(jobs, given):
        if not seen.keys() >= set(ring):
            cause = "this makes a cycle with a job outside your job patterns. Remove this 'after'."
            yield ring[0], Problem(("start", "after"), cause)
    yield from list(lock_cycle(seen, given)) or [
        (name, Problem(found.path, _LOCK_CYCLE)) for name, found in lock_cycle(jobs, given)
    ]


def _as_written(value: Any) -> Any:
    return structs.replace(value, days=None, names={}) if isinstance(value, Calendar) else value


def beyond_patterns(actor: Actor, key: Key, job: Any) -> Iterator[Problem]:
    if actor.jobs and key.kind == TREES:
        yield Problem((), "you are limited to some jobs, so you cannot define trees. Ask an admin.")
    if not (actor.jobs and isinstance(job, Job)):
        return
    if not actor.sees(key.name):
        yield Problem((), actor.outside(key.name))
    for after in (need for need in job.predecessors if not actor.sees(need.job)):
        yield Problem(("start", "after"), actor.outside(after.job))
    for each in with_members(job):
        if each.start and each.start.on_event and each.start.on_event.name in SYSTEM_EVENTS:
            yield Problem(
                (), "the system's events tell of all jobs, and you are limited to some. Use 'after'."
            )
    for path, _, _ in fields_set(job):
        if path[-1] == "final_event":
            yield Problem(path, "an event can start any job, and you are limited to some. Use 'after'.")
