"""The journal in which a tree job notes each task of its chunk, and the file that takes a task's output.

The journal is mapped into memory, so a note costs no system call and no commit, yet outlives a crash of the
work process: the instance has both files open too.
"""

import os
import time
from array import array
from collections.abc import Callable, Sequence

from msgspec import msgpack

from nightrun.model import limits
from nightrun.model.messages import Journal, TaskDetail

# The file begins with 64-bit integers: three of the chunk, then the tasks' numbers, starts and ends.
_CHUNK, _COUNT, _USED, _NUMBERS = range(4)
_STARTS = _NUMBERS + limits.CHUNK_TASKS
_ENDS = _STARTS + limits.CHUNK_TASKS
_DETAILS = 8 * (_ENDS + limits.CHUNK_TASKS)
_BYTES = limits.MIB
_DETAIL_BYTES = 400 * limits.KIB  # more than the largest takes
_LENGTH_BYTES = 4
_decode_detail = msgpack.Decoder(tuple[int, TaskDetail]).decode

Mask = Callable[[bytes], bytes]


class JournalFiles:
    """The reading side. It owns the descriptors."""

    def __init__(self, journal: int, output: int) -> None:
        import mmap

        self.output = output
        self._memory = mmap.mmap(journal, _BYTES)
        os.close(journal)
        self._cells = memoryview(self._memory)[:_DETAILS].cast("q")

    def read(self) -> Journal:
        cells, count = self._cells, self._cells[_COUNT]
        # The ends first: a task's detail is complete before its end is noted.
        ends = cells[_ENDS : _ENDS + count].tolist()
        done = ends.index(0) if 0 in ends else count
        starts = cells[_STARTS : _STARTS + count].tolist()
        details, position = {}, _DETAILS
        while position < _DETAILS + cells[_USED]:
            begin = position + _LENGTH_BYTES
            position = begin + int.from_bytes(self._memory[position:begin])
            index, details[index] = _decode_detail(self._memory[begin:position])
        return Journal(
            cells[_CHUNK],
            cells[_NUMBERS : _NUMBERS + count].tolist(),
            [(end - start) // 1_000_000 for start, end in zip(starts, ends[:done], strict=False)],
            details,
            (time.monotonic_ns() - starts[done]) // 1_000_000 if done < count and starts[done] else None,
        )

    def read_and_close(self, mask: Mask) -> Journal:
        """Once the process has ended its step or is gone. It closes the files."""
        journal = self.read()
        journal.output = self.take_output(mask)
        self.close()
        return journal

    def take_output(self, mask: Mask) -> str | None:
        """All since the last time, or of much only its beginning and its end."""
        size, half = os.fstat(self.output).st_size, limits.TASK_OUTPUT_BYTES // 2
        if size <= 2 * half:
            data = mask(os.pread(self.output, size, 0))
        else:
            # Masked before it is cut, since half a secret would not be recognised.
            wide = min(half + limits.SECRET_BYTES, size)
            head, tail = (mask(os.pread(self.output, wide, start)) for start in (0, size - wide))
            data = b"%b\n[the middle of %d bytes is left out]\n%b" % (head[:half], size, tail[-half:])
        os.ftruncate(self.output, 0)
        return data.decode(errors="replace").replace("\0", "\ufffd") or None

    def close(self) -> None:
        self._cells.release()
        self._memory.close()
        os.close(self.output)


class JournalWriter(JournalFiles):
    """The work process's side. It notes times in `starts` and `ends` itself, by the monotonic clock."""

    def __init__(self, folder: str) -> None:
        with open(os.path.join(folder, "journal"), "xb") as file:
            file.write(bytes(_BYTES))  # a full disk would end the process at a write to a sparse file
        super().__init__(*_open(folder, os.O_CREAT))
        self.starts, self.ends = self._cells[_STARTS:_ENDS], self._cells[_ENDS:]

    def begin(self, chunk: int, numbers: Sequence[int]) -> None:
        cells = self._cells
        cells[_CHUNK] = cells[_COUNT] = cells[_USED] = 0
        self._memory[8 * _STARTS : _DETAILS] = bytes(_DETAILS - 8 * _STARTS)
        cells[_NUMBERS : _NUMBERS + len(numbers)] = array("q", numbers)
        cells[_COUNT], cells[_CHUNK] = len(numbers), chunk

    @property
    def detail_bytes(self) -> int:
        """Of the chunk's messages, results and output."""
        return self._cells[_USED]

    def add(self, index: int, detail: TaskDetail) -> bool:
        """Give whether there is room for another."""
        data, begin = msgpack.encode((index, detail)), _DETAILS + self._cells[_USED]
        end = begin + _LENGTH_BYTES + len(data)
        self._memory[begin:end] = len(data).to_bytes(_LENGTH_BYTES) + data
        self._cells[_USED] = end - _DETAILS
        return end + _DETAIL_BYTES <= _BYTES

    def close(self) -> None:
        self.starts.release()
        self.ends.release()
        super().close()


def open_journal(folder: str) -> JournalFiles:
    return JournalFiles(*_open(folder, 0))


def _open(folder: str, flags: int) -> tuple[int, int]:
    journal = os.open(os.path.join(folder, "journal"), os.O_RDWR)
    try:
        return journal, os.open(os.path.join(folder, "output"), os.O_RDWR | os.O_APPEND | flags, 0o600)
    except OSError:
        os.close(journal)
        raise
