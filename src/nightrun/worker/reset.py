"""Undo the usual things that a step does to its work process. Each check is much cheaper than the reset."""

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
from typing import Any, NamedTuple

from nightrun.model.errors import BadInput
from nightrun.worker import replaced

_TIMERS = (signal.ITIMER_REAL, signal.ITIMER_VIRTUAL, signal.ITIMER_PROF)
_LIMITS = sorted({value for name, value in vars(resource).items() if name.startswith("RLIMIT_")})
_flush_c_streams = ctypes.CDLL(None).fflush


class _RootLogging(NamedTuple):
    """The root logger's settings, and those of the handler that writes the run's log."""

    handlers: list[logging.Handler]
    level: int
    disable: int
    filters: list[Any]
    our_filters: list[Any]
    our_level: int
    our_formatter: logging.Formatter | None


class CleanState:
    """Sets up the state in which each step starts, and returns to it."""

    def __init__(self, home: Path, spool: int, log: int) -> None:
        self._home = os.environ["PWD"] = str(home)
        os.chdir(home)
        self._replaced_handlers, self._replaced_variables = replaced.handlers(), replaced.variables()
        self._standard = (os.dup(0), spool, log)
        self._log_handler = logging.StreamHandler()
        # With the offset, since the machine's zone need not be the one that runs are shown in.
        self._log_handler.formatter = logging.Formatter(
            "%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S%z"
        )
        logging.root.handlers = [self._log_handler]
        logging.root.setLevel(logging.INFO)
        os.dup2(spool, 1)
        os.dup2(log, 2)
        self._open_streams()
        self.keep()
        self.restore_after_program()

    def keep(self) -> None:
        """The present state is the clean one. A module is imported only once, so what its import does must last."""
        self._folder = os.getcwdb()
        self._replaced_variables.clear()
        self._umask = os.umask(0o077)
        os.umask(self._umask)
        self._replaced_handlers.clear()
        self._process_limits = _process_limits()
        self._logging = self._root_logging()
        self._disabled = {name for name, logger in _loggers() if logger.disabled}
        self._named_handlers = {name: logger.handlers[:] for name, logger in _loggers() if logger.handlers}

    def keep_null_handlers(self) -> None:
        """Many libraries add one on import, and it does nothing to a later run that it did not do to this one."""
        for name, logger in _loggers():
            kept = self._named_handlers.get(name, [])
            if new := [
                each for each in logger.handlers if type(each) is logging.NullHandler and each not in kept
            ]:
                self._named_handlers[name] = kept + new

    def snapshot(self) -> tuple[object, ...]:
        """The present state of all that is ever restored. It is too slow to be taken for every step."""
        umask = os.umask(0o077)
        os.umask(umask)
        return (
            [_identity(file) for file in (".", 0, 1, 2)],
            umask,
            self._changed_variables(),
            [number for number, was in self._replaced_handlers.items() if signal.getsignal(number) != was],
            [signal.getitimer(timer)[0] > 0 for timer in _TIMERS],
            signal.pthread_sigmask(signal.SIG_BLOCK, ()),
            (sys.stdin is self._stdin, sys.stdout is self._stdout, sys.stderr is self._stderr),
            self._settings_of_streams(),
            (self._root_logging(), self._log_handler.stream is self._stderr),
            {
                name: (logger.handlers[:], logger.disabled, logger.propagate)
                for name, logger in _loggers()
                if logger.handlers or logger.disabled
            },
        )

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

    def has_same_limits(self) -> bool:
        """False after a change that a process cannot take back."""
        return _process_limits() == self._process_limits

    def restore_environment(self) -> None:
        if not self._replaced_variables:
            return
        for name, was in self._changed_variables().items():
            if was is None:
                del os.environb[name]
            else:
                os.environb[name] = was
            if name == b"TZ":
                time.tzset()
        self._replaced_variables.clear()

    def restore_after_program(self) -> None:
        self._restore_signals()
        self.restore_descriptors()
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

    def _changed_variables(self) -> dict[bytes, bytes | None]:
        """With their clean values."""
        return {name: was for name, was in self._replaced_variables.items() if os.environb.get(name) != was}

    def _restore_signals(self) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0)
        if self._replaced_handlers:
            for timer in _TIMERS:
                signal.setitimer(timer, 0)
            for number, handler in list(self._replaced_handlers.items()):
                if handler is not None:
                    signal.signal(number, handler)
            self._replaced_handlers.clear()
        signal.pthread_sigmask(signal.SIG_SETMASK, ())

    def restore_descriptors(self) -> None:
        self.flush()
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

    def _root_logging(self) -> _RootLogging:
        root, ours = logging.root, self._log_handler
        return _RootLogging(
            root.handlers[:],
            root.level,
            root.manager.disable,
            root.filters[:],
            ours.filters[:],
            ours.level,
            ours.formatter,
        )

    def _restore_logging(self) -> None:
        root, ours, clean = logging.root, self._log_handler, self._logging
        if root.handlers != clean.handlers:
            _set_handlers(root, clean.handlers)
        if root.level != clean.level or root.manager.disable != clean.disable:
            root.setLevel(clean.level)
            logging.disable(clean.disable)
        root.filters, ours.filters = clean.filters[:], clean.our_filters[:]
        ours.level, ours.formatter, ours.stream = clean.our_level, clean.our_formatter, self._stderr
        for name, logger in root.manager.loggerDict.items():
            if isinstance(logger, logging.Logger):
                # dictConfig() disables every logger that it does not name.
                logger.disabled = name in self._disabled
                if logger.handlers and logger.handlers != (kept := self._named_handlers.get(name, [])):
                    _set_handlers(logger, kept)
                    logger.propagate = logger.propagate or not kept


def _process_limits() -> tuple[object, ...]:
    return *map(resource.getrlimit, _LIMITS), os.getpriority(os.PRIO_PROCESS, 0), os.geteuid()


def _identity(file: str | int) -> tuple[int, int] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _loggers() -> list[tuple[str, logging.Logger]]:
    named = list(logging.root.manager.loggerDict.items())
    return [(name, logger) for name, logger in named if isinstance(logger, logging.Logger)]


def _set_handlers(logger: logging.Logger, handlers: list[logging.Handler]) -> None:
    for handler in logger.handlers:
        with suppress(Exception):
            handler.flush()
    logger.handlers = handlers[:]


def _line_buffered(descriptor: int, errors: str) -> io.TextIOWrapper:
    return open(descriptor, "w", buffering=1, encoding="utf-8", errors=errors, closefd=False)
