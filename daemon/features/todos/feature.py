"""What the todos feature adds to the daemon."""

from functools import partial

from aura.daemon.core.feature import Feature
from aura.daemon.features.todos import handlers, pages, tables

FEATURE = Feature(
    tables=tables.TABLES,
    handlers=handlers.HANDLERS,
    package=[handlers.package_section],
    pages=pages.PAGES,
    slots=pages.SLOTS,
    on_followed=[partial(handlers.on_captured, imported=False)],
    on_imported=[partial(handlers.on_captured, imported=True)],
    on_forget=[handlers.on_forget],
    conversation_start=[handlers.teaching],
    hidden_host_tools=[handlers.hidden_tools],
    implied_toolsets={"todos": handlers.is_taught},
)
