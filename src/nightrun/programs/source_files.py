"""Importing users' modules from their source, and noticing when those files change."""

import os
import sys
import time
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType

# File times advance with the kernel's tick, so two writes this close may leave the same ctime.
_TICK_SECONDS = 0.02


def _stamp(path: str) -> tuple[int, int, int]:
    status = os.stat(path)
    return status.st_ino, status.st_ctime_ns, status.st_size


class SourceFiles:
    """An entry of `sys.meta_path` that takes over the home's modules and those named in `programs`."""

    def __init__(self, home: str) -> None:
        self._prefix = os.path.join(home, "")
        self.programs: set[str] = set()
        self.stamps: dict[str, tuple[int, int, int]] = {}

    def move_to(self, folder: str) -> None:
        self._prefix = os.path.join(folder, "")

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        for finder in sys.meta_path:
            if isinstance(finder, SourceFiles) or not hasattr(finder, "find_spec"):
                continue
            if spec := finder.find_spec(name, path, target):
                file = spec.origin or ""
                if type(spec.loader) is SourceFileLoader and (name in self.programs or self._in_home(file)):
                    spec.loader = _Loader(name, file, self)
                return spec
        return None

    def _in_home(self, file: str) -> bool:
        # A virtualenv or a whole Python may lie in the home.
        inside = file[len(self._prefix) - 1 :]
        return (
            file.startswith(self._prefix) and "/site-packages/" not in inside and "/lib/python3" not in inside
        )

    def watch(self, file: str) -> None:
        """Call before reading the file: an edit in between then counts as a change."""
        age = time.time() - os.stat(file).st_ctime
        if 0 <= age < _TICK_SECONDS:
            time.sleep(_TICK_SECONDS - age)
        self.stamps[file] = _stamp(file)

    def changed(self) -> bool:
        try:
            return any(_stamp(file) != stamp for file, stamp in self.stamps.items())
        except OSError:
            return True


class _Loader(SourceFileLoader):
    def __init__(self, name: str, file: str, files: SourceFiles) -> None:
        super().__init__(name, file)
        self._files = files

    def get_code(self, fullname: str) -> CodeType:
        # Python trusts cached bytecode while the source keeps its size and its mtime in whole seconds.
        self._files.watch(self.path)
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)
