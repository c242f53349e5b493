"""Try the transports at once, without the outbox."""

from collections.abc import Sequence
from contextlib import closing

from msgspec import structs

from nightrun.delivery.contacts import addresses, envelope_for
from nightrun.delivery.mail import Mailer
from nightrun.delivery.outgoing import NotDelivered, Outgoing
from nightrun.delivery.transports import Transports
from nightrun.home import Home
from nightrun.model.delivery_settings import unreachable
from nightrun.model.errors import refuse_all
from nightrun.store.results.outbox import new_token


def check_mail(home: Home) -> str | None:
    """Connect and log in, and give what went wrong."""
    with closing(Mailer(home)) as mailer:
        try:
            mailer.connect()
        except NotDelivered as error:
            return str(error)
    return None


def send_test(home: Home, to: Sequence[str] = ()) -> list[tuple[str, str | None]]:
    """Give each destination with what went wrong. By default they are those that alerts go to."""
    settings = home.settings
    refuse_all([cause for name in to if (cause := unreachable(name, settings.mail, settings.contacts))])
    names = to or settings.alerts.default or list(settings.contacts)
    outcomes: list[tuple[str, str | None]] = []
    with closing(Transports(home)) as transports:
        for address in addresses(settings, names or ([settings.mail.sender] if settings.mail else [])):
            envelope = structs.replace(envelope_for(address), subject="[nightrun] A test")
            try:
                transports.send(
                    Outgoing(envelope, new_token(), "Alerts can reach you.\n", facts={"topic": "test"})
                )
            except NotDelivered as error:
                outcomes.append((envelope.destination, str(error)))
            else:
                outcomes.append((envelope.destination, None))
    return outcomes
