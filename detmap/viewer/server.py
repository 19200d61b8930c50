"""Run the viewer's server on a thread, so that it works alike under a command, a script and a notebook."""

import asyncio
import contextvars
import errno
import os
import secrets
import socket
import sys
import threading
import webbrowser
from contextlib import suppress
from typing import Self

import uvicorn

from detmap.errors import InputError
from detmap.settings import parsing
from detmap.viewer.server_guard import Guard
from detmap.viewer.server_routes import Site, make_app

HOST = "127.0.0.1"
HIGHEST_PORT = 65535
TOKEN_BYTES = 24
GRACE_SECONDS = 1  # for the answers that are under way when the server stops
WAKE_SECONDS = 0.2  # on Windows, Ctrl-C does not end a wait that has no limit


class Viewer:
    """A running viewer, as ``browse`` returns it. It serves until `stop`, or the end of a ``with`` block or of Python.

    Attributes:
        url: the page's address, with the token.
        port: the port on 127.0.0.1.
    """

    def __init__(self, site: Site, listener: socket.socket) -> None:
        """Start to serve on a socket that listens already, so that no request comes too early."""
        token = secrets.token_hex(TOKEN_BYTES)
        self.port: int = listener.getsockname()[1]
        self.url = f"http://{HOST}:{self.port}/?token={token}"
        config = uvicorn.Config(
            Guard(make_app(site), token),
            lifespan="off",
            ws="none",
            proxy_headers=False,
            log_config=None,
            log_level="critical",
            access_log=False,  # it would hold the token
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        self._server = uvicorn.Server(config)
        self._has_stopped = threading.Event()
        context = contextvars.copy_context()  # so that its messages are phrased for the same caller
        threading.Thread(target=context.run, args=(self._serve, listener), name="detmap viewer", daemon=True).start()

    def wait(self) -> None:
        """Wait until the viewer is stopped."""
        while not self._has_stopped.wait(WAKE_SECONDS):
            pass

    def stop(self) -> None:
        """Stop serving, and free the port."""
        self._server.should_exit = True
        self.wait()

    def __enter__(self) -> Self:
        """Return the viewer, which stops at the end of the block."""
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Stop serving."""
        self.stop()

    def __repr__(self) -> str:
        """Show the URL."""
        return "<Viewer, stopped>" if self._has_stopped.is_set() else f"<Viewer at {self.url}>"

    def _serve(self, listener: socket.socket) -> None:
        """Run the server on an event loop of its own."""
        try:
            with listener:
                asyncio.run(self._server.serve([listener]))
        finally:
            self._has_stopped.set()


def listen(port: object) -> socket.socket:
    """Open a port on this machine alone. None or 0 takes any free one."""
    try:
        number = 0 if port is None else parsing.whole(0, HIGHEST_PORT)(port)
    except InputError as error:
        raise InputError(f"--port: {error}") from None
    try:
        listener = socket.create_server((HOST, number))
    except OSError as error:
        cause = f"cannot be opened: {os.strerror(error.errno or 0)}"
        if error.errno == errno.EADDRINUSE:
            cause = "is in use, perhaps by another viewer"
        raise InputError(f"--port: port {number} {cause}. Choose another, or leave it out to get a free one.") from None
    # asyncio leaves this to a socket's maker. Without it, a small answer can wait 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def browse(site: Site, *, port: int | None, no_open: bool, block: bool | None) -> Viewer:
    """Start a viewer, and print its URL. To `block` is to serve until Ctrl-C, as is the default in a script."""
    viewer = Viewer(site, listen(port))
    if block is None:
        block = not _is_interactive()
    if not block:
        _announce(viewer.url, no_open=no_open)
        return viewer
    with suppress(KeyboardInterrupt), viewer:
        _announce(viewer.url, no_open=no_open)
        viewer.wait()
    return viewer


def _announce(url: str, *, no_open: bool) -> None:
    """Print the URL, and open it in the user's browser."""
    print(url, flush=True)
    if not no_open and _has_desktop():
        # The call lasts as long as some browsers run.
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


def _has_desktop() -> bool:
    """Tell whether a browser can open a window. Over SSH, Python would start one for text in the terminal."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))


def _is_interactive() -> bool:
    """Tell whether the caller lives on after the call: a prompt, or a notebook, whose event loop must not be held."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return hasattr(sys, "ps1")
    return True
