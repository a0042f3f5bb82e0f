"""What the extraction feature adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.extraction import candidates, markdown_import, pages

FEATURE = Feature(
    handlers=candidates.HANDLERS | markdown_import.HANDLERS,
    inbox=[markdown_import.INBOX_SECTION],
    pages=pages.PAGES,
)
