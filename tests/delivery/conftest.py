import pytest
from mail_server import MailServer

from nightrun.delivery import incidents
from nightrun.delivery.sending import Sending
from nightrun.home import find_home
from nightrun.model.outbox import SENDING_LANES

PROGRAMS = """
import os

import nightrun


@nightrun.program
def slips(people: list[str], then_needs: str = ".", key: str = ""):
    for person in people:
        to = person if "@" in person else f"{person}@example.com"
        slip = f"pay of {person}".encode()
        nightrun.current().send(slip, name="slip.txt", to=to, subject="Your pay", key=key or person)
    print("all addressed")
    os.stat(then_needs)


@nightrun.program
def attach(name: str, size: int = 3):
    nightrun.current().attach(bytes(range(256)) * (size // 256) + b"x" * (size % 256), name)
    print(f"made {name}")


@nightrun.program
def say(text: str):
    nightrun.current().send(b"x", name="a.txt", to="bo@example.com", subject=text, body=text)
    print(text)
    raise SystemExit(os.path.exists("broken") and text or 0)
"""


class Post:
    """A system with a mail server, whose outbox the test works off by hand."""

    def __init__(self, system, server):
        self.system, self.server = system, server
        self._plain = (system.folder / "nightrun.toml").read_text()
        system.write("office.py", PROGRAMS)
        self.configure("")

    def configure(self, more, mail=None):
        self.system.write("nightrun.toml", self._plain + (mail or self.server.settings) + more)
        self.system.home.settings = find_home(self.system.folder).settings

    def run(self, job, params=None, **options):
        number = self.system.client.start(job, params, **options)
        self.system.settle()
        return number

    def deliver(self, **later):
        """What has arrived since the last time."""
        system, before = self.system, len(self.server.received)
        system.clock.advance(**later)
        while incidents.route(system.database, system.home.settings):
            pass
        incidents.follow_up(system.database, system.home.settings)
        for lane in SENDING_LANES:
            Sending(system.database, system.home, lane).work()
        return self.server.received[before:]

    def subjects(self, **later):
        return [each["Subject"].removeprefix("[nightrun] ") for each in self.deliver(**later)]

    def states(self, **wanted):
        return [str(each.status) for each in self.system.client.deliveries(**wanted)[::-1]]


@pytest.fixture
def post(system):
    with MailServer() as server:
        made = Post(system, server)
        system.start()
        yield made
