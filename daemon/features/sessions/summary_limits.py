"""Limits how often the summary model is asked. Callers pass the time, in seconds."""

from collections import deque

from msgspec import Struct

from aura.daemon.features.sessions.summaries import Summary

AT_ONCE_MAX = 3
PER_MINUTE_MAX = 20
FIRST_CHARS = 40
FIRST_SECONDS = 1.2
NEXT_CHARS = 600
NEXT_SECONDS = 8.0


class Allowance:
    def __init__(self) -> None:
        self._started: deque[float] = deque(maxlen=PER_MINUTE_MAX)

    def take(self, now: float, running: int) -> bool:
        is_spent = len(self._started) == PER_MINUTE_MAX and now - self._started[0] < 60
        if is_spent or running >= AT_ONCE_MAX:
            return False
        self._started.append(now)
        return True


class Thinking(Struct):
    """Reasoning in progress, which is held only in memory."""

    text: str = ""
    chars: int = 0
    heard_at: float = 0
    due_at: float | None = None
    asked_chars: int = 0
    summary: Summary | None = None

    def hear(self, text: str, now: float) -> None:
        """Record the reasoning so far. If only its end is sent, growth is found by overlap."""
        ending = self.text[-200:]
        self.chars += len(text.rpartition(ending)[2] if ending else text)
        self.text, self.heard_at = text, now
        if self.due_at is None and self.chars >= FIRST_CHARS:
            self.due_at = now + FIRST_SECONDS

    def take_turn(self, now: float) -> bool:
        """Tell whether to ask the model now, and if so count it as asked."""
        has_grown = not self.asked_chars or self.chars - self.asked_chars >= NEXT_CHARS
        if self.due_at is None or now < self.due_at or not has_grown:
            return False
        self.asked_chars, self.due_at = self.chars, now + NEXT_SECONDS
        return True
