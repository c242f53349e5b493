"""The phrases that `why` and alerts share."""

import shlex
from collections.abc import Sequence

from nightrun.explain.facts import Facts
from nightrun.model.run import Status
from nightrun.model.state import RunState
from nightrun.model.text import counted, without_colours
from nightrun.store.reports.history import sees_run
from nightrun.timing.durations import spell

LISTED = 5
_LINE_LENGTH = 300


def command(words: str, *values: str | int) -> str:
    """`values` may be users' text, so none of them is left for the shell or the options to read."""
    texts = [str(value) for value in values]
    guard = ["--"] if any(text.startswith("-") for text in texts) else []
    return shlex.join(["nightrun", *words.split(), *guard, *texts])


def named(run: RunState) -> str:
    return f"{run.id} ({run.job})"


def listed(facts: Facts, runs: Sequence[RunState], *, more: bool = False) -> str:
    return ", ".join(described(facts, run) for run in runs[:LISTED]) + " and more" * (
        more or len(runs) > LISTED
    )


def described(facts: Facts, run: RunState) -> str:
    """As in `790 (reindex, 3 h, usually 20 min)`, or with its status if it is not active."""
    if not sees_run(facts.tx, run):
        return f"{run.id} (of another job)"
    if run.status != Status.ACTIVE:
        return f"{run.id} ({run.job}, {run.status})"
    usual = facts.usual_duration(run)
    usually = "" if usual is None else f", usually {spell(usual)}"
    return f"{run.id} ({run.job}, {since(facts, run.started)}{usually})"


def place_in_line(ahead: int, most_counted: int) -> str:
    if ahead >= most_counted:
        return f"At least {most_counted:,} runs are ahead of it."
    return f"{counted(ahead, 'run is', 'runs are')} ahead of it." if ahead else "It is next in line."


def since(facts: Facts, instant: float | None) -> str:
    return spell(facts.now - (instant or facts.now))


def when(facts: Facts, instant: float) -> str:
    distance = spell(abs(instant - facts.now))
    relative = f"in {distance}" if instant > facts.now else f"{distance} ago"
    return f"{facts.moment(instant):%Y-%m-%d %H:%M:%S %Z} ({relative})"


def by_whom(facts: Facts, action: str, subject: RunState | str) -> str:
    """The end of a sentence such as "It was put on hold"."""
    found = facts.last_action(action, subject)
    if found is None:
        return "."
    time, user, reason = found
    return f" by {user} {since(facts, time)} ago" + (f": {one_line(reason)}" if reason else ".")


def one_line(text: str, length: int = _LINE_LENGTH) -> str:
    """Users' text, cut short, and without anything that could pose as another line or steer a terminal."""
    text = without_colours(text)
    cut = text[:length] + "..." * (len(text) > length)
    return "".join(
        char if char.isprintable() else " " if char.isspace() else "\ufffd" for char in cut
    ).rstrip()


def owner(facts: Facts, run: RunState) -> str:
    contact = facts.definition(run).job.owner
    return one_line(
        f"Its owner is {contact}." if contact else f"It has no owner; its user is {run.username}."
    )
