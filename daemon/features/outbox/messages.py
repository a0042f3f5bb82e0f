"""Queuing, handing over, confirming and cancelling messages."""

import re

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.feature import App
from aura.daemon.core.listeners import tell_listeners
from aura.daemon.features.outbox import queries, rules
from aura.daemon.ledger.batch import Batch
from aura.schema.errors import Refused
from aura.schema.outbox import (
    CancelMessage,
    Message,
    MessageCancelled,
    MessageChange,
    MessageConfirmed,
    MessageText,
    Purpose,
    SendMessage,
    Sent,
)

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
    stored = batch.as_stored(MessageText(text)).text
    waiting = queries.count_waiting(batch.view, feedback=purpose == "marker")
    return batch.append(
        rules.queue(stored, waiting, purpose, about, wakes),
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
    if facts := rules.cancel(message):
        batch.append(facts, conversation=message.conversation)
        _tell(app, batch, MessageChange(message, "cancelled", message.conversation))


def cancel_about(batch: Batch, reference: str, *, fetched: str | None = None) -> None:
    """Withdraw, for their sender, the waiting messages about something. No listener is told.

    The one whose text an agent has `fetched` by itself counts as delivered.
    """
    for message in queries.about(batch.view, reference):
        if message.id == fetched and message.waiting:
            batch.append(MessageConfirmed(message.id), conversation=message.conversation)
        else:
            withdraw(batch, message)


def hand_over(app: App, batch: Batch, conversation: str, *, at_once: bool = False) -> str:
    """Return what fits of the messages that wait for a conversation. The rest go next time."""
    text, events = rules.hand_over(queries.waiting_for(batch.view, conversation), at_once=at_once)
    for message, facts in events:
        if isinstance(facts, MessageCancelled):
            _cancel(app, batch, message)
            continue
        batch.append(facts, conversation=conversation)
        if message.state == "queued":
            _tell(app, batch, MessageChange(message, "handed_over", conversation))
    return text


def ids_in(text: str) -> list[str]:
    return _MESSAGE_ID.findall(text)


def confirm(app: App, batch: Batch, conversation: str, id: str) -> None:
    """Record that a conversation's log shows a message, even one that was cancelled too late."""
    if (message := queries.find(batch.view, id)) and message.state != "confirmed":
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
        _cancel(call.library.app, batch, message)
        was_handed_over = message.state in ("handed_over", "stopped")
        return Sent(id=message.id, status="stopped" if was_handed_over else "cancelled")

    return await call.write(decide)


HANDLERS: Handlers = {SendMessage: send, CancelMessage: cancel_message}
