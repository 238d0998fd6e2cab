"""Listening on the loopback address, and the link that lets a browser in."""

import asyncio
import contextlib
import secrets
import socket
import threading
import webbrowser
import zlib
from collections.abc import Iterator

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from keras_sae._page import _app
from keras_sae._page._learning import Learning
from keras_sae._utils.warnings import Spelling, option
from keras_sae.labeling import Project

_HOST = "127.0.0.1"
_USUAL_PORTS = range(20_000, 30_000)  # below those that systems give to outgoing connections
_SECONDS_TO_FINISH = 3  # for the requests that are under way when it stops
_OPENER = ".open.html"
# A connection takes no new request after the first time, and is cut after the second.
_SECONDS_IN_USE = 30
_SECONDS_A_CONNECTION = 120


class _Connection(H11Protocol):
    """By itself, uvicorn waits for ever for a request's headers, and for an answer to be read."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        asyncio.get_running_loop().call_later(_SECONDS_A_CONNECTION, transport.abort)


class Server:
    """It listens as soon as it is made.

    Args:
        project: On the disk.
        port: By default the project's usual one, if that is free. 0 takes any.
        spelling: How messages name an option.

    Attributes:
        link: It holds the token, without which no row is served.
    """

    def __init__(
        self, project: Project, port: int | None = None, spelling: Spelling | None = None
    ) -> None:
        assert project.folder
        self._folder = project.folder
        self._socket = _listening(port, _usual_port(project))
        self._learning = Learning(project, spelling or Spelling())
        token = secrets.token_urlsafe(32)
        self.link = f"http://{_HOST}:{self._socket.getsockname()[1]}/?token={token}"
        config = uvicorn.Config(
            _app.create(project, self._learning, token),
            log_level="error",  # an access log would hold the token
            http=_Connection,
            limit_connection_max_age=_SECONDS_IN_USE,
            ws="none",
            lifespan="off",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        self._uvicorn = uvicorn.Server(config)

    def run(self) -> None:
        """Serve until a signal, or `stop`."""
        with self._socket, contextlib.closing(self._learning):
            self._uvicorn.run([self._socket])

    def stop(self) -> None:
        self._uvicorn.should_exit = True

    @contextlib.contextmanager
    def in_browser(self) -> Iterator[None]:
        """By a private file that leads to the link, since any user can read a command line."""
        opener = self._folder / _OPENER
        opener.touch(0o600)
        opener.write_text(f'<!doctype html><meta http-equiv="refresh" content="0;url={self.link}">')
        try:
            # With a browser in the terminal, `open` returns only once that has ended.
            threading.Thread(target=webbrowser.open, args=[opener.as_uri()], daemon=True).start()
            yield
        finally:
            opener.unlink(missing_ok=True)


def _usual_port(project: Project) -> int:
    """A browser keeps unsaved labels by the port, so a project that starts again has the same."""
    return _USUAL_PORTS[zlib.crc32(project.ledger.identity().encode()) % len(_USUAL_PORTS)]


def _listening(port: int | None, usual_port: int) -> socket.socket:
    if port is None:
        with contextlib.suppress(OSError):
            return socket.create_server((_HOST, usual_port))
    try:
        return socket.create_server((_HOST, port or 0))
    except (OSError, OverflowError) as error:
        raise OSError(f"{option('port', port)} cannot be used: {error}") from None
