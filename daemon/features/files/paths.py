"""Which paths the tools may touch, and reading the bytes at one."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from aura.schema.errors import Refused
from aura.schema.files import FILE_BYTES_MAX


class Boundary:
    """The area that the tools may touch: a folder, except any `.git` and the `barred` folders."""

    def __init__(self, top: Path, barred: Sequence[Path] = ()) -> None:
        self.top = top.resolve()
        self._barred = [folder.resolve() for folder in barred]

    def confine(self, given: str) -> Path:
        """Return the real path, links resolved, of one that is absolute or starts at the top."""
        try:
            named = self.top / given
            path = named.resolve()
        except (OSError, ValueError, RuntimeError) as error:
            raise Refused(
                "bad_path", f"{given!r} cannot be followed ({error}). Check it."
            ) from error
        if not path.is_relative_to(self.top):
            raise Refused(
                "outside_workspace",
                f"{given} leads outside the workspace {self.top}. Name a file inside it, or give "
                "the folder that holds the file as the workspace.",
            )
        if any(map(_is_git, (*named.parts, *path.parts))) or self._is_barred(path):
            raise Refused(
                "protected_path",
                f"{given} belongs to git or to Aura, and the file tools stay out of both. Use "
                "their own commands.",
            )
        return path

    def _is_barred(self, path: Path) -> bool:
        # Letter case is ignored, because macOS and Windows ignore it.
        folded = Path(str(path).casefold())
        return any(folded.is_relative_to(str(folder).casefold()) for folder in self._barred)

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.top).as_posix()


def _is_git(part: str) -> bool:
    return part.casefold().rstrip(". ") == ".git"  # Windows ignores dots and spaces at the end.


@contextmanager
def explained(path: Path | str, verb: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refused(
            f"cannot_{verb}",
            f"Cannot {verb} {path}: {error.strerror}. Check the path, its permissions and the "
            "disk's space.",
        ) from error


def read_bytes(path: Path) -> bytes | None:
    """Return an ordinary file's bytes, or None if nothing is there."""
    with explained(path, "read"):
        try:
            status = path.stat()
        except FileNotFoundError:
            return None
        if not stat.S_ISREG(status.st_mode):
            raise Refused("not_a_file", f"{path} is a folder or a special file. Name a text file.")
        if status.st_size > FILE_BYTES_MAX:
            raise too_large(path)
        return path.read_bytes()


def too_large(path: Path | str) -> Refused:
    return Refused(
        "too_large",
        f"{path} is past the {FILE_BYTES_MAX:,} bytes that the file tools take. Use a stream "
        "editor on it.",
    )


def require_replaceable(path: Path) -> None:
    with explained(path, "read"):
        status = path.stat()
    if status.st_nlink > 1:
        raise Refused(
            "hard_link",
            f"{path} has other hard links, which an atomic write would leave behind. Replace it "
            "with a copy of itself first.",
        )
    if not status.st_mode & 0o222 or not os.access(path, os.W_OK):
        raise Refused("read_only", f"{path} is read-only. Make it writable first.")
