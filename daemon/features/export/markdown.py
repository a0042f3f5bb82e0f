"""Signed memory and project taste as a Markdown file."""

from aura.daemon.core.call import Call
from aura.daemon.core.package import bullet
from aura.daemon.features.memory.package import memory_text
from aura.daemon.features.memory.state import state
from aura.daemon.features.taste.package import active_tastes, taste_text
from aura.schema.memory import State
from aura.schema.memory_block import escape_imports
from aura.schema.package import ExportMarkdown, Markdown


async def export_markdown(call: Call, request: ExportMarkdown) -> Markdown:
    layer = request.layer or (None if request.progress else "high")
    memories = (await state(call, State(layer=layer))).memories
    # The user's own taste is not the project's to publish.
    tastes = [] if request.layer else [t for t in await active_tastes(call) if t.scope == "project"]
    for withheld in call.library.app.all(lambda feature: feature.withheld):
        ids = await withheld(call, [*(m.id for m in memories), *(t.id for t in tastes)])
        memories = [memory for memory in memories if memory.id not in ids]
        tastes = [taste for taste in tastes if taste.id not in ids]
    for memory in () if request.marks else memories:
        memory.flag = None
    # Sorted by key, a committed copy changes only where memory did.
    memories.sort(key=lambda memory: (memory.key.casefold(), memory.branch))
    sections = {
        heading: [
            memory_text(memory) + (memory.branch and f"\nOn branch {memory.branch}.")
            for memory in memories
            if memory.layer == layer
        ]
        for layer, heading in (("high", "Decisions"), ("mid", "Progress"))
    }
    sections["Preferences (soft)"] = [taste_text(taste) for taste in tastes]
    body = "".join(
        f"\n## {heading}\n\n" + "".join(f"{escape_imports(bullet(text))}\n" for text in texts)
        for heading, texts in sections.items()
        if texts
    )
    return Markdown(markdown="# Project memory\n" + (body or "\nNothing is signed yet.\n"))
