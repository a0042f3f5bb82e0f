"""What the files feature adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.files import handlers, journal
from aura.daemon.ledger.projection import Operational

FEATURE = Feature(
    tables=[Operational(schema=(), erase=journal.erase_with_events)],
    handlers=handlers.HANDLERS,
    services=[handlers.service],
    on_forget=[handlers.on_forget],
)
