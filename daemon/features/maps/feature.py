"""What the maps feature adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.maps import handlers, pages, tables
from aura.daemon.features.maps.plans import handlers as plan_handlers
from aura.daemon.features.maps.runs import handlers as run_handlers
from aura.daemon.features.maps.runs import inbox, package, promotion
from aura.daemon.features.maps.runs import pages as run_pages
from aura.daemon.features.maps.runs import tables as run_tables

FEATURE = Feature(
    tables=tables.TABLES + run_tables.TABLES,
    handlers=handlers.HANDLERS
    | plan_handlers.HANDLERS
    | run_handlers.HANDLERS
    | promotion.HANDLERS,
    inbox=[inbox.INBOX_SECTION],
    package=[package.package_section],
    pages=pages.PAGES + run_pages.PAGES,
    on_message=[handlers.on_message, run_handlers.on_message],
    before_switch=[run_handlers.before_switch],
)
