"""The review pages as one file."""

import asyncio

from aura.daemon.core.call import Call
from aura.daemon.core.pages import Visit, draw, draw_page
from aura.daemon.core.rendering import Sheet, href, offline_file
from aura.daemon.features.evidence.citations import for_sharing
from aura.daemon.ledger.progress import advance
from aura.schema.daemon import ExportedHtml, ExportHtml
from aura.schema.ledger import Verify


async def export_html(call: Call, request: ExportHtml) -> ExportedHtml:
    # The file will be sent to others, so it shows no more than an agent may see.
    reader = call.as_agent()
    visit = Visit(reader, {}, "both", request)
    sheets: list[Sheet] = []
    assets: list[str] = []
    for page in call.library.app.pages.values():
        copies = await page.offline(visit) if page.offline else []
        for done, parameters in enumerate(copies):
            advance(f"Drawing {page.name}", done, len(copies))
            with for_sharing():
                html = await draw_page(visit._replace(parameters=parameters), page)
            title = page.title if page.order and not parameters else None
            sheets.append(Sheet(href(page.name, **parameters), html, title))
            assets += page.assets
    verified = await visit.perform(Verify(quick=True))
    note = await draw(visit, "export/provenance.html", {"verified": verified})
    document = await asyncio.to_thread(offline_file, call.root.name, sheets, assets, note)
    return ExportedHtml(html=document)
