"""The process that sends. An instance starts it when something is due, and it ends when nothing is.

A process of its own, because making a PDF would take the interpreter from the dispatcher, and its memory too.
"""

import logging
import os
import select
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from msgspec import json

from nightrun.delivery.sending import Sending, log
from nightrun.home import Home
from nightrun.model.errors import Unavailable
from nightrun.model.outbox import SENDING_LANES, Lane
from nightrun.model.settings import Settings
from nightrun.store.database import Database
from nightrun.store.opening import open_home
from nightrun.store.results import outbox

_LOOK_SECONDS = 0.25
_LINGER_SECONDS = 3
_LAST_SECONDS = 5  # for what is on its way when the instance stops or dies


class _Relay(logging.Handler):
    """The instance writes the server's log."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):
            os.write(1, json.encode([record.levelno, ascii(self.format(record))[1:-1]]) + b"\n")


def main() -> None:
    line = sys.stdin.buffer.readline()
    if not line.endswith(b"\n"):  # the instance has ended already
        return
    path, address, settings = json.decode(line, type=tuple[bytes, bytes, Settings])
    home = Home(Path(os.fsdecode(path)), settings)
    home.database = os.fsdecode(address)
    log.addHandler(_Relay())
    logging.getLogger().addHandler(logging.NullHandler())  # libraries would log their URLs
    with suppress(Unavailable):  # the instance reports that itself
        _serve(open_home(home), home)


def _serve(database: Database, home: Home) -> None:
    lanes = {lane: Sending(database, home, lane) for lane in SENDING_LANES}
    threads: dict[Lane, threading.Thread] = {}
    busy = renewed = time.monotonic()
    while time.monotonic() < busy + _LINGER_SECONDS:
        with suppress(Unavailable):
            with database.transaction("read") as tx:
                due = outbox.due_lanes(tx, SENDING_LANES)
            for lane in due:
                if lane not in threads or not threads[lane].is_alive():
                    threads[lane] = threading.Thread(target=_work, args=(lanes[lane],), daemon=True)
                    threads[lane].start()
            if time.monotonic() > renewed + lanes["mail"].claim_seconds / 3:
                for sending in lanes.values():
                    sending.renew()
                renewed = time.monotonic()
        if select.select([0], [], [], _LOOK_SECONDS)[0]:  # the end of the instance's pipe
            break
        if any(thread.is_alive() for thread in threads.values()):
            busy = time.monotonic()
    for sending in lanes.values():
        sending.stopping = True
    give_up = time.monotonic() + _LAST_SECONDS
    for thread in threads.values():
        thread.join(max(give_up - time.monotonic(), 0))


def _work(sending: Sending) -> None:
    with suppress(Unavailable):
        sending.work()


if __name__ == "__main__":
    main()
    os._exit(0)  # a lane may still wait for its server
