"""Alerts by webhook and by apprise. A URL may hold a token, so no message quotes it."""

import hmac
import time

from msgspec import json

from nightrun.delivery.outgoing import TIMEOUT_SECONDS, NotDelivered, Outgoing, reveal
from nightrun.home import Home
from nightrun.model.delivery_settings import Endpoint, is_mailbox

_TRY_LATER = (408, 425, 429)


def send(home: Home, outgoing: Outgoing) -> None:
    name, index = outgoing.envelope.contact or "", outgoing.envelope.entry
    entry = next(iter(home.settings.contacts.get(name, [])[index:]), None)
    if entry is None or is_mailbox(entry):
        raise NotDelivered(f"Contact {name!r} no longer has a URL in place {index + 1}.", final=True)
    place, endpoint = f"contact {name!r}", Endpoint(url=entry) if isinstance(entry, str) else entry
    url = reveal(place, endpoint.url, home.path)
    if url.lower().startswith(("http://", "https://")):
        _post(url, reveal(place, endpoint.secret or "", home.path), outgoing)
    else:
        _apprise(url, outgoing)


def _post(url: str, secret: str, outgoing: Outgoing) -> None:
    import httpx

    body = json.encode(
        {"id": outgoing.token, **(outgoing.facts or {}), "subject": outgoing.subject, "text": outgoing.body}
    )
    headers = {"content-type": "application/json", "nightrun-timestamp": str(int(time.time()))}
    if secret:
        signed = f"{headers['nightrun-timestamp']}.".encode() + body
        digest = hmac.digest(secret.encode(errors="surrogateescape"), signed, "sha256")
        headers["nightrun-signature"] = f"sha256={digest.hex()}"
    try:
        with httpx.stream("POST", url, content=body, headers=headers, timeout=TIMEOUT_SECONDS) as answer:
            status = answer.status_code
    except httpx.InvalidURL:
        raise NotDelivered("The webhook's URL is malformed.", final=True) from None
    except httpx.HTTPError as error:
        cause = str(error) if isinstance(error, httpx.NetworkError) else type(error).__name__
        raise NotDelivered(f"The webhook cannot be reached: {cause}") from None
    if status >= 300:
        raise NotDelivered(f"The webhook answered {status}.", final=status < 500 and status not in _TRY_LATER)


def _apprise(url: str, outgoing: Outgoing) -> None:
    import apprise

    services = apprise.Apprise()
    if not services.add(url):
        raise NotDelivered("apprise does not understand the URL.", final=True)
    kinds = apprise.NotifyType
    kind = kinds.SUCCESS if outgoing.envelope.topic in ("finished", "recovered") else kinds.FAILURE
    if not services.notify(outgoing.body, outgoing.subject, kind, body_format=apprise.NotifyFormat.TEXT):
        raise NotDelivered(f"apprise could not notify the {url.partition(':')[0]} service.")
