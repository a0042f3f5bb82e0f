"""Messages that wait in the outbox until a conversation receives them."""

import time
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from aura.schema.events import Body, Facts
from aura.schema.operations import Name, Operation, Reply, Request
from aura.schema.sessions import Host

# With its wrapping, a message stays under the 10,000 bytes that hosts take from a hook.
MESSAGE_BYTES_MAX = 9000
MESSAGES_WAITING_MAX = 200

Purpose = Literal["text", "run", "map", "note", "mention", "marker"]
# "stopped" is a message that was cancelled after it was handed over, so the agent may have it.
MessageState = Literal["queued", "handed_over", "confirmed", "cancelled", "stopped"]
# "copy" means that no connected host will ask for it, so the person has to paste it.
Delivery = Literal["at_once", "next_prompt", "copy"]
Conversation = Annotated[str, Meta(pattern="^[0-9a-f]{16}$")]


class MessageText(Body):
    text: str

    def content(self) -> str:
        return self.text


class MessageQueued(Facts, frozen=True):
    """Without a conversation in the header, it goes to whichever is prompted next."""

    event_type = "outbox.queued"
    body_type = MessageText

    purpose: Purpose
    about: str | None = None  # An opaque id, which only the sender interprets.
    wakes: bool = False  # Starts a turn at once, where the host allows that.


class MessageHandedOver(Facts, frozen=True):
    event_type = "outbox.handed_over"

    message: str


class MessageConfirmed(Facts, frozen=True):
    """The host's own log shows the message."""

    event_type = "outbox.confirmed"

    message: str


class MessageCancelled(Facts, frozen=True):
    event_type = "outbox.cancelled"

    message: str


class Message(Struct, frozen=True):
    id: str
    conversation: str | None
    purpose: Purpose
    about: str | None
    wakes: bool
    state: MessageState
    queued_ms: int
    text: str | None  # None once erased.

    @property
    def waiting(self) -> bool:
        return self.state in ("queued", "handed_over")

    @property
    def wrapped(self) -> str:
        """The text as a conversation gets it. The log confirms it by this id, even if pasted."""
        return f'<aura-message id="{self.id}">\n{self.text}\n</aura-message>'


class Recipient(Struct):
    conversation: str
    host: Host
    title: str
    delivery: Delivery  # Of a message that wakes. Any other waits for the next prompt.
    started_ms: int = 0

    @property
    def started(self) -> str:
        """In this machine's zone, for a list of options, which can hold only plain text."""
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(self.started_ms / 1000))


class Outbox(Reply):
    messages: list[Message]
    recipients: list[Recipient] = []
    # How a message reaches a conversation that is not among the recipients.
    otherwise: Delivery = "copy"

    def recipient(self, conversation: str | None) -> Recipient | None:
        return next((each for each in self.recipients if each.conversation == conversation), None)

    def delivery(self, conversation: str | None, wakes: bool) -> Delivery:
        found = self.recipient(conversation)
        delivery = found.delivery if found else self.otherwise
        return "next_prompt" if delivery == "at_once" and not wakes else delivery


class ListOutbox(Request[Outbox]):
    """List the messages that wait for a conversation, and the latest that no longer do."""

    operation = Operation("outbox", Outbox)


class Sent(Reply):
    id: str
    status: MessageState


class SendMessage(Request[Sent]):
    """Queue a message for a conversation, or without one for whichever is prompted next."""

    operation = Operation("outbox_send", Sent, caller="person", effect="write")

    text: str
    conversation: Conversation | None = None


class CancelMessage(Request[Sent]):
    """Withdraw a message that the host's log has not confirmed."""

    operation = Operation("outbox_cancel", Sent, caller="person", effect="write")

    id: Name


class MessageChange(NamedTuple):
    message: Message  # As it was before.
    state: MessageState
    conversation: str | None

    @property
    def arrived(self) -> bool:
        """True only when a message first reaches a conversation, handed over or pasted."""
        return self.message.state == "queued" and self.state != "cancelled"
