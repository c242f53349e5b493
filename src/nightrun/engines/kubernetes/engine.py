"""Starts, follows, stops and removes steps' pods."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any

from msgspec import Meta, Struct, json, structs

from nightrun.engines import Launch, Setup, State, Stuck
from nightrun.engines.kubernetes import manifests, room
from nightrun.engines.kubernetes.api import Api, Rejected
from nightrun.engines.kubernetes.log_reader import LogReader
from nightrun.engines.kubernetes.pod import GONE, MESSAGE_BYTES, Pod
from nightrun.engines.kubernetes.watch import PodWatch, Seen
from nightrun.model.errors import BadInput, Refused, Unavailable

RIGHTS = {
    "pods": ["create", "get", "list", "watch", "patch", "deletecollection"],
    "pods/log": ["get"],
    "secrets": ["create", "deletecollection"],
    "events": ["list"],
}

_LIVE_READERS, _LAST_READERS = 32, 8
_NAMES_AT_ONCE = 50
_OPENING_SECONDS = 1.0
_EVENT_SECONDS = 3.0
_ELSEWHERE = (
    "Its pod was seen in {there}, but this instance looks in {here}. Set the engine's 'context' and "
    "'namespace' to the first, and reload. If the pod is gone, kill the run."
)


class Settings(Struct, forbid_unknown_fields=True):
    namespace: Annotated[str, Meta(pattern=r"\A[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?\Z")] | None = None
    context: str | None = None
    kubeconfig: str | None = None
    pod_spec: dict[str, Any] = {}


class Kubernetes:
    outlives_instance = True
    result_bytes = MESSAGE_BYTES - 1  # a message of the full size may have been cut

    def __init__(self, setup: Setup) -> None:
        settings = setup.read(Settings)
        manifests.check_pod_spec(settings.pod_spec)
        self._setup, self._pod_spec = setup, settings.pod_spec
        kubeconfig = setup.home / os.path.expanduser(settings.kubeconfig) if settings.kubeconfig else None
        self._api = Api(kubeconfig, settings.context, settings.namespace)
        self._pods = PodWatch(self._api, setup.wake)
        self._readers: dict[str, LogReader] = {}
        self._opened: set[str] = set()
        self._gate_fault: str | None = None
        self._stopped: set[str] = set()
        self._warnings: dict[str, str] = {}
        self._warnings_due: float | None = None

    def check(self) -> None:
        rights = [(verb, resource) for resource, verbs in RIGHTS.items() for verb in verbs]
        if lacking := [f"{verb} {resource}" for verb, resource in rights if not self._may(verb, resource)]:
            raise Refused(
                f"In the namespace '{self._api.namespace}', Kubernetes does not let nightrun "
                f"{', '.join(lacking)}. Add that to its Role."
            )
        trial = Launch(name="nightrun-check", job="check", run=0, argv=["true"], image="check")
        self._create("pods", self._pod_of(trial), dryRun="All")

    def folder(self, name: str) -> str:
        return manifests.FOLDER

    def start(self, launch: Launch) -> None:
        """Only `follow` lets the pod through its gate, so after any failure here it surely has not started."""
        pod, secret = self._pod_of(launch), manifests.secret_of(launch)
        try:
            if secret and not self._create("secrets", secret):
                # An earlier try has left it, perhaps with another instance's values.
                self._delete("secrets", [launch.name])
                self._create("secrets", secret)
            if created := self._create("pods", pod):
                self._pods.add(created)
        except Unavailable as error:
            raise Refused(str(error)) from None

    def follow(self, cursors: Mapping[str, str]) -> Mapping[str, State]:
        """A cursor has two lines: where the pod was first seen, and the position in its log.

        The first stays, since a new login may lead elsewhere while the watch still tells of the former place.
        """
        seen = self._pods.look(cursors)
        here = self._api.place  # after the look, which may have logged in anew
        places = {name: cursor.partition("\n")[0] or here for name, cursor in cursors.items()}
        positions = {name: cursor.partition("\n")[2] for name, cursor in cursors.items()}
        elsewhere = {
            name: State(waiting=_ELSEWHERE.format(there=places[name], here=here))
            for name, each in seen.items()
            if each.end is GONE and places[name] != here and name not in self._stopped
        }
        states = self._follow({name: seen[name] for name in seen if name not in elsewhere}, positions)
        return elsewhere | {
            name: structs.replace(state, cursor=f"{places[name]}\n{state.cursor or positions[name]}")
            for name, state in states.items()
        }

    def _follow(self, seen: Mapping[str, Seen], cursors: Mapping[str, str]) -> dict[str, State]:
        self._opened &= cursors.keys()
        self._stopped &= cursors.keys()  # another instance may be the one that removes them
        for name, reader in list(self._readers.items()):
            if cursors.get(name) != reader.cursor:
                self._readers.pop(name).abandon()
        self._open_gates([name for name, each in seen.items() if each.pod.is_gated and not each.end])
        self._read_warnings(any(each.pod.is_being_created for each in seen.values()))
        states = {name: self._state(each, cursors[name]) for name, each in seen.items()}
        self._share_readers(_LIVE_READERS, [each for each in self._readers.values() if not each.is_last_read])
        self._share_readers(_LAST_READERS, [each for each in self._readers.values() if each.is_last_read])
        return states

    def stop(self, names: Sequence[str]) -> None:
        """A deadline that has passed ends a pod and keeps its log. But only a running pod notices it at once."""
        self._stopped.update(names)
        running = {name: seen.pod for name in names if not (seen := self._pods.find(name)).end}
        self._delete("pods", [name for name, pod in running.items() if not pod.has_begun])
        for name, pod in running.items():
            if pod.has_begun:
                self._patch(name, {"activeDeadlineSeconds": 1})

    def remove(self, names: Sequence[str]) -> None:
        self._delete("pods", names)
        self._delete("secrets", names)
        for name in self._readers.keys() & names:
            self._readers.pop(name).abandon()

    def close(self) -> None:
        self._pods.close()
        for reader in self._readers.values():
            reader.abandon()
        self._api.close()

    def _pod_of(self, launch: Launch) -> manifests.Manifest:
        return manifests.pod_of(launch, self._pod_spec, self._setup.kill_grace)

    def _state(self, seen: Seen, cursor: str) -> State:
        pod, end, name = seen.pod, seen.end, seen.pod.metadata.name
        if not (pod.has_begun or cursor or name in self._readers):
            return State(end=end) if end else self._waiting(pod)
        if name not in self._readers:
            tag = pod.metadata.annotations.get(manifests.TAG_ANNOTATION)
            self._readers[name] = LogReader(self._api, name, tag, cursor, self._setup.wake)
        reader, waiting = self._readers[name], None
        if end:
            reader.step_has_ended()
            if reader.fault and name in self._stopped:
                reader.give_up()
        if reader.fault and end:
            waiting = f"It has ended, and its log cannot be read yet. {reader.fault}"
        elif pod.metadata.deletion_timestamp and not end:
            waiting = f"Its pod is being deleted, and the node {pod.spec.node_name} has not yet ended it."
        spool, log, is_complete = reader.take()
        return State(
            spool=spool, log=log, cursor=reader.cursor, waiting=waiting, end=end if is_complete else None
        )

    def _waiting(self, pod: Pod) -> State:
        if others := [each.name for each in pod.spec.scheduling_gates if each.name != manifests.GATE]:
            return State(waiting=f"Its pod waits in a queue, at the scheduling gate {others[0]}.")
        if pod.is_gated:
            return State(waiting=self._gate_fault)
        warning = self._warnings.get(pod.metadata.name) if pod.is_being_created else None
        return State(waiting=f"Its pod has not started: {warning}", stuck=True) if warning else pod.waiting()

    def _share_readers(self, limit: int, readers: list[LogReader]) -> None:
        """More steps than threads take turns, so that connections and requests stay few."""
        now, free = time.monotonic(), limit - sum(each.is_reading for each in readers)
        due = [
            each for each in readers if not (each.is_reading or each.is_complete) and each.not_before <= now
        ]
        for reader in sorted(due, key=lambda each: each.not_before)[:free]:
            reader.read()
        for reader in readers:
            reader.others_wait = len(due) > free

    def _open_gates(self, names: list[str]) -> None:
        """A fault here must not keep the steps that run from being followed."""
        until, self._gate_fault = time.monotonic() + _OPENING_SECONDS, None
        for name in names:
            if name in self._opened or name in self._stopped:
                continue
            if time.monotonic() > until:
                self._setup.wake()
                break
            try:
                self._patch(name, {"schedulingGates": [{"name": manifests.GATE, "$patch": "delete"}]})
                self._opened.add(name)
            except Unavailable as error:
                self._gate_fault = str(error)

    def _read_warnings(self, are_needed: bool) -> None:
        now = time.monotonic()
        if not are_needed:
            self._warnings, self._warnings_due = {}, None
        elif self._warnings_due is None:
            self._warnings_due = now + _EVENT_SECONDS
        elif now >= self._warnings_due:
            self._warnings_due = now + _EVENT_SECONDS
            with suppress(Unavailable):  # the pod's own, vaguer cause will do
                answer = self._api.call("GET", "events", fieldSelector="type=Warning,involvedObject.kind=Pod")
                self._warnings = {
                    each["involvedObject"]["name"]: f"{each['reason']}: {each['message'].rstrip('.')}."
                    for each in json.decode(answer)["items"]
                    if each.get("reason") and each.get("message") and each["reason"] != "FailedScheduling"
                }

    def _may(self, verb: str, resource: str) -> bool:
        kind, _, part = resource.partition("/")
        asked = {"namespace": self._api.namespace, "verb": verb, "resource": kind, "subresource": part}
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        answer = self._api.call("POST", path, {"spec": {"resourceAttributes": asked}})
        return bool(json.decode(answer)["status"]["allowed"])

    def _create(self, kind: str, manifest: manifests.Manifest, **query: str) -> bytes | None:
        """None if an earlier try has made it."""
        try:
            return self._api.call("POST", kind, manifest, fieldValidation="Strict", **query)
        except Rejected as error:
            if error.reason == "AlreadyExists":
                return None
            if "exceeded quota" in str(error) or "unknown for quota" in str(error):
                # The quota is asked first, and may be full with this very pod.
                if kind == "pods" and not self._pods.find(manifest["metadata"]["name"]).end:
                    return None
                if room.exceeds_whole_quota(str(error)):
                    raise Stuck(str(error)) from None
            elif error.status in (400, 403, 404, 413, 422):
                raise BadInput(str(error)) from None
            raise

    def _patch(self, name: str, spec: manifests.Manifest) -> None:
        try:
            self._api.call("PATCH", f"pods/{name}", {"spec": spec})
        except Rejected as error:
            if error.reason != "NotFound":
                raise

    def _delete(self, kind: str, names: Sequence[str]) -> None:
        for first in range(0, len(names), _NAMES_AT_ONCE):
            chosen = ",".join(names[first : first + _NAMES_AT_ONCE])
            self._api.call("DELETE", kind, labelSelector=f"{manifests.STEP_LABEL} in ({chosen})")
