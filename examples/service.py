"""A prediction service: `python service.py model.keras`.

POST a row as a JSON object to http://127.0.0.1:8000, and get its prediction.
"""

import asyncio
import sys
from http import HTTPStatus

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from keras_sae import estimators

MOST_BYTES = 100_000
SECONDS_TO_SEND = 10


def app_for(path: str, seconds_to_send: float = SECONDS_TO_SEND) -> Starlette:
    estimator = estimators.load(path)  # once; all threads share it

    def prediction(row: dict[str, object]) -> str:
        (results,) = estimator.predict_frames([row])
        return results.iloc[0].to_json()

    async def predict(request: Request) -> Response:
        """A request takes a thread only once all of it has come."""
        try:
            row = dict(await asyncio.wait_for(request.json(), seconds_to_send))
            return Response(await run_in_threadpool(prediction, row), media_type="application/json")
        except TimeoutError:
            return JSONResponse({"error": "The row came too slowly."}, HTTPStatus.REQUEST_TIMEOUT)
        except (RecursionError, TypeError, ValueError) as error:
            return JSONResponse({"error": str(error)}, HTTPStatus.BAD_REQUEST)

    return Starlette(
        routes=[Route("/", predict, methods=["POST"])],
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])],
        max_body_size=MOST_BYTES,
    )


if __name__ == "__main__":
    uvicorn.run(app_for(sys.argv[1]), host="127.0.0.1", port=8000)
