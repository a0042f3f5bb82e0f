"""How many of the things that a real team had to repeat are among the leads and candidates.

AURA_REAL_LOGS names the folder of unpacked logs. The groups are model-labelled.
"""

import json
import os
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from aura.daemon.features.sessions.queries import IS_TYPED
from aura.daemon.ledger.storage import connect_reader
from aura.daemon.ledger.view import View
from aura.schema.extraction import LEADS_MAX, LEADS_SHOWN, Extract
from aura.schema.times import parse_time
from tests.bench.measuring import report, seconds
from tests.driver import SHARED, Driver

TARGET = 0.7
CONVERSATIONS_MIN = 3


def recurring(labels, logs, prompts):
    """Return, for each group that recurs, the conversation of each of its prompts by event id."""
    at, groups = defaultdict(list), defaultdict(dict)
    for prompt in prompts:
        at[prompt.occurred_ms].append(prompt.id)
    for label in map(json.loads, labels.read_bytes().splitlines()):
        lines = (logs / f"{label['sid']}.jsonl").read_bytes().splitlines()
        for record in (json.loads(line) for line in lines if label["uuid"].encode() in line):
            if record.get("uuid") == label["uuid"]:
                ids = at[parse_time(record["timestamp"])]
                groups[label["group"]] |= dict.fromkeys(ids, label["sid"])
    return [each for each in groups.values() if len(set(each.values())) >= CONVERSATIONS_MIN]


def count_found(groups, found, most, least):
    """Count the groups of which a candidate cites a prompt, or one lead `least` conversations."""
    cited = {each.source for each in found.candidates}
    return sum(
        bool(cited & group.keys())
        or any(
            len({group[id] for id in lead.sources if id in group}) >= least
            for lead in found.leads[:most]
        )
        for group in groups
    )


def measure(aura, labels, logs):
    first, again = (seconds(lambda: aura.agent.call(Extract(prompts=100))) for _ in range(2))
    report("Leads of the real logs", f"{first:.2f} s at first, then {again:.2f} s")
    with closing(connect_reader(Path(aura.ok("verify", "--quick")["path"]))) as db:
        groups = recurring(labels, logs, View(db, personal=False).select(IS_TYPED, limit=-1))
    found = aura.agent.call(Extract(leads=LEADS_MAX))
    for most in (LEADS_SHOWN, LEADS_MAX):
        for least, how in ((1, "cited by a lead"), (2, "with two conversations in one lead")):
            number = count_found(groups, found, most, least)
            target = (f"{TARGET:.0%}", number >= TARGET * len(groups)) * (most == LEADS_SHOWN)
            report(f"Recurring groups {how}, best {most}", f"{number} of {len(groups)}", *target)


def run(folder):
    work, labels = "Leads of the real logs", SHARED / "real/lasting.jsonl"
    if not (logs := os.environ.get("AURA_REAL_LOGS")):
        return report(work, "not run: set AURA_REAL_LOGS to the folder of unpacked logs")
    if not labels.exists():
        return report(work, f"not run: {labels} is absent")
    aura, logs = Driver(folder), Path(logs).resolve()
    logs = logs / "logs" if (logs / "logs").is_dir() else logs
    (aura.workspace / ".git").mkdir()
    try:
        aura.ok("session", "import", logs, "--workspace", ".")
        measure(aura, labels, logs)
    finally:
        aura.stop()
