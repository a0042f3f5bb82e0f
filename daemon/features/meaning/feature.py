"""What search by meaning adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.meaning import engine, handlers, tables

FEATURE = Feature(
    tables=tables.TABLES,
    handlers=handlers.HANDLERS,
    services=[engine.service],
    on_forget=[handlers.on_forget],
    conversation_start=[handlers.load_for_prompts],
)
