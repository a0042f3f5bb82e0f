"""The installed model at work: embedding in the background, and comparing on request."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager
from functools import cache, partial
from pathlib import Path

from aura.daemon.core.library import Library
from aura.daemon.core.links import USER
from aura.daemon.features.index.documents import searchable
from aura.daemon.features.meaning import tables
from aura.daemon.features.meaning.model import Answer, Embed, Load, Model, read_model
from aura.daemon.features.meaning.process import ModelProcess
from aura.daemon.features.meaning.texts import PASSAGE_CHARS, PASSAGES_PER_TEXT_MAX
from aura.daemon.ledger.batch import Author
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.model import require_runtime

log = logging.getLogger("aura")

TEXTS_PER_STEP = 64
POLL_SECONDS = 1.0
RETRY_SECONDS = 60.0
EMBEDDER_IDLE_SECONDS, COMPARER_IDLE_SECONDS = 60.0, 900.0
BACKGROUND = Author("aura", "import")  # Like an import, it gives way to other writers.


class Engine:
    def __init__(self, library: Library) -> None:
        self._library = library
        self.folder = library.home.root / "model"
        self.model: Model | None = None
        self.problem: str | None = None  # Why the installed model is not being used.
        # A process cannot regain priority, so searches have one of their own.
        self.comparer = ModelProcess(self.folder, COMPARER_IDLE_SECONDS)
        self._embedder = ModelProcess(self.folder, EMBEDDER_IDLE_SECONDS, is_urgent=False)
        self._embedding: asyncio.Task[None] | None = None
        self.changing = asyncio.Lock()
        # Why a ledger's texts are not being embedded, and when to try again.
        self.held_up: dict[Path, tuple[str, float]] = {}

    def start(self) -> None:
        self.problem, self.held_up = None, {}
        if not self.folder.exists():
            return
        try:
            require_runtime()
            self.model = read_model(self.folder)
            self._embedding = asyncio.create_task(self._embed_for_ever(self.model))
        except Refused as refusal:
            self.problem = refusal.message
        except (OSError, ValueError) as error:
            self.problem = f"{self.folder} is damaged ({error}). Run `aura model install` again."

    async def stop(self) -> None:
        self.model, embedding, self._embedding = None, self._embedding, None
        if embedding:
            embedding.cancel()
            await asyncio.wait([embedding])
        for process in (self._embedder, self.comparer):
            await asyncio.wrap_future(process.stop())

    def load(self, view: View) -> tuple[Load, Future[Answer]]:
        """Begin to load a ledger's vectors if need be. Return the request, and that work."""
        ledger = view.db.execute("PRAGMA database_list").fetchone()[2]
        request = Load(ledger, tables.last_row(view, self.model.id) if self.model else 0)
        loading = self.comparer.loading
        if not (work := loading.get(ledger)):
            work = loading[ledger] = self.comparer.ask(request)
        return request, work

    async def _embed_for_ever(self, model: Model) -> None:
        library, done = self._library, dict[Path, int]()
        while True:
            is_busy = False
            for root in (USER, *library.links.roots()):
                revision, (_, retry_at) = library.revision(root), self.held_up.get(root, ("", 0))
                if done.get(root) == revision or time.monotonic() < retry_at:
                    continue
                try:
                    if await self._embed_some(model, root):
                        is_busy = True
                    else:
                        done[root] = revision
                    self.held_up.pop(root, None)
                except Exception as error:  # One ledger must not hold up the others.
                    log.warning("Could not embed texts of %s: %r", root, error)
                    self.held_up[root] = str(error), time.monotonic() + RETRY_SECONDS
            self._embedder.stop_if_idle()
            self.comparer.stop_if_idle()
            await asyncio.sleep(0 if is_busy else POLL_SECONDS)

    async def _embed_some(self, model: Model, root: Path) -> bool:
        """Embed the next few texts of a ledger, and tell whether there were any."""
        read = partial(self._library.read, root, personal=True)
        for queue in tables.QUEUES:
            waiting = partial(tables.waiting, model=model.id, queue=queue, limit=TEXTS_PER_STEP)
            if (events := await read(waiting)) and (ledger := await self._library.find(root)):
                texts = [searchable(e)[: PASSAGE_CHARS * PASSAGES_PER_TEXT_MAX] for e in events]
                answer = await asyncio.wrap_future(self._embedder.ask(Embed(texts)))
                vectors = dict(zip((event.seq for event in events), answer.vectors, strict=True))
                keep = partial(tables.keep, model=model.id, queue=queue, vectors=vectors)
                await ledger.write(BACKGROUND, keep)
                return True
        return False


@cache
def engine_of(library: Library) -> Engine:
    return Engine(library)


@asynccontextmanager
async def service(library: Library) -> AsyncIterator[None]:
    engine_of(library).start()
    try:
        yield
    finally:
        await engine_of(library).stop()
