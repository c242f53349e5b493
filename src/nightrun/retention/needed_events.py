"""Which events a job, a waiting run, a chain's member or a system that follows this one has yet to see."""

from collections import defaultdict
from math import inf, nextafter

from nightrun.model.event import FILE, Event, as_raised, awaited
from nightrun.model.follows.sap_options import LOCAL, followed_by
from nightrun.model.job import Definition
from nightrun.rules import chains, series
from nightrun.store.applied import jobs
from nightrun.store.transaction import Transaction
from nightrun.store.triggers import events, followers, watches
from nightrun.store.work import definitions, runs


class NeededEvents:
    """It stays true after the transaction, since waiters only move forward."""

    def __init__(self, tx: Transaction) -> None:
        # By what is awaited: the earliest number, or else the earliest time, that someone needs.
        self._numbers: defaultdict[str, float] = defaultdict(lambda: inf)
        self._times: defaultdict[str, float] = defaultdict(lambda: inf)
        earliest_due: dict[str, float] = {}
        for run in runs.may_take_events(tx):
            earliest_due[run.job] = min(run.due or tx.now, earliest_due.get(run.job, tx.now))
            definition = definitions.get(tx, run.definition)
            if run.awaits and not series.awaits_occurrences(run, definition):
                self._need_number(as_raised(run.job, run.awaits), run.event_cursor + 1)
            elif run.standing and (awaits := _set_going_by(definition)):
                # If its job is disabled and enabled, it takes the one that it has once more.
                self._need_number(as_raised(run.job, awaits), run.event_cursor)
        for watch in watches.of_workstation(tx, LOCAL):
            name, param, _ = followed_by(watch.awaits).event
            self._need_number(awaited(name, param), watch.last_event + 1)
        for wait in (wait for follower in followers.every(tx) for wait in follower.waits):
            key = awaited(wait.name, wait.param)
            if wait.position:  # by time too, since numbers are given again after a restore
                self._need_number(key, wait.position.id + 1)
                self._need_time(key, nextafter(wait.position.time, inf))
            else:
                self._need_time(key, 0 if wait.history else wait.since)
        for job in jobs.every(tx).values():
            definition = definitions.get(tx, job.definition)
            # An event that has yet to start a chain makes it due at the event's own time.
            due = min(earliest_due.get(job.name, tx.now), self._next_event_time(tx, job.name, definition))
            for member in chains.all_members(definition):
                if (awaits := series.awaits(member.job.start)) and awaits != FILE:
                    self._need_time(as_raised(member.name, awaits), series.counts_from(member, due))

    def __contains__(self, event: Event) -> bool:
        return any(
            event.id >= self._numbers.get(key, inf) or event.time >= self._times.get(key, inf)
            for key in (event.name, awaited(event.name, event.param))
        )

    def _need_number(self, key: str, number: int) -> None:
        self._numbers[key] = min(self._numbers[key], number)

    def _need_time(self, key: str, time: float) -> None:
        self._times[key] = min(self._times[key], time)

    def _next_event_time(self, tx: Transaction, name: str, definition: Definition) -> float:
        awaits = series.awaits(definition.job.start) if definition.job.members else None
        first = self._numbers.get(key := as_raised(name, awaits or ""))
        found = [] if first is None else events.matching(tx, events.Search(key, int(first) - 1))
        return found[0].due or found[0].time if found else inf


def _set_going_by(definition: Definition) -> str | None:
    """A job with a time of its own looks at its predecessors' occurrences, and takes none of their events."""
    start = definition.job.start
    return None if start and start.timed and start.after else series.awaits(start)
