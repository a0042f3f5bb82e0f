"""What the noname feature adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.noname import handlers

FEATURE = Feature(handlers=handlers.HANDLERS)
