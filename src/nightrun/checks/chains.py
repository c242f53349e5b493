"""What is wrong with a chain: its keys, its size, what its members wait for, and a member in its place."""

from collections.abc import Iterator, Mapping
from graphlib import CycleError
from typing import NamedTuple

from msgspec import structs

from nightrun.model import limits
from nightrun.model.errors import KeyPath, Problem, attempt, did_you_mean
from nightrun.model.job import Definition, Job
from nightrun.model.start import Start
from nightrun.rules import chains
from nightrun.timing import durations

_PLAIN = Job()
_NOT_FOR_CHAINS = (
    *("program", "command", "run", "shell", "steps", "name", "variant", "args", "stdin", "ok"),
    *("return_codes", "skip_codes", "leave_running", "parallel", "memory", "fresh_process"),
    *("shell_program", "recipients"),
)
_NOT_FOR_MEMBERS = ("overlap", "missed", "in_order", "timezone", "retention", "renamed_from")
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
        for need in member.predecessors:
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
    if any(need.match or need.if_not_due != "wait" for need in start.predecessors):
        cause = "'match' and 'if_not_due' are not for a member, which waits for those of its own chain. Remove them."
        yield Problem(("start", "after"), cause)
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


class _Level(NamedTuple):
    """A chain around a member, and which of its members that one is, or is in."""

    chain: Job
    name: str
    ended_before: Mapping[str, int]  # for each member, the bits of those that end before it starts
    bits: Mapping[str, int]


class Placed(NamedTuple):
    definition: Definition
    levels: tuple[_Level, ...] = ()  # the outermost first

    @property
    def starts_by_itself(self) -> bool:
        return (self.levels[0].chain if self.levels else self.definition.job).has_condition

    @property
    def has_event(self) -> bool:
        jobs = [*(level.chain for level in self.levels), self.definition.job]
        return any(job.start and job.start.has_event for job in jobs)

    def located(self, problem: Problem) -> Problem:
        """The problem where it was written, which for something handed down is a chain around the member."""
        if not self.levels:
            return problem
        path, names = problem.path, [level.name for level in self.levels]
        written = [*(level.chain for level in self.levels), self.levels[-1].chain.members[names[-1]]]
        if not written[-1].steps and path[:2] == ("steps", 0):
            path = path[2:]
        elif len(path) > 1 and path[0] in ("params", "env"):
            holders = [depth for depth, job in enumerate(written) if path[1] in getattr(job, str(path[0]))]
            names = names[: max(holders, default=len(names))]
        return Problem((*(key for name in names for key in ("members", name)), *path), problem.cause)


def placed(definition: Definition, levels: tuple[_Level, ...] = ()) -> Iterator[Placed]:
    """The job, then its members at any depth."""
    yield Placed(definition, levels)
    chain = definition.job
    if chain.members:
        bits = {name: place for place, name in enumerate(chain.members)}
        ended_before = _ended_before(chain, bits)
        for name, member in chains.member_definitions(definition).items():
            yield from placed(member, (*levels, _Level(chain, name, ended_before, bits)))


def _ended_before(chain: Job, bits: Mapping[str, int]) -> dict[str, int]:
    found = dict.fromkeys(chain.members, 0)
    for name in chains.in_order(chain):
        for need in chain.members[name].predecessors:
            found[name] |= found[need.job] | (need.when != "started") << bits[need.job]
    return found


def check_place(member: Placed) -> Iterator[Problem]:
    """What is wrong with a member only because of the chains around it."""
    job = member.definition.job
    if not member.levels:
        return
    for name, units in job.lock_units.items():
        held = next(filter(None, (level.chain.lock_units.get(name) for level in member.levels)), units)
        if units > held:
            cause = f"it shares its chain's {held} of lock {name!r}, so it never gets {units} units."
            yield Problem(("locks", name), f"{cause} Raise the chain's.")
    if job.os_user is not None and any(step.program for step in job.steps):
        cause = "its chain's 'os_user' cannot serve a 'program'. Move 'os_user' to the other members."
        yield Problem((), cause)
