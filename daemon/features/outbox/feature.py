"""What the outbox feature adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.outbox import messages, tables

FEATURE = Feature(tables=tables.TABLES, handlers=messages.HANDLERS)
