"""The one gate through which every interface performs an operation."""

import asyncio
import logging
import time
from collections.abc import Mapping
from copy import deepcopy
from typing import Any, NamedTuple, TypeVar

from aura.daemon.core.call import Call
from aura.daemon.core.library import Library
from aura.daemon.core.toolsets import require_toolset
from aura.daemon.ledger.batch import Author
from aura.schema.errors import Refused
from aura.schema.operations import NAME_CHARS_MAX, Operation, Reply, Request

log = logging.getLogger("aura")

R = TypeVar("R", bound=Reply)

ACTION_KEPT_SECONDS = 60


class Action(NamedTuple):
    """A page's name for one thing that the person did, which its retries share."""

    id: str
    age_seconds: float


_started = time.monotonic()
_actions: dict[str, tuple[Request[Any], asyncio.Task[Any]]] = {}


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


def read_action(headers: Mapping[str, str]) -> Action | None:
    id, age_ms = headers.get("aura-action"), headers.get("aura-action-age", "0")
    if not id:
        return None
    if len(id) > NAME_CHARS_MAX or len(age_ms) > 15 or not age_ms.removeprefix("-").isdecimal():
        raise Refused("bad_request", "Aura cannot read what the page sent. Reload the page.")
    return Action(id, int(age_ms) / 1000)


async def perform_once(
    library: Library, author: Author, request: Request[R], action: Action | None
) -> R:
    """Perform a person's action, or give a retry the first attempt's outcome.

    Outcomes are kept in memory, so this covers operations that write no event. A retry that is
    older than what is kept may have been carried out already, and is refused.
    """
    if action is None or author.actor != "person":
        return await perform(library, author, request)
    if action.id not in _actions:
        if action.age_seconds > min(ACTION_KEPT_SECONDS, time.monotonic() - _started):
            raise Refused(
                "outcome_unknown",
                "The connection was lost, and Aura cannot tell whether this was done. Look at "
                "the page, and do it again if it was not.",
            )
        task = asyncio.create_task(perform(library, author, deepcopy(request)))
        _actions[action.id] = request, task
        later = asyncio.get_running_loop().call_later
        task.add_done_callback(lambda _: later(ACTION_KEPT_SECONDS, _actions.pop, action.id))
    first, task = _actions[action.id]
    if first != request:
        raise Refused("bad_request", "Aura cannot read what the page sent. Reload the page.")
    reply: R = await asyncio.shield(task)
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
