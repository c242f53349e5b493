"""From a request's credentials to the actor whom they stand for."""

from starlette.requests import Request

from nightrun.model.errors import Unauthenticated
from nightrun.model.user import Actor
from nightrun.operations.call import Call
from nightrun.operations.users.authentication import by_token


def actor_of(call: Call, request: Request) -> Actor:
    """It asks the database every time, so that a revoked token or a locked user stops at once."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise Unauthenticated(
            "Send a token, as 'Authorization: Bearer TOKEN'. To make one: nightrun token create USER"
        )
    return by_token(call, token.strip())
