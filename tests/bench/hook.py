"""The installed hooks, from the start of their process to its end."""

import json
import subprocess
import sys

from tests.bench.connected import MEMORIES, connected
from tests.bench.measuring import median_seconds, report

RUNS = 41
TARGET_MS = 50


def run(folder):
    with connected(folder) as (aura, setup):
        command = setup.installed_hook()

        def hook(event):
            payload = {"hook_event_name": event, "session_id": "s", "cwd": str(aura.workspace)}
            given = {"input": json.dumps(payload).encode(), "env": aura.env}
            return subprocess.check_output(command, shell=True, **given)

        def milliseconds(work):
            return median_seconds(work, RUNS) * 1000

        assert b"additionalContext" in hook("SessionStart")
        bare = milliseconds(lambda: subprocess.run([sys.executable, "-c", ""], env=aura.env))
        start = milliseconds(lambda: hook("SessionStart"))
        prompt = milliseconds(lambda: hook("UserPromptSubmit"))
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
