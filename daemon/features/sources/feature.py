"""What the sources feature adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.sources import handlers, tables

FEATURE = Feature(tables=tables.TABLES, handlers=handlers.HANDLERS, on_forget=[handlers.on_forget])
