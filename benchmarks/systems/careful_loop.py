"""The bare loop, with the system calls and statements that nightrun's other guarantees take. It has no rules either.

- A process looks whether the program's files have changed, undoes what the run did to it, looks for leftover
  processes, and measures what the run used.
- A turn takes the write lock and reads before it writes, since others may have killed its runs, and since what
  starts next is decided in Python.
- The history has the indexes that keep lists by job, user and end from growing with it.
"""

import _signal
import os
import signal
import time
from contextlib import suppress
from functools import cache
from resource import RUSAGE_CHILDREN, RUSAGE_SELF, getrusage
from typing import Any

from benchmarks.systems import bare_loop

_HOME = os.getcwd()
_FILES = [f"{_HOME}/programs/{name}.py" for name in ("__init__", "for_nightrun", "work")]
_SIGNALS = sorted(map(int, signal.valid_signals()))
_STANDARD = {number: os.dup(number) for number in range(3)}

_ROW = "SELECT id, program, number, status FROM runs"
_HEAD = f"SELECT * FROM ({_ROW} WHERE result IS NULL AND status = '{{0}}' ORDER BY id LIMIT {{1}}) AS {{0}}"
_LOOK = f"{_HEAD.format('ready', '$1')} UNION ALL {_HEAD.format('released', '$2')} UNION ALL {_ROW} WHERE id"
_END = "UPDATE runs SET status = 'finished', result = number, ended = $1"
_CLAIM = "UPDATE runs SET status = 'active', started = $1 WHERE id"

Report = tuple[float, int, int]  # CPU time, memory, and the run


class System(bare_loop.System):
    schema = f"""{bare_loop.System.schema};
        ALTER TABLE runs ADD username TEXT DEFAULT 'someone';
        ALTER TABLE runs ADD started FLOAT; ALTER TABLE runs ADD ended FLOAT;
        ALTER TABLE runs ADD cpu FLOAT; ALTER TABLE runs ADD memory BIGINT;
        CREATE INDEX runs_of_job ON runs (program, id);
        CREATE INDEX runs_of_user ON runs (username, id);
        CREATE INDEX runs_ended ON runs (ended, id) WHERE ended IS NOT NULL"""


def _perform(run: int, program: str, number: int) -> Report:
    for file in _FILES:
        os.stat(file)
    bare_loop.PROGRAMS[program](number)
    signal.setitimer(signal.ITIMER_REAL, 0)
    list(map(_signal.getsignal, _SIGNALS))
    _signal.pthread_sigmask(_signal.SIG_SETMASK, ())
    for standard, original in _STANDARD.items():
        os.dup2(original, standard)
    os.umask(0o077)
    os.chdir(_HOME)
    with suppress(ChildProcessError):
        os.waitpid(-1, os.WNOHANG)
    own, children = getrusage(RUSAGE_SELF), getrusage(RUSAGE_CHILDREN)
    return own.ru_utime + children.ru_utime, own.ru_maxrss, run


def _turn(connection: Any, on_server: bool, reports: list[Report], idle: int) -> list[Any]:
    return (_turn_on_server if on_server else _turn_in_file)(connection, reports, idle)


def _waiting(rows: list[Any]) -> list[Any]:
    return [row[:3] for row in rows if row[3] != "active"]


def _turn_in_file(connection: Any, reports: list[Report], idle: int) -> list[Any]:
    now, ended = time.time(), str([run for _, _, run in reports])
    connection.execute("BEGIN IMMEDIATE")
    look = f"{_LOOK} IN (SELECT value FROM json_each($3))"
    claimed = _waiting(connection.execute(look, (idle, len(reports), ended)).fetchall())
    connection.executemany(f"{_END}, cpu = $2, memory = $3 WHERE id = $4", [(now, *each) for each in reports])
    connection.executemany(f"{_CLAIM} = $2", [(now, run[0]) for run in claimed])
    connection.execute("COMMIT")
    return claimed


def _turn_on_server(connection: Any, reports: list[Report], idle: int) -> list[Any]:
    """In two round trips."""
    send, now = _prepared(connection).exec_, time.time()
    cpu, memory, ended = (_array([each[place] for each in reports]) for place in range(3))
    found = send(f"BEGIN; EXECUTE lock; EXECUTE look({idle}, {len(reports)}, {ended})".encode())
    rows = [[found.get_value(row, place).decode() for place in range(4)] for row in range(found.ntuples)]
    claimed = [(int(run), program, int(number)) for run, program, number in _waiting(rows)]
    numbers = _array([run[0] for run in claimed])
    send(f"EXECUTE store({now}, {cpu}, {memory}, {ended}, {numbers}); COMMIT".encode())
    return claimed


@cache
def _prepared(connection: Any) -> Any:
    connection.execute(
        f"""PREPARE lock AS SELECT pg_advisory_xact_lock(1);
        PREPARE look (int, int, int[]) AS {_LOOK} = ANY($3);
        PREPARE store (float, float[], bigint[], int[], int[]) AS WITH ending AS (
            {_END}, cpu = $2[array_position($4, id)], memory = $3[array_position($4, id)] WHERE id = ANY($4)
        ) {_CLAIM} = ANY($5)"""
    )
    return connection.pgconn


def _array(values: list[Any]) -> str:
    return f"'{{{','.join(map(str, values))}}}'"


if __name__ == "__main__":
    bare_loop.dispatch(_turn, _perform)
