"""Where Aura keeps its files. Hooks import this, so it stays light."""

import os
from pathlib import Path

from aura.schema import VERSION


def usual_root() -> str:
    from platformdirs import user_data_dir

    return user_data_dir("aura", appauthor=False)


class Home:
    def __init__(self, root: str | os.PathLike[str] | None = None) -> None:
        root = root or os.environ.get("AURA_HOME") or usual_root()
        self.root = Path(root).expanduser().resolve()
        self.ledgers = self.root / "ledgers"
        self.checkpoints = self.root / "checkpoints"
        self.links = self.root / "workspaces.json"
        self.config = self.root / "config.toml"
        self.credentials = self.root / "credentials.json"
        self.state = self.root / "daemon.json"
        self.port = self.root / "daemon.port"
        self.lock = self.root / "daemon.lock"
        self.start_lock = self.root / "start.lock"
        self.log = self.root / "daemon.log"
        self.throwaway = self.root / "throwaway"  # Marks the home of a demo.

    def create(self) -> None:
        for folder in (self.root, self.ledgers, self.checkpoints):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def installation() -> dict[str, str]:
    """Identify the installed code, so that a client can tell when a daemon predates it."""
    marker = Path(__file__)
    return {"version": VERSION, "path": str(marker.parent), "stamp": str(marker.stat().st_ctime_ns)}
