"""What the blame feature adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.blame import handlers, pages

FEATURE = Feature(handlers=handlers.HANDLERS, pages=pages.PAGES, endpoints=pages.ENDPOINTS)
