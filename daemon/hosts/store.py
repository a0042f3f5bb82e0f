"""How a host that keeps all conversations in one database lists them, and reads on in one.

Such a conversation is named like a file inside the database: `FOLDER/NAME.db/ID`. The rest of
Aura then treats it as one log.
"""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar, NamedTuple


class Stamp(NamedTuple):
    """Differs whenever a log has changed."""

    identity: int  # Differs when the log is another one under the same name.
    version: int
    written_ns: int


class Row(NamedTuple):
    """A record that the host will not change any more."""

    record: dict[str, Any]
    # Names the row in a position. One without a name is taken again whenever reading resumes.
    name: str = ""


class Cursor(ABC):
    @abstractmethod
    def read(self, *, is_last: bool) -> list[Row]:
        """Return some of the rows not yet returned, or none if there are no more for now.

        With `is_last` nobody will ask later, so a row that is likely whole is not held back.
        """


class Store(ABC):
    """Each method raises OSError if the file cannot be read, and TimeoutError while it is busy."""

    pattern: ClassVar[str]  # Matches the names that the host gives the file.
    suffixes: ClassVar[tuple[str, ...]]  # Of the file, and of copies that a person may name.
    journal_suffix: ClassVar[str]  # Added to the file's name, it names where changes go first.
    other_folders: ClassVar[tuple[str, ...]]  # They lie beside the file and hold no logs.

    @abstractmethod
    def conversations(self, file: Path) -> dict[str, Stamp]:
        """Return the ids of all conversations, the oldest first."""

    @abstractmethod
    def subagents(self, file: Path, conversation: str) -> list[str]:
        """Return the ids of a conversation's subagents, and of theirs."""

    @abstractmethod
    def cursor(self, file: Path, conversation: str) -> Cursor: ...
