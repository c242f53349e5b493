"""/healthz, and /metrics for Prometheus."""

import asyncio
import os
from collections import Counter
from collections.abc import Iterator
from functools import cache

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Summary, generate_latest
from prometheus_client.core import GaugeMetricFamily
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from nightrun.client.local import Client
from nightrun.model.errors import Unavailable
from nightrun.model.views.system import SystemState
from nightrun.store.administration import instances, presence
from nightrun.web.errors import JSON
from nightrun.web.gateway import Gateway

_HEALTH_SECONDS = 5


class Metrics:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._registry = gateway, CollectorRegistry()
        requests = Summary(
            "nightrun_http_request_seconds",
            "Requests that this instance has answered.",
            ["status"],
            registry=self._registry,
        )
        self._by_status = cache(requests.labels)
        self._probe: asyncio.Future[str | None] | None = None
        self.routes = [Route("/healthz", self._health), Route("/metrics", self._metrics)]

    def count(self, status: int, seconds: float) -> None:
        self._by_status(status).observe(seconds)

    async def _health(self, _: Request) -> Response:
        """Anybody may ask, so all who ask at once share one probe, and none learns the database's address."""
        if not self._probe or self._probe.done():
            self._probe = asyncio.get_running_loop().run_in_executor(None, self._instance_fault)
        try:
            fault = await asyncio.wait_for(asyncio.shield(self._probe), _HEALTH_SECONDS)
        except (Unavailable, TimeoutError):
            raise Unavailable("The database does not answer.") from None
        if fault:
            raise Unavailable(fault)
        return Response(b'{"status":"ok"}', media_type=JSON)

    def _instance_fault(self) -> str | None:
        """Of the one that started this process."""
        database = self._gateway.database
        with database.transaction("read") as tx:
            own = [each for each in instances.every(tx) if each.pid == os.getppid()]
        for each in filter(database.sees_lock_of, own):
            if not database.answers(each):
                return "The instance, or the keeper of its work processes, does not answer."
            if presence.is_failing(database.instance_folder, each.lock_name):
                return "The instance cannot change the database, so nothing starts. Its log has the cause."
        return None

    async def _metrics(self, request: Request) -> Response:
        state = _State(await self._gateway.ask(request, Client.status))
        text = generate_latest(state) + generate_latest(self._registry)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


class _State:
    def __init__(self, state: SystemState) -> None:
        self._state = state

    def collect(self) -> Iterator[GaugeMetricFamily]:
        state = self._state
        yield GaugeMetricFamily("nightrun_paused", "1 while all starts are stopped.", value=state.paused)
        yield _gauge("runs", "Runs that have not ended.", "status", state.runs)
        # Prometheus has its own use for the label `instance`.
        up = {each.name: int(each.state not in ("dead", "out of touch")) for each in state.instances}
        yield _gauge("instance_up", "1 unless it has died.", "name", up)
        sizes = {each.name: each.work_processes for each in state.instances}
        yield _gauge("work_processes", "Runs it can work on at once.", "name", sizes)
        busy = {each.name: sum(one.run is not None for one in each.processes) for each in state.instances}
        yield _gauge("work_processes_busy", "Runs it is working on.", "name", busy)
        at_once, on_engine = Counter[str](), Counter[str]()
        for one in (one for each in state.instances for one in each.engines if one.shared or up[each.name]):
            if not (one.shared and one.name in at_once):
                at_once[one.name] += one.at_once
                on_engine[one.name] += one.busy
        yield _gauge("engine_at_once", "Steps it takes at once.", "engine", at_once)
        yield _gauge("engine_busy", "Steps that are on it.", "engine", on_engine)


def _gauge(name: str, text: str, label: str, values: dict[str, int]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"nightrun_{name}", text, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
