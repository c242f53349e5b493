"""What each run must wait for, worked out from the rules alone. It imports nothing of nightrun.

An answer is a set. It has several members only where the rules leave a choice.
"""

import datetime as dt
from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

HOUR, DAY = 3600, 86400
OPEN = ("scheduled", "released", "ready", "active")
WHEN = {
    "finished": {"finished": "run", "failed": "cancel", "missed": "cancel"},
    "failed": {"finished": "skip", "failed": "run", "missed": "run"},
    "ended": {"finished": "run", "failed": "run", "missed": "run"},
}


@dataclass
class Times:
    """A time of day on some weekdays. Without an hour, it is each hour."""

    hour: int | None
    minute: int
    weekdays: tuple[int, ...] = tuple(range(7))

    def between(self, first, last, zone):
        if self.hour is None:
            hours = range(int(first // HOUR), int(last // HOUR) + 1)
            return [due for hour in hours if first < (due := hour * HOUR + self.minute * 60) <= last]
        found = []
        for number in range(int((last - first) // DAY) + 2):
            day = dt.datetime.fromtimestamp(first, zone).date() + dt.timedelta(number)
            wall = dt.datetime.combine(day, dt.time(self.hour, self.minute))
            while (
                dt.datetime.fromtimestamp(due := wall.replace(tzinfo=zone).timestamp(), zone).hour
                != wall.hour
            ):
                wall += dt.timedelta(minutes=1)  # the clocks jump over it
            if day.weekday() in self.weekdays and first < due <= last:
                found.append(due)
        return found


@dataclass
class After:
    job: str
    when: str = "finished"
    match: str | None = None
    if_not_due: str = "wait"


@dataclass
class Job:
    name: str
    times: Times | None = None
    after: list[After] = field(default_factory=list)
    since: int | None = None  # in hours
    missed: str = "once"
    in_order: bool = False
    overlap: str = "queue"


@dataclass
class Run:
    id: int
    job: str
    asked: str | None = None  # the operator's action that made it
    extra: bool = False  # it comes of a plain start
    occurrence: float | None = None
    due: float | None = None
    created: float = 0
    status: str = "released"
    reason: str | None = None
    started: float | None = None
    ended: float | None = None
    held: bool = False
    alone: bool = False
    rehearsal: bool = False
    bypassed: bool = False
    cause: int | None = None  # the run whose end set it going

    @property
    def state(self):
        if self.status in OPEN:
            return "waiting"
        if self.status == "finished":
            return "finished"
        return {"withdrawn": "skipped", "skipped": "skipped", "missed": "missed"}.get(self.reason, "failed")


class Model:
    def __init__(self, jobs, zone, applied, horizon):
        self.jobs, self.zone = {job.name: job for job in jobs}, ZoneInfo(zone)
        self.applied, self.horizon, self.now = applied, horizon, applied
        timed = [job for job in jobs if job.times]
        self._dues = {job.name: job.times.between(applied, horizon, self.zone) for job in timed}
        self._before_first = {
            job.name: job.times.between(applied - 8 * DAY, applied, self.zone)[-1] for job in timed
        }
        self.runs = {}
        self.changes = {}  # 'hold', 'cancel' or 'bypass', by job and date
        self._counting = defaultdict(dict)
        self.reached = defaultdict(float)  # by job, the latest due time that has a scheduled run

    # What there is

    def put(self, run):
        self.drop(run.id)
        self.runs[run.id] = run
        if run.occurrence and not run.rehearsal:
            self._counting[run.job, run.occurrence][run.id] = run
            if not run.asked and self.jobs[run.job].times:
                self.reached[run.job] = max(self.reached[run.job], min(run.occurrence, self.now + 1))

    def drop(self, number):
        if old := self.runs.pop(number, None):
            self._counting[old.job, old.occurrence].pop(number, None)

    def runs_for(self, name, due):
        return sorted(self._counting[name, due].values(), key=lambda run: run.id)

    def root(self, name):
        job = self.jobs[name]
        return job if job.times else self.root(job.after[0].job)

    def dues(self, name):
        return self._dues[self.root(name).name]

    def date(self, due):
        return dt.datetime.fromtimestamp(due, self.zone).date()

    def change(self, name, due):
        return self.changes.get((name, self.date(due)))

    def latest(self, name, moment):
        index = bisect_right(self.dues(name), moment)
        return self.dues(name)[index - 1] if index else None

    def previous(self, name, due):
        return self.latest(name, due - 1) or self._before_first[self.root(name).name]

    def next(self, name, due):
        return self.dues(name)[bisect_right(self.dues(name), due)]

    def move(self, name, times):
        """Past occurrences stay. Each later day has one at the new time, even if that has passed."""
        past = [due for due in self._dues[name] if due <= self.now]
        first = self.date(self.next(name, self.now))
        anew = times.between(self.now - DAY, self.horizon, self.zone)
        self._dues[name] = past + [due for due in anew if self.date(due) >= first]
        self.jobs[name].times = times

    # Which occurrence is taken

    def _wall(self, moment):
        return moment + dt.datetime.fromtimestamp(moment, self.zone).utcoffset().total_seconds()

    def _nearby(self, name, due, other):
        """By rule 1, or else by rule 2."""
        before, after = self.latest(other, due), self.next(other, due)
        if before and self._wall(due) - self._wall(before) <= 12 * HOUR:
            return before
        if self._wall(after) - self._wall(due) <= 6 * HOUR and after < self.next(name, due):
            return after
        return None

    def taken(self, job, due, after):
        dues, before = self.dues(after.job), self.latest(after.job, due)
        previous = self.previous(job.name, due)
        if after.match == "all":
            return dues[bisect_right(dues, previous) : bisect_right(dues, due)]
        if after.match == "next":
            return [dues[bisect_left(dues, due)]]
        if after.match == "previous":
            return [before] if before else []
        if nearby := self._nearby(job.name, due, after.job):
            return [nearby]
        if before and job.since and due - before <= job.since * HOUR:
            return [before]
        if before and before > previous and self._nearby(job.name, previous, after.job) != before:
            return [before]
        return []

    # How it stands

    def states(self, name, due):
        """Pairs of a state and its time, as a successor sees them."""
        found, root = self._states(name, due), self.root(name)
        if not (root.missed == "once" and self._was_missed(root.name, due)):
            return found
        if self.jobs[name].times and all(state != "missed" for state, _ in found):
            return found
        # A run that was missed while it waited for its predecessor need not have a stand-in.
        found = found if self._may_decide(name, due) else set()
        while self._was_missed(root.name, due := self.next(name, due)):
            found |= self._states(name, due) if self._may_decide(name, due) else set()
        return found | self._states(name, due)

    def _was_missed(self, name, due):
        scheduled = next((run for run in self.runs_for(name, due) if not run.asked), None)
        return scheduled.reason == "missed" if scheduled else self.reached[name] > due

    def _may_decide(self, name, due):
        job = self.jobs[name]
        if any(run.asked or run.started for run in self.runs_for(name, due)):
            return True
        return bool(job.after) if job.times else self._may_decide(job.after[0].job, due)

    def _states(self, name, due):
        job, every = self.jobs[name], self.runs_for(name, due)
        found = self._own_states(job, due, [run for run in every if not run.alone])
        if any(run.alone for run in every):
            found |= {each for each in self._own_states(job, due, every) if each[0] != "finished"}
            if any(run.alone and run.state == "finished" for run in every):
                found.add(("waiting", None))
        found = found if job.times else self._follower_states(job, due, found)
        if self.change(name, due) == "cancel" and all(run.asked or not run.ended for run in every):
            found.add(("skipped", None))
        return found

    def _own_states(self, job, due, runs):
        scheduled = next((run for run in runs if not run.asked), None) if job.times else None
        first = scheduled or next((run for run in runs if not run.asked), None)
        runs = [run for run in runs if run is first or run.reason != "withdrawn"]
        if job.times and scheduled is None:
            if self.reached[job.name] <= due:
                scheduled = Run(0, job.name)
            else:
                scheduled = Run(0, job.name, status="cancelled", reason="missed", ended=due)
            runs = [scheduled, *runs]
        if scheduled:
            ahead = [run for run in runs if run is not scheduled and run.created < due]
            if scheduled.state == "waiting" and not scheduled.started and len(ahead) == len(runs) - 1:
                return {("waiting", None)}
        begun = sorted((run for run in runs if run.started), key=lambda run: (run.started, run.id))[-1:]
        unbegun = [
            run for run in runs if not run.started and (not begun or (run.ended or 1e12) >= begun[0].started)
        ]
        if waiting := [run for run in unbegun if run.state == "waiting" and run is not scheduled]:
            return {("waiting", None)} | {(run.state, run.ended) for run in begun if run.id > waiting[-1].id}
        deciding = begun + sorted(unbegun, key=lambda run: (run.ended or 1e12, run.id))[-1:]
        if scheduled and not scheduled.started and begun and begun[0].created < due:
            deciding.append(scheduled)
        return {(run.state, run.ended) for run in deciding}

    def _follower_states(self, job, due, own):
        leader = job.after[0].job
        ahead = self._states(leader, due)
        if not own or all(run.alone for run in self.runs_for(job.name, due)):
            found = own | {each for each in ahead if each[0] != "finished"}
            if any(state in ("finished", "failed", "missed") for state, _ in ahead):
                found.add(("waiting", None))  # the job's next run has yet to get to it
        else:
            found = set(own)
            caused = {run.cause for run in self.runs_for(job.name, due)}
            if any(run.id not in caused for run in self.runs_for(leader, due)):
                found |= {each for each in ahead if each[0] != "finished"} | {("waiting", None)}
            found |= {each for each in ahead if each[0] == "waiting"}
        return found

    # What follows

    def verdicts(self, name, due):
        """Of 'run', 'wait', 'cancel', 'skip', and 'none', which waits for an occurrence that there is not."""
        job = self.jobs[name]
        each = [self._verdicts(job, due, after) for after in job.after[0 if job.times else 1 :]]
        if job.in_order and (before := self.latest(name, due - 1)):
            states = {state for state, _ in self.states(name, before)}
            each.append({"run" if state in ("finished", "skipped") else "wait" for state in states})
            if any(run.alone and run.state == "finished" for run in self.runs_for(name, before)):
                each[-1].add("run")
            backfill = [run for run in self.runs.values() if run.job == name and run.asked == "backfill"]
            if any(run.state == "waiting" and run.occurrence < due for run in backfill):
                each[-1] = {"wait"}
        return _together(each)

    def _verdicts(self, job, due, after):
        taken = self.taken(job, due, after)
        if not taken:
            return self._without(job, due, after, too_old=False)
        each = []
        for occurrence in taken:
            each.append(set())
            for state, end in self.states(after.job, occurrence):
                if job.since and end and end < due - job.since * HOUR:
                    each[-1] |= self._without(job, due, after, too_old=True)
                    if state == "finished" and len(taken) == 1:
                        continue
                each[-1].add({"waiting": "wait", "skipped": "skip", **WHEN[after.when]}[state])
        found = {"skip"} if all("skip" in one for one in each) else set()
        if after.when == "failed" and len(taken) > 1:
            return set().union(*each)
        if any(one != {"skip"} for one in each):
            found |= _together([{"run" if verdict == "skip" else verdict for verdict in one} for one in each])
        return found

    def _without(self, job, due, after, too_old):
        if after.if_not_due != "wait":
            return {after.if_not_due}
        since = self.previous(job.name, due)
        runs = [
            run for run in self.runs.values() if run.job == after.job and not (run.alone or run.rehearsal)
        ]
        by_hand = [run for run in runs if self._is_asked_for(run) and (run.ended or self.now) >= since]
        if too_old:
            by_hand += [run for run in runs if (run.ended or 0) >= due - job.since * HOUR]
        found = {WHEN[after.when].get(run.state, "wait") for run in by_hand}
        is_plain = all(run.asked == "start" and run.created > since for run in by_hand) and not job.since
        return found if found == {"run"} and is_plain else found | {"none"}

    def _is_asked_for(self, run):
        """Also by way of a run that set it going."""
        cause = self.runs.get(run.cause)
        is_again = self.runs_for(run.job, run.occurrence)[:1] != [run]
        return run.asked or is_again or (cause and self._is_asked_for(cause))


def _together(each):
    """A run needs all of them. Which of several obstacles it names is open."""
    obstacles = set().union(*each) - {"run"}
    return obstacles | ({"run"} if all("run" in one for one in each) else set())
