"""A prediction service, on the standard library alone: `python service.py model.keras`.

POST a row as a JSON object to http://127.0.0.1:8000, and get its prediction.
"""

import json
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from keras_sae import estimators

MOST_BYTES = 100_000


def server_for(path: str, port: int = 8000) -> ThreadingHTTPServer:
    estimator = estimators.load(path)  # once; all threads share it

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            try:
                (results,) = estimator.predict_frames([self.read_row()])
                self.answer(HTTPStatus.OK, results.iloc[0].to_json())
            except (TypeError, ValueError) as error:
                self.answer(HTTPStatus.BAD_REQUEST, json.dumps({"error": str(error)}))

        def read_row(self) -> dict[str, object]:
            size = int(self.headers.get("Content-Length", 0))
            if not 0 < size <= MOST_BYTES:
                raise ValueError(f"Send one row, of up to {MOST_BYTES:,} bytes.")
            return dict(json.loads(self.rfile.read(size)))

        def answer(self, status: HTTPStatus, body: str) -> None:
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(body.encode())

    return ThreadingHTTPServer(("127.0.0.1", port), Handler)


if __name__ == "__main__":
    server_for(sys.argv[1]).serve_forever()
