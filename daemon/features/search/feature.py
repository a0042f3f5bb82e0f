"""What the search feature adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.search import handlers, package, pages

FEATURE = Feature(handlers=handlers.HANDLERS, package=[package.package_section], pages=pages.PAGES)
