"""The thread that makes all calls to one engine, so that the dispatcher never waits for it."""

import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from math import inf
from typing import NamedTuple

from nightrun.engines import End, Stuck
from nightrun.engines.installed import engine_table, open_engine
from nightrun.home import Home
from nightrun.instance.collector import Polled
from nightrun.instance.engines.followed_step import FollowedStep
from nightrun.instance.engines.launches import launch_of
from nightrun.model.engine import shared_settings
from nightrun.model.errors import BadInput, NightrunError, Refused, Unavailable
from nightrun.model.run import Reason
from nightrun.store.database import Clock, Database
from nightrun.store.work import engine_steps
from nightrun.timing import durations
from nightrun.worker.step import Steps

log = logging.getLogger("nightrun")

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.02, 1.0
_STARTING_SECONDS = 0.5  # then the steps that run get their turn
_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 1.0, 30.0
_CLEAN_UP_SECONDS = 5.0
_CLOSING_SECONDS = 20.0


class Surroundings(NamedTuple):
    database: Database
    home: Home
    instance: str
    clock: Clock  # monotonic
    own_secrets: Sequence[str]
    lock: int  # the instance's, as a descriptor
    deliver: Callable[[Polled], None]  # waits while the dispatcher is behind


class Follower:
    """Other threads only add steps and ask for their stop."""

    def __init__(self, name: str, around: Surroundings) -> None:
        self._wake_up = threading.Event()
        self.engine = open_engine(around.home, name, self._wake_up.set, [around.lock])
        self.settings = shared_settings(engine_table(around.home, name))
        self.live_until = inf  # on the monotonic clock: when the lease runs out
        self.longer: Mapping[int, float] = {}  # by run, a later time for those that have been active for long
        self._name, self._around = name, around
        self._steps = OrderedDict[int, FollowedStep]()  # by run, in the order in which they start
        self._definitions = Steps(around.home.path)
        self._polled = Polled()
        self._pause = _SHORTEST_PAUSE
        self._faults: dict[Callable[[], None], str] = {}
        self._not_before: dict[Callable[[], None], float] = {}
        self._is_closing = False
        self._thread = threading.Thread(target=self._work, name=f"engine {name}", daemon=True)
        self._thread.start()

    def add(self, step: FollowedStep) -> None:
        self._steps[step.record.run] = step
        self._wake_up.set()

    def stop(self, run: int, reason: Reason, message: str) -> None:
        if step := self._steps.get(run):
            step.stop(reason, message)
            self._wake_up.set()

    def close(self) -> None:
        self._is_closing = True
        self._wake_up.set()
        self._thread.join(_CLOSING_SECONDS)

    def _work(self) -> None:
        while not self._is_closing:
            self._wake_up.clear()
            for task in (self._give_up, self._start, self._follow, self._stop, self._clean_up):
                if time.monotonic() >= self._not_before.get(task, 0):
                    self._try(task)
                self._deliver()
            self._wake_up.wait(self._pause if self._steps else _LONGEST_PAUSE)
            self._pause = min(self._pause * 1.05, _LONGEST_PAUSE)
        self.live_until, self.longer = -inf, {}
        for task in (self._give_up, self._clean_up, self.engine.close):
            self._try(task)

    def _try(self, task: Callable[[], None]) -> None:
        try:
            task()
        except Exception as error:
            is_foreseen = isinstance(error, NightrunError)
            cause = (str(error) if is_foreseen else f"{type(error).__name__}: {error}").rstrip(".") + "."
            if cause not in self._faults.values():
                log.warning("Engine %s: %s Its work waits.", self._name, cause, exc_info=not is_foreseen)
            self._faults[task], self._not_before[task] = cause, time.monotonic() + _RETRY_SECONDS
        else:
            self._faults.pop(task, None)

    def _deliver(self) -> None:
        for step in self._each():
            cause = self._faults.get(self._follow if step.is_accepted else self._start)
            if cause and (step.is_accepted or step.stuck_since == inf):
                step.record.waiting = cause
            step.hand_over(self._polled)
        if self._polled != Polled():
            polled, self._polled = self._polled, Polled()
            self._around.deliver(polled)

    def _each(self) -> list[FollowedStep]:
        return list(self._steps.values())

    def _give_up(self) -> None:
        """The steps that are no longer this instance's: one that outlives it is left to the next."""
        for step in self._each():
            is_mortal = step.record.instance is not None
            if is_mortal and time.monotonic() >= self.longer.get(step.record.run, self.live_until):
                step.stop(Reason.LOST, "Its instance could not renew its lease.")
            if step.stopped and (step.stopped.reason == Reason.LOST or not step.record.sent):
                if is_mortal and step.record.sent:
                    self.engine.remove([step.record.name])
                self._end(step, End())

    def _start(self) -> None:
        until = time.monotonic() + _STARTING_SECONDS
        for step in self._each():
            if step.stopped or (step.prepared and step.is_accepted) or time.monotonic() < step.not_before:
                continue
            if time.monotonic() >= until or self._is_closing:
                self._wake_up.set()
                return
            self._pause = _SHORTEST_PAUSE
            try:
                if not step.prepared:
                    url = self.settings.api_url or self._around.home.settings.web.url
                    step.prepare(self._definitions.prepare(step.assignment), self._around.own_secrets, url)
                if not step.is_accepted:
                    self._send(step)
            except BadInput as error:
                step.stop(Reason.ERROR, str(error))
                if not step.is_accepted:
                    self._end(step, End())
            except Stuck as error:
                self._put_off(step, str(error))
            except Unavailable:  # the others would fare no better, and would count as sent
                raise
            except Exception:  # it may be this step's alone, so the others go first
                self._steps.move_to_end(step.record.run)
                step.stuck_since = inf
                raise

    def _put_off(self, step: FollowedStep, cause: str) -> None:
        now = self._around.clock()
        step.stuck_since, step.record.waiting = min(step.stuck_since, now), cause
        pause = min(max(now - step.stuck_since, _RETRY_SECONDS), _LONGEST_RETRY_SECONDS)
        step.not_before = time.monotonic() + pause
        self._fail_if_stuck(step)

    def _fail_if_stuck(self, step: FollowedStep) -> None:
        """Only just after the engine has answered, since the step may have begun while it was away."""
        within = self.settings.start_within
        if not step.stopped and self._around.clock() - step.stuck_since >= durations.seconds(within):
            message = f"It could not start within {within}. {step.record.waiting or ''}"
            self._time_out(step, Reason.ERROR, message.strip())

    def _time_out(self, step: FollowedStep, reason: Reason, message: str) -> None:
        step.stop(reason, message)
        assert step.stopped
        self._polled.timed_out.append(step.stopped)
        self._wake_up.set()

    def _send(self, step: FollowedStep) -> None:
        assert step.prepared
        name, left = step.record.name, step.due - self._around.clock()
        if left <= 0 and not step.record.sent:
            return
        folder = self.engine.folder(name)
        launch = launch_of(
            step.prepared,
            step.assignment,
            name,
            folder,
            max(left, 1) if step.timeout else None,
            self.engine.result_bytes,
            step.api,
        )
        was_sent = step.record.sent
        if not self._set_sent(step, True):
            step.stop(Reason.LOST, "The run was taken from this instance.")
            return
        try:
            self.engine.start(launch)
        except Refused:
            if not was_sent:  # so that another instance may start it
                self._set_sent(step, False)
            raise
        step.is_accepted, step.record.waiting, step.stuck_since = True, None, inf

    def _set_sent(self, step: FollowedStep, sent: bool) -> bool:
        with self._around.database.transaction("write") as tx:
            is_own = engine_steps.set_sent(tx, step.record, sent)
        step.record.sent = sent and is_own
        return is_own

    def _follow(self) -> None:
        steps = {
            step.record.name: step
            for step in self._each()
            if (step.is_accepted and step.prepared) or step.stop_was_sent
        }
        if not steps:
            return
        states = self.engine.follow({name: step.record.cursor for name, step in steps.items()})
        for name, step in steps.items():
            if step.record.waiting == self._faults.get(self._follow):
                step.record.waiting = None
            if state := states.get(name):
                step.read(state, self._around.clock())
            if state and state.end:
                self._end(step, state.end)
            elif step.stuck_since < inf:
                self._fail_if_stuck(step)

    def _stop(self) -> None:
        """After `_follow`, so that a step which ended in time while nobody watched keeps its result."""
        now = self._around.clock()
        for step in self._each():
            is_seen = not step.is_accepted or (step.prepared and self._follow not in self._faults)
            if not step.stopped and step.timeout and now >= step.due and is_seen:
                self._time_out(step, step.timeout.reason, step.timeout.message)
        stopping = [
            step
            for step in self._each()
            if step.stopped
            and step.stopped.reason != Reason.LOST
            and step.record.sent
            and not step.stop_was_sent
        ]
        if stopping:
            self.engine.stop([step.record.name for step in stopping])
            self._pause = _SHORTEST_PAUSE
            for step in stopping:
                step.stop_was_sent = True

    def _end(self, step: FollowedStep, end: End) -> None:
        step.end(end, self.engine.result_bytes, self._polled)
        del self._steps[step.record.run]
        self._not_before[self._clean_up] = min(
            self._not_before.get(self._clean_up) or inf, time.monotonic() + _STARTING_SECONDS
        )

    def _clean_up(self) -> None:
        """Only what is recorded as ended, so that no crash can lose a result."""
        database = self._around.database
        self._not_before[self._clean_up] = time.monotonic() + _CLEAN_UP_SECONDS
        with database.transaction("read") as tx:
            names = [
                name for engine, name in engine_steps.ended(tx, self._around.instance) if engine == self._name
            ]
        if names:
            self.engine.remove(names)
            with database.transaction("write") as tx:
                engine_steps.forget(tx, names)
