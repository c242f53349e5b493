"""A run's attached files and its PDF, as downloads. A browser is never to show them as a page of this site."""

from collections.abc import AsyncIterator

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from nightrun.client.local import Client
from nightrun.model.run import OutputPart
from nightrun.operations.access.requests import perform
from nightrun.operations.call import Call
from nightrun.web.bodies import saved_as
from nightrun.web.gateway import Gateway


async def file(gateway: Gateway, request: Request) -> Response:
    name = request.path_params["name"]
    number = (await gateway.ask(request, Client.get, run=request.path_params["run"])).id

    async def read(position: int) -> OutputPart:
        return await gateway.ask(request, Client.read_file, run=number, name=name, position=position)

    async def pieces(part: OutputPart) -> AsyncIterator[bytes]:
        yield part.data
        while not part.complete:
            part = await read(part.position)
            yield part.data

    return StreamingResponse(
        pieces(await read(0)), headers=saved_as(name), media_type="application/octet-stream"
    )


async def pdf(gateway: Gateway, request: Request) -> Response:
    def make(call: Call) -> Response:
        number = perform(call, Client.get, {"run": request.path_params["run"]}).id
        data = perform(call, Client.spool_pdf, {"run": number})
        return Response(data, headers=saved_as(f"run-{number}.pdf"), media_type="application/pdf")

    return await gateway.work(request, make, slow=True)
