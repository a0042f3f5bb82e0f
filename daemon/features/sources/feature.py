"""What the sources feature adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.sources import handlers, page_copies
from aura.daemon.ledger.projection import Operational

FEATURE = Feature(
    tables=[Operational(schema=(), erase=page_copies.erase_with_events)],
    handlers=handlers.HANDLERS,
    on_forget=[handlers.on_forget],
)
