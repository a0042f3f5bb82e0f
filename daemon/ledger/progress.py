"""How long work says how far it is, and learns that nobody waits for it any more."""

from collections.abc import Callable
from contextvars import ContextVar

# Whoever starts the work sets this. It follows the work onto threads, and may raise to end it.
listener: ContextVar[Callable[[str, int, int], None] | None] = ContextVar("listener", default=None)


def advance(stage: str, done: int, total: int) -> None:
    """Call this only where stopping leaves everything whole."""
    if listen := listener.get():
        listen(stage, done, total)
