"""What the capture feature adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.capture import (
    connections,
    correcting,
    following,
    handover,
    importing,
    pages,
    reading_ahead,
    recipients,
    tables,
    workspaces,
)

FEATURE = Feature(
    tables=tables.TABLES,
    handlers=connections.HANDLERS
    | handover.HANDLERS
    | importing.HANDLERS
    | recipients.HANDLERS
    | workspaces.HANDLERS,
    services=[following.service, correcting.service, reading_ahead.service],
    notices=[connections.notices, workspaces.notices],
    pages=pages.PAGES,
    slots=pages.SLOTS,
    filed_under=[following.filed_under],
    on_moved=[following.on_moved],
    before_tool_call=[following.catch_up],
)
