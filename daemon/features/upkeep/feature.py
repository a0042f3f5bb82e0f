"""What the upkeep feature adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.upkeep import backups, integrity, sizes

FEATURE = Feature(handlers=backups.HANDLERS | integrity.HANDLERS | sizes.HANDLERS)
