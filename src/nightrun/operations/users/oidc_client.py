"""Authlib's client, set up for one provider. Only a home with [web.oidc] imports this."""

from pathlib import Path
from typing import Any

from authlib.common.security import is_secure_transport
from authlib.integrations.base_client import BaseApp, FrameworkIntegration, OAuth2Mixin, OpenIDMixin
from authlib.integrations.requests_client import OAuth2Session

from nightrun.model.oidc import Oidc


class _Session(OAuth2Session):  # type: ignore[misc]
    def request(self, method: Any, url: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_secure_transport(url):
            raise ValueError(f"it names {url}, which has no TLS")
        kwargs["verify"] = self.verify  # or $REQUESTS_CA_BUNDLE would beat ca_file
        return super().request(method, url, *args, **kwargs)


class _Client(OAuth2Mixin, OpenIDMixin, BaseApp):  # type: ignore[misc]
    client_cls = _Session


def discover(oidc: Oidc, secret: str, home: Path, timeout: float) -> _Client:
    client = _Client(
        FrameworkIntegration("nightrun"),
        client_id=oidc.client,
        client_secret=secret,
        server_metadata_url=f"{oidc.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": " ".join(dict.fromkeys(["openid", *oidc.scopes])),
            "code_challenge_method": "S256",
            "default_timeout": timeout,
            "verify": str(home / oidc.ca_file) if oidc.ca_file else True,
        },
    )
    metadata = client.load_server_metadata()
    if metadata["issuer"] != oidc.issuer:
        raise ValueError(f"it calls itself {metadata['issuer']}, which `issuer` must match exactly")
    algorithms = metadata.get("id_token_signing_alg_values_supported") or []
    signing = [each for each in algorithms if each != "none"]
    metadata["id_token_signing_alg_values_supported"] = signing or ["RS256"]
    methods = metadata.get("token_endpoint_auth_methods_supported") or []
    if "client_secret_post" in methods and "client_secret_basic" not in methods:
        client.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"
    return client
