"""The one gate through which every interface performs an operation."""

from functools import cache
from typing import TypeVar

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.library import Library
from aura.daemon.core.toolsets import require_toolset
from aura.daemon.ledger.batch import Author
from aura.schema.catalog import gather
from aura.schema.errors import Refused
from aura.schema.operations import Operation, Reply, Request

R = TypeVar("R", bound=Reply)


@cache
def handlers() -> Handlers:
    """Return the `HANDLERS` of every module in this package."""
    tables: list[Handlers] = gather("aura.daemon.workflows", "HANDLERS")
    return {request: handler for table in tables for request, handler in table.items()}


def authorise(author: Author, operation: Operation) -> None:
    if operation.caller == "person" and author.actor != "person":
        raise Refused(
            "person_only",
            f"Only a person may use `{operation.name}`. Ask them to do it on the review page "
            "(`aura open`), or in a terminal of their own.",
        )


class Dispatcher:
    def __init__(self, library: Library, more: Handlers | None = None) -> None:
        self.library = library
        self.handlers = {**handlers(), **(more or {})}

    async def perform(self, author: Author, request: Request[R]) -> R:
        authorise(author, request.operation)
        call = Call(self.library, author, request.workspace, request)
        if author.channel != "page":  # A page shows the same, whichever tools agents are given.
            require_toolset(call, request)
        reply: R = await self.handlers[type(request)](call, request)
        return reply
