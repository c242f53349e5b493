"""connect(): the local or the remote client, by what the caller names."""

import os

from nightrun.client.local import Client
from nightrun.model.errors import BadInput
from nightrun.operations.call import open_call


def connect(
    where: str | os.PathLike[str] | None = None,
    *,
    token: str | None = None,
    ca_file: str | os.PathLike[str] | None = None,
) -> Client:
    """Connect to a home, a database URL, or a server's URL.

    By default: $NIGHTRUN_URL, $NIGHTRUN_HOME, or the nearest home upward. A server needs a `token`, by default
    $NIGHTRUN_TOKEN. `ca_file`, by default $NIGHTRUN_CA_FILE, holds the certificates to trust for it.
    """
    is_url = isinstance(where, str) and where.lower().startswith(("http://", "https://"))
    if url := os.environ.get("NIGHTRUN_URL") if where is None else is_url and str(where):
        from nightrun.client.remote import RemoteClient

        return RemoteClient(url, token, ca_file)
    if token is not None or ca_file is not None:
        raise BadInput(
            "A token or a CA file goes with a server's URL, such as https://batch.example.com:8432."
        )
    return Client(open_call(where))
