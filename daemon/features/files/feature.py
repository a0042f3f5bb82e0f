"""What the files feature adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.files import handlers
from aura.daemon.features.files.tables import TABLES

FEATURE = Feature(
    tables=TABLES,
    handlers=handlers.HANDLERS,
    services=[handlers.service],
    on_forget=[handlers.on_forget],
)
