"""What the extraction feature adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.extraction import (
    effects,
    forgotten_notes,
    hints,
    history,
    host_notes,
    leads,
    markdown_import,
    pages,
)

FEATURE = Feature(
    handlers=leads.HANDLERS | host_notes.HANDLERS,
    inbox=[markdown_import.INBOX_SECTION],
    services=[host_notes.service],
    updates=[hints.update_section],
    conversation_start=[history.warm_up],
    on_forget=[history.on_forget],
    on_moved=[host_notes.on_moved, forgotten_notes.on_moved],
    memory_effects=[effects.measured],
    pages=pages.PAGES,
    slots=pages.SLOTS,
)
