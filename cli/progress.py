"""Progress bars for slow commands. They are drawn only on a terminal, and not with --json."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from aura.cli.client import Client
from aura.schema.errors import Refused
from aura.schema.upkeep import Progress

POLL_SECONDS = 0.3


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Yield a function that takes the stage, how much of it is done, and its size or 0."""
    ctx = click.get_current_context(silent=True)
    if not sys.stderr.isatty() or (ctx and ctx.meta.get("aura.json")):
        yield lambda stage, done, total: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", visible=False)
        yield lambda stage, done, total: bar.update(
            task, description=escape(stage), completed=done, total=total or None, visible=True
        )


@contextmanager
def watching(workspace: Path, operation: str) -> Iterator[None]:
    """Show the daemon's progress on an operation while the block waits for it."""
    finished = threading.Event()

    def watch() -> None:
        if not sys.stderr.isatty() or finished.wait(POLL_SECONDS):
            return
        with suppress(Refused), Client(workspace) as client, progress_bar() as show:
            while not finished.is_set():
                for work in client.call(Progress()).work:
                    if work.operation == operation:
                        show(work.stage, work.done, work.total)
                finished.wait(POLL_SECONDS)

    thread = threading.Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join(timeout=2)
