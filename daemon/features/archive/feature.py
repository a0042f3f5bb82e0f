"""What the archive feature adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.archive import handlers, pages

FEATURE = Feature(handlers=handlers.HANDLERS, pages=pages.PAGES)
