"""What the instances have seen of the database's clock."""

from msgspec import Struct

JUMP_SECONDS = 30.0  # a smaller step is simply followed
DOUBT_SECONDS = 600.0  # how long a new time must last before it is accepted
NOTE_SECONDS = 60.0  # how often an instance stores the time
_UNSEEN_SECONDS = 3600.0  # a longer time without an instance is a gap
_GAPS_KEPT = 100
_ORIGINS_KEPT = 200


class ClockState(Struct):
    seen: float = 0  # the time that an instance stored last
    # For each machine with an instance, the time at its uptime of 0. The one that was stored last comes last.
    origins: dict[str, float] = {}
    offset: float = 0  # while the clock is in doubt, by how much it is ahead of the time in use
    since: float = 0  # when that doubt began
    is_guess: bool = False  # the time in use goes on from `seen`, after a downtime of unknown length
    # From when to when the clock went forward without an instance seeing the time pass, oldest first.
    gaps: list[tuple[float, float]] = []

    def is_recent(self, now: float) -> bool:
        return -JUMP_SECONDS <= now - self.seen <= NOTE_SECONDS + JUMP_SECONDS

    def time(self, reading: float, origin: float | None, before: float, after: float) -> float:
        """The time in use, for a reading that was taken between two uptimes of a machine with this origin."""
        doubted = reading - self.offset
        if origin is None:  # a doubt that no instance keeps up runs out
            return doubted if -JUMP_SECONDS <= doubted - self.seen <= DOUBT_SECONDS else reading
        nearest = min(reading, doubted, key=lambda time: abs(time - origin - after))
        return (
            nearest if before - JUMP_SECONDS <= nearest - origin <= after + JUMP_SECONDS else origin + after
        )

    def note_origin(self, boot: str, origin: float) -> None:
        others = [each for each in self.origins.items() if each[0] != boot]
        self.origins = dict([*others[-_ORIGINS_KEPT:], (boot, origin)])

    def is_in_gap(self, instant: float) -> bool:
        return any(start - JUMP_SECONDS <= instant < end for start, end in self.gaps)

    def gaps_until(self, now: float) -> list[tuple[float, float]]:
        """With the one that is open, if no instance has stored the time for long."""
        is_open = self.seen and now - self.seen > _UNSEEN_SECONDS
        gaps = [*self.gaps, (self.seen, now)] if is_open else self.gaps
        return [(start, min(end, now)) for start, end in gaps if start < now][-_GAPS_KEPT:]

    def ago(self, seconds: float, now: float) -> float:
        """The instant since which so many seconds were seen to pass."""
        instant = now - seconds
        for start, end in reversed(self.gaps_until(now)):
            if instant < end:
                instant -= end - start
        return instant
