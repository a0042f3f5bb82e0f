"""Runs a connected host without its interface, so that it reflects."""

import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from aura.cli.invocation import Invocation
from aura.cli.progress import progress_bar
from aura.cli.wording import counted
from aura.daemon.core.workspace_identity import workspace_root
from aura.daemon.hosts.known import HOSTS
from aura.daemon.hosts.setup import Setup
from aura.schema.connections import Connections
from aura.schema.errors import Refused
from aura.schema.reflection import REFLECTION_TOOLS, MeasureReflection, ReflectionSize
from aura.schema.review import Inbox

POLL_SECONDS = 3
STOP_WAIT_SECONDS = 5
OUTPUT_CHARS_SHOWN = 1500


def program_of(setup: Setup) -> str | None:
    return shutil.which(setup.program)


def chosen(aura: Invocation, host: str | None) -> Setup:
    """Return the host that was named, or else the first connected one that can be run."""
    connections, root = Connections.load(aura.home), workspace_root(aura.workspace)
    setups = [
        HOSTS[each.host].setup()(aura.home, each.folder)
        for each in connections.connected
        if host in (None, each.host) and connections.serves(each.host, root)
    ]
    if not setups:
        raise Refused(
            "not_connected",
            f"{'That host is not' if host else 'No host is'} connected here. "
            f"Run `aura connect {host or 'HOST'}` first.",
        )
    # A host that is run from here uses the folder that this environment gives it.
    for setup in setups:
        if program_of(setup) and setup.folder == setup.basics.folder():
            return setup
    raise Refused(
        "host_missing",
        f"`{setups[0].program}` cannot be run from here. Put it on your PATH, with its settings "
        f"in {setups[0].folder}, or use --outbox to ask a conversation that you have open.",
    )


def terms(size: ReflectionSize, recipient: str) -> str:
    more = " Later prompts are left for another reflection." * size.has_more
    return f"Reflecting sends {size} to {recipient} and its model, on your allowance.{more}"


def _watch(aura: Invocation, process: subprocess.Popen[bytes], pages: int) -> None:
    with progress_bar() as show:
        show("Reflecting", 0, pages)
        while process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(POLL_SECONDS)
            show("Reflecting", max(0, pages - aura.call(MeasureReflection()).pages), pages)


def _run(aura: Invocation, setup: Setup, size: ReflectionSize) -> str:
    """Run the host to its end or until Ctrl-C, and return what it said if it failed."""
    program = program_of(setup) or setup.program
    with tempfile.TemporaryDirectory() as folder:
        how = setup.headless(program, REFLECTION_TOOLS, aura.workspace, Path(folder))
        request, output = Path(folder, "request"), Path(folder, "output")
        request.write_text(size.request, encoding="utf-8")
        with request.open("rb") as given, output.open("wb") as said:
            process = subprocess.Popen(
                [program, *how.arguments],
                cwd=aura.workspace,
                env={**os.environ, "PWD": str(aura.workspace), **how.environment},
                stdin=given,
                stdout=said,
                stderr=said,
            )
        try:
            _watch(aura, process, size.pages)
        except KeyboardInterrupt:
            return ""
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(STOP_WAIT_SECONDS)
            process.kill()
        ending = output.read_text(encoding="utf-8", errors="replace")[-OUTPUT_CHARS_SHOWN:].strip()
    return f"It exited with {process.returncode}:\n{ending}" if process.returncode else ""


def reflect(aura: Invocation, setup: Setup, size: ReflectionSize) -> tuple[dict[str, object], str]:
    """Run a reflection that the person has agreed to, and return its outcome with words for it."""
    aura.tell(f"{setup.basics.title} is reading. Ctrl-C stops it, and keeps the finished pages.")
    waiting = aura.call(Inbox(limit=1)).total
    failure = _run(aura, setup, size)
    proposed = max(0, aura.call(Inbox(limit=1)).total - waiting)
    left = aura.call(MeasureReflection())
    lines = [f"The inbox has {counted(proposed, 'more candidate')}."]
    lines += ["Sign them with `aura open` or `aura review`."] * bool(proposed)
    lines += [f"Still to read: {left}. `aura reflect` goes on from there."] * bool(left.pages)
    if failure:
        raise Refused("host_failed", f"{setup.basics.title} failed. {' '.join(lines)} {failure}")
    return {"host": setup.host, "proposed": proposed, "pages_left": left.pages}, " ".join(lines)
