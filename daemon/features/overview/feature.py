"""What the overview of all projects adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.overview import handlers, pages

FEATURE = Feature(handlers=handlers.HANDLERS, pages=pages.PAGES)
