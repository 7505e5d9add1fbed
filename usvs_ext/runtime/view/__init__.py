"""The live page, on a server that does nothing until it is asked."""

import asyncio
import base64
import ipaddress
import re
import socket
import threading
from pathlib import Path

import cv2
import numpy as np
from aiohttp import web
from aiohttp.typedefs import Handler

from usvs_ext.core.errors import InputError
from usvs_ext.media.pictures import encode_jpeg
from usvs_ext.runtime.sinks import Sink
from usvs_ext.runtime.update import Update

FILES = {"/": "page.html", "/page.css": "page.css", "/page.js": "page.js"}
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}
WIDEST_PICTURE, QUALITY = 960, 75


class LivePage(Sink):
    """``address`` is a port on loopback, or HOST:PORT."""

    backlog = 1

    def __init__(self, address: str | int) -> None:
        parts = re.fullmatch(r"(?:([\w.-]+):)?(\d{1,5})", str(address))
        if not parts or int(parts[2]) > 65_535:
            raise InputError(f"the view's address must be PORT or HOST:PORT, got {address}")
        host = parts[1] or "127.0.0.1"
        try:
            listener = socket.create_server((host, int(parts[2])))
        except OSError as error:
            raise InputError(f"can't serve the view at {address}: {error.strerror}") from error
        self.url = f"http://{host}:{listener.getsockname()[1]}/"
        self._names = {host.lower(), "localhost", *_own_names()}
        self._newest: Update | None = None
        self._drawn: tuple[Update | None, str | None] = None, None
        self._loop, self._closed = asyncio.new_event_loop(), asyncio.Event()
        serving = self._serve(listener)
        self._thread = threading.Thread(target=self._loop.run_until_complete, args=[serving])
        self._thread.daemon = True
        self._thread.start()

    def write(self, update: Update) -> None:
        self._newest = update

    def close(self) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._closed.set)
            self._thread.join()
            self._loop.close()

    async def _serve(self, listener: socket.socket) -> None:
        @web.middleware
        async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
            """Another site could point its own name at this address, and so read the camera."""
            if not self._is_ours(request.url.host or ""):
                raise web.HTTPForbidden(text="Open this page by the boat's address.")
            response = await handler(request)
            response.headers.update(HEADERS)
            return response

        app = web.Application(middlewares=[guard])
        app.add_routes([web.get("/now", self._now), *(web.get(path, _file) for path in FILES)])
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        await web.SockSite(runner, listener).start()
        await self._closed.wait()
        await runner.cleanup()

    def _is_ours(self, host: str) -> bool:
        try:
            return bool(ipaddress.ip_address(host))
        except ValueError:
            return host.lower() in self._names

    async def _now(self, request: web.Request) -> web.Response:
        """The newest record, less its water's edge, with its overlay as a data URL."""
        if (newest := self._newest) is None:
            return web.json_response({"status": "connecting", "problem": "starting"})
        if self._drawn[0] is not newest:
            self._drawn = newest, _picture(newest)
        update = newest.as_of_now()
        record = update.to_dict() | {"picture": self._drawn[1] if update.result else None}
        record.pop("water_edge", None)
        return web.json_response(record)


async def _file(request: web.Request) -> web.FileResponse:
    return web.FileResponse(Path(__file__).with_name(FILES[request.path]))


def _own_names() -> list[str]:
    name = socket.gethostname().lower()
    return [name, *(f"{name}.{private}" for private in ("local", "lan", "home", "internal"))]


def _picture(update: Update) -> str | None:
    if not update.result:
        return None
    overlay = update.result.overlay()
    if (scale := WIDEST_PICTURE / overlay.shape[1]) < 1:
        overlay = np.asarray(
            cv2.resize(overlay, None, None, scale, scale, cv2.INTER_AREA), np.uint8
        )
    return "data:image/jpeg;base64," + base64.b64encode(encode_jpeg(overlay, QUALITY)).decode()
