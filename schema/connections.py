"""Which hosts are captured in which workspaces. The daemon keeps it, and the CLI reads it."""

from pathlib import Path

from msgspec import Struct

from aura.schema.home import Home
from aura.schema.known_hosts import KNOWN_HOSTS, usual_log_folders
from aura.schema.sessions import Host
from aura.schema.stored import load_state

EVERYWHERE = "*"


class Connected(Struct):
    host: Host
    folder: str
    scopes: list[str]  # Workspaces, or EVERYWHERE.

    def log_folders(self) -> list[Path]:
        return [Path(self.folder, name) for name in KNOWN_HOSTS[self.host].log_folders]

    def scopes_over(self, root: Path) -> list[str]:
        return [scope for scope in self.scopes if scope in (EVERYWHERE, str(root))]

    def scopes_without(self, root: Path | None) -> list[str]:
        """Return what is left after disconnecting a workspace, or with None all of them."""
        if root is None or EVERYWHERE in self.scopes:
            return []
        return [scope for scope in self.scopes if scope != str(root)]


class Gap(Struct):
    """A pause, whose scope is EVERYWHERE, or a workspace's exclusion."""

    scope: str
    start_ms: int
    end_ms: int | None = None

    def covers(self, root: Path) -> bool:
        return self.scope == EVERYWHERE or root.is_relative_to(self.scope)

    def meets(self, first_ms: int, last_ms: int) -> bool:
        return self.start_ms <= last_ms and (self.end_ms is None or first_ms < self.end_ms)


class Connections(Struct):
    connected: list[Connected] = []
    gaps: list[Gap] = []
    # Every log that last changed before this time has been dealt with.
    settled_ms: int = 0
    # Workspaces that got another ledger since then, and so need all of their logs looked at.
    unsettled: list[str] = []

    @staticmethod
    def path(home: Home) -> Path:
        return home.root / "hosts.json"

    @classmethod
    def load(cls, home: Home) -> "Connections":
        return load_state(cls.path(home), cls)

    def find(self, host: Host, folder: str) -> Connected | None:
        return next((c for c in self.connected if (c.host, c.folder) == (host, folder)), None)

    def log_folders(self) -> list[Path]:
        """Return where hosts keep the logs of all projects, whether or not they are connected."""
        followed = (path for each in self.connected for path in each.log_folders())
        return list(dict.fromkeys([*followed, *usual_log_folders()]))

    def is_hosts_log(self, path: Path) -> bool:
        return any(path.resolve().is_relative_to(each.resolve()) for each in self.log_folders())

    def open_gap(self, scope: str) -> Gap | None:
        return next((gap for gap in self.gaps if gap.scope == scope and gap.end_ms is None), None)

    @property
    def paused(self) -> bool:
        return self.open_gap(EVERYWHERE) is not None

    @property
    def exclusions(self) -> list[Gap]:
        """Return present and past exclusions."""
        return [gap for gap in self.gaps if gap.scope != EVERYWHERE]

    def exclusion(self, root: Path) -> Gap | None:
        current = (gap for gap in self.exclusions if gap.end_ms is None)
        return next((gap for gap in current if gap.covers(root)), None)

    def serving(self, root: Path) -> list[Connected]:
        """Return the connections that hold in a workspace, paused or not."""
        if self.exclusion(root):
            return []
        return [each for each in self.connected if each.scopes_over(root)]

    def serves(self, host: str | None, root: Path) -> bool:
        """A client that names no host was set up by hand, so only an exclusion keeps it out."""
        if not host:
            return not self.exclusion(root)
        return any(each.host == host for each in self.serving(root))
