"""What the memory feature adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.memory import package, pages, proposals, review, state, tables, updates

FEATURE = Feature(
    tables=tables.TABLES,
    handlers=proposals.HANDLERS | review.HANDLERS | state.HANDLERS,
    inbox=[review.INBOX_SECTION],
    package=[package.package_section],
    updates=[updates.update_section],
    pages=pages.PAGES,
)
