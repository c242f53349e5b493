"""The duty that doubts a jump of the database's clock, and accepts the new time once it has lasted."""

import logging
from collections.abc import Callable
from math import inf

from nightrun.instance.duties.watching import Duty
from nightrun.lifecycle import clock_steps, outbox
from nightrun.model.clock import DOUBT_SECONDS, JUMP_SECONDS, NOTE_SECONDS, ClockState
from nightrun.rules.clock_jumps import describe
from nightrun.store.administration import audit, system
from nightrun.store.administration import clock as stored
from nightrun.store.database import Database
from nightrun.store.transaction import Transaction

log = logging.getLogger("nightrun")

_INTERVAL = 0.5
_EARLIEST = 1735689600.0  # 2025. A clock that shows an earlier year has not been set.
_PROMPT_SECONDS = 1.0  # a reading that took longer says too little about when it was taken


class ClockWatch:
    """It keeps no time of its own: whichever instance looks next goes on from what is stored."""

    def __init__(self, database: Database, wake: Callable[[], object]) -> None:
        self._database, self._clock, self._wake = database, database.steady, wake
        self._note_at = -inf  # on the uptime clock

    def duty(self) -> Duty:
        # A thread of its own, since other machines go by a jumped clock until the doubt is stored.
        return Duty("Watching the clock", _INTERVAL, self.look, blocks=True)

    def look(self) -> None:
        clock, before = self._clock, self._clock.uptime()
        if not clock.has_jumped and before < self._note_at:
            return
        clock.has_jumped, self._note_at = False, -inf
        with self._database.transaction("write") as tx:
            state, after = stored.read(tx), clock.uptime()
            state.seen = state.seen or stored.last_audited(tx)
            clock.follow(tx, state, before)
            if clock.origin(state) is None and not state.is_recent(tx.now):
                self._begin_anew(tx, state)
            news = self._judge(tx, state)
            # The uptime of an instance that has been running vouches for the time since its last look.
            if clock.is_watched and clock.origin(state) is not None:
                state.seen = tx.now
            state.gaps, state.seen = state.gaps_until(tx.now), tx.now
            if is_prompt := after - before < _PROMPT_SECONDS:
                state.note_origin(clock.boot, tx.now - after)
            stored.save(tx, state)
        clock.is_watched = True
        if is_prompt and not state.offset:
            self._note_at = after + NOTE_SECONDS
        if news:
            log.warning("The database's clock %s.", news)
            self._wake()

    def _begin_anew(self, tx: Transaction, state: ClockState) -> None:
        """Nothing tells how much time has passed. A later clock means a downtime, and an earlier one a jump."""
        state.origins = {}
        if tx.now < state.seen:
            state.is_guess = True
            self._clock.use(tx, state.seen + NOTE_SECONDS)  # no instance has used a later time

    def _judge(self, tx: Transaction, state: ClockState) -> str | None:
        """Bring the state up to date, and give what there is to tell."""
        offset, reading = tx.clock_offset, tx.now + tx.clock_offset
        if not offset:
            if state.is_guess:
                state.origins, state.is_guess = {}, False
            was_ahead, state.offset = state.offset, 0
            if was_ahead > 0:
                clock_steps.mend_strays(tx, was_ahead)
            return _audited(tx, "is right again") if was_ahead else None
        is_new = abs(offset - state.offset) > JUMP_SECONDS / 2
        if is_new:
            state.offset, state.since = offset, tx.now
        # A step back into a gap takes back a time that nobody has seen pass.
        is_correction = offset < 0 and state.is_in_gap(reading)
        replaces_guess = state.is_guess and offset > -NOTE_SECONDS
        has_lasted = tx.now >= state.since + DOUBT_SECONDS and reading > _EARLIEST
        if is_correction or replaces_guess or has_lasted:
            return self._accept(tx, state, reading)
        if offset > 0:
            clock_steps.mend_strays(tx, offset)
        return _alerted(tx, f"has jumped {describe(offset)}") if is_new else None

    def _accept(self, tx: Transaction, state: ClockState, reading: float) -> str:
        before = tx.now
        tx.now, tx.clock_offset = reading, 0.0
        state.offset, state.origins, state.seen, state.is_guess = 0, {}, reading, False
        if reading < before:
            clock_steps.step_back(tx, before - reading)
        else:
            state.gaps = [*state.gaps, (before, reading)]
            # As after a downtime, the times in between follow `missed`.
            whole = system.read(tx)
            whole.running_since = reading
            system.save(tx, whole)
        return _alerted(tx, f"was set {describe(reading - before)}, and the new time is in use")


def _alerted(tx: Transaction, news: str) -> str:
    outbox.alert_clock(tx, news)
    return _audited(tx, news)


def _audited(tx: Transaction, news: str) -> str:
    audit.add(tx, "clock", f"the clock {news}")
    system.revise(tx)
    return news
