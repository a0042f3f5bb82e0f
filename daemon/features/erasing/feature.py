"""What the erasing feature adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.erasing import forget, pages, stored_secrets

FEATURE = Feature(
    handlers=forget.HANDLERS | stored_secrets.HANDLERS,
    services=[stored_secrets.service],
    notices=[stored_secrets.notices],
    pages=pages.PAGES,
    slots=pages.SLOTS,
)
