"""Creates and deletes the demo's temporary home and project."""

import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from aura.cli import launch
from aura.cli.client import Client, TerminalClient
from aura.schema.home import Home
from aura.schema.known_hosts import KNOWN_HOSTS

PREFIX = "aura-demo-"
SESSION = "demo-checkout-retries"


class _Owner(TerminalClient):
    """A client that may sign without a terminal. It is used only for the demo's own home."""

    def is_person(self) -> bool:
        return True


class Demo:
    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix=PREFIX)).resolve()
        self.project = self.folder / "shop"
        self.project.mkdir()
        self.home = Home(self.folder / "aura")
        self.home.create()
        self.home.throwaway.touch()
        # The demo's daemon must not find the person's hosts, or their settings.
        for host in KNOWN_HOSTS.values():
            os.environ.pop(host.folder_variable, None)
        os.environ.update(HOME=str(self.folder), USERPROFILE=str(self.folder))
        self.agent = Client(self.project, home=self.home.root)
        self.person = _Owner(self.project, home=self.home.root)

    def commit(self, message: str, files: dict[str, str]) -> None:
        """Write files into the project, and commit them if Git is installed."""
        for name, text in files.items():
            (self.project / name).parent.mkdir(parents=True, exist_ok=True)
            (self.project / name).write_text(text, encoding="utf-8")
        git = ["git", "-c", "user.name=Demo", "-c", "user.email=demo@example.invalid"]
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        env["XDG_CONFIG_HOME"] = str(self.folder)
        with suppress(FileNotFoundError):
            for arguments in (["init", "-b", "main"], ["add", "."], ["commit", "-m", message]):
                subprocess.run([*git, *arguments], cwd=self.project, env=env, capture_output=True)

    def close(self) -> None:
        self.agent.close()
        self.person.close()


def _despite_read_only(remove: Callable[[str], object], path: str, error: object) -> None:
    Path(path).chmod(stat.S_IRWXU)  # Git's objects are read-only, which stops Windows.
    remove(path)


def demo_folders() -> list[Path]:
    """Return this user's demos, oldest first."""
    began = {}
    for folder in Path(tempfile.gettempdir()).resolve().glob(f"{PREFIX}*"):
        is_ours = not hasattr(os, "getuid") or folder.lstat().st_uid == os.getuid()
        if is_ours and (mark := Home(folder / "aura").throwaway).exists():
            began[folder] = mark.stat().st_mtime_ns
    return sorted(began, key=began.__getitem__)


def remove_demo(folder: Path) -> None:
    launch.stop(Home(folder / "aura"))
    shutil.rmtree(folder, onerror=_despite_read_only)
