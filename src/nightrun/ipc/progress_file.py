"""The memory file in which each work process leaves its latest progress for the pool to read.

Unlike a message, it costs the program no system call, needs no timer, and outlives a crash.
"""

import os
from binascii import crc32
from struct import Struct

_PLACE_BYTES = 64 * 1024  # a multiple of every page size
_USED_BYTES = 2048
_NUMBERS = Struct("qd")  # run, fraction
_TEXT = Struct("II")  # length, checksum: a reader may come in the middle of a write
_TEXT_START = _NUMBERS.size + _TEXT.size


class ProgressFile:
    """The pool's side. There is a place for each work process."""

    def __init__(self) -> None:
        if hasattr(os, "memfd_create"):
            self.descriptor = os.memfd_create("nightrun-progress")
        else:
            import tempfile

            self.descriptor, path = tempfile.mkstemp()
            os.unlink(path)

    def clear(self, place: int) -> None:
        os.pwrite(self.descriptor, bytes(_USED_BYTES), place * _PLACE_BYTES)

    def read(self, place: int, run: int) -> tuple[float, str | None] | None:
        """None if the place holds nothing complete of this run."""
        data = os.pread(self.descriptor, _USED_BYTES, place * _PLACE_BYTES)
        writer, fraction = _NUMBERS.unpack_from(data)
        length, checksum = _TEXT.unpack_from(data, _NUMBERS.size)
        text = data[_TEXT_START : _TEXT_START + length]
        if writer != run or crc32(text) != checksum:
            return None
        return fraction, text.decode(errors="replace") or None

    def close(self) -> None:
        os.close(self.descriptor)


class ProgressPlace:
    """A work process's side."""

    def __init__(self, descriptor: int, place: int) -> None:
        import mmap

        self._memory = mmap.mmap(descriptor, _USED_BYTES, offset=place * _PLACE_BYTES)

    def write_fraction(self, run: int, fraction: float) -> None:
        # Not pack_into(), which first zeroes its target for a reader to see.
        self._memory[: _NUMBERS.size] = _NUMBERS.pack(run, fraction)

    def write_text(self, text: str) -> None:
        data = text.encode()[: _USED_BYTES - _TEXT_START]
        self._memory[_NUMBERS.size : _TEXT_START + len(data)] = _TEXT.pack(len(data), crc32(data)) + data
