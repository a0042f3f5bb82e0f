"""What the reflection feature adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.reflection import handlers

FEATURE = Feature(handlers=handlers.HANDLERS)
