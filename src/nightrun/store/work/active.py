"""Find the active runs without reading those that wait.

One is in a work process, or waits for its children, or is back in a queue after them. In the index of open runs,
the last kind lies among the ready ones, so the table `resumed` names them.
"""

from collections.abc import Sequence
from typing import get_args

from nightrun.model.job import JobClass
from nightrun.model.state import IN_PROCESS
from nightrun.store.transaction import Transaction

IN_A_QUEUE = f"queue > '{IN_PROCESS}'"
_IS_BACK = f"coalesce((SELECT status = 'active' AND {IN_A_QUEUE} FROM runs WHERE id = resumed.run), FALSE)"
RESUMED = f"SELECT run FROM resumed WHERE {_IS_BACK}"
NUMBERS = " UNION ALL ".join(
    [
        f"SELECT id FROM runs WHERE ended IS NULL AND queue = '{IN_PROCESS}'",
        # Of the other runs without a queue, few have ever been in one.
        *(
            f"SELECT id FROM runs WHERE ended IS NULL AND queue IS NULL AND job_class = '{job_class}' "
            "AND queued >= 0 AND status = 'active'"
            for job_class in get_args(JobClass)
        ),
        RESUMED,
    ]
)


def note_resumed(tx: Transaction, numbers: Sequence[int]) -> None:
    """Those that have left their queue are forgotten only here, so that no start has to."""
    tx.write(f"DELETE FROM resumed WHERE NOT {_IS_BACK}")
    tx.write_many("INSERT INTO resumed VALUES (?) ON CONFLICT DO NOTHING", [(number,) for number in numbers])
