"""Messages that the person typed while the agent was working.

Newer versions log such a message as an attachment when the model gets it. Older ones log only that
it entered their queue, and that some message left it.
"""

from collections import deque
from typing import NamedTuple

from aura.daemon.hosts.content import text_of
from aura.daemon.hosts.records import Record, time_ms

MESSAGES_MAX = 100


class Message(NamedTuple):
    typed_ms: int
    text: str


class Queue:
    def __init__(self) -> None:
        self.is_logged_apart = False
        self._waiting = deque[Message](maxlen=MESSAGES_MAX)
        self._delivered: list[Message] = []

    def take(self, record: Record) -> None:
        operation, text = record.get("operation"), text_of(record.get("content") or "")
        if operation == "enqueue":
            self._waiting.append(Message(time_ms(record.get("timestamp")), text))
        elif operation == "dequeue" and self._waiting:  # It opens a turn, and has its own record.
            self._waiting.popleft()
        elif operation == "popAll":  # The person took them back into the editor.
            self._waiting.clear()
        elif operation == "remove":
            # All go to the model together, except commands. The newest are taken, because what an
            # earlier process left in the queue when it ended is never removed.
            for each in reversed(self._waiting):
                if each.text == text if text else not each.text.startswith("/"):
                    self._waiting.remove(each)
                    self._delivered.append(each)
                    break

    def delivered(self) -> list[Message]:
        """Return, once, the messages that the model has been given and that no record holds."""
        messages, self._delivered = self._delivered, []
        return [] if self.is_logged_apart else sorted(messages)
