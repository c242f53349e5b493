"""What is wrong with a chain's shape: its keys, what its members wait for, and its size."""

from collections.abc import Iterator
from graphlib import CycleError

from msgspec import structs

from nightrun.model import limits
from nightrun.model.errors import KeyPath, Problem, attempt, did_you_mean
from nightrun.model.job import Job
from nightrun.model.start import Start
from nightrun.rules import chains
from nightrun.timing import durations

_PLAIN = Job()
_NOT_FOR_CHAINS = (
    *("program", "command", "run", "shell", "steps", "name", "variant", "args", "stdin", "ok"),
    *("return_codes", "leave_running", "parallel", "memory", "fresh_process", "shell_program", "recipients"),
)
_NOT_FOR_MEMBERS = ("overlap", "missed", "timezone", "retention")
_STARTS_OF_SERIES = ("every", "cron", "workday", "on_closed_day", "mode", "until")
_RING_SHOWN = 12


def check_size(job: Job) -> Iterator[Problem]:
    for count, (path, _) in enumerate(chains.placed_members(job), 1):
        if count > limits.CHAIN_MEMBERS:
            cause = f"a chain has at most {limits.CHAIN_MEMBERS:,} members. Let a program submit the work."
        elif len(path) > 2 * limits.CHAIN_NESTING:
            cause = f"chains nest at most {limits.CHAIN_NESTING} deep. Move this member further up."
        else:
            continue
        yield Problem(path, cause)
        return


def check_chain(chain: Job) -> Iterator[Problem]:
    for key in _NOT_FOR_CHAINS:
        if getattr(chain, key) != getattr(_PLAIN, key):
            yield Problem((key,), f"{key!r} cannot stand beside 'members'. Move it into a member.")
    for name, member in chain.members.items():
        seen = set()
        for need in chains.needs_of(member):
            if need.job in seen:
                yield Problem(_after(name), f"'after' names {need.job!r} twice. Keep one.")
            elif need.job not in chain.members:
                advice = (
                    did_you_mean(need.job, chain.members) or " 'after' names members of the same 'members'."
                )
                yield Problem(_after(name), f"there is no member {need.job!r} beside it.{advice}")
            seen.add(need.job)
    try:
        chains.in_order(chain)
    except CycleError as error:
        ring = error.args[1][::-1]
        shown = ring if len(ring) <= _RING_SHOWN else [*ring[: _RING_SHOWN - 3], "...", *ring[-2:]]
        cause = f"these members wait for each other in a cycle: {' -> '.join(shown)}. Remove one 'after'."
        yield Problem(_after(ring[0]), cause)


def check_member(member: Job) -> Iterator[Problem]:
    start = member.start or Start()
    misplaced: list[KeyPath] = [
        *((key,) for key in _NOT_FOR_MEMBERS if getattr(member, key) != getattr(_PLAIN, key)),
        *(("start", key) for key in _STARTS_OF_SERIES if getattr(start, key) is not None),
    ]
    for path in misplaced:
        yield Problem(path, f"{path[-1]!r} is not for a member, which runs with its chain. Move it there.")
    if start.after == []:
        yield Problem(("start", "after"), "'after' is empty. Name a member, or leave it out.")
    if start.since is not None:
        yield from attempt(("start", "since"), durations.seconds, start.since)
        if not start.has_event:
            yield Problem(
                ("start", "since"),
                "in a member, 'since' has no effect without 'event', 'follows' or 'file'. Remove it.",
            )


def as_for_a_job(member: Job) -> Job:
    """The member as a job that follows its chain, without the parts that are judged here."""
    if member.start is None or member.start == Start():
        return member
    after = None if member.start.has_event else "its chain"  # a job cannot wait for both
    rest = structs.replace(member.start, after=after, since=None, **dict.fromkeys(_STARTS_OF_SERIES))
    return structs.replace(member, start=rest, missed=_PLAIN.missed)


def _after(name: str) -> KeyPath:
    return ("members", name, "start", "after")
