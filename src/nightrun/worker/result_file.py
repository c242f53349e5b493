"""The file in which an external step leaves its result."""

import os
import stat
from contextlib import suppress

from nightrun.model.errors import BadInput
from nightrun.rules.result_text import NOT_A_FILE
from nightrun.worker.environment import Account

_NAME = "result"


class ResultFile:
    """In a private folder, so that it stays private when the step puts another in its place, as `sed -i` does."""

    def __init__(self, account: Account | None) -> None:
        self._account = account
        self._folder = _new_folder(account)
        self.path = os.path.join(self._folder, _NAME)
        # Held open, so that it is this folder that is read, whatever the step makes of its name.
        self._descriptor = os.open(self._folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)

    def create(self) -> None:
        with open(self.path, "xb", buffering=0) as file:
            os.fchmod(file.fileno(), 0o600)
            if self._account:
                for descriptor in (file.fileno(), self._descriptor):
                    os.fchown(descriptor, self._account.user, self._account.group)

    def read(self, most: int) -> bytes:
        try:  # without blocking, as it would on a named pipe
            descriptor = os.open(_NAME, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=self._descriptor)
        except FileNotFoundError:
            return b""
        except OSError:
            raise BadInput(NOT_A_FILE) from None
        try:
            status = os.fstat(descriptor)
            # By a hard link, another user could have us read what that user cannot.
            if not stat.S_ISREG(status.st_mode) or (self._account and status.st_uid != self._account.user):
                raise BadInput(NOT_A_FILE)
            with open(descriptor, "rb", closefd=False) as file:
                return file.read(min(status.st_size, most))
        finally:
            os.close(descriptor)

    def remove(self) -> None:
        with suppress(OSError):
            os.unlink(_NAME, dir_fd=self._descriptor)
        os.close(self._descriptor)
        try:
            os.rmdir(self._folder)
        except OSError:  # the step has left more there
            import shutil

            shutil.rmtree(self._folder, ignore_errors=True)


def _new_folder(account: Account | None) -> str:
    """Without `tempfile`, which a plain command would have to import."""
    name = f"nightrun-result-{os.urandom(8).hex()}"
    # Another user may be unable to enter our $TMPDIR.
    places = ["/tmp" if account else os.environ.get("TMPDIR") or "/tmp", "/tmp", "/var/tmp", os.curdir]
    while True:
        try:
            folder = os.path.abspath(os.path.join(places.pop(0), name))
            os.mkdir(folder, 0o700)
        except OSError:
            if not places:
                raise
        else:
            return folder
