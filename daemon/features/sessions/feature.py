"""What the sessions feature adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.sessions import endpoints, pages, summary_requests, tables

FEATURE = Feature(
    tables=tables.TABLES,
    handlers=summary_requests.HANDLERS,
    pages=pages.PAGES,
    endpoints=endpoints.ENDPOINTS,
)
