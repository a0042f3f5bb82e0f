"""`aura verify` on 1 KB events, as a whole process."""

import asyncio
import random

from aura.daemon.app import APP
from aura.daemon.core.library import Library
from aura.daemon.core.workspace_identity import workspace_root
from aura.daemon.ledger.batch import Author
from aura.schema.ledger import NoteRecorded, NoteText
from tests.bench.measuring import median_seconds, prose, report, seconds
from tests.driver import Driver

EVENTS = 200_000


async def _fill(aura):
    rng = random.Random(2)
    texts = [prose(rng, 1000) for _ in range(2000)]
    aura.home.create()
    library = Library(aura.home, APP)
    ledger = await library.ensure(workspace_root(aura.workspace))
    for _ in range(EVENTS // len(texts)):
        await ledger.write(
            Author("agent", "library"),
            lambda batch: [batch.append(NoteRecorded(), NoteText(text)) for text in texts],
        )
    await library.close()


def run(folder):
    aura = Driver(folder)
    asyncio.run(_fill(aura))
    assert aura.ok("verify", "--quick")["events"] == EVENTS
    quick = EVENTS / median_seconds(lambda: aura.ok("verify", "--quick"), runs=3)
    report("Verify the chain and bodies", f"{quick:,.0f} events/s", "100,000/s", quick >= 100_000)
    full = EVENTS / seconds(lambda: aura.ok("verify"))
    report("Verify with every projection replayed", f"{full:,.0f} events/s")
