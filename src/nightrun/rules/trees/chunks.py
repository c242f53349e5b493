"""How fast a job works, and how many tasks it claims at once: enough to make commits cheap, few enough to share."""

from collections import deque

from nightrun.model import limits

TARGET_SECONDS = 0.1
OVERDUE_SECONDS = 0.2  # then the rest of a chunk is given back
_GROWTH = 8


def next_size(done: int, seconds: float, last_seconds: float) -> int:
    """From how long the last chunk's tasks took, and the last of them. The first chunk is one task."""
    each = max(seconds / max(done, 1), 1e-9)
    if last_seconds >= TARGET_SECONDS:
        return 1
    return max(1, min(int(TARGET_SECONDS / each), done * _GROWTH, limits.CHUNK_TASKS))


# It looks back far enough for both. A fading average would not do: a minute after 50,000 tasks a second, what is
# left of them still outweighs a slow pace.
_SECONDS, _TASKS = 5, 5
_CHUNKS = 100


class Pace:
    def __init__(self, now: float) -> None:
        self._chunks: deque[tuple[int, float]] = deque(maxlen=_CHUNKS)  # tasks and seconds, newest first
        self._noted = now

    def note(self, done: int, now: float) -> None:
        if done and now > self._noted:
            self._chunks.appendleft((done, now - self._noted))
            self._noted = now

    def rate(self, now: float) -> float | None:
        """The time since the last task ended counts too."""
        tasks, seconds = 0.0, now - self._noted
        for done, took in self._chunks:
            share = min(1, max((_TASKS - tasks) / done, (_SECONDS - seconds) / took))
            tasks, seconds = tasks + done * share, seconds + took * share
            if share < 1:
                break
        return tasks / seconds if tasks else None
