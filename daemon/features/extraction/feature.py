"""What the extraction feature adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.extraction import candidates, host_notes, markdown_import, pages

FEATURE = Feature(
    handlers=candidates.HANDLERS | host_notes.HANDLERS,
    inbox=[markdown_import.INBOX_SECTION],
    services=[host_notes.service],
    pages=pages.PAGES,
)
