"""Undo the usual things that a step does to its work process. Each check is much cheaper than the reset."""

import _signal  # type: ignore[import-not-found]  # `signal` wraps each answer in an enum, at 20 times the cost
import ctypes
import io
import logging
import os
import resource
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from nightrun.model.errors import BadInput

_SIGNALS = sorted(map(int, signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}))
_TIMERS = (signal.ITIMER_REAL, signal.ITIMER_VIRTUAL, signal.ITIMER_PROF)
_LIMITS = sorted({value for name, value in vars(resource).items() if name.startswith("RLIMIT_")})
_flush_c_streams = ctypes.CDLL(None).fflush
# The dictionary behind os.environ compares and copies at once, where the mapping decodes each entry.
VARIABLES: dict[bytes, bytes] = os.environb._data  # type: ignore[attr-defined]


class CleanState:
    """Sets up the state in which each step starts, and returns to it."""

    def __init__(self, home: Path, spool: int, log: int) -> None:
        self._home = os.environ["PWD"] = str(home)
        os.chdir(home)
        self._standard = (os.dup(0), spool, log)
        self._log_handler = logging.StreamHandler()
        # With the offset, since the machine's zone need not be the one that runs are shown in.
        self._log_format = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S%z")
        logging.root.handlers = [self._log_handler]
        logging.root.setLevel(logging.INFO)
        self._restore_descriptors()
        self._open_streams()
        self.keep()
        self.restore_after_program()

    def keep(self) -> None:
        """The present state is the clean one. A module is imported only once, so what its import does must last."""
        self._folder = os.getcwdb()
        self._clean_variables = dict(VARIABLES)
        self._umask = os.umask(0o077)
        os.umask(self._umask)
        self._signal_handlers = list(map(_signal.getsignal, _SIGNALS))
        self._allowances = _allowances()
        self._root_handlers, self._root_level = logging.root.handlers[:], logging.root.level
        self._named_handlers = {
            name: logger.handlers[:]
            for name, logger in logging.root.manager.loggerDict.items()
            if isinstance(logger, logging.Logger) and logger.handlers
        }

    def go_home(self) -> None:
        try:
            os.chdir(self._home)
        except OSError as error:
            raise BadInput(f"Cannot work in the home {self._home}: {error.strerror}.") from None

    def restore_folder(self) -> bool:
        """False if it is gone."""
        try:
            os.chdir(self._folder)
        except OSError:
            return False
        return True

    def has_its_allowances(self) -> bool:
        """False after a change that a process cannot take back."""
        return _allowances() == self._allowances

    def restore_environment(self) -> bool:
        """Give whether there was anything to restore."""
        now, clean = VARIABLES, self._clean_variables
        if now == clean:
            return False
        zone_changed = now.get(b"TZ") != clean.get(b"TZ")
        for name in now.keys() - clean.keys():
            del os.environb[name]
        if now != clean:
            os.environb.update(clean.items() - now.items())
        if zone_changed:
            time.tzset()
        return True

    def restore_after_program(self) -> None:
        self._restore_signals()
        self.flush()
        self._restore_descriptors()
        self._restore_logging()
        self._restore_streams()
        os.umask(self._umask)

    def flush(self) -> None:
        for stream in (sys.stdout, sys.stderr, self._stdout, self._stderr):
            try:  # noqa: SIM105
                stream.flush()
            except Exception:  # closed, or replaced by anything at all
                pass
        _flush_c_streams(None)

    def _restore_signals(self) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0)
        if list(map(_signal.getsignal, _SIGNALS)) != self._signal_handlers:
            for timer in _TIMERS:
                signal.setitimer(timer, 0)
            for number, handler in zip(_SIGNALS, self._signal_handlers, strict=True):
                if handler is not None:
                    _signal.signal(number, handler)
        _signal.pthread_sigmask(_signal.SIG_SETMASK, ())

    def _restore_descriptors(self) -> None:
        for number, original in enumerate(self._standard):
            os.dup2(original, number)

    def _open_streams(self) -> None:
        self._stdin = open(0, encoding="utf-8", closefd=False)  # noqa: SIM115
        self._stdout = _line_buffered(1, "surrogateescape")
        self._stderr = _line_buffered(2, "backslashreplace")
        self._stream_settings = self._settings_of_streams()
        self._log_handler.stream = self._stderr
        sys.__stdin__, sys.__stdout__, sys.__stderr__ = self._stdin, self._stdout, self._stderr  # type: ignore[misc]

    def _settings_of_streams(self) -> tuple[object, ...]:
        out, err = self._stdout, self._stderr
        try:
            closed = self._stdin.closed or out.closed or err.closed
        except ValueError:  # detached
            return ()
        return (closed, out.encoding, out.line_buffering, err.encoding, err.line_buffering)

    def _restore_streams(self) -> None:
        # First, because a wrapper that a program put around our buffer closes it when dropped.
        sys.stdin, sys.stdout, sys.stderr = self._stdin, self._stdout, self._stderr
        if self._settings_of_streams() != self._stream_settings:
            self._open_streams()
            sys.stdin, sys.stdout, sys.stderr = self._stdin, self._stdout, self._stderr

    def _restore_logging(self) -> None:
        root, handler = logging.root, self._log_handler
        if root.handlers != self._root_handlers:
            _set_handlers(root, self._root_handlers)
        if root.level != self._root_level or root.manager.disable:
            root.setLevel(self._root_level)
            logging.disable(logging.NOTSET)
        root.filters, handler.filters = [], []
        handler.level, handler.formatter, handler.stream = logging.NOTSET, self._log_format, self._stderr
        for name, logger in root.manager.loggerDict.items():
            if isinstance(logger, logging.Logger):
                logger.disabled = False  # dictConfig() disables every logger that it does not name
                if logger.handlers and logger.handlers != (kept := self._named_handlers.get(name, [])):
                    _set_handlers(logger, kept)
                    logger.propagate = logger.propagate or not kept


def _allowances() -> tuple[object, ...]:
    return *map(resource.getrlimit, _LIMITS), os.getpriority(os.PRIO_PROCESS, 0), os.geteuid()


def _set_handlers(logger: logging.Logger, handlers: list[logging.Handler]) -> None:
    for handler in logger.handlers:
        with suppress(Exception):
            handler.flush()
    logger.handlers = handlers[:]


def _line_buffered(descriptor: int, errors: str) -> io.TextIOWrapper:
    return open(descriptor, "w", buffering=1, encoding="utf-8", errors=errors, closefd=False)
