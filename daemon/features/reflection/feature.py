"""What the reflection feature adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.reflection import handlers, pages, turns

FEATURE = Feature(handlers=handlers.HANDLERS | turns.HANDLERS, pages=pages.PAGES)
