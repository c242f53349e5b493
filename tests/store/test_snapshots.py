"""The operations of a page read in one transaction."""

from nightrun.operations import system as operations
from nightrun.operations.call import Call
from nightrun.operations.snapshot_call import snapshot


def test_a_snapshot_sees_no_later_change_until_it_has_ended(system):
    with snapshot(Call(system.database, system.home), []) as call:
        assert not operations.status(call).paused
        system.client.pause()
        assert not operations.status(call).paused
    assert operations.status(call).paused


def test_a_snapshot_keeps_no_large_rows(system):
    with snapshot(Call(system.database, system.home), []) as call, call.read() as tx:
        assert tx.large_rows("SELECT 1", ()) == tx.rows("SELECT 2 - 1") == [(1,)]
        assert list(tx.answers) == [("SELECT 2 - 1",)]
