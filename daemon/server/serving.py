"""Starts the daemon on a port, serves requests, and shuts it down in order."""

import asyncio
import gc
import json
import logging
import os
import socket
import sys
from contextlib import AsyncExitStack, suppress
from types import FrameType

import psutil
import uvicorn
from starlette.routing import Router
from starlette.types import Receive, Scope, Send

from aura.daemon.app import APP
from aura.daemon.server.guard import Guard
from aura.daemon.server.idle_memory import IdleMemory, share_heaps
from aura.daemon.server.routes import api, mcp, review
from aura.daemon.server.site import LOOPBACK, Site
from aura.schema.errors import Refused
from aura.schema.home import Home, installation
from aura.schema.replacing import replacing

STOP_WAIT_SECONDS = 10
SELF_CHECK_SECONDS = 2
OPEN_FILES_WANTED = 4096
KEEP_ALIVE_SECONDS = 75

log = logging.getLogger("aura")


def listen(home: Home, wanted: int | None) -> socket.socket:
    """Take the port asked for, or the last one used, or else any free one."""
    with suppress(OSError, ValueError):
        wanted = wanted or int(home.port.read_text(encoding="utf-8"))
    try:
        listener = socket.create_server((LOOPBACK, wanted or 0), backlog=1024)
    except (OSError, OverflowError):
        listener = socket.create_server((LOOPBACK, 0), backlog=1024)
        log.warning("Port %s is taken, so Aura moved to another", wanted)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with suppress(OSError):  # Only a convenience for the next start.
        home.port.write_text(str(listener.getsockname()[1]), encoding="utf-8")
    return listener


async def _no_route(scope: Scope, receive: Receive, send: Send) -> None:
    raise Refused("not_found", "There is no such route. Operations are at POST /api/<operation>.")


def router() -> Router:
    endpoints = map(review.route_for, APP.all(lambda feature: feature.endpoints))
    routes = [*api.ROUTES, *mcp.ROUTES, *review.ROUTES, *endpoints]
    return Router(routes, redirect_slashes=False, default=_no_route)


class _Server(uvicorn.Server):
    def __init__(self, site: Site) -> None:
        config = uvicorn.Config(
            Guard(router(), site),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,  # The view-only link has a token in it.
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=STOP_WAIT_SECONDS,
        )
        super().__init__(config)
        self._site = site
        self._loop = asyncio.get_running_loop()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._loop.call_soon_threadsafe(self._site.library.stop)

    async def main_loop(self) -> None:
        """Sleep until told to stop. uvicorn's own loop would wake ten times a second."""
        site = self._site
        state = {
            "pid": os.getpid(),
            "started": psutil.Process().create_time(),
            "port": site.port,
            "token": site.credentials.agent,
            "knock": site.credentials.knock,
            "answer": site.credentials.answer,
            "installation": installation(),
        }
        home, published = site.library.home, json.dumps(state).encode()
        lock, memory = home.lock.stat(), IdleMemory()
        gc.freeze()  # Objects loaded so far are permanent, so garbage collection can skip them.
        _publish(home, published)
        log.info("Serving on %s as process %s", site.origin, os.getpid())
        while not site.library.stopping.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(site.library.stopping.wait(), SELF_CHECK_SECONDS)
            # Once its home is deleted nobody can reach this daemon, and another may start.
            if not (home.lock.exists() and os.path.samestat(lock, home.lock.stat())):
                site.library.stop()
                return
            with suppress(Refused):
                if not _is_published(home):
                    _publish(home, published)
            await site.library.close_idle()
            if memory.is_due():
                await site.library.drop_caches()
                await asyncio.to_thread(memory.release)


def _publish(home: Home, state: bytes) -> None:
    with replacing(home.state) as file:
        file.write(state)


def _is_published(home: Home) -> bool:
    try:
        return bool(json.loads(home.state.read_bytes())["pid"] == os.getpid())
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _withdraw(home: Home) -> None:
    if _is_published(home):
        home.state.unlink()


async def _serve(home: Home, listener: socket.socket, umask: int) -> None:
    site = Site(home, listener.getsockname()[1], umask)
    library = site.library
    async with AsyncExitStack() as stack:
        stack.callback(_withdraw, home)
        stack.push_async_callback(library.close)
        for service in library.app.all(lambda feature: feature.services):
            await stack.enter_async_context(service(library))
        await stack.enter_async_context(mcp.service())
        await _Server(site).serve([listener])
    log.info("Stopped")


def serve(home: Home, port: int | None, umask: int) -> None:
    # Switching threads more often keeps a long import from delaying requests.
    sys.setswitchinterval(0.001)
    share_heaps()
    with listen(home, port) as listener:
        if sys.platform == "win32":
            asyncio.run(_serve(home, listener, umask))
        else:
            import resource

            import uvloop

            # Each open ledger takes several descriptors, and macOS starts a process with 256.
            soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, OPEN_FILES_WANTED), hard))
            uvloop.run(_serve(home, listener, umask))
