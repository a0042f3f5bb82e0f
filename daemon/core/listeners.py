"""Letting other workflows act inside a batch, without letting one's failure undo the rest."""

import logging

from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.replica import Rebuilding
from aura.schema.catalog import gather

log = logging.getLogger("aura")


def tell_listeners(name: str, batch: Batch, news: object) -> None:
    """Call the function `name` of each workflow. One that raises adds nothing to the batch."""
    for listener in gather("aura.daemon.workflows", name):
        events, statements = len(batch.events), len(batch.statements)
        try:
            listener(batch, news)
        except Rebuilding:
            raise  # The whole batch is tried again later, so the listener misses nothing.
        except Exception:
            log.exception("%s of %s failed", name, listener.__module__)
            del batch.events[events:], batch.statements[statements:]
