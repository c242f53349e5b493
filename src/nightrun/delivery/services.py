"""Send an alert to a chat, push or incident service, through apprise."""

import re
import sys
from copy import copy
from typing import Any
from urllib.parse import quote

import apprise
import requests
from apprise import NotifyFormat, NotifyType, OverflowMode
from apprise.conversion import convert_between
from apprise.plugins import N_MGR, url_to_dict

from nightrun.delivery import service_answers
from nightrun.delivery.outgoing import NotDelivered, Outgoing
from nightrun.delivery.shortening import shorten

_plugins: Any = N_MGR
_parse: Any = url_to_dict
_convert: Any = convert_between
# What the plugins call the key by which a service knows an incident again.
_INCIDENT_KEYS = ("dedup", "external_id", "thirdparty", "alias", "entity_id")
# Their plugins close only what the same process has opened, so nightrun closes by the alias.
_CLOSED_BY_ALIAS = {"NotifyOpsgenie": "OPSGENIE_API_LOOKUP", "NotifyJira": "JIRA_API_LOOKUP"}
# They read Markdown in what apprise sends them as plain text.
_READS_MARKDOWN = re.compile("Notify(Discord|Guilded|Fluxer|Revolt|Mattermost|Zulip)")
_MARKUP = re.compile(r"(?<![^\W_])@(?=\S)|@(?=everyone|here)|<(?=\S)|`(?=``)")
_ZERO_WIDTH_SPACE = "\u200b"
# Discord hands out more forms of its URL than apprise knows.
_DISCORD = re.compile(r"^https://(?:\w+\.)?discord(?:app)?\.com/api(?:/v\d+)?/webhooks/", re.IGNORECASE)


def knows(url: str) -> bool:
    return _arguments(url) is not None


def notify(url: str, outgoing: Outgoing) -> None:
    arguments, envelope = _arguments(url), outgoing.envelope
    if arguments is None:
        raise NotDelivered("apprise does not understand the URL.", final=True)
    plugin = _plugins[arguments["schema"]]
    key = _incident_key(plugin)
    if key is None:
        kind = NotifyType.SUCCESS if envelope.topic in ("finished", "recovered") else NotifyType.FAILURE
        _send(arguments, kind, outgoing)
        return
    # Each alert of a list is an incident of its own there, or it could not be resolved.
    separate = [
        Outgoing(each, f"{outgoing.token}-{place}", each.body) for place, each in enumerate(envelope.listed)
    ]
    kinds = {"recovered": NotifyType.SUCCESS, "finished": NotifyType.INFO}
    accepted: list[str] = []
    for each in separate or [outgoing]:
        if each.token in envelope.accepted:
            continue
        own = {key: each.envelope.incident or each.token} | ({"action": "map"} if _maps(plugin) else {})
        try:
            _send(
                arguments | {name: arguments.get(name) or value for name, value in own.items()},
                kinds.get(each.envelope.topic or "", NotifyType.FAILURE),
                each,
            )
        except NotDelivered as error:
            error.accepted = accepted
            raise
        accepted.append(each.token)


def _arguments(url: str) -> dict[str, Any] | None:
    if _DISCORD.match(url):
        url = _DISCORD.sub("https://discord.com/api/webhooks/", url).replace("thread_id=", "thread=")
    arguments: dict[str, Any] | None = _parse(url)
    return arguments


def _maps(plugin: Any) -> bool:
    """Whether it can open an incident for a failure, and resolve it for a success."""
    return "map" in plugin.template_args.get("action", {}).get("values", ())


def _incident_key(plugin: Any) -> str | None:
    if not (_maps(plugin) or plugin.__name__ == "NotifyAmonit"):
        return None
    known = plugin.template_args | plugin.template_tokens
    return next((key for key in _INCIDENT_KEYS if key in known and "alias_of" not in known[key]), None)


def _send(arguments: dict[str, Any], kind: NotifyType, outgoing: Outgoing) -> None:
    service: Any = apprise.Apprise.instantiate(dict(arguments))
    if service is None:
        raise NotDelivered("apprise does not understand the URL.", final=True)
    message = _message(service, outgoing)
    addresses = _CLOSED_BY_ALIAS.get(type(service).__name__)
    with service_answers.watch(str(service.service_name)) as failures:
        if addresses and service.action == "map" and service.mapping[kind] == "close":
            alerts = getattr(sys.modules[type(service).__module__], addresses)[service.region_name]
            close = f"{alerts}/{quote(service.alias, safe='')}/close"
            is_sent = _close(service, close, message["body"])
        else:
            # Truncating is left to do only for the title.
            overflow = OverflowMode.SPLIT if _splits(service) else OverflowMode.TRUNCATE
            is_sent = service.notify(**message, notify_type=kind, overflow=overflow)
    if not is_sent:
        raise failures[-1] if failures else NotDelivered(f"apprise could not notify {service.service_name}.")


def _close(service: Any, url: str, note: str) -> bool:
    try:
        answer = requests.post(
            url,
            params={"identifierType": "alias"},
            json={"note": note},
            headers={"Authorization": f"GenieKey {service.apikey}"},
            verify=service.verify_certificate,
            timeout=service.request_timeout,
        )
    except requests.RequestException:  # `watch` has noted the cause
        return False
    return answer.ok


def _count_pieces(service: Any, message: dict[str, str]) -> int:
    """Only apprise knows what the title, the escaping and the service's way of counting add. Nothing is sent."""
    pieces = []

    def note(**piece: object) -> bool:
        pieces.append(piece)
        return True

    counting = copy(service)
    for sender in ("send", *(f"send_{form.value}" for form in NotifyFormat)):
        setattr(counting, sender, note)
    counting.notify(**message, overflow=OverflowMode.SPLIT)
    return len(pieces)


def _splits(service: Any) -> bool:
    return bool(service.overflow_mode == OverflowMode.SPLIT)


def _message(service: Any, outgoing: Outgoing) -> dict[str, str]:
    """A title and a body that fit into one message, and in which a log's mentions and markup stay text."""
    name, link = type(service).__name__, (outgoing.facts or {}).get("url") or ""
    reads_markdown = bool(_READS_MARKDOWN.fullmatch(name))
    form = service.resolve_format(NotifyFormat.TEXT)
    is_fenced = reads_markdown and form == NotifyFormat.TEXT
    title, text = outgoing.subject, outgoing.body.rstrip().removesuffix(link).rstrip()
    if reads_markdown or service.notify_format != NotifyFormat.TEXT:
        title, text = (_MARKUP.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", each) for each in (title, text))
    if is_fenced and name != "NotifyZulip":  # only there is the title no part of the Markdown
        title = ""

    def whole(text: str) -> dict[str, str]:
        heading, given, parts = title, NotifyFormat.TEXT, [f"```\n{text}\n```" if is_fenced else text, link]
        if form == NotifyFormat.MARKDOWN:  # left to apprise, the link would be escaped with the rest
            parts = [_convert(given, form, text), link and f"[{link}]({link})"]
            heading, given = title if service.title_maxlen > 0 else _convert(given, form, title), form
        body = "\n\n".join(filter(None, parts))
        body = " ".join(body.split()) if service.body_max_line_count else body
        return {"title": heading, "body": body, "body_format": given}

    def fits(text: str) -> bool:
        return _count_pieces(service, whole(text)) == 1

    if _splits(service) or fits(text):
        return whole(text)
    headline, _, rest = text.partition("\n\n")
    if rest and title.endswith(headline.removesuffix(".")):
        text = rest
    if not fits("..."):  # a long name in a text message would leave no room for the link
        title = ""
    return whole(shorten(text, fits))
