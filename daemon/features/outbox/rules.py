"""The rules for queuing, handing over and cancelling messages."""

from aura.schema.errors import Refused
from aura.schema.outbox import (
    MESSAGE_BYTES_MAX,
    MESSAGES_WAITING_MAX,
    Message,
    MessageCancelled,
    MessageHandedOver,
    MessageQueued,
    Purpose,
)

HANDOVER_BYTES_MAX = 9700
REPEATED = "Aura repeats this message. If you have already seen its id, do not act on it twice."


def queue(
    text: str, waiting: int, purpose: Purpose, about: str | None, wakes: bool
) -> MessageQueued:
    """`text` is the message as it will be stored, and `waiting` counts those in the outbox."""
    if not text.strip():
        raise Refused("empty_text", "There is no text to send. Write the message first.")
    if (size := len(text.encode())) > MESSAGE_BYTES_MAX:
        raise Refused(
            "too_large",
            f"A message may take {MESSAGE_BYTES_MAX:,} bytes, or the host would cut it, and this "
            f"takes {size:,}. Shorten it, or send it in parts.",
        )
    if waiting >= MESSAGES_WAITING_MAX:
        raise Refused(
            "outbox_full",
            f"{MESSAGES_WAITING_MAX} messages are waiting. Cancel some; see `aura outbox list`.",
        )
    return MessageQueued(purpose, about, wakes)


def is_urgent(message: Message) -> bool:
    return message.wakes and message.state == "queued" and message.conversation is not None


def hand_over(
    waiting: list[Message], *, at_once: bool
) -> tuple[str, list[tuple[Message, MessageHandedOver | MessageCancelled]]]:
    """Return the text of as many messages as fit, and their events. Erased ones are cancelled."""
    parts: list[str] = []
    events: list[tuple[Message, MessageHandedOver | MessageCancelled]] = []
    # New messages come first, so that one that is never confirmed holds up no other.
    for message in sorted(waiting, key=lambda message: message.state != "queued"):
        if at_once and not is_urgent(message):
            continue
        if message.text is None:
            events.append((message, MessageCancelled(message.id)))
            continue
        part = message.wrapped if message.state == "queued" else f"{REPEATED}\n{message.wrapped}"
        if len("\n\n".join([*parts, part]).encode()) > HANDOVER_BYTES_MAX:
            break
        parts.append(part)
        events.append((message, MessageHandedOver(message.id)))
    return "\n\n".join(parts), events


def cancel(message: Message) -> MessageCancelled | None:
    """Return None if the message is already cancelled."""
    if message.state == "confirmed":
        raise Refused(
            "already_delivered",
            "The conversation already has this message. Tell it there to disregard it.",
        )
    return MessageCancelled(message.id) if message.waiting else None
