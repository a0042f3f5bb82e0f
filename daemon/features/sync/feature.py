"""What the sync feature adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.sync import (
    disputes,
    handlers,
    pages,
    rounds,
    state,
    status,
    tables,
    trust,
)

FEATURE = Feature(
    tables=tables.TABLES,
    handlers=handlers.HANDLERS,
    services=[rounds.service],
    notices=[status.notices],
    inbox=[disputes.INBOX_SECTION, trust.INBOX_SECTION],
    package=[disputes.package_section],
    updates=[disputes.update_section],
    pages=pages.PAGES,
    on_forget=[rounds.on_forget],
    withheld=[status.withheld],
    filed_under=[state.filed_under],
    on_moved=[state.on_moved],
)
