"""The installed hooks, from the start of their process to its end."""

import json
import random
import statistics
import subprocess
import sys

from aura.schema.hosts import HostStatus
from aura.schema.memory import State, WriteMemory
from tests.bench.connected import MEMORIES, connected
from tests.bench.measuring import percentile, prose, report, seconds
from tests.features.capture.transcripts import Transcript

RUNS = 41
ALL_MEMORIES = 2000
CALLS = 200
TARGET_MS, TARGET_P95_MS = 60, 100
EVENTS = ("SessionStart", "UserPromptSubmit", "SubagentStart")


def fill(aura, rng):
    """Sign the memories, of which some are pinned or name a file, and log a long conversation."""
    subprocess.run(["git", "init", "-q", aura.workspace], check=True)
    for number in range(MEMORIES, ALL_MEMORIES):
        text = prose(rng, 160) + f" See part{number}.py." * (number % 10 == 0)
        fields = {"key": f"{prose(rng, 16).replace(' ', '-')}-{number}", "pin": number % 400 == 0}
        aura.person.call(WriteMemory(layer="high", text=text, **fields))
    log = Transcript(aura)
    for number in range(CALLS):
        arguments = {"file_path": f"src/part{number}.py", "content": prose(rng, 1000)}
        log.write(log.call(f"c{number}", arguments, "Write") + log.result(f"c{number}", "Done"))
    aura.agent.call(HostStatus(look=True))
    return log.session


def run(folder):
    rng = random.Random(5)
    with connected(folder) as (aura, setup):
        command, session = setup.installed_hook(), fill(aura, rng)
        texts = [each.text for each in aura.agent.call(State(offset=500)).memories]

        def hook(event):
            payload = {"hook_event_name": event, "session_id": session, "cwd": str(aura.workspace)}
            payload |= {"agent_id": "a"} if event == "SubagentStart" else {}
            payload["prompt"] = f"{prose(rng, 120)} {texts.pop(0)[:80]}"
            given = {"input": json.dumps(payload).encode(), "env": aura.env}
            output = subprocess.check_output(command, shell=True, **given)
            assert b"additionalContext" in output or (event == "UserPromptSubmit" and not output)

        first = seconds(lambda: hook("SessionStart")) * 1000
        works = [lambda: subprocess.run([sys.executable, "-c", ""], env=aura.env)]
        works += [lambda event=event: hook(event) for event in EVENTS]
        # In turns, so that a change in the machine's load falls on all alike.
        rounds = [[seconds(work) * 1000 for work in works] for _ in range(RUNS)]
        installed = json.loads((setup.folder / "settings.json").read_bytes())["hooks"]
    bare, *times = zip(*rounds, strict=True)
    for event, each in zip(EVENTS, times, strict=True):
        median, slow = statistics.median(each), percentile(each, 95)
        report(
            f"{event} hook, whole process, {ALL_MEMORIES:,} memories",
            f"{median:.0f} ms, {slow:.0f} at p95 (Python alone: {statistics.median(bare):.0f} ms)",
            f"{TARGET_MS} ms, {TARGET_P95_MS} at p95",
            median <= TARGET_MS and slow <= TARGET_P95_MS,
        )
    report("The daemon's first hook, which indexes the memories", f"{first:.0f} ms")
    per_call = [event for event in installed if "Tool" in event]
    report("Added to each tool call", f"{len(per_call)} hooks", "nothing", not per_call)
