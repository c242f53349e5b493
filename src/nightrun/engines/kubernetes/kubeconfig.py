"""Where the API server is and who we are there, found as kubectl finds it."""

import base64
import os
from pathlib import Path
from typing import Any, NamedTuple

from yaml import CSafeLoader, YAMLError, load

from nightrun.model.errors import BadInput, did_you_mean

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_FILE_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")

Entry = dict[str, Any]


class Context(NamedTuple):
    """`cluster` and `user` have the keys of a kubeconfig file, with absolute paths."""

    cluster: Entry
    user: Entry
    namespace: str
    name: str | None = None  # a pod's service account has none


def find_context(kubeconfig: Path | None, name: str | None) -> Context:
    """From that file, else the files in $KUBECONFIG, else ~/.kube/config, else the pod's service account."""
    if kubeconfig:
        return _from_files([kubeconfig], name)
    places = os.environ.get("KUBECONFIG") or "~/.kube/config"
    files = [Path(os.path.expanduser(each)) for each in places.split(os.pathsep) if each]
    if present := [file for file in files if os.path.exists(file)]:
        return _from_files(present, name)
    if not name and os.environ.get("KUBERNETES_SERVICE_HOST") and (SERVICE_ACCOUNT / "token").exists():
        return _from_service_account()
    raise BadInput(
        f"There is no kubeconfig at {places}, and no service account of a pod. "
        "Name the file in the engine's setting 'kubeconfig'."
    )


def content(entry: Entry, key: str) -> bytes | None:
    """A certificate or key, which an entry holds itself or names as a file."""
    if data := entry.get(f"{key}-data"):
        return base64.b64decode(data)
    return Path(entry[key]).read_bytes() if entry.get(key) else None


def _from_service_account() -> Context:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    return Context(
        {"server": server, "certificate-authority": str(SERVICE_ACCOUNT / "ca.crt")},
        {"tokenFile": str(SERVICE_ACCOUNT / "token")},
        (SERVICE_ACCOUNT / "namespace").read_text().strip(),
    )


def _from_files(files: list[Path], name: str | None) -> Context:
    entries: dict[str, dict[str, Entry]] = {"context": {}, "cluster": {}, "user": {}}
    for file in files:  # the first to give a name wins
        try:
            config = load(file.read_bytes(), CSafeLoader) or {}
            name = name or config.get("current-context")
            for kind, named in entries.items():
                for each in config.get(f"{kind}s") or []:
                    named.setdefault(
                        str(each["name"]), _with_absolute_paths(each.get(kind) or {}, file.parent)
                    )
        except OSError as error:
            raise BadInput(f"Cannot read the kubeconfig {file}: {error.strerror}.") from None
        except (YAMLError, AttributeError, KeyError, TypeError, ValueError):
            # The parser's own message quotes the line, which may hold a token.
            raise BadInput(
                f"{file} is no kubeconfig. For the cause: kubectl config view --kubeconfig {file}"
            ) from None
    place = " and ".join(map(str, files))

    def entry(kind: str, wanted: object) -> Entry:
        if str(wanted) not in entries[kind]:
            raise BadInput(f"{place} has no {kind} '{wanted}'.{did_you_mean(str(wanted), entries[kind])}")
        return entries[kind][str(wanted)]

    if not name:
        raise BadInput(f"{place} has no current context. Name one in the engine's setting 'context'.")
    context = entry("context", name)
    cluster = entry("cluster", context.get("cluster"))
    if not str(cluster.get("server")).startswith(("https://", "http://")):
        raise BadInput(
            f"{place}: the cluster '{context['cluster']}' needs a 'server' that begins with https://."
        )
    user = entry("user", context["user"]) if context.get("user") else {}
    return Context(cluster, user, context.get("namespace") or "default", name)


def _with_absolute_paths(entry: Entry, folder: Path) -> Entry:
    entry = entry | {key: str(folder / entry[key]) for key in _FILE_KEYS if entry.get(key)}
    if entry.get("exec") and os.sep in entry["exec"]["command"]:
        entry["exec"]["command"] = str(folder / entry["exec"]["command"])
    return entry
