"""What the taste feature adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.taste import cards, handlers, package, pages, review, tables

FEATURE = Feature(
    tables=tables.TABLES,
    handlers=handlers.HANDLERS | cards.HANDLERS,
    inbox=[review.INBOX_SECTION],
    package=[package.package_section],
    updates=[package.update_section],
    on_followed=[handlers.on_captured],
    on_imported=[handlers.on_captured],
    pages=pages.PAGES,
)
