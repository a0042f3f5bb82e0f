"""What the workbench feature adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.workbench import (
    endpoints,
    git_handlers,
    handlers,
    pages,
    terminal_handlers,
)

FEATURE = Feature(
    handlers=handlers.HANDLERS | git_handlers.HANDLERS | terminal_handlers.HANDLERS,
    services=[git_handlers.service, terminal_handlers.service],
    slots=pages.SLOTS,
    endpoints=endpoints.ENDPOINTS,
    static_files=[endpoints.xterm_file],
    on_moved=[terminal_handlers.on_moved],
)
