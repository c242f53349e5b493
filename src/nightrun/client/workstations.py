"""Reach a workstation of nightrun.toml, and keep its token out of every message."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from nightrun.home import Home
from nightrun.model.errors import NightrunError
from nightrun.operations.workstations import token_of, workstation_of
from nightrun.rules.masking import Secrets

if TYPE_CHECKING:
    from nightrun.client.local import Client


class WorkstationConnection:
    """The connection to another system. After an error it connects anew, so a token file may be put right."""

    def __init__(self, home: Home, name: str, *, fail_fast: bool = False) -> None:
        """With `fail_fast` it gives up soon, for a caller that tries again by itself."""
        self._home, self._name, self._fail_fast = home, name, fail_fast
        self._client: Client | None = None
        self._token = ""

    @contextmanager
    def client(self) -> Iterator["Client"]:
        from nightrun.client.remote import RemoteClient

        workstation = workstation_of(self._home, self._name)
        try:
            if not self._client:
                self._token = token_of(self._home, self._name)
                ca_file = workstation.ca_file and self._home.path / workstation.ca_file
                self._client = RemoteClient(
                    workstation.url or "", self._token, ca_file, fail_fast=self._fail_fast
                )
            yield self._client
        except NightrunError as error:
            self.close()
            cause = Secrets([self._token]).mask_text(str(error)) if self._token else str(error)
            raise type(error)(f"Workstation {self._name}: {cause}") from None

    def close(self) -> None:
        client, self._client = self._client, None
        if client:
            client.close()
