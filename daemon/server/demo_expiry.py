"""A demo's daemon stops by itself, so that a forgotten one does not run for ever."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aura.daemon.core.library import Library
from aura.schema.daemon import THROWAWAY_HOURS


@asynccontextmanager
async def service(library: Library) -> AsyncIterator[None]:
    if library.home.throwaway.exists():
        asyncio.get_running_loop().call_later(THROWAWAY_HOURS * 3600, library.stop)
    yield
