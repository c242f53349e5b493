"""Bodies: read a request's within the limits on its size and depth, and offer an answer's as a file."""

import asyncio
from typing import Any
from urllib.parse import quote

import msgspec
from starlette.requests import ClientDisconnect, Request

from nightrun.model import limits
from nightrun.model.errors import BadInput
from nightrun.web.errors import TooLarge
from nightrun.web.gateway import Gateway, Identify, actor_of

_SMALL = 16 * limits.KIB  # the server has taken so much in anyway
_SECONDS = 120


async def read_body(gateway: Gateway, request: Request, limit: int, identify: Identify = actor_of) -> bytes:
    """Nothing of any size is read, or refused for its size, before the sender is known."""
    declared = request.headers.get("content-length")
    if declared is None or int(declared) > _SMALL:
        await gateway.admit(request, identify)
    size, parts = int(declared or 0), bytearray()
    try:
        async with asyncio.timeout(_SECONDS):
            more = size <= limit
            while more and len(parts) <= limit:
                message = await request.receive()
                if message["type"] == "http.disconnect":
                    raise ClientDisconnect
                parts += message.get("body", b"")
                more = message.get("more_body", False)
    except (TimeoutError, ClientDisconnect):
        raise BadInput(f"The body did not arrive whole within {_SECONDS} s.") from None
    if max(size, len(parts)) > limit:
        most = f"{limit // limits.MIB} MiB" if limit >= limits.MIB else f"{limit // limits.KIB} KiB"
        raise TooLarge(f"The body is larger than the limit of {most}. Send less at once.")
    return bytes(parts)


def decode_body(body: bytes) -> Any:
    too_deep = f"The body is nested more than {limits.NESTING} levels deep."
    try:
        value = msgspec.json.decode(body or b"{}")
    except RecursionError:
        raise BadInput(too_deep) from None
    except ValueError as error:
        raise BadInput(f"The body is not valid JSON in UTF-8: {error}.") from None
    if body.count(b"[") + body.count(b"{") > limits.NESTING and _depth(value) > limits.NESTING:
        raise BadInput(too_deep)
    return value


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [each for each in level if type(each) in (list, dict)]:
        depth += 1
        level = [item for each in level for item in (each.values() if type(each) is dict else each)]
    return depth


def saved_as(name: str) -> dict[str, str]:
    """The headers of a download. `curl -OJ` reads only the plain form."""
    quoted = quote(name, safe="")
    form = f'filename="{name}"' if quoted == name else f"filename*=UTF-8''{quoted}"
    return {"content-disposition": f"attachment; {form}"}
