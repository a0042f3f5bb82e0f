"""What a host tells its model by itself: files of instructions, and the notes that it saves."""

from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar, NamedTuple

FILE_BYTES_MAX = 4 << 20


class Notes(NamedTuple):
    """A part of a file of notes, as Markdown without the host's bookkeeping."""

    text: str
    name: str = ""  # Set if all of it is one note.
    # In a file that serves all projects: the folders that it is about, the main one first.
    folders: tuple[Path, ...] | None = None
    times: tuple[str, ...] = ()  # Of the conversations that it was made from, if it says.


def bytes_of(path: Path) -> bytes:
    """Return nothing for a file that is absent, unreadable or too large, as a host skips those."""
    try:
        is_usable = path.is_file() and path.stat().st_size <= FILE_BYTES_MAX
        return path.read_bytes() if is_usable else b""
    except (OSError, ValueError):
        return b""


def as_text(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")


def down_to(folder: Path, top: Path) -> list[Path]:
    return [each for each in (*reversed(folder.parents), folder) if each.is_relative_to(top)]


class OwnContext:
    """By default a host saves no notes, and reads the first instruction file of each folder."""

    instruction_names: ClassVar[tuple[str, ...]] = ("AGENTS.md", "CLAUDE.md")

    def __init__(self, folder: Path) -> None:
        self.folder = folder  # The host's own.

    def instruction_bytes_max(self) -> int:
        return 64 << 10

    def instructions(self, folder: Path, top: Path) -> Iterator[tuple[Path, str]]:
        """Yield the project's files as far as a conversation that starts in `folder` gets them."""
        room = self.instruction_bytes_max()
        for each in down_to(folder, top):
            for path in (each / name for name in self.instruction_names):
                if data := bytes_of(path)[: max(room, 0)]:
                    yield path, as_text(data)
                    room -= len(data)
                    break

    def note_files(self, root: Path) -> list[Path]:
        """Return the files that may hold notes on a workspace. It is asked often."""
        return []

    def notes(self, text: str) -> list[Notes]:
        return []

    def how_to_stop_notes(self, root: Path) -> str | None:
        """Say how the person switches the host's own memory off, if it is on."""
        return None
