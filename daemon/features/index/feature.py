"""What the index feature adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.index import tables

FEATURE = Feature(tables=tables.TABLES)
