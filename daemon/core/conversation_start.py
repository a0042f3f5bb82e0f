"""All that a conversation is told when it starts: the package, and what other features add."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from aura.daemon.core.call import Call
from aura.daemon.core.dispatch import as_refusal
from aura.daemon.core.package import package_for, size_of
from aura.schema.hosts import HostStarted
from aura.schema.package import BUDGET_BYTES_DEFAULT, Occasion, Package, Packaged
from aura.schema.sessions import CONTEXT_MARK

ADDITIONS_BYTES_MAX = 3000

T = TypeVar("T")

# By the source that a host's hook names. Any other is a start.
_OCCASIONS: dict[str, Occasion | None] = {"resume": "resume", "fork": "resume", "doctor": None}


async def contributions(
    askers: list[Callable[[Call, HostStarted], Awaitable[T]]], call: Call, request: HostStarted
) -> list[T]:
    found = []
    for ask in askers:
        try:
            found.append(await ask(call, request))
        except Exception as error:  # The conversation must still get its memory.
            as_refusal(error)
    return found


async def opening(call: Call, request: HostStarted) -> Packaged:
    added = f"{CONTEXT_MARK}\n"
    askers = call.library.app.all(lambda feature: feature.conversation_start)
    for text in filter(None, await contributions(askers, call, request)):
        if size_of(longer := f"{text}\n{added}") <= ADDITIONS_BYTES_MAX:
            added = longer
    occasion = _OCCASIONS.get(request.source, "start")
    wanted = Package(
        budget=BUDGET_BYTES_DEFAULT - size_of(added) - 1,
        session=request.session if occasion else None,
    )
    agent = call.as_agent()
    readers = call.library.app.all(lambda feature: feature.already_read)
    read = await contributions(readers, agent, request)
    packaged = await package_for(agent, wanted, occasion, read)
    packaged.markdown += f"\n{added}"
    return packaged
