"""Long output is compressed, and stored beside the turns."""

import threading

import pytest

from nightrun.instance import backlog
from nightrun.instance.output_writer import OutputWriter
from nightrun.model.errors import Refused, Unavailable
from nightrun.store.maintenance import deleting
from nightrun.store.results import output


def numbers(count):
    return b"".join(b"%d\n" % number for number in range(1, count + 1))


class Writing:
    """Holds up the writer's batches, or makes them fail."""

    def __init__(self):
        self.allowed, self.begun, self.failures = threading.Event(), threading.Event(), 0

    def before_batch(self):
        self.begun.set()
        assert self.allowed.wait(60)
        if self.failures:
            self.failures -= 1
            raise Unavailable("the database is away")


@pytest.fixture
def writing(system, monkeypatch):
    writing, store = Writing(), OutputWriter._store
    monkeypatch.setattr(OutputWriter, "_store", lambda *given: (writing.before_batch(), store(*given))[1])
    yield writing
    writing.allowed.set()


def test_long_output_is_small_in_the_database_and_reads_as_it_was_written(system):
    system.start()
    run = system.client.submit(run=["sh", "-c", "seq 400000 | sed 's/^/Posted document /'"])
    system.settle()
    text = b"".join(b"Posted document " + line for line in numbers(400_000).splitlines(keepends=True))
    assert system.client.spool(run) == text
    found = system.client.last_lines(run, "spool", find="document 12345", count=1)
    assert (found.lines, found.size) == (["Posted document 123459"], len(text))
    with system.database.transaction("write") as tx:
        assert tx.rows("SELECT sum(length(data)) FROM output")[0][0] < len(text) / 4
        assert deleting.output_sizes(tx, run) == {"spool": len(text)}
        assert deleting.spool_gaps(tx, 0, run) == []
        tx.write("UPDATE output SET data = ? WHERE full_size > 0", (b"damaged",))
    with pytest.raises(Refused, match=f"spool of run {run} is damaged"):
        system.client.spool(run)


def test_a_run_ends_only_with_its_output_while_others_go_on(system, writing):
    dispatcher = system.start().dispatcher
    loud = system.client.submit(run=["seq", "50000"])
    system.until(lambda: dispatcher._backlog.all_have_ended and writing.begun.is_set())
    other = system.client.submit(run=["echo", "short"])
    system.until(lambda: system.client.get(other).ended)
    assert (system.client.spool(other), system.statuses([loud])) == (b"short\n", ["active"])

    writing.failures = 2
    writing.allowed.set()
    system.until(lambda: system.client.get(loud).ended)
    assert (system.client.spool(loud), writing.failures) == (numbers(50_000), 0)


def test_a_run_that_outruns_the_writer_waits_alone(system, writing):
    waiting = system.start().dispatcher._backlog
    loud = system.client.submit(run=["head", "-c", "40000000", "/dev/zero"])
    system.until(lambda: waiting.too_fast)
    for _ in range(20):
        system.turn()
    other = system.client.submit(run=["true"])
    system.until(lambda: system.client.get(other).ended)
    assert waiting._unstored_bytes < backlog._MOST_BYTES

    writing.allowed.set()
    system.until(lambda: system.client.get(loud).ended)
    assert system.client.spool(loud) == bytes(40_000_000)


@pytest.mark.unforeseen
@pytest.mark.parametrize("script", ["echo BAD", "echo BAD; sleep 600", "seq 50000 | sed s/^/BAD/; sleep 600"])
def test_output_that_the_database_rejects_fails_its_run_alone(system, monkeypatch, script):
    append = output.append

    def append_or_break_a_constraint(tx, pieces):
        append(tx, pieces)
        if any(piece.run == bad and piece.stream == "spool" for piece in pieces):
            tx.write("INSERT INTO output (run, stream, position, data) VALUES (0, 'spool', 0, NULL)")

    monkeypatch.setattr(output, "append", append_or_break_a_constraint)
    bad, other = (system.client.submit(run=["sh", "-c", each]) for each in (script, "seq 50000"))
    system.start()
    system.until(lambda: system.client.get(bad).ended and system.client.get(other).ended)
    assert (system.statuses([other]), system.client.spool(other)) == (["finished"], numbers(50_000))
    assert system.client.get(bad).reason == "error"
    assert system.client.get(bad).message.startswith("Its output could not be stored: ")
