"""A program's own client: it acts as its run's user, and only while that run's claim stands."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from nightrun.home import Home, nearest_home
from nightrun.model.engine import Inherited
from nightrun.model.errors import Refused
from nightrun.model.job import Definition
from nightrun.model.messages import Assignment
from nightrun.model.settings import Settings
from nightrun.model.state import RunState
from nightrun.operations.call import Call, Parent
from nightrun.secrets import step_secrets
from nightrun.store.database import Database
from nightrun.store.opening import TIMEOUT, open_home
from nightrun.store.repeating import repeated
from nightrun.store.transaction import Transaction
from nightrun.store.work import runs
from nightrun.timing import wall_clock

_OPENING_SECONDS = 3.0  # for each try, after which a stop is noticed
# It outlasts the run, so that a warm work process inspects each child's program once.
_cache: dict[object, Any] = {}


def open_as_run(folder: Path, is_wanted: Callable[[], bool] = lambda: True) -> tuple[Database, Home]:
    """The database is waited for while `is_wanted` holds. The keeper ends a run that has waited too long."""
    home = nearest_home(folder)
    if home is None or home.path != folder:  # `nightrun run` needs no settings, and names its database itself
        home = Home(folder, Settings())
    # It was reached by the instance, or there would be no run.
    database = repeated(lambda: open_home(home, timeout=_OPENING_SECONDS, was_reached=True), is_wanted)
    timeouts = database.timeouts
    timeouts.lock, timeouts.answer, timeouts.is_wanted = TIMEOUT, 2 * TIMEOUT, is_wanted
    return database, home


class RunCall(Call):
    def __init__(
        self, database: Database, home: Home, assignment: Assignment, zone: str, parent: Parent | None
    ) -> None:
        super().__init__(database, home, assignment.user)
        self.zone, self.parent, self.cache = wall_clock.zone(zone), parent, _cache
        self._assignment = assignment

    def hand_down(self, definition: Definition, inherited: Inherited, *, detached: bool) -> None:
        """Settle what the work that is submitted gets from this run."""
        self.parent = None if detached else Parent(self._assignment.run, inherited.env, inherited.python)
        # A child keeps to this run's release; a detached run takes the one that is current when it starts.
        self.code = (None if detached else self._assignment.code) or definition.job.code
        # A detached run does not get them, but may come across one, such as in a file that this run wrote.
        left_behind = step_secrets.references(inherited.env).values() if detached else ()
        self.masked = list(dict.fromkeys([*definition.masked, *left_behind]))

    def _has_claim(self, tx: Transaction, run: RunState) -> bool:
        return run.claim == self._assignment.claim

    def append(self, reason: str | None = None) -> AbstractContextManager[Transaction]:
        return self.write(reason)

    @contextmanager
    def write(self, reason: str | None = None) -> Iterator[Transaction]:
        with super().write(reason) as tx:
            run = runs.get(tx, self._assignment.run)
            if run is None or run.ended or run.stop or not self._has_claim(tx, run):
                raise Refused(
                    f"Run {self._assignment.run} has ended or is being stopped, so it can change nothing."
                )
            yield tx
