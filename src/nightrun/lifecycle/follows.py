"""Turn a workstation's events into events for the job that follows it, each exactly once."""

from collections.abc import Sequence

from nightrun.lifecycle import events, outbox
from nightrun.model.event import Event
from nightrun.model.follows.messages import EventWait, Followed, Position
from nightrun.model.follows.sap_options import followed_by, read_follows
from nightrun.model.follows.workstation import Workstation
from nightrun.rules import chains
from nightrun.store.administration import audit
from nightrun.store.applied import jobs
from nightrun.store.transaction import Transaction
from nightrun.store.triggers import watches
from nightrun.store.triggers.watches import Watch
from nightrun.store.work import definitions


def begin(tx: Transaction, unbegun: Sequence[Watch], ahead: float, workstation: Workstation) -> None:
    """Fix which raises count, now that it is known how far the workstation's clock is `ahead`."""
    for asked in unbegun:
        if watch := _unmoved(tx, asked):
            watch.since, watch.history = watch.began + ahead, workstation.has_history
            watches.save(tx, [watch])


def wait_of(watch: Watch) -> EventWait:
    assert watch.since is not None
    name, param, _ = followed_by(watch.awaits).event
    position = None if watch.last_time is None else Position(watch.last_event, watch.last_time)
    return EventWait(name=name, param=param, since=watch.since, history=watch.history, position=position)


def bring(tx: Transaction, asked: Watch, news: Followed, workstation: Workstation) -> None:
    """The events and the new position are one change, so neither a crash nor a second instance repeats any."""
    watch = _unmoved(tx, asked)
    if watch is None:
        return
    watch.last_event, watch.last_time = news.position.id, news.position.time
    if news.gap:
        watch.gap_found = tx.now
        audit.add(tx, "gap", f"job {watch.job}: raises of workstation {watch.workstation} were lost")
        outbox.alert_gap(tx, watch.job, watch.workstation)
    watches.save(tx, [watch])
    commits = bool(news.events) and (workstation.commits or _says_commit(tx, watch))
    found = [
        Event(
            0,
            each.name,
            each.param,
            tx.now - max(news.time.timestamp() - each.time.timestamp(), 0),  # the clocks may differ
            f"{each.user}@{watch.workstation}",
            to_commit=each.id if commits else None,
        )
        for each in news.events
    ]
    events.bring(tx, watch.job, watch.awaits, found)


def _unmoved(tx: Transaction, asked: Watch) -> Watch | None:
    """The watch, unless its job was changed, or another instance was quicker, since it was read."""
    watch = watches.get(tx, asked.job)
    fields = ("awaits", "began", "since", "last_event", "last_time")
    return watch if watch and all(getattr(watch, name) == getattr(asked, name) for name in fields) else None


def _says_commit(tx: Transaction, watch: Watch) -> bool:
    job = jobs.get(tx, watch.top)
    assert job
    top = definitions.get(tx, job.definition)
    start = next(each.job.start for each in (top, *chains.all_members(top)) if each.name == watch.job)
    return bool(start and start.follows and read_follows(start.follows).event.commit)
