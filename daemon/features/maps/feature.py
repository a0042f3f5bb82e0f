"""What the maps feature adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.maps import (
    handlers,
    pages,
    plan_handlers,
    run_feedback,
    run_handlers,
    run_pages,
    run_tables,
    tables,
)

FEATURE = Feature(
    tables=tables.TABLES + run_tables.TABLES,
    handlers=handlers.HANDLERS
    | plan_handlers.HANDLERS
    | run_handlers.HANDLERS
    | run_feedback.HANDLERS,
    inbox=[run_feedback.INBOX_SECTION],
    package=[run_feedback.package_section],
    pages=pages.PAGES + run_pages.PAGES,
    on_message=[handlers.on_message, run_handlers.on_message],
    before_switch=[run_handlers.before_switch],
)
