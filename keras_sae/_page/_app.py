"""The page's addresses, and how answers and errors go over HTTP."""

import json
import mimetypes
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from pathlib import Path

import anyio.to_thread
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from keras_sae._page import _overview
from keras_sae._page._api import Api, Fields
from keras_sae._page._background import Pending
from keras_sae._page._cards import Json
from keras_sae._page._guard import PUBLIC, Guard
from keras_sae._page._learning import Learning
from keras_sae.labeling import Project

MOST_BYTES = 2**20  # of a request
_STATIC = Path(__file__).parent / "static"
_PHOTO_SIDES = {"small": 256, "large": 1024}


def create(project: Project, learning: Learning, token: str) -> ASGIApp:
    mimetypes.add_type("text/javascript", ".js")  # Windows's registry may say otherwise
    api = Api(project, learning)
    calls = [
        *(api.work, api.overview, api.status, api.next, api.cards, api.reasons, api.surest),
        *(api.groups, api.map, api.search, api.remaining, api.label, api.undo, api.add_class),
        *(api.rename_class, api.audit, api.fit, api.retry, api.prepare),
    ]

    def page(request: Request) -> Response:
        return FileResponse(_STATIC / "index.html")

    def photo(request: Request) -> Response:
        side = _PHOTO_SIDES.get(request.path_params["size"])
        content = side and api.photo(request.path_params["row"], side)
        if not content:
            raise HTTPException(HTTPStatus.NOT_FOUND)
        return Response(content, media_type="image/jpeg")

    def download(request: Request) -> Response:
        path = api.prepared(request.path_params["kind"])
        if path is None:
            raise HTTPException(HTTPStatus.NOT_FOUND)
        return FileResponse(path, media_type="application/octet-stream", filename=path.name)

    routes = [
        Route("/", page),
        Route("/photo/{size}/{row:int}", photo),
        Route("/download/{kind}", download),
        *(Route(f"/api/{call.__name__}", _of(call, learning), methods=["POST"]) for call in calls),
        Mount(PUBLIC, StaticFiles(directory=_STATIC)),
    ]
    handlers = dict.fromkeys(
        [Pending, ValueError, OSError, ImportError, ClientDisconnect], _of_error
    )
    return Guard(
        Starlette(routes=routes, exception_handlers=handlers, max_body_size=MOST_BYTES), token
    )


def _of(
    call: Callable[[Fields], Json], learning: Learning
) -> Callable[[Request], Awaitable[Response]]:
    def answer(body: bytes) -> Response:
        with learning.listening():
            return _as_json(call(Fields(_parsed(body))))

    async def endpoint(request: Request) -> Response:
        body = await request.body()
        return await anyio.to_thread.run_sync(answer, body, abandon_on_cancel=True)

    return endpoint


def _parsed(body: bytes) -> object:
    try:
        return json.loads(body)
    except RecursionError:
        raise ValueError("The request is nested too deeply.") from None


def _of_error(request: Request, error: Exception) -> Response:
    """The page drops a request that is refused, and sends again one that failed."""
    if isinstance(error, Pending):
        return _as_json({"progress": _overview.of_progress(error.progress)}, HTTPStatus.ACCEPTED)
    is_refusal = isinstance(error, ValueError | ImportError)
    status = HTTPStatus.BAD_REQUEST if is_refusal else HTTPStatus.SERVICE_UNAVAILABLE
    return _as_json({"error": str(error)}, status)


def _as_json(content: Json, status: HTTPStatus = HTTPStatus.OK) -> Response:
    """In ASCII, since a file's name need not be valid Unicode."""
    return Response(json.dumps(content, allow_nan=False), status, media_type="application/json")
