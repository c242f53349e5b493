"""Serve the app with uvicorn: TLS, trusted proxies, and a limit on what comes before a token."""

import asyncio
import gc
import logging
import os
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress

import uvicorn
from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from nightrun.home import Home
from nightrun.instance.log import server_log
from nightrun.instance.web_process import CANNOT_START, LAST_CALLERS_SECONDS
from nightrun.model import limits
from nightrun.model.errors import BadInput, NightrunError
from nightrun.operations.call import Call
from nightrun.operations.users.authentication import setup_secret
from nightrun.store.database import Database
from nightrun.store.opening import open_home
from nightrun.web.app import create_app
from nightrun.web.errors import error_response

log = logging.getLogger("nightrun")

_SETUP_FILE = "first-admin"  # in the state folder
_HEAD_SECONDS = 30
_LONG_HEAD = f"The URL and headers are longer than {limits.HEAD_BYTES:,} bytes."
_DATABASE_TIMEOUT = 20  # for the database; a caller hears of an outage before a proxy gives up


class _Protocol(HttpToolsProtocol):
    """uvicorn's own takes a request's head at any size and any pace, from anybody.

    It also drops the body of a request that offers an upgrade, as `curl --http2` and Java's client do.
    """

    _head_bytes: int | None = 0  # None while a body is being read
    _deadline: asyncio.TimerHandle | None = None
    _is_leaving = False

    def shutdown(self) -> None:
        """uvicorn's own hangs up at once, on a request that may be on its way."""
        self._is_leaving = True

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect_head()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_expecting()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        is_all_head, cycle = self._head_bytes is not None, self.cycle
        self._unset_keepalive_if_required()
        self._parse(bytes(data))
        if is_all_head and self.cycle is cycle and self._head_bytes is not None:
            self._head_bytes += len(data)
            self._expect_head()
            if self._head_bytes > limits.HEAD_BYTES and not self.transport.is_closing():
                self.send_400_response(_LONG_HEAD)

    def _parse(self, data: bytes) -> None:
        while data:
            try:
                self.parser.feed_data(data)
                return
            except HttpParserUpgrade as offer:
                data = self._head_without_upgrade() + data[offer.args[0] :]
                self.parser = HttpRequestParser(self)
            except HttpParserError as error:
                self.send_400_response(_refusal(error.__context__ or error))
                return

    def _head_without_upgrade(self) -> bytes:
        first = b"%s %s HTTP/%s" % (
            self.parser.get_method(),
            self.url,
            self.parser.get_http_version().encode(),
        )
        kept = (b"%s: %s" % each for each in self.headers if each[0] != b"upgrade")
        return b"\r\n".join([first, *kept, b"", b""])

    def on_headers_complete(self) -> None:
        if len(self.url) + sum(len(name) + len(value) for name, value in self.headers) > limits.HEAD_BYTES:
            raise BadInput(_LONG_HEAD)
        if self.parser.should_upgrade():
            if self.parser.get_method() == b"CONNECT":  # an upgrade, whatever its headers
                raise BadInput("nightrun is not a proxy.")
            return  # it is parsed again, without the offer
        self._head_bytes = None
        self._stop_expecting()
        super().on_headers_complete()
        if self._is_leaving:
            self.cycle.keep_alive = False

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            self._head_bytes = 0
            super().on_message_complete()

    def send_400_response(self, msg: str) -> None:
        answer = error_response(BadInput(msg))
        headers = [b"%s: %s\r\n" % each for each in (*answer.raw_headers, (b"connection", b"close"))]
        self.transport.write(b"".join([STATUS_LINE[400], *headers, b"\r\n", answer.body]))
        self.transport.close()

    def _expect_head(self) -> None:
        self._deadline = self._deadline or self.loop.call_later(_HEAD_SECONDS, self.transport.close)

    def _stop_expecting(self) -> None:
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None


def _refusal(cause: BaseException) -> str:
    """The parser passes on whatever a callback has raised, also what is not meant for a caller."""
    if isinstance(cause, HttpParserError):
        return f"This is not valid HTTP: {cause}."
    return str(cause) if isinstance(cause, BadInput) else "This is not valid HTTP."


def make_server(database: Database, home: Home) -> uvicorn.Server:
    web, tls = home.settings.web, _tls(home)
    config = uvicorn.Config(
        create_app(database, home),
        http=_Protocol,
        ws="none",
        lifespan="off",
        log_config=None,
        log_level=logging.CRITICAL,  # the app logs its own faults, and callers' are not the log's business
        access_log=False,
        server_header=False,
        proxy_headers=bool(web.proxies),
        forwarded_allow_ips=web.proxies,
        timeout_graceful_shutdown=LAST_CALLERS_SECONDS,
        ssl_context_factory=(lambda *_: tls) if tls else None,
    )
    return uvicorn.Server(config)


def serve(home: Home, listener: socket.socket, started: Callable[[str], None]) -> int:
    """Gives the exit code. `started` is told why it cannot start, or nothing once it has."""
    with server_log(form=home.settings.log_format):
        try:
            database = open_home(home, timeout=_DATABASE_TIMEOUT)
            server = make_server(database, home)
            _offer_setup(database, home, listener)
        except NightrunError as error:
            log.error("The HTTP API cannot start, but jobs run all the same. %s", error)
            started(str(error))
            return CANNOT_START if isinstance(error, BadInput) else 1
        started("")
        gc.freeze()
        with suppress(KeyboardInterrupt):
            server.run([listener])
    return 0


def _offer_setup(database: Database, home: Home, listener: socket.socket) -> None:
    """The link goes into a file, since more people read a log than may be admin."""
    file, web = home.state / _SETUP_FILE, home.settings.web
    with suppress(OSError):
        file.unlink()
    if not (secret := setup_secret(Call(database, home))):
        return
    address = (web.url or web.address(*listener.getsockname()[:2])).rstrip("/")
    try:
        home.make_state()
        with open(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as written:
            print(f"{address}/setup?secret={secret}", file=written)
    except (OSError, NightrunError):
        log.info("To create the monitor's admin: nightrun user add NAME --role admin")
    else:
        log.info("To create the monitor's admin, open the link in %s", file)


def _tls(home: Home) -> ssl.SSLContext | None:
    web = home.settings.web
    if not web.certificate:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    files = [home.path / name for name in (web.certificate, web.key) if name]
    try:
        context.load_cert_chain(files[0], files[-1], password="")  # or OpenSSL would ask on the terminal
    except (OSError, ValueError) as error:
        raise BadInput(
            f"web.certificate: {' and '.join(map(str, files))} cannot be used: {error}. "
            "Give a certificate and its key as PEM files without a password, then start the instance again."
        ) from None
    return context
