"""A call whose operations all read in one transaction, so that they agree with each other and share their answers."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

from nightrun.operations.call import Call
from nightrun.store.transaction import Query, Transaction


class _SnapshotCall(Call):
    def __init__(self, call: Call, tx: Transaction) -> None:
        vars(self).update(vars(call))
        self.tx: Transaction | None = tx

    def read(self) -> AbstractContextManager[Transaction]:
        return nullcontext(self.tx) if self.tx else super().read()


@contextmanager
def snapshot(call: Call, first: Sequence[Query]) -> Iterator[Call]:
    """It sees no later change, not even its own. Afterwards, as for a download, it reads like any other call.

    The `first` queries are asked in one round trip.
    """
    with call.read() as tx:
        tx.remember_answers()
        tx.ask(first)
        fixed = _SnapshotCall(call, tx)
        try:
            yield fixed
        finally:
            fixed.tx = None
