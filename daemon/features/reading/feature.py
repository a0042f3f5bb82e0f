"""What the reading feature adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.reading import digest, handoff, listing, pages, showing

FEATURE = Feature(
    handlers=digest.HANDLERS | handoff.HANDLERS | listing.HANDLERS | showing.HANDLERS,
    package=[handoff.package_section],
    pages=pages.PAGES,
)
