"""The dashboard's routes."""

from pathlib import Path
from typing import Literal

import msgspec
from aiohttp import web
from prometheus_client.exposition import generate_latest

from agent.console.request import ask
from agent.dashboard.guard import USER, Guard
from agent.dashboard.metrics import FleetCollector
from agent.dashboard.view import View
from fcwatch.broker import Broker
from fcwatch.errors import InputError, OperationError
from fcwatch.messages import OperatorRequest, Reply

PAGE = Path(__file__).with_name("page")


class Click(msgspec.Struct, forbid_unknown_fields=True):
    """What a button on the page asks for."""

    unit: str
    request: Literal["acknowledge", "reset", "shelve", "unshelve"]
    alarm: str | None = None
    occurrence: str | None = None
    seconds: float | None = None


def application(broker: Broker, view: View, guard: Guard) -> web.Application:
    async def page(request: web.Request) -> web.FileResponse:
        return web.FileResponse(PAGE / "index.html")

    async def state(request: web.Request) -> web.Response:
        try:
            since = int(request.query.get("since", 0))
        except ValueError:
            raise web.HTTPBadRequest(text="since must be a whole number.\n") from None
        return _json(await view.state(request.query.get("epoch", ""), since))

    async def trend(request: web.Request) -> web.Response:
        return _json(view.trend(request.query.get("unit", "")))

    async def operate(request: web.Request) -> web.Response:
        # A form on another site cannot send this type.
        if request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType(text="Send application/json.\n")
        try:
            click = msgspec.json.decode(await request.read(), type=Click)
        except (ValueError, msgspec.DecodeError) as error:
            raise web.HTTPBadRequest(text=f"{error}\n") from None
        wanted = OperatorRequest(
            request=click.request,
            alarm=click.alarm,
            occurrence=click.occurrence,
            seconds=click.seconds,
            operator=request[USER] or "dashboard",
        )
        try:
            return _json(await ask(broker, click.unit, wanted))
        except (InputError, OperationError) as error:
            return _json(Reply(id="", accepted=False, reason=str(error)))

    async def metrics(request: web.Request) -> web.Response:
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=generate_latest(FleetCollector(view.fleet)), headers=headers)

    app = web.Application(middlewares=[guard.check], client_max_size=16 * 1024)
    app.add_routes(
        [
            web.get("/", page),
            web.get("/state", state),
            web.get("/trend", trend),
            web.post("/operate", operate),
            web.get("/metrics", metrics),
            web.static("/page", PAGE),
        ]
    )
    return app


def _json(content: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(content), content_type="application/json")
