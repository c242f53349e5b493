"""Random schedules, failures, downtimes, edits and operators' actions over weeks, judged by `plan_model`.

For more seeds: NIGHTRUN_PLAN_SEEDS=100-400 pytest tests/lifecycle/test_plan_model.py -k sqlite
"""

import datetime as dt
import json
import os
import random
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pytest
from harness import claim
from msgspec import structs
from plan_model import DAY, HOUR, After, Job, Model, Run, Times

from nightrun.instance.membership import Membership
from nightrun.lifecycle.advance import BATCH, advance
from nightrun.lifecycle.record import record
from nightrun.model.errors import Refused
from nightrun.model.messages import Report
from nightrun.model.run import Reason
from nightrun.store.administration import presence
from nightrun.store.work import queue, runs

FIRST, LAST = map(int, os.environ.get("NIGHTRUN_PLAN_SEEDS", "0-15").split("-"))
# Each lies some days before its zone changes the clocks.
BEGINNINGS = [
    ("Europe/Berlin", "2027-03-22"),
    ("Europe/Berlin", "2027-10-25"),
    ("America/New_York", "2027-03-05"),
    ("America/New_York", "2027-11-01"),
]
DAYS = 15
PROCESSES = 200


def random_times(dice, hourly=0.1):
    if dice.random() < hourly:
        return Times(None, dice.choice([0, 10, 30]))
    days = dice.choice([tuple(range(7))] * 4 + [tuple(range(5)), (dice.randrange(7),)])
    return Times(dice.choice([0, 1, 2, 2, 5, 6, 6, 8, 12, 14, 18, 18, 22, 23]), dice.choice([0, 0, 30]), days)


def random_jobs(dice):
    jobs = []
    for name in "abcde"[: dice.randint(2, 5)]:
        job = Job(name, overlap=dice.choice(["queue", "queue", "allow"]))
        if not jobs or dice.random() < 0.7:
            job.times, job.missed = random_times(dice), dice.choice(["once", "once", "once", "all", "skip"])
            if dice.random() < 0.12:
                job.in_order, job.missed = True, "all"
        count = min(len(jobs), dice.choice([1, 1, 1, 2] + [0] * bool(job.times)))
        for index, other in enumerate(dice.sample(jobs, count)):
            job.after.append(after := After(other.name))
            if job.times or index:
                after.when = dice.choice(["finished"] * 8 + ["failed", "ended"])
                after.match = dice.choice([None] * 6 + ["previous", "next", "all", "all"])
                after.if_not_due = dice.choice(["wait", "wait", "run", "skip"])
        if job.times and job.after:
            job.since = dice.choice([None] * 6 + [3, 30, 168])
        jobs.append(job)
    return jobs


def job_file(jobs, zone):
    def given(keys, **defaults):
        return {key: value for key, value in keys.items() if value and value != defaults.get(key)}

    def body(job):
        after = [given(vars(each), when="finished", if_not_due="wait") for each in job.after]
        start = {"after": after[0] if len(after) == 1 else after, "since": job.since and f"{job.since}h"}
        if (times := job.times) and times.hour is not None and len(times.weekdays) == 7:
            start["time"] = f"{times.hour:02}:{times.minute:02}"
        elif times:
            days = ",".join(str(day + 1) for day in times.weekdays)
            start["cron"] = f"{times.minute} {'*' if times.hour is None else times.hour} * * {days}"
        keys = {"missed": not job.in_order and job.missed, "in_order": job.in_order, "overlap": job.overlap}
        return {"start": given(start), "timezone": zone, "run": "true", **given(keys, missed="once")}

    return json.dumps({"jobs": {job.name: body(job) for job in jobs}})


class Weeks:
    """Plays the instance, its work processes and the operators, and has the model judge each change."""

    def __init__(self, system, seed):
        self.system, self.client, self.dice = system, system.client, random.Random(seed)
        self.zone, day = self.dice.choice(BEGINNINGS)
        system.clock.set(f"{day}T{self.dice.randrange(24):02}:17")
        self.jobs = random_jobs(self.dice)
        self.model = Model(self.jobs, self.zone, self.now, self.now + (DAYS + 25) * DAY)
        self.failing = self.dice.choice([0.03, 0.15, 0.3])
        self.story, self.ends, self.open, self.cleared, self.cancelled = [], {}, set(), set(), set()
        self.instance, self.last = None, 0
        self.apply()

    @property
    def now(self):
        return self.system.clock.now

    def play(self):
        end, pause = self.now + DAYS * DAY, self.dice.choice([5, 12, 40]) * HOUR
        self.come_up()
        try:
            while self.now < end:
                self.pass_time(min(self.now + self.dice.expovariate(1 / pause) // 60 * 60 + 61, end))
                self.dice.choice(ACTIONS)(self)
            self.come_up()
            self.pass_time(self.now + DAY)
        finally:
            self.go_down()

    # The instance

    def come_up(self):
        if not self.instance:
            self.tell("an instance starts")
            self.lock = presence.hold(self.system.database.instance_folder, "one", 0)
            settings = structs.replace(self.system.home.settings, work_processes=PROCESSES)
            self.instance = Membership(self.system.database, "one", [], settings)
            self.instance.join()

    def go_down(self):
        if self.instance:
            self.instance.leave()
            os.close(self.lock)
            self.instance = None

    def downtime(self):
        while self.ends:
            self.pass_time(max(self.ends.values()), starting=False)
        self.tell("the instance stops")
        self.go_down()
        for _ in range(self.dice.choice([1, 1, 2])):
            self.pass_time(self.now + self.dice.choice([1, 4, 9, 20, 50]) * HOUR + 1)
            if self.dice.random() < 0.2:
                self.dice.choice([Weeks.start, Weeks.run_again, Weeks.start_for_a_date])(self)
        self.come_up()

    def pass_time(self, until, starting=True):
        while self.instance:
            with self.system.database.transaction("write") as tx:
                self.turn(tx, starting)
                wake_at = min([queue.next_wake(tx), *self.ends.values()])
            if wake_at > until:
                break
            self.system.clock.now = wake_at
        self.system.clock.now = self.model.now = until

    def turn(self, tx, starting):
        for number in [number for number, end in self.ends.items() if end <= self.now]:
            del self.ends[number]
            reason = Reason.ERROR if self.dice.random() < self.failing else None
            record(tx, [Report(number, reason, reason and "No.")], {number: runs.get(tx, number).claim})
            self.look(tx)
        for _ in range(2000):
            if woken := queue.woken(tx, BATCH):
                advance(tx, woken)
            elif starting and (claimed := claim(tx, self.instance.record, range(PROCESSES), {})):
                for run in claimed:
                    is_hourly = self.model.root(run.job).times.hour is None
                    minutes = [1, 7, 25, 25, 80] if is_hourly else [1, 20, 20, 100, 100, 420, 420, 1600]
                    self.ends[run.id] = self.now + 60 * self.dice.choice(minutes) + 7
            else:
                break
            self.look(tx)
        else:
            self.fail("the rules never come to rest")
        if starting:
            self.look(tx)
            self.judge_the_rest()

    # The operators

    def apply(self):
        self.tell(text := job_file(self.jobs, self.zone))
        self.system.apply(text)
        self.ask(None, lambda: None)

    def ask(self, action, call, **known):
        """`known` is what the model knows of the runs that the call makes."""
        with suppress(Refused):
            answer = call()
            answer = getattr(answer, "id", answer)
            numbers = [answer] if isinstance(answer, int) else answer or []
            self.tell(f"{action}: {numbers}")
            with self.system.database.transaction("read") as tx:
                self.look(tx, {number: {"asked": action, **known} for number in numbers})

    def pick(self, wanted, among=12):
        found = [
            run for run in self.model.runs.values() if 0 < (run.due or 0) < self.now + 7 * DAY and wanted(run)
        ]
        return self.dice.sample(sorted(found, key=lambda run: run.id)[-among:], min(len(found), 1))

    def flags(self):
        return self.dice.choice([{}, {}, {}, {"alone": True}, {"alone": True}, {"no_deliver": True}])

    def start(self):
        if (job := self.dice.choice(self.jobs)).times:
            self.ask("start", partial(self.client.start, job.name, **self.flags()), extra=True)

    def start_on(self, name, day):
        self.ask("start --date", partial(self.client.start, name, date=day, **self.flags()))

    def days_of(self, job, first, last):
        dues = [due for due in self.model.dues(job.name) if first * DAY < due - self.now < last * DAY]
        return sorted({self.model.date(due) for due in dues}) if job.times else []

    def start_for_a_date(self):
        job = self.dice.choice(self.jobs)
        if days := self.days_of(job, -4, 1):
            self.start_on(job.name, self.dice.choice(days))

    def mend(self):
        """Run a night that a cancelled successor needed."""
        for run in self.pick(lambda run: run.id in self.cancelled, 3):
            job = self.model.jobs[run.job]
            after = self.dice.choice(job.after)
            taken = self.model.taken(job, run.occurrence, after)
            for due in self.dice.sample(taken, min(len(taken), 3)):
                if failed := [
                    each for each in self.model.runs_for(after.job, due)[-1:] if each.state == "failed"
                ]:
                    self.again(self.dice.choice(["restart", "repeat", "bypass"]), failed[0])
                elif self.model.jobs[after.job].times:
                    self.start_on(after.job, self.model.date(due))

    def backfill(self):
        job = self.dice.choice(self.jobs)
        if (days := self.days_of(job, -5, -1)) and job.times.hour is not None:
            self.ask("backfill", lambda: self.client.backfill(job.name, from_=days[0], to=days[-1]))

    def run_again(self):
        action = self.dice.choice(["restart", "restart", "repeat", "bypass"])
        states = ("failed", "missed") + ("finished",) * (action == "repeat")
        for old in self.pick(lambda run: run.state in states, self.dice.choice([2, 8])):
            self.again(action, old)

    def again(self, action, old):
        call = partial(getattr(self.client, action), old.id)
        self.ask(f"{action} {old.id}", call, extra=old.extra, occurrence=old.occurrence)

    def control(self):
        for run in self.pick(lambda run: run.state == "waiting" and not run.started):
            if not self.model.change(run.job, run.occurrence or run.due):
                self.change(self.dice.choice(["hold", "cancel", "bypass"]), run)

    def release(self):
        for run in self.pick(lambda run: run.held and run.state == "waiting"):
            if not run.asked and run.occurrence and self.model.change(run.job, run.occurrence) == "hold":
                del self.model.changes[run.job, self.model.date(run.occurrence)]
            self.change("release", run)

    def change(self, action, run):
        self.ask(f"{action} {run.id}", lambda: getattr(self.client, action)(run.id) and None)

    def change_a_night(self):
        job, action = self.dice.choice(self.jobs), self.dice.choice(["hold", "cancel", "bypass", "release"])
        days = [day for day in self.days_of(job, 0, 4) if day > self.model.date(self.now)]
        if not days:
            return
        day = self.dice.choice(days)

        def call():
            getattr(self.client, f"{action}_days")(job.name, date=day)
            self.model.changes[job.name, day] = None if action == "release" else action

        self.ask(f"{action} {job.name} --date {day}", call)

    def edit(self):
        job, new = self.dice.choice(self.jobs), random_times(self.dice, hourly=0)
        if not job.times or job.times.hour is None:
            return
        coming = self.model.runs_for(job.name, self.model.next(job.name, self.now))
        # If today has had no run, a new time that lies ahead is one more occurrence.
        today = self.model.runs_for(job.name, self.model.latest(job.name, self.now))[:1]
        is_untouched = [(run.asked, run.state) for run in coming] == [(None, "waiting")]
        if is_untouched and today and not today[0].asked and today[0].state != "missed":
            self.model.move(job.name, replace(new, weekdays=job.times.weekdays))
            self.apply()

    # The judging

    def look(self, tx, asked=()):
        """Tell the model what has become of the runs, as far as a user sees it, and judge each change."""
        model = self.model
        model.now = self.now
        rows = runs.load(tx, sorted(self.open)) + runs.select(tx, "id > ? ORDER BY id", (self.last,))
        for number in self.open - {row.id for row in rows}:
            model.drop(number)
        self.open = {row.id for row in rows if row.ended is None}
        self.last = max([self.last, *(row.id for row in rows)])
        changes, seen = [], {}
        for row in rows:
            old = model.runs.get(row.id)
            seen[row.id] = run = self.seen(
                row, old or Run(row.id, row.job, **dict(asked).get(row.id, {})), seen
            )
            if run != old:
                changes.append((old, run, self.verdicts(run)))
        for _, run, _ in changes:
            model.put(run)
            if run.due:
                self.tell(self.spell(run))
        for run in seen.values():
            if not run.started and (run.due or 0) <= self.now and "run" in self.verdicts(run):
                self.cleared.add(run.id)
        for old, run, before in changes:
            self.judge(old, run, before | self.verdicts(run))

    def seen(self, row, old, others):
        same = {
            name: getattr(row, name)
            for name in ("due", "created", "started", "ended", "held", "alone", "bypassed")
        }
        reason = row.reason and str(row.reason)
        run = replace(old, **same, status=str(row.status), reason=reason, rehearsal=row.no_deliver)
        job = self.model.jobs[run.job]
        if run.bypassed and run.state == "finished":
            run.started = run.ended
        if run.asked == "start":
            run.occurrence = self.model.latest(job.name, (not run.bypassed and run.started) or run.created)
        elif run.asked in ("start --date", "backfill"):
            dues = [due for due in self.model.dues(job.name) if self.model.date(due).isoformat() == row.date]
            run.occurrence = run.due if job.times.hour is None else dues[0]
        elif job.times and not run.asked:
            run.occurrence = run.due
        elif not run.asked and row.event:
            run.cause = json.loads(row.event)["run"]
            cause = others.get(run.cause) or self.model.runs[run.cause]
            run.occurrence, run.extra = cause.occurrence, cause.extra
        return run

    def verdicts(self, run):
        if run.asked:
            may_wait = self.model.jobs[run.job].in_order or run.asked.startswith(("restart", "bypass"))
            return {"run", "wait"} if may_wait else {"run"}
        if not run.occurrence or run.extra or run.rehearsal or run.occurrence not in self.model.dues(run.job):
            return {"run", "wait", "cancel", "skip", "none"}
        found = self.model.verdicts(run.job, run.occurrence)
        if run.cause and (cause := self.model.runs.get(run.cause)) and cause.state != "finished":
            # One that is to be skipped still waits for its other predecessors, and fails with them.
            return {"skip"} | (found & {"wait", "cancel"}) if cause.state == "skipped" else {"cancel"}
        return found

    def judge(self, old, run, verdicts):
        job = self.model.jobs[run.job]
        if run.asked or not run.due:
            return
        if job.times and run.due not in self.model.dues(job.name):
            self.fail("it has no such due time", run)
        others = [each for each in self.model.runs_for(run.job, run.occurrence) if each.id < run.id]
        if run.started and not (old and old.started):
            if "run" not in verdicts and run.id not in self.cleared:
                self.fail("it started too early", run)
            if job.times and (
                run.started < run.due or any(each.started and not each.asked for each in others)
            ):
                self.fail("it ran twice, or before its time", run)
            change = job.times and self.model.change(job.name, run.due)
            if change in ("hold", "cancel") or (change == "bypass" and not run.bypassed):
                self.fail(f"it ran in spite of the {change} of its night", run)
            if run.cause:
                self.judge_follower(run)
        if job.times and not old and any(not each.asked for each in others):
            done = [each for each in others if each.started and not each.alone]
            if done and done[-1].state == "finished" and done[-1].created > run.due:
                self.fail("it was set going again although its work is done", run)
        needs = {"predecessor": "cancel", "skipped": "skip"}.get(run.reason)
        if needs and needs not in verdicts:
            self.fail(f"the model says {verdicts}", run)
        if run.reason == "predecessor" and job.times:
            self.cancelled.add(run.id)
        if run.reason == "missed" and job.times:
            is_overtaken = self.model.next(job.name, run.due) <= self.now
            may = {
                "once": is_overtaken,
                "skip": self.now > run.due,
                "all": is_overtaken and "none" in verdicts,
            }
            if not may[job.missed]:
                self.fail("it should not have been missed", run)

    def judge_follower(self, run):
        cause = self.model.runs[run.cause]
        if cause.state != "finished" or cause.alone or cause.rehearsal != run.rehearsal:
            self.fail(f"run {cause.id} should not have started it", run)
        if (
            sum(
                each.cause == cause.id and each.job == run.job and bool(each.started)
                for each in self.model.runs.values()
            )
            > 1
        ):
            self.fail(f"run {cause.id} started it twice", run)

    def judge_the_rest(self):
        """Nothing more happens by itself, so whatever has not started must have a reason."""
        model = self.model
        waiting = [model.runs[number] for number in self.open]
        busy = {run.job for run in waiting if run.started and model.jobs[run.job].overlap == "queue"}
        for run in waiting:
            job = model.jobs[run.job]
            if run.started or run.held or run.job in busy or run.asked == "backfill":
                continue
            if not run.due:
                self.judge_idle_follower(job)
            elif run.due <= self.now:
                if not (verdicts := self.verdicts(run)) & {"wait", "none"}:
                    self.fail(f"it waits, but the model says {verdicts}", run)
                is_first = model.runs_for(run.job, run.occurrence)[:1] == [run]
                is_overtaken = (
                    job.times and not run.asked and is_first and model.next(run.job, run.due) <= self.now
                )
                if is_overtaken and (job.missed != "all" or "wait" not in verdicts):
                    self.fail("it should have been missed", run)
        for number in list(self.cancelled):
            run = model.runs[number]
            others = [each for each in model.runs_for(run.job, run.occurrence) if each is not run]
            if any(each.id > number or each.started for each in others):
                self.cancelled.remove(number)
            elif self.verdicts(run) == {"run"}:
                self.fail("its predecessor is mended, but it was not set going again", run)
        for job in self.jobs:
            if job.times and not any(run.job == job.name and not run.asked for run in waiting):
                self.fail(f"{job.name} has no next run")

    def judge_idle_follower(self, job):
        every = self.model.runs.values()
        causes = {run.cause for run in every if run.job == job.name}
        bypassed = {run.occurrence for run in every if run.job == job.name and run.bypassed}
        for run in every:
            if (
                run.job == job.after[0].job
                and run.state in ("finished", "failed")
                and not run.alone
                and run.id not in causes
                and run.occurrence not in bypassed
            ):
                self.fail(f"it did not start {job.name}", run)

    def time(self, moment):
        return moment and f"{dt.datetime.fromtimestamp(moment, self.model.zone):%a %d %H:%M}"

    def spell(self, run):
        marks = [name for name in ("held", "alone", "rehearsal", "bypassed", "extra") if getattr(run, name)]
        marks += [f"after {run.cause}"] * bool(run.cause)
        return (
            f"{run.job} {run.id} for {self.time(run.occurrence)} {run.reason or run.status} {' '.join(marks)}"
        )

    def tell(self, text):
        self.story.append(f"{self.time(self.now)}  {text}")

    def fail(self, text, run=None):
        lines = [self.story[0], "...", *self.story[-150:], job_file(self.jobs, self.zone)]
        if run and run.occurrence in self.model.dues(run.job):
            job = self.model.jobs[run.job]
            for after in job.after:
                for due in self.model.taken(job, run.occurrence, after)[-3:]:
                    states = {state for state, _ in self.model.states(after.job, due)}
                    lines.append(f"It takes {after.job} of {self.time(due)}: {states}")
        if run:
            text = f"{self.spell(run)}: {text}"
        pytest.fail("\n".join([*lines, f"{self.time(self.now)}  {text}"]), pytrace=False)


ACTIONS = [
    *[Weeks.start, Weeks.run_again, Weeks.mend, Weeks.release] * 2,
    Weeks.change_a_night,
    *[Weeks.start_for_a_date, Weeks.backfill, Weeks.control, Weeks.control, Weeks.edit, Weeks.downtime],
]


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_each_run_waits_for_what_the_model_says(system, seed):
    Weeks(system, seed).play()


@pytest.mark.databases("postgres")
def test_it_is_the_same_on_postgresql(system):
    Weeks(system, FIRST).play()
