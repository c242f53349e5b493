"""The least that keeps nightrun's first promise: a run is on disk as active before a process of its own starts it.

One table, no rules, no output, no clean-up between runs, and no lock against other dispatchers.
"""

import marshal
import os
import select
import signal
import socket
import sys
from collections.abc import Callable, Sequence
from multiprocessing import Process
from pathlib import Path
from typing import Any

from benchmarks.programs import work
from benchmarks.systems.bare import connect

_BELL = "bell"
_GATHER_SECONDS = 0.0003
_VARIABLES = dict(os.environb)  # a spawn reads a dictionary faster than the mapping


def _spawn(_number: int) -> None:
    if os.waitpid(os.posix_spawn(work.TRUE, [work.TRUE], _VARIABLES), 0)[1]:
        raise SystemExit(f"{work.TRUE} failed.")


PROGRAMS = {
    "noop": int,
    "gate": work.wait_at_gate,
    "delay": work.note_delay,
    "hop": lambda number: work.note(work.HOPS, number),
    "true": _spawn,
}


class System:
    schema = (
        "CREATE TABLE runs (id INTEGER PRIMARY KEY, program TEXT, number BIGINT, status TEXT, result BIGINT);"
        "CREATE INDEX open_runs ON runs (status, id) WHERE result IS NULL"
    )

    def __init__(self, url: str) -> None:
        self._url, self._connection, self.submitted = url, connect(url), 0
        self._connection.execute(self.schema)
        os.mkfifo(_BELL)
        self._wake_ups = os.open(_BELL, os.O_RDWR | os.O_NONBLOCK)

    def worker_commands(self, at_once: int) -> list[list[str]]:
        root = f"PYTHONPATH={Path(__file__).parents[2]}"
        return [["env", root, sys.executable, "-m", type(self).__module__, self._url, str(at_once)]]

    def submit(self, program: str, numbers: Sequence[int], status: str = "ready") -> None:
        rows = (
            f"({self.submitted + at}, '{program}', {each}, '{status}')" for at, each in enumerate(numbers)
        )
        sql = f"INSERT INTO runs (id, program, number, status) VALUES {', '.join(rows)}"
        self._connection.execute(f"{sql}; NOTIFY bell" if self._url else sql)
        if not self._url:
            os.write(self._wake_ups, b".")
        self.submitted += len(numbers)

    def submit_each(self, program: str, numbers: Sequence[int]) -> None:
        for number in numbers:
            self.submit(program, [number])

    def submit_hops(self, hops: int) -> None:
        """Whenever a run ends, the first released one starts."""
        self.submit("hop", range(hops, 0, -1), "released")
        self.submit("gate", [0])

    def waiting(self) -> int:
        return self._count("FROM runs WHERE status = 'ready' AND result IS NULL")

    def is_drained(self) -> bool:
        return not self._count("FROM (SELECT 1 FROM runs WHERE result IS NULL LIMIT 1) AS one")

    def finished(self) -> int:
        return self._count("FROM runs WHERE result = number")

    def _count(self, rows: str) -> int:
        return int(self._connection.execute(f"SELECT count(*) {rows}").fetchall()[0][0])


def _turn(connection: Any, on_server: bool, ended: list[int], idle: int) -> list[Any]:
    """In one commit, and on a server in one statement."""
    among, mark = ("= ANY(%s)", "%s") if on_server else ("IN (SELECT value FROM json_each(?))", "?")
    ids = ended if on_server else str(ended)
    end = f"UPDATE runs SET status = 'finished', result = number WHERE id {among}"
    first = "SELECT * FROM (SELECT id FROM runs WHERE result IS NULL AND status = '{}' ORDER BY id LIMIT {}) AS {}"
    heads = f"{first.format('ready', mark, 'a')} UNION ALL {first.format('released', mark, 'b')}"
    chosen = f"= ANY(ARRAY({heads}))" if on_server else f"IN ({heads})"
    claim = f"UPDATE runs SET status = 'active' WHERE id {chosen} RETURNING id, program, number"
    if on_server:
        return connection.execute(f"WITH ending AS ({end}) {claim}", (ids, idle, len(ended))).fetchall()
    with connection:
        connection.execute(end, (ids,))
        return connection.execute(claim, (idle, len(ended))).fetchall()


def _perform(run: int, program: str, number: int) -> int:
    PROGRAMS[program](number)
    return run


def _work_process(perform: Callable[..., Any]) -> int:
    ours, theirs = (end.detach() for end in socket.socketpair())
    Process(target=_work, args=(theirs, perform), daemon=True).start()
    os.close(theirs)  # so that the dispatcher sees it if the process dies
    return ours


def _work(channel: int, perform: Callable[..., Any]) -> None:
    while True:
        select.select([channel], [], [])  # a blocked read would be woken for nothing when its answer is taken
        os.write(channel, marshal.dumps(perform(*marshal.loads(os.read(channel, 4096)))))


def dispatch(turn: Callable[[Any, bool, list[Any], int], list[Any]], perform: Callable[..., Any]) -> None:
    """`turn` stores what `perform` gave, and claims runs: each is its number, its program and its parameter."""
    url, at_once = sys.argv[1], int(sys.argv[2])
    idle, busy = [_work_process(perform) for _ in range(at_once)], []
    signal.signal(signal.SIGINT, lambda *_: sys.exit())
    connection = connect(url)
    if url:
        listener = connect(url)
        listener.execute("LISTEN bell")
        connection.execute(
            "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off"
        )
    bell = listener.fileno() if url else os.open(_BELL, os.O_RDWR)
    ended: list[Any] = []
    while True:
        for run in turn(connection, bool(url), ended, len(idle)):
            busy.append(idle.pop())
            os.write(busy[-1], marshal.dumps(run))
        ended, seconds = [], None
        while ready := select.select([bell, *busy], [], [], seconds)[0]:
            for source in ready:
                if source == bell:
                    os.read(bell, 65536)
                else:
                    ended.append(marshal.loads(os.read(source, 4096)))
                    busy.remove(source)
                    idle.append(source)
            if not (ended and busy):
                break
            seconds = _GATHER_SECONDS


if __name__ == "__main__":
    dispatch(_turn, _perform)
