"""How a transaction begins on PostgreSQL: its settings, the write lock and the time."""

from functools import cache

from nightrun.store.postgres.sql import SCHEMA
from nightrun.store.postgres.wire import Statement, Wire
from nightrun.store.transaction import Mode, Timeouts

_WRITE_LOCK = int.from_bytes(b"nightrun")

TIME = "SELECT date_part('epoch', clock_timestamp())"
LOCK_AND_TIME = f"{TIME} FROM pg_advisory_xact_lock({_WRITE_LOCK})"
# The server's own timeout misses a holder that froze in the middle of sending or receiving.
EVICT = (
    "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid) "
    "WHERE locktype = 'advisory' AND granted AND datname = current_database() AND usename = current_user "
    f"AND (classid::bigint << 32 | objid::bigint) = {_WRITE_LOCK} AND state = 'active' AND wait_event_type = 'Client' "
    "AND state_change < clock_timestamp() - make_interval(secs => ?)"
)
# A reader holds up nothing but the vacuum.
_READER_SETTING: Statement = (b"SET LOCAL idle_in_transaction_session_timeout = '10min'", ())


def opening(mode: Mode) -> Statement:
    level = b"REPEATABLE READ READ ONLY" if mode == "read" else b"READ COMMITTED"
    return b"BEGIN ISOLATION LEVEL " + level, ()


def settings(wire: Wire, mode: Mode, timeouts: Timeouts) -> list[Statement]:
    """What must follow the opening. A session of our own keeps its settings; a pooler passes one on, so it may not."""
    for_reader = [_READER_SETTING] if mode == "read" else []
    common = _all_settings(timeouts.lock, timeouts.idle_transaction, wire.is_pooled)
    if wire.is_pooled:
        return [(common, ()), *for_reader]
    if wire.settings != common:
        # Outside the transaction, whose rollback would undo it.
        wire.exchange([(common, ())], timeouts.answer)
        wire.settings = common
    return for_reader


@cache
def _all_settings(lock: float, idle: float, for_one_transaction: bool) -> bytes:
    values = {
        "search_path": f"'{SCHEMA}'",
        "lock_timeout": f"'{lock * 1000:.0f}'",
        "idle_in_transaction_session_timeout": f"'{idle * 1000:.0f}'",
        # A plan is made once, perhaps while the tables are empty, and must still be right when they are not.
        "plan_cache_mode": "'force_generic_plan'",
        "enable_seqscan": "'off'",
        "enable_bitmapscan": "'off'",
        "jit": "'off'",
        "synchronous_commit": "replace(current_setting('synchronous_commit'), 'off', 'on')",
    }
    calls = (f"set_config('{name}', {value}, {for_one_transaction})" for name, value in values.items())
    return f"SELECT {' || '.join(calls)}".encode()
