"""A run's output, files and PDF, as downloads. A browser is never to show them as a page of this site."""

from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Literal

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from nightrun.client.local import Client
from nightrun.model.errors import BadInput
from nightrun.model.run import OutputPart
from nightrun.operations.access.requests import perform
from nightrun.operations.call import Call
from nightrun.operations.routes import LONGEST_WAIT
from nightrun.web.bodies import saved_as
from nightrun.web.gateway import Gateway


async def stream(gateway: Gateway, name: Literal["log", "spool"], request: Request) -> Response:
    query = request.scope["query_string"]
    if query not in (b"", b"follow=true", b"follow=false"):
        await gateway.admit(request)
        raise BadInput("The query can only be follow=true or follow=false.")
    follow = query == b"follow=true" and request.method == "GET"
    number = (await gateway.ask(request, Client.get, run=request.path_params["run"])).id
    read = partial(gateway.ask, request, Client.read_output, run=number, stream=name)
    wait = partial(gateway.waiters.beyond, (name, number), seconds=LONGEST_WAIT) if follow else None
    answer = await _in_pieces(f"run-{number}-{name}.txt", read, wait)
    answer.headers["x-accel-buffering"] = "no"  # or nginx would hold back what is being followed
    return answer


async def file(gateway: Gateway, request: Request) -> Response:
    name = request.path_params["name"]
    number = (await gateway.ask(request, Client.get, run=request.path_params["run"])).id
    return await _in_pieces(
        name, partial(gateway.ask, request, Client.read_file, run=number, name=name), None
    )


async def _in_pieces(
    name: str, read: Callable[..., Awaitable[OutputPart]], wait: Callable[[int], Awaitable[int]] | None
) -> Response:
    """`wait` is for more past a position. Between two reads, the answer holds no thread."""

    async def pieces(part: OutputPart) -> AsyncIterator[bytes]:
        while True:
            if part.data:
                yield part.data
            if part.complete or not (part.data or wait):
                return
            if wait and not part.data:
                await wait(part.position)
            part = await read(position=part.position)

    first = await read(position=0)  # while an error can still be the answer
    return StreamingResponse(pieces(first), headers=saved_as(name), media_type="application/octet-stream")


async def pdf(gateway: Gateway, request: Request) -> Response:
    def make(call: Call) -> Response:
        number = perform(call, Client.get, {"run": request.path_params["run"]}).id
        data = perform(call, Client.spool_pdf, {"run": number})
        return Response(data, headers=saved_as(f"run-{number}.pdf"), media_type="application/pdf")

    return await gateway.work(request, make, slow=True)
