"""What an alert says."""

import logging
import socket
from collections.abc import Iterator

from nightrun.delivery import contacts, visibility
from nightrun.delivery.recovery import nights_still_failed
from nightrun.explain.facts import Facts
from nightrun.explain.sentences import command, one_line, when
from nightrun.explain.why.answer import explain
from nightrun.model.outbox import Envelope, Incident, OutboxRow
from nightrun.model.settings import Settings
from nightrun.model.state import RunState
from nightrun.model.text import counted
from nightrun.store.results import outbox
from nightrun.store.triggers import watches
from nightrun.store.work import runs
from nightrun.timing.durations import spell

_LOG_LINES = 20
_HEADLINES = {
    "failed": "{job} failed",
    "finished": "{job} finished",
    "late": "{job} is late",
    "at_risk": "{job} is at risk of missing its deadline",
    "long": "{job} is running unusually long",
    "stalled": "{job} has stalled at the end of its calendar",
    "gap": "{job} has missed raises of workstation {about}",
    "unreachable": "{job} cannot reach workstation {about}",
    "deadlock": "{job} is in a deadlock",
    "recovered": "{job} has recovered",
    "lost": "Instance {about} was lost",
    "clock": "The database's clock {about}",
    "undelivered": "A delivery of {job} was not made",
}
_HAPPENINGS = {"failed": "failed", "late": "was late", "at_risk": "was at risk", "long": "ran long"}


def headline(row: OutboxRow, envelope: Envelope) -> str:
    words = _HEADLINES[envelope.topic or "failed"].format(job=row.job or "the system", about=envelope.about)
    return words + f" ({envelope.count:,} times)" * (envelope.count > 1 and envelope.topic != "recovered")


def tally(incident: Incident, now: float) -> str:
    verb, span = _HAPPENINGS.get(incident.topic), spell(max(now - incident.since, 1))
    what = f"{one_line(incident.job)} {verb}" if verb else "This happened"
    is_worth_saying = incident.times > 1 or bool(incident.times and incident.passed)
    own = f"{what} {counted(incident.times, 'time', 'times')} in the last {span}. " * is_worth_saying
    others = f"{counted(incident.others, 'run was', 'runs were')} cancelled with it." * bool(incident.others)
    return (own + others).strip()


def site(settings: Settings) -> str | None:
    web = settings.web
    host = socket.gethostname() if web.host in ("0.0.0.0", "::") else web.host
    return web.url or (web.address(host, web.port) if web.port else None)


def link(settings: Settings, run: int | None) -> str | None:
    address = site(settings)
    return f"{address.rstrip('/')}/runs/{run}" if address and run else None


def sample(settings: Settings) -> str:
    """As long as a real alert, so that a test meets the same limits."""
    filler = "This line stands for one of a job's log, and makes the test as long as a real alert. " * 2
    log = [f"  | {number:2} {filler.strip()}" for number in range(1, _LOG_LINES + 1)]
    paragraphs = ["This is a test. Alerts can reach you.", "\n".join(log), site(settings)]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def text(facts: Facts, settings: Settings, row: OutboxRow) -> str:
    envelope, run = row.opened(), runs.get(facts.tx, row.run or 0)
    is_default = contacts.is_default(settings, contacts.address_of(envelope))
    with visibility.limited(
        facts.tx, visibility.of_own_contacts(facts.tx, run) if run and not is_default else ()
    ):
        paragraphs = [*_paragraphs(facts, row, envelope, run), link(settings, row.run)]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _paragraphs(facts: Facts, row: OutboxRow, envelope: Envelope, run: RunState | None) -> Iterator[str]:
    yield f"{one_line(headline(row, envelope))}."
    yield envelope.tally
    if run and envelope.topic in ("recovered", "finished"):
        yield nights_still_failed(facts.tx, run.job)
    if envelope.topic == "lost":
        yield (
            "It died or stopped answering. Its active runs end as lost; one that has run for long may be waited for, "
            "up to an hour.\nTo see who is left: nightrun status"
        )
    elif envelope.topic == "clock":
        yield "Check the clock of the database's machine.\nTo see which time is in use: nightrun status"
    elif envelope.topic == "gap":
        yield "They were deleted there before they were fetched, so they start no run. Make up for them by hand."
    elif envelope.topic == "undelivered":
        for each in outbox.load(facts.tx, [int(envelope.about)]):
            # A document's error may name its addressee.
            where = "" if each.kind == "document" else f" to {each.opened().destination}: {each.error}"
            yield one_line(f"Delivery {each.id} ({each.kind}, {each.status}){where}")
            yield f"To send it again: {command('resend', each.id)}"
        yield "To list all: nightrun deliveries --status undelivered"
    elif envelope.topic == "unreachable":
        faulty = (each for each in watches.of_workstation(facts.tx, envelope.about) if each.top == row.job)
        if watch := next((each for each in faulty if each.fault), None):
            yield f"Since {when(facts, watch.fault_since or facts.now)}: {one_line(watch.fault or '')}"
        yield "What is raised there meanwhile is fetched once it answers again."
    elif run:
        yield (why := _why(facts, run))
        (log,) = facts.tails(run, _LOG_LINES, "log")
        if not all(f"| {one_line(line)}" in why for line in log):
            yield "\n".join(
                [f"The log of run {run.id} ends with:", *(f"  | {one_line(line)}" for line in log)]
            )


def _why(facts: Facts, run: RunState) -> str:
    """An alert without its explanation is better than none."""
    try:
        return explain(facts, run).text
    except Exception as error:
        if facts.tx.outage(error):
            raise
        logging.getLogger("nightrun").exception("Run %d could not be explained.", run.id)
        return f"To see more: {command('show', run.id)}"
