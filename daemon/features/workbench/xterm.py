"""Fetching the pinned xterm.js into Aura's home. npm checks each package against its hash."""

import shutil
import subprocess
import tempfile
from functools import cache
from hashlib import sha256
from pathlib import Path

import aura.vendor
from aura.daemon.ledger.redact import mask
from aura.schema.errors import Refused
from aura.schema.home import Home

INSTALL_SECONDS_MAX = 180
PINS = Path(aura.vendor.__file__).parent / "xterm"
FILES = {
    "xterm.js": "xterm/lib/xterm.mjs",
    "xterm.css": "xterm/css/xterm.css",
    "xterm-fit.js": "addon-fit/lib/addon-fit.mjs",
    "xterm-unicode.js": "addon-unicode11/lib/addon-unicode11.mjs",
}


@cache
def _edition() -> str:
    return sha256((PINS / "package-lock.json").read_bytes()).hexdigest()[:12]


def folder(home: Home) -> Path:
    return home.root / "xterm" / _edition()


def install(home: Home) -> None:
    if folder(home).is_dir():
        return
    if not (npm := shutil.which("npm")):
        raise Refused(
            "npm_missing",
            "Terminals need xterm.js, which Aura fetches with npm, and npm is not on the daemon's "
            "PATH. Install Node.js, run `aura daemon restart`, and try again.",
        )
    with tempfile.TemporaryDirectory(dir=home.root) as name:
        scratch = Path(name)
        for pin in ("package.json", "package-lock.json"):
            shutil.copyfile(PINS / pin, scratch / pin)
        _run(
            [npm, "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"], scratch
        )
        (ready := scratch / "ready").mkdir()
        for served, source in FILES.items():
            (scratch / "node_modules" / "@xterm" / source).rename(ready / served)
        (scratch / "node_modules/@xterm/xterm/LICENSE").rename(ready / "LICENSE")
        shutil.rmtree(folder(home).parent, ignore_errors=True)
        folder(home).parent.mkdir()
        ready.rename(folder(home))


def _run(command: list[str], scratch: Path) -> None:
    try:
        done = subprocess.run(
            [*command, "--fetch-retries=0", "--update-notifier=false"],
            cwd=scratch,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=INSTALL_SECONDS_MAX,
        )
        cause = done.stderr.decode(errors="replace").strip()[:400] if done.returncode else None
    except subprocess.TimeoutExpired:
        cause = f"It took over {INSTALL_SECONDS_MAX} s."
    if cause is not None:
        message = f"npm could not fetch xterm.js. Check the network, and try again.\n{mask(cause)}"
        raise Refused("npm_failed", message)
