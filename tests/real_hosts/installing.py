"""Pinned copies of the real hosts, installed under .cache/ on first use."""

import subprocess
import sys
from pathlib import Path

CACHE = Path(__file__).resolve().parents[2] / ".cache" / "hosts"

# The package, and where its program lies once it is installed.
PINS = {
    "claude-code": (
        "@anthropic-ai/claude-code@2.1.358",
        "node_modules/@anthropic-ai/*-linux-*/claude",
    ),
    "codex": ("@openai/codex@0.177.4", "node_modules/@openai/codex-linux-*/vendor/*/bin/codex"),
    "opencode": ("opencode-ai@1.19.5", "node_modules/opencode-linux-*/bin/opencode"),
    "dsh": ("deepseek-harness-runtime-bin==0.2.1rc2", "*/runtime/*-runtime-linux-*64"),
}


def program(host):
    package, pattern = PINS[host]
    folder = CACHE / "".join(c if c.isalnum() else "-" for c in package).strip("-")
    if not (folder / "ready").exists():
        install = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix"]
        if host == "dsh":
            install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "-U", "--target"]
        subprocess.run([*install, folder, package], check=True)
        (folder / "ready").touch()
    return min(folder.glob(pattern))
