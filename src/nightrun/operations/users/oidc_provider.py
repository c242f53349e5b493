"""Ask an OpenID Connect provider who somebody is: the code flow, with PKCE and a nonce.

Nothing is kept between requests, so any instance can finish a login, and a provider's new keys count at once.
"""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from nightrun.model.errors import BadInput, NightrunError
from nightrun.model.oidc import Oidc
from nightrun.model.values import clean_text
from nightrun.secrets.values import read_secret

_TIMEOUT = 10
# Half of the threads that answer pages, so that a provider that hangs keeps no local user waiting.
_calls = threading.BoundedSemaphore(8)


class ProviderError(NightrunError):
    """The provider cannot be asked, or its answer cannot be believed."""


class Challenge(NamedTuple):
    """Random values that tie the provider's answer to the browser that asked."""

    state: str
    nonce: str
    code_verifier: str


class Person(NamedTuple):
    subject: str
    name: str  # may be empty, and is no proof of who they are
    groups: list[str]


def callback_url(web_url: str | None) -> str:
    return f"{(web_url or '').rstrip('/')}/login/oidc/callback"


def client_secret(oidc: Oidc, home: Path) -> str:
    secret = oidc.secret
    return secret if isinstance(secret, str) else read_secret("web.oidc.secret", secret, home)


def login_url(oidc: Oidc, home: Path, callback: str, challenge: Challenge) -> str:
    with _client(oidc, home) as client:
        return str(client.create_authorization_url(callback, **challenge._asdict())["url"])


def identify(oidc: Oidc, home: Path, callback: str, challenge: Challenge, code: str) -> Person:
    with _client(oidc, home) as client:
        token = client.fetch_access_token(callback, code=code, code_verifier=challenge.code_verifier)
        expected = {"iss": oidc.issuer, "aud": oidc.client, "nonce": challenge.nonce}
        options = {name: {"essential": True, "value": value} for name, value in expected.items()}
        claims = client.parse_id_token(token, challenge.nonce, claims_options=options)
        if not claims or not _is_subject(claims["sub"]):
            raise ValueError("it gave no ID token with a subject")
        is_whole = all(_claim(claims, name) is not None for name in (oidc.name_claim, oidc.groups_claim))
        if not is_whole and client.server_metadata.get("userinfo_endpoint"):
            more = client.userinfo(token=token)
            if more.get("sub") != claims["sub"]:
                raise ValueError("its user info is about another subject than its ID token")
            claims = {**more, **claims}
    name, groups = _claim(claims, oidc.name_claim), _claim(claims, oidc.groups_claim)
    listed = groups if isinstance(groups, list) else [groups]
    return Person(
        claims["sub"],
        name if isinstance(name, str) else "",
        [each for each in listed if isinstance(each, str)],
    )


def check(oidc: Oidc, home: Path) -> None:
    """Raises ProviderError unless the provider tells its addresses and keys."""
    with _client(oidc, home) as client:
        client.fetch_jwk_set()


def _is_subject(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) <= 255 and value.isprintable()


def _claim(claims: Mapping[str, Any], name: str) -> Any:
    """Dots lead into a claim, unless they are part of its name, as in a URL."""
    if name in claims:
        return claims[name]
    outer, _, rest = name.partition(".")
    return _claim(claims[outer], rest) if isinstance(claims.get(outer), dict) else None


@contextmanager
def _client(oidc: Oidc, home: Path) -> Iterator[Any]:
    try:
        secret = client_secret(oidc, home)
        from nightrun.operations.users.oidc_client import discover
    except BadInput as error:
        raise ProviderError(str(error)) from None
    except ImportError:
        raise ProviderError("Single sign-on needs an extra package: pip install 'authlib<2'") from None
    if not _calls.acquire(blocking=False):
        raise ProviderError(f"Too many logins are waiting for {oidc.issuer}.")
    try:
        yield discover(oidc, secret, home, _TIMEOUT)
    except Exception as error:  # an answer of the wrong shape fails in the library in any way
        cause = clean_text((str(error) or type(error).__name__).replace(secret, "***"), 500).rstrip(".")
        raise ProviderError(f"{oidc.issuer}: {cause}. Check the provider and [web.oidc].") from None
    finally:
        _calls.release()
