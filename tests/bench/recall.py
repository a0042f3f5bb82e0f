"""Evidence recall@10 on LoCoMo: one `record` for each turn, one `search` for each question.

LOCOMO names another file of the same format.
"""

import json
import os
import re
from pathlib import Path
from statistics import mean

from aura.schema.ledger import Record
from aura.schema.search import Search
from tests.bench.measuring import report
from tests.driver import SHARED, Driver

TARGET = 0.74


def recalls(client, sample):
    """Return the share of its evidence that was found, for each question of categories 1 to 4."""
    turns = {}
    for session, said in sample["conversation"].items():
        for turn in said if isinstance(said, list) else ():
            note = Record(text=f"{turn['speaker']}: {turn['text']}", session=session)
            turns[client.call(note).id] = turn["dia_id"]
    shares = []
    for asked in sample["qa"]:
        evidence = set(re.findall(r"D\d+:\d+", " ".join(asked["evidence"])))
        if evidence and asked["category"] <= 4:
            hits = client.call(Search(query=asked["question"], limit=10)).hits
            shares.append(len(evidence & {turns[hit.id] for hit in hits}) / len(evidence))
    return shares


def run(folder):
    path = Path(os.environ.get("LOCOMO") or SHARED / "locomo/locomo5.json")
    if not path.exists():
        return report("LoCoMo recall@10", f"not run: {path} is absent")
    every = []
    try:
        for number, sample in enumerate(json.loads(path.read_bytes())):
            driver = Driver(folder, folder / f"conversation-{number}")
            (driver.workspace / ".git").mkdir()
            every += (shares := recalls(driver.agent, sample))
            driver.disconnect()
            report(
                f"Recall@10, {sample['sample_id']}, {len(shares)} questions", f"{mean(shares):.1%}"
            )
    finally:
        Driver(folder).stop()
    work = f"LoCoMo evidence recall@10, {len(every)} questions"
    report(work, f"{mean(every):.1%}", f"{TARGET:.0%}", mean(every) >= TARGET)
