"""Letting other features act inside a batch, without letting one's failure undo the rest."""

import logging
from collections.abc import Callable, Iterable
from typing import TypeVar

from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.replica import Rebuilding

log = logging.getLogger("aura")

T = TypeVar("T")


def tell_listeners(listeners: Iterable[Callable[[Batch, T], None]], batch: Batch, news: T) -> None:
    """Call each listener. One that raises adds nothing to the batch."""
    for listener in listeners:
        events, statements = len(batch.events), len(batch.statements)
        try:
            listener(batch, news)
        except Rebuilding:
            raise  # The whole batch is tried again later, so the listener misses nothing.
        except Exception:
            log.exception("The listener %s failed", listener)
            del batch.events[events:], batch.statements[statements:]
