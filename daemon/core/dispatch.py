"""The one gate through which every interface performs an operation."""

import logging
from typing import TypeVar

from aura.daemon.core.call import Call
from aura.daemon.core.library import Library
from aura.daemon.core.toolsets import require_toolset
from aura.daemon.ledger.batch import Author
from aura.schema.errors import Refused
from aura.schema.operations import Operation, Reply, Request

log = logging.getLogger("aura")

R = TypeVar("R", bound=Reply)


def person_only(name: str) -> Refused:
    return Refused(
        "person_only",
        f"Only a person may use `{name}`. Ask them to do it on the review page (`aura open`), or "
        "in a terminal of their own.",
    )


def authorise(author: Author, operation: Operation) -> None:
    if operation.caller == "person" and author.actor != "person":
        raise person_only(operation.name)


async def perform(library: Library, author: Author, request: Request[R]) -> R:
    authorise(author, request.operation)
    call = Call(library, author, request.workspace, request)
    if author.channel != "page":  # A page shows the same, whichever tools agents are given.
        require_toolset(call, request)
    reply: R = await library.app.handlers[type(request)](call, request)
    return reply


def as_refusal(error: Exception) -> Refused:
    """Turn any failure into an error for the caller, and log one that was not foreseen."""
    if isinstance(error, Refused):
        return error
    log.error("A request failed", exc_info=error)
    if isinstance(error, OSError):
        return Refused("system_error", f"{error}. Check the path, permissions and disk space.")
    return Refused(
        "internal",
        "Aura failed on this request. `aura daemon logs` has the cause, and `aura verify` tells "
        "whether the ledger is damaged.",
    )
