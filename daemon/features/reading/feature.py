"""What the reading feature adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.reading import handoff, pages

FEATURE = Feature(handlers=handoff.HANDLERS, package=[handoff.package_section], pages=pages.PAGES)
