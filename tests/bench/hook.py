"""The installed hooks, from the start of their process to its end."""

import json
import statistics
import subprocess
import sys

from tests.bench.connected import MEMORIES, connected
from tests.bench.measuring import report, seconds

RUNS = 41
TARGET_MS = 50


def run(folder):
    with connected(folder) as (aura, setup):
        command = setup.installed_hook()

        def hook(event):
            payload = {"hook_event_name": event, "session_id": "s", "cwd": str(aura.workspace)}
            given = {"input": json.dumps(payload).encode(), "env": aura.env}
            return subprocess.check_output(command, shell=True, **given)

        assert b"additionalContext" in hook("SessionStart")
        works = [
            lambda: subprocess.run([sys.executable, "-c", ""], env=aura.env),
            lambda: hook("SessionStart"),
            lambda: hook("UserPromptSubmit"),
        ]
        # In turns, so that a change in the machine's load falls on all three alike.
        rounds = [[seconds(work) * 1000 for work in works] for _ in range(RUNS)]
        bare, start, prompt = map(statistics.median, zip(*rounds, strict=True))
        events = json.loads((setup.folder / "settings.json").read_bytes())["hooks"]
    report(
        f"Start-of-conversation hook, whole process, {MEMORIES} memories",
        f"{start:.0f} ms (Python alone: {bare:.0f} ms)",
        f"{TARGET_MS} ms",
        start <= TARGET_MS,
    )
    report("Prompt hook, whole process", f"{prompt:.0f} ms")
    per_call = [event for event in events if "Tool" in event]
    report("Added to each tool call", f"{len(per_call)} hooks", "nothing", not per_call)
