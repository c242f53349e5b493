"""The runs whose steps this instance has in hand, and what they have sent that is not stored yet.

Short output is stored with the turn. Once a run has more waiting, its output and its engine's cursor go to the
writer, and its report is kept back until the writer has stored them.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from concurrent import futures
from functools import partial

from msgspec import Struct

from nightrun.instance import output_writer
from nightrun.instance.collector import Polled
from nightrun.instance.output_writer import Batch, OutputWriter, Refusals
from nightrun.instance.starts import Start
from nightrun.lifecycle.batches import Batching, one_by_one
from nightrun.lifecycle.record import record, record_pulses, record_stops
from nightrun.model import limits
from nightrun.model.engine import EngineStep
from nightrun.model.messages import Pulse, Report
from nightrun.model.run import Reason
from nightrun.model.state import RunState
from nightrun.store.database import Database
from nightrun.store.results import disk_room
from nightrun.store.results.output import Piece
from nightrun.store.transaction import Transaction

_SHORT_BYTES = 64 * limits.KIB  # so much of a run's output is stored with the turn
# With so much waiting for the writer, the runs that it is from wait too. A larger batch would hold SQLite's
# write lock for so long that other runs feel it.
_BATCH_BYTES = limits.MIB
_MOST_BYTES = 16 * limits.MIB


class Held(Struct, gc=False):
    claim: int
    process: int | None
    parent: int | None
    started: float | None
    positions: dict[str, int]  # how long its log and spool are
    outlives: bool  # its step goes on without this instance
    reported: bool = False
    refusal: str | None = None  # why no more of its output is stored


class Backlog:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.held: dict[int, Held] = {}
        self.reports: list[Report] = []
        self.writer = OutputWriter(database)
        self.pulses: dict[int, Pulse] = {}
        self._timed_out: list[Report] = []
        self._engine_steps: dict[int, EngineStep] = {}
        self._pieces: dict[int, list[Piece]] = {}  # by run; not those of the batch
        self._bytes = Counter[int]()  # of these
        self._long: set[int] = set()  # the runs whose output goes to the writer
        self._kept_back: dict[int, Report] = {}
        self._batch: Batch | None = None
        self._batch_has_failed = False
        self._to_stop: Refusals = {}

    @property
    def is_full(self) -> bool:
        return bool(self._pieces) and self._unstored_bytes > _MOST_BYTES

    @property
    def too_fast(self) -> Collection[int]:
        """The runs that write faster than their output is stored."""
        return self._long if self._long and self._bytes.total() >= _BATCH_BYTES else ()

    @property
    def _unstored_bytes(self) -> int:
        return self._bytes.total() + sum(
            len(piece.data) for piece in (self._batch.pieces if self._batch else ())
        )

    @property
    def has_news(self) -> bool:
        return bool(self.reports or self.pulses or self._timed_out)

    @property
    def has_short_output(self) -> bool:
        return bool(self._short)

    @property
    def is_working(self) -> bool:
        return len(self.held) > len(self.reports)

    @property
    def all_have_ended(self) -> bool:
        return len(self.held) == len(self.reports) + len(self._kept_back)

    @property
    def needing_instance(self) -> int:
        return sum(
            held.reported or run in self._kept_back or not held.outlives for run, held in self.held.items()
        )

    @property
    def concerned(self) -> list[int]:
        """The runs that the news changes: those that have sent it, and the parents that count their ends."""
        ended = [report.run for report in self.reports]
        parents = {parent for number in ended if (parent := self.held[number].parent)}
        return [*ended, *parents, *self.pulses, *(stop.run for stop in self._timed_out)]

    def is_working_on(self, run: int) -> bool:
        return run in self.held and not self.held[run].reported

    def hold(self, start: Start) -> None:
        run, outlives = start.run, bool(start.on_engine and start.on_engine.instance is None)
        self.held[run.id] = Held(run.claim, run.process, run.parent, run.started, start.written, outlives)

    def add(self, polled: Polled) -> None:
        for chunk in polled.chunks:
            held = self.held[chunk.run]
            if held.refusal:
                continue
            position = held.positions.get(chunk.stream, 0)
            held.positions[chunk.stream] = position + len(chunk.data)
            piece = Piece(chunk.run, chunk.stream, position, chunk.data, held.claim)
            self._pieces.setdefault(chunk.run, []).append(piece)
            self._bytes[chunk.run] += len(chunk.data)
            if self._bytes[chunk.run] > _SHORT_BYTES:
                self._long.add(chunk.run)
        for pulse in polled.pulses:
            if pulse.run in self.held:
                self.pulses[pulse.run] = pulse
        self._timed_out += polled.timed_out
        for step in polled.engine_steps:
            self._engine_steps[step.run] = step
        for report in polled.reports:
            self._add_report(report)

    def _add_report(self, report: Report) -> None:
        if report.run in self._long:
            self._kept_back[report.run] = report
        else:
            self.held[report.run].reported = True
            self.reports.append(report)

    def idle_processes(
        self, size: int, going_on: Sequence[RunState], inherited: Collection[int]
    ) -> list[int]:
        """The numbers that are free once the reports are recorded. Earlier lives still use the `inherited` ones."""
        taken: set[int | None] = {held.process for held in self.held.values() if not held.reported}
        taken.update(run.process for run in going_on)
        taken.update(inherited)
        taken.discard(None)
        free = [number for number in range(1, size + 1) if number not in taken]
        # After the pool has shrunk, runs may still hold numbers past its size.
        return free[: max(size - len(taken), 0)]

    def take_refusals(self) -> Refusals:
        """The runs that have to stop, since no more of their output is stored."""
        if self._pieces:
            self._refuse_what_would_fill_the_disk()
        refusals, self._to_stop = self._to_stop, {}
        return refusals

    def _refuse(self, refusals: Refusals) -> None:
        for number, message in refusals.items():
            self.held[number].refusal = self._to_stop[number] = message
            self._pieces.pop(number, None)
            self._bytes.pop(number, None)

    def _refuse_what_would_fill_the_disk(self) -> None:
        written = {run: sum(self.held[run].positions.values()) for run in self._pieces}
        for number in sorted(written, key=written.__getitem__, reverse=True):
            if written[number] <= disk_room.HARMLESS_BYTES:
                return
            if message := disk_room.refusal(
                self._database, partial(written.__getitem__, number), self._unstored_bytes
            ):
                self._refuse({number: message})

    def store_long_output(self) -> None:
        """Give the writer its next batch if it is free. Raises the error with which a batch has failed."""
        if self._batch and self._batch.stored.done():
            self._end_batch(self._batch)
        if self._long and not self._batch:
            self._batch = self.writer.start(*self._output_of(self._long))
            self._forget_output(self._long)
            if self._batch_has_failed:  # the outage lasts until this has been stored too
                self._end_batch(self._batch)

    def wait_for_writer(self, seconds: float) -> bool:
        """False if it has nothing to do."""
        if not self._batch or self._batch.stored.done():
            return False
        futures.wait([self._batch.stored], seconds)
        return True

    def _end_batch(self, batch: Batch) -> None:
        error = batch.stored.exception()
        self._batch, self._batch_has_failed = None, bool(error)
        if error:
            for piece in reversed(batch.pieces):
                if not self.held[piece.run].refusal:
                    self._pieces.setdefault(piece.run, []).insert(0, piece)
                    self._bytes[piece.run] += len(piece.data)
            self._engine_steps = {step.run: step for step in batch.engine_steps} | self._engine_steps
            raise error
        self._refuse(batch.stored.result())
        self._long = {run for run in self._long if self._bytes[run] > _SHORT_BYTES}
        kept_back, self._kept_back = self._kept_back, {}
        for report in kept_back.values():
            self._add_report(report)

    def store_short_output(self) -> None:
        self._refuse(output_writer.store(self._database, *self._output_of(self._short)))
        self._forget_output(self._short)

    @property
    def _short(self) -> set[int]:
        return {*self._pieces, *self._engine_steps} - self._long

    def _output_of(self, runs: Collection[int]) -> tuple[list[Piece], list[EngineStep]]:
        pieces = [piece for run in runs for piece in self._pieces.get(run, ())]
        return pieces, [step for run, step in self._engine_steps.items() if run in runs]

    def _forget_output(self, runs: Collection[int]) -> None:
        for run in runs:
            self._pieces.pop(run, None)
            self._bytes.pop(run, None)
            self._engine_steps.pop(run, None)

    def record(self, tx: Transaction, batching: Batching) -> list[RunState]:
        """Store it all, and give the runs that go on with another step. It counts only after `settle`."""
        if short := self._short:
            if batching is one_by_one:
                self._refuse(output_writer.write_run_by_run(tx, *self._output_of(short)))
            else:
                output_writer.write(tx, *self._output_of(short))
        if not self.has_news:
            return []
        claims = {number: held.claim for number, held in self.held.items()}
        if self.pulses:
            record_pulses(tx, list(self.pulses.values()), claims)
        if self._timed_out:
            record_stops(tx, self._timed_out, claims)
        for report in self.reports:
            # Also if the step ended before it could be stopped, since a part of its output is lost.
            if refusal := self.held[report.run].refusal:
                report.reason, report.message, report.final = Reason.ERROR, refusal, True
        return batching(tx, partial(record, claims=claims), self.reports)

    def settle(self) -> set[int]:
        """The transaction is committed. Give the runs whose steps it recorded."""
        numbers = {report.run for report in self.reports}
        for number in numbers:
            del self.held[number]
            self._to_stop.pop(number, None)
        self.reports, self.pulses, self._timed_out = [], {}, []
        self._forget_output(self._short)
        return numbers
