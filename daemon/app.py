"""The features that make up Aura."""

from aura.daemon.core import configuration, inbox, package, progress, told, toolsets
from aura.daemon.core.feature import App, Feature
from aura.daemon.features.archive.feature import FEATURE as ARCHIVE
from aura.daemon.features.blame.feature import FEATURE as BLAME
from aura.daemon.features.capture.feature import FEATURE as CAPTURE
from aura.daemon.features.erasing.feature import FEATURE as ERASING
from aura.daemon.features.export.feature import FEATURE as EXPORT
from aura.daemon.features.extraction.feature import FEATURE as EXTRACTION
from aura.daemon.features.files.feature import FEATURE as FILES
from aura.daemon.features.index.feature import FEATURE as INDEX
from aura.daemon.features.maps.feature import FEATURE as MAPS
from aura.daemon.features.meaning.feature import FEATURE as MEANING
from aura.daemon.features.memory.feature import FEATURE as MEMORY
from aura.daemon.features.noname.feature import FEATURE as NONAME
from aura.daemon.features.outbox.feature import FEATURE as OUTBOX
from aura.daemon.features.overview.feature import FEATURE as OVERVIEW
from aura.daemon.features.reading.feature import FEATURE as READING
from aura.daemon.features.reflection.feature import FEATURE as REFLECTION
from aura.daemon.features.search.feature import FEATURE as SEARCH
from aura.daemon.features.sessions.feature import FEATURE as SESSIONS
from aura.daemon.features.sources.feature import FEATURE as SOURCES
from aura.daemon.features.sync.feature import FEATURE as SYNC
from aura.daemon.features.taste.feature import FEATURE as TASTE
from aura.daemon.features.todos.feature import FEATURE as TODOS
from aura.daemon.features.upkeep.feature import FEATURE as UPKEEP
from aura.daemon.features.workbench.feature import FEATURE as WORKBENCH

CORE = Feature(
    tables=told.TABLES,
    handlers=configuration.HANDLERS
    | inbox.HANDLERS
    | package.HANDLERS
    | progress.HANDLERS
    | toolsets.HANDLERS,
    notices=[configuration.notices],
    filed_under=[toolsets.filed_under],
    on_moved=[toolsets.on_moved],
)

# Notices are shown, and services are started, in this order.
APP = App(
    CORE,
    INDEX,
    SESSIONS,
    ARCHIVE,
    OUTBOX,
    CAPTURE,
    MEMORY,
    EXTRACTION,
    REFLECTION,
    TASTE,
    MEANING,
    SEARCH,
    MAPS,
    TODOS,
    READING,
    FILES,
    SOURCES,
    BLAME,
    WORKBENCH,
    NONAME,
    ERASING,
    SYNC,
    UPKEEP,
    EXPORT,
    OVERVIEW,
)
