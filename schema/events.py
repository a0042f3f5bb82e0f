"""What every event is made of: a header, permanent facts and an erasable body."""

import re
from hashlib import blake2b
from typing import ClassVar, Literal, TypeVar

from msgspec import Struct

Actor = Literal["person", "agent", "host", "aura"]
Channel = Literal["cli", "http", "library", "page", "mcp", "plugin", "hook", "import", "follow"]
Audience = Literal["shared", "personal"]

_ORIGIN_HASHER = blake2b(digest_size=12)


class Body(Struct, omit_defaults=True, kw_only=True, gc=False):
    """All of an event's text, keys and paths. It is masked on the way in and can be erased."""

    # True for text that Aura read from somewhere, which is masked even in a person's request.
    is_captured: ClassVar[bool] = False

    # A digest of the request, on the first event of one that came with an idempotency key.
    request: str | None = None

    def content(self) -> str:
        """Return the text that people read, search and quote."""
        return ""


class Facts(Struct, omit_defaults=True, frozen=True, gc=False):
    """What stays of an event for ever: opaque ids, enums and numbers, and never text.

    Each subclass that sets `event_type` in a module of this package is an event type.
    Stored events are never rewritten: a new field needs a default, and any other change
    needs a subclass with the next `event_version` and an `upcast` on the old one.
    """

    event_type: ClassVar[str]
    event_version: ClassVar[int] = 1
    body_type: ClassVar[type[Body]] = Body
    # False for what Aura itself wrote: a memory must not rest on Aura's own output.
    is_evidence: ClassVar[bool] = False

    def upcast(self) -> "Facts":
        """Return these facts as the newest version of their type."""
        return self

    def cited(self) -> tuple[str, ...]:
        """Return the ids of the events that this one rests on."""
        return ()


B = TypeVar("B", bound=Body)


class Event(Struct, gc=False):
    """A recorded event. Ids are lower-case hex, and times are Unix milliseconds."""

    seq: int
    id: str
    recorded_ms: int
    occurred_ms: int
    actor: Actor
    channel: Channel
    audience: Audience
    conversation: str | None
    batch: int
    facts: Facts
    body: Body | None  # None once erased.

    def body_as(self, expected: type[B]) -> B | None:
        assert self.body is None or isinstance(self.body, expected)
        return self.body

    def content(self) -> str:
        return self.body.content() if self.body else ""


def conversation_id(session: str) -> str:
    """Return the opaque id that headers carry in place of a host's session id."""
    return blake2b(session.encode(), digest_size=8).hexdigest()


def conversation_of(session: str | None) -> str | None:
    """Return the `conversation_id` of a session that may not have been named."""
    return conversation_id(session) if session else None


def conversations_meant(name: str) -> list[str]:
    """Return the ids that a person may mean by Aura's id or a host's, the likelier first.

    A host's id may look like one of Aura's, so such a name stands for both.
    """
    name = name.strip()
    own = [name.lower()] if re.fullmatch("[0-9a-fA-F]{16}", name) else []
    return [*own, conversation_id(name)]


def origin_key(*parts: str) -> bytes:
    """Return the key that makes an event idempotent, from a host's ids or a caller's key."""
    hasher = _ORIGIN_HASHER.copy()  # Half the time of making one.
    hasher.update("\0".join(parts).encode())
    return hasher.digest()
