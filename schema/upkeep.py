"""Looking after a ledger that has grown: its size, pruning, backups, and progress."""

from msgspec import Struct

from aura.schema.operations import Operation, Reply, Request


class Share(Struct):
    name: str
    bytes: int
    rows: int | None = None


class Sizes(Reply):
    events: int
    bytes: int
    # Of this workspace's ledger, largest first. They add up to `bytes`.
    ledger: list[Share]
    # Every ledger, and the other files of Aura's home.
    home: list[Share]


class Stats(Request[Sizes]):
    """Show where the bytes go."""

    operation = Operation("stats", Sizes, slow=True)


class Pruned(Reply):
    matched: int
    cited: int  # Old enough, but kept.
    erased: int
    bytes_before: int
    bytes_after: int
    cutoff: str  # The time that `before` was read as.


class Prune(Request[Pruned]):
    """Erase tool output from before a time that nothing cites, and return its space."""

    operation = Operation("prune", Pruned, caller="person", effect="erase", slow=True)

    before: str = "90d"
    preview: bool = False


class Copied(Struct):
    workspace: str  # "user" for the user's own ledger.
    checkpoint: str
    file: str


class BackedUp(Reply):
    path: str
    ledgers: list[Copied]
    # Why each ledger that is not in the backup could not be copied.
    failures: list[str]


class Backup(Request[BackedUp]):
    """Copy every ledger, each as of one moment, and the settings, into a new folder."""

    operation = Operation("backup", BackedUp, caller="person", effect="write", slow=True)

    path: str


class Restored(Reply):
    ledgers: list[Copied]
    # A backup of the ledgers that were replaced, if they had events that the restored ones lack.
    replaced: str | None


class Restore(Request[Restored]):
    """Put back this workspace's ledger, or `all`, from a backup. What was forgotten stays so.

    `source` names the backup's workspace, if that is not this folder.
    """

    operation = Operation("restore", Restored, caller="person", effect="erase", slow=True)

    path: str
    all: bool = False
    source: str | None = None


class Work(Struct):
    operation: str
    stage: str = ""
    done: int = 0
    total: int = 0


class InProgress(Reply):
    work: list[Work]


class Progress(Request[InProgress]):
    """Tell how far the slow operations on this workspace are. Hanging up on one interrupts it."""

    operation = Operation("progress", InProgress)
