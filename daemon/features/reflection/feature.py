"""What the reflection feature adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.reflection import handlers, pages, turn_end

FEATURE = Feature(handlers=handlers.HANDLERS | turn_end.HANDLERS, pages=pages.PAGES)
