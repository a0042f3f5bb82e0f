"""Keeps track of slow operations, so that they can be watched and interrupted."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from aura.daemon.core.call import Call, Handlers
from aura.daemon.ledger import progress
from aura.schema.errors import Refused
from aura.schema.operations import AnyRequest
from aura.schema.upkeep import InProgress, Progress, Work

_running: dict[int, tuple[str | None, Work]] = {}


@contextmanager
def tracked(request: AnyRequest, is_abandoned: Callable[[], bool]) -> Iterator[None]:
    work = Work(request.operation.name)

    def listen(stage: str, done: int, total: int) -> None:
        if is_abandoned():
            raise Refused(
                "interrupted", f"`{work.operation}` was interrupted. It is safe to repeat."
            )
        work.stage, work.done, work.total = stage, done, total

    _running[id(work)] = (request.workspace, work)
    token = progress.listener.set(listen)
    try:
        yield
    finally:
        progress.listener.reset(token)
        del _running[id(work)]


async def report(call: Call, request: Progress) -> InProgress:
    return InProgress(
        work=[work for where, work in _running.values() if where == request.workspace]
    )


HANDLERS: Handlers = {Progress: report}
