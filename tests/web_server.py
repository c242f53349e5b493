"""The HTTP API in a thread of the test's own process, on a free port."""

import socket
import threading
from contextlib import ExitStack

import httpx

import nightrun
from nightrun.model.user import UserRecord
from nightrun.operations.users.authentication import issue
from nightrun.store.administration import users
from nightrun.web.server import make_server


def token_for(database, name="ada", role="admin"):
    with database.transaction("write") as tx:
        users.save(tx, UserRecord(name=name, role=role))
        return issue(tx, name, "token", None)[1]


class WebServer:
    def __init__(self, database, home):
        self._server, self._clients = make_server(database, home), ExitStack()
        listener = socket.create_server(("127.0.0.1", 0))
        self.port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.token = token_for(database)
        threading.Thread(target=self._server.run, args=([listener],), daemon=True).start()

    def connect(self, token=None):
        return self._clients.enter_context(nightrun.connect(self.url, token=token or self.token))

    def http(self, token=None):
        """Plain HTTP, with paths counted from /api/v1."""
        headers = {"authorization": f"Bearer {token or self.token}"}
        options = {"timeout": 60, "trust_env": False, "verify": False}
        return self._clients.enter_context(
            httpx.Client(base_url=f"{self.url}/api/v1", headers=headers, **options)
        )

    def close(self):
        self._clients.close()
        self._server.should_exit = True
