"""What the export feature adds to the daemon."""

from aura.daemon.core.feature import Feature
from aura.daemon.features.export import already_read, html, markdown
from aura.schema.daemon import ExportHtml
from aura.schema.package import ExportMarkdown

FEATURE = Feature(
    handlers={ExportHtml: html.export_html, ExportMarkdown: markdown.export_markdown},
    already_read=[already_read.already_read],
)
