"""How often the top three passages hold the answer, on real manuals served from loopback."""

import statistics
import time

from aura.schema.sources import FetchSource, SearchSources
from tests.bench.measuring import median_seconds, report, seconds
from tests.driver import Driver
from tests.features.sources import documentation

TARGET_SHARE = 0.85


def _score(driver, split):
    rows, answered, firsts, agains = documentation.questions(split), 0, [], []
    for row in rows:
        request = SearchSources(question=row["question"], limit=3)
        started = time.perf_counter()
        passages = driver.person.call(request).passages
        firsts.append(time.perf_counter() - started)
        agains.append(seconds(lambda request=request: driver.person.call(request)))
        answered += documentation.is_answered(row, [each.text for each in passages])
    share, is_judged = answered / len(rows), split == "held-out"
    report(
        f"Answer in the top three passages, {split} questions (model-labelled)",
        f"{answered} of {len(rows)}, {share:.0%}",
        f"{TARGET_SHARE:.0%}" if is_judged else "",
        share >= TARGET_SHARE if is_judged else None,
    )
    first, again = (statistics.median(each) * 1000 for each in (firsts, agains))
    report(
        f"Search, {split} questions",
        f"median {first:.0f} ms, slowest {max(firsts):.1f} s, asked again {again:.0f} ms",
    )


def run(folder):
    if documentation.MISSING:
        return report("Source retrieval", f"not measured: {documentation.MISSING}")
    driver = Driver(folder)
    try:
        with documentation.manuals_for(driver) as origin:
            for split in ("tuning", "more-tuning", "held-out"):
                _score(driver, split)
            request = FetchSource(url=f"{origin}/python/library/asyncio-task.html")
            first = seconds(lambda: driver.person.call(request))
            again = median_seconds(lambda: driver.person.call(request))
            report(
                "Fetch a page as Markdown", f"{first * 1000:.0f} ms, again {again * 1000:.0f} ms"
            )
    finally:
        driver.stop()
