"""Queuing, handing over, confirming and cancelling messages."""

import re

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.feature import App
from aura.daemon.core.listeners import tell_listeners
from aura.daemon.features.outbox import queries
from aura.daemon.ledger.batch import Batch
from aura.schema.errors import Refused
from aura.schema.outbox import (
    MESSAGE_BYTES_MAX,
    MESSAGES_WAITING_MAX,
    CancelMessage,
    Message,
    MessageCancelled,
    MessageChange,
    MessageConfirmed,
    MessageHandedOver,
    MessageQueued,
    MessageText,
    Purpose,
    SendMessage,
    Sent,
)

HANDOVER_BYTES_MAX = 9700
REPEATED = "Aura repeats this message. If you have already seen its id, do not act on it twice."

# A host may have escaped the quotation marks on the way to its log.
_MESSAGE_ID = re.compile(r'<aura-message id=\\?"([0-9a-f]{24})')


def queue(
    batch: Batch,
    conversation: str | None,
    text: str,
    *,
    purpose: Purpose,
    about: str | None = None,
    wakes: bool = False,
) -> str:
    """Queue a message and return its id. A "note" stays personal until it is handed over."""
    if not text.strip():
        raise Refused("empty_text", "There is no text to send. Write the message first.")
    if (size := len(batch.as_stored(MessageText(text)).text.encode())) > MESSAGE_BYTES_MAX:
        raise Refused(
            "too_large",
            f"A message may take {MESSAGE_BYTES_MAX:,} bytes, or the host would cut it, and this "
            f"takes {size:,}. Shorten it, or send it in parts.",
        )
    if queries.count_waiting(batch.view) >= MESSAGES_WAITING_MAX:
        raise Refused(
            "outbox_full",
            f"{MESSAGES_WAITING_MAX} messages are waiting. Cancel some; see `aura outbox list`.",
        )
    return batch.append(
        MessageQueued(purpose, about, wakes),
        MessageText(text),
        conversation=conversation,
        audience="personal" if purpose == "note" else "shared",
    ).id


def _tell(app: App, batch: Batch, change: MessageChange) -> None:
    tell_listeners(app.all(lambda feature: feature.on_message), batch, change)


def withdraw(batch: Batch, message: Message) -> None:
    """Cancel a message for its sender, if it still waits. No listener is told."""
    if message.waiting:
        batch.append(MessageCancelled(message.id), conversation=message.conversation)


def _cancel(app: App, batch: Batch, message: Message) -> None:
    if message.waiting:
        withdraw(batch, message)
        _tell(app, batch, MessageChange(message, "cancelled", message.conversation))


def cancel_about(batch: Batch, reference: str) -> None:
    """Withdraw, for their sender, the waiting messages about something. No listener is told."""
    for message in queries.about(batch.view, reference):
        withdraw(batch, message)


def hand_over(app: App, batch: Batch, conversation: str, *, at_once: bool = False) -> str:
    """Return what fits of the messages that wait for a conversation. The rest go next time."""
    messages = queries.waiting_for(batch.view, conversation)
    if at_once:
        messages = [message for message in messages if is_urgent(message)]
    parts: list[str] = []
    # New messages come first, so that one that is never confirmed holds up no other.
    for message in sorted(messages, key=lambda message: message.state != "queued"):
        if message.text is None:
            _cancel(app, batch, message)
            continue
        part = message.wrapped if message.state == "queued" else f"{REPEATED}\n{message.wrapped}"
        if len("\n\n".join([*parts, part]).encode()) > HANDOVER_BYTES_MAX:
            break
        parts.append(part)
        batch.append(MessageHandedOver(message.id), conversation=conversation)
        if message.state == "queued":
            _tell(app, batch, MessageChange(message, "handed_over", conversation))
    return "\n\n".join(parts)


def is_urgent(message: Message) -> bool:
    return message.wakes and message.state == "queued" and message.conversation is not None


def ids_in(text: str) -> list[str]:
    return _MESSAGE_ID.findall(text)


def confirm(app: App, batch: Batch, conversation: str, id: str) -> None:
    """Record that a conversation's log shows a message."""
    if (message := queries.find(batch.view, id)) and message.waiting:
        batch.append(MessageConfirmed(id), conversation=conversation)
        _tell(app, batch, MessageChange(message, "confirmed", conversation))


async def send(call: Call, request: SendMessage) -> Sent:
    def decide(batch: Batch) -> Sent:
        id = queue(batch, request.conversation, request.text, purpose="text", wakes=True)
        return Sent(id=id, status="queued")

    return await call.write(decide, repeated=lambda first: Sent(id=first.id, status="queued"))


async def cancel_message(call: Call, request: CancelMessage) -> Sent:
    def decide(batch: Batch) -> Sent:
        if not (message := queries.find(batch.view, request.id)):
            raise Refused(
                "not_found", f"No message has the id {request.id!r}. See `aura outbox list`."
            )
        if message.state == "confirmed":
            raise Refused(
                "already_delivered",
                "The conversation already has this message. Tell it there to disregard it.",
            )
        _cancel(call.library.app, batch, message)
        return Sent(id=message.id, status="cancelled")

    return await call.write(decide)


HANDLERS: Handlers = {SendMessage: send, CancelMessage: cancel_message}
