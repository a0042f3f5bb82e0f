"""The logs behind the ledger in `released/`.

To make that ledger again: `python -m tests.features.capture.released_story RELEASED_AURA`.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import zstandard

from tests.hosts.test_whole_log import delegating
from tests.logs import Claude, Codex

FOLDER = Path(__file__).parent / "released"
COMMAND = "<command-name>/plan</command-name><command-args>Never log card numbers.</command-args>"
PEER = "Another Claude session sent a message:\n<teammate-message>Never use walruses here.</teammate-message>"  # noqa: E501
REJECTED = "The user doesn't want to proceed. The user rejected it, and the user said:\n"


def logs(*, whole):
    """Unless `whole`, leave out what was written while nothing was captured."""
    claude = Claude("mixed").prompt(COMMAND).reply("Planned")
    claude.records[-1]["message"]["usage"]["cache_read_input_tokens"] = 900
    claude.prompt(PEER).tool("Bash", {}, f"{REJECTED}Never use yarn in this repo.", error=True)
    target = claude.parent
    claude.prompt("We decided to use Redis for carts.").reply("Fine").parent = target
    claude.prompt("We decided to use files for carts.").reply("Better")
    named = Claude("named").prompt("Hello").add("custom-title", customTitle="Mine")
    named.add("ai-title", aiTitle="Generated")
    editor = "# Context from my IDE setup:\nNever touch narwhals.\n## My request for Codex:\nWhy?"
    found = [claude, named, delegating("team")[0], Codex().prompt(editor)]
    if whole:
        claude.prompt("<system-reminder>x</system-reminder>Never mention okapis.")
        found.append(Claude("private").prompt("Never mention okapis."))
    return found


def freeze(aura):
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        (home / "shop").mkdir()
        env = {"PATH": os.environ["PATH"], "HOME": scratch, "AURA_HOME": str(home / "aura")}

        def run(*arguments):
            command = [aura, "--json", "--workspace", home / "shop", *arguments]
            return json.loads(subprocess.check_output(command, env=env))

        for log in logs(whole=False):
            run("session", "import", log.save(home / f"{log.session}.jsonl"))
        memory = "--layer", "high", "--key", "cards", "--text", "No card numbers in logs"
        run("remember", *memory, "--source", "Never log card numbers", "--reason", "Said so")
        database = Path(run("verify")["path"])
        run("daemon", "stop")
        FOLDER.mkdir(exist_ok=True)
        (FOLDER / "ledger.db.zst").write_bytes(zstandard.compress(database.read_bytes(), 19))
        checkpoint = home / "aura" / "checkpoints" / database.stem
        (FOLDER / "checkpoint").write_bytes(checkpoint.read_bytes())


if __name__ == "__main__":
    freeze(sys.argv[1])
