"""Installing and removing the model, and telling how far it has got."""

import asyncio
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.links import USER, absolute
from aura.daemon.features.meaning import tables
from aura.daemon.features.meaning.engine import BACKGROUND, engine_of
from aura.daemon.features.meaning.model import Examine, copy_model, write_model
from aura.daemon.features.meaning.process import ModelProcess
from aura.schema.errors import Refused
from aura.schema.hosts import HostStarted
from aura.schema.ledger import Forget
from aura.schema.model import InstallModel, ModelState, ModelStatus, RemoveModel, require_runtime

LOAD_WAIT_SECONDS = 20.0
EXAMINE_SECONDS_MAX = 100.0


async def status(call: Call, request: ModelStatus) -> ModelState:
    engine = engine_of(call.library)
    if not (model := engine.model):
        return ModelState(problem=engine.problem)
    state = ModelState(name=model.name, reads_chinese=model.reads_chinese)
    for root in (call.root, USER):
        read = partial(call.library.read, root, personal=False)
        state.pending += await read(partial(tables.count_waiting, model=model.id))
        state.problem = state.problem or engine.held_up.get(root, (None,))[0]
        _, loading = await read(engine.load)
        try:
            await asyncio.to_thread(loading.result, LOAD_WAIT_SECONDS)
        except TimeoutError:
            return state
        except Refused as refusal:
            engine.comparer.stop()  # The next request tries again.
            state.problem = f"{refusal.message} Run `aura model install` again."
            return state
    state.ready = True
    return state


async def _prepare(source: Path, staged: Path, name: str) -> None:
    """Copy a model and run it, so that one that does not work never replaces one that does."""
    process = ModelProcess(staged)
    try:
        staged.mkdir()
        await asyncio.to_thread(copy_model, source, staged, name)
        answer = await asyncio.to_thread(process.ask(Examine()).result, EXAMINE_SECONDS_MAX)
        assert answer.model
        write_model(staged, answer.model)
    except (OSError, ValueError) as error:
        cause = f"The model in {source} cannot be installed: {str(error) or 'it is too slow'}."
        raise Refused("bad_model", f"{cause} Check its files and the free disk space.") from error
    finally:
        await asyncio.wrap_future(process.stop())


async def install(call: Call, request: InstallModel) -> ModelState:
    require_runtime()
    if request.preview:
        return ModelState()
    engine, source = engine_of(call.library), absolute(request.folder)
    staged = engine.folder.with_suffix(".new")
    async with engine.changing:
        shutil.rmtree(staged, ignore_errors=True)
        try:
            await _prepare(source, staged, request.name or source.name)
            await engine.stop()
            shutil.rmtree(engine.folder, ignore_errors=True)
            try:
                staged.rename(engine.folder)
            finally:
                engine.start()
        finally:
            shutil.rmtree(staged, ignore_errors=True)
    return await status(call, ModelStatus())


async def remove(call: Call, request: RemoveModel) -> ModelState:
    engine = engine_of(call.library)
    async with engine.changing:
        await engine.stop()
        with suppress(FileNotFoundError):
            shutil.rmtree(engine.folder)
        engine.problem = None
        for root in (USER, *call.library.links.roots()):
            with suppress(Refused):  # A ledger that cannot be written keeps its cache.
                if ledger := await call.library.find(root):
                    await ledger.write(BACKGROUND, tables.clear)
    return ModelState()


async def load_for_prompts(call: Call, request: HostStarted) -> str:
    """Load the model as a conversation starts, so that it is ready for the first prompt."""
    if (engine := engine_of(call.library)).model:
        await call.read(engine.load)
    return ""


async def on_forget(call: Call, request: Forget) -> None:
    """Drop the vectors that are held in memory, and load those that remain."""
    engine = engine_of(call.library)
    if engine.comparer.loading:
        await asyncio.wrap_future(engine.comparer.stop())
        with suppress(Refused):
            await call.read(engine.load)


HANDLERS: Handlers = {ModelStatus: status, InstallModel: install, RemoveModel: remove}
