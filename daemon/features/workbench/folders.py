"""Listing a folder, and telling what kind of preview a file gets."""

import os
import re
from pathlib import Path

from aura.schema.workbench import FolderEntry

HEX_BYTES_MAX = 4096

# The browser is told only these types, whatever a file holds.
MEDIA_TYPES = {
    **{f".{kind}": f"image/{kind}" for kind in ("png", "jpeg", "gif", "webp", "avif", "bmp")},
    ".jpg": "image/jpeg",
    ".ico": "image/x-icon",
    **dict.fromkeys((".mp4", ".m4v", ".mov"), "video/mp4"),
    ".webm": "video/webm",
    ".ogv": "video/ogg",
    ".mp3": "audio/mpeg",
    **{f".{kind}": f"audio/{kind}" for kind in ("wav", "ogg", "flac")},
}

_DIGITS = re.compile(r"[0-9]+")


def _order(entry: FolderEntry) -> tuple[bool, str]:
    return not entry.is_folder, _DIGITS.sub(lambda run: run[0].zfill(12), entry.name.casefold())


def entries(folder: Path, matching: str = "") -> list[FolderEntry]:
    """Folders come first, and numbers in names sort by value."""
    wanted, found = matching.casefold(), []
    with os.scandir(folder) as listing:
        for entry in listing:
            if wanted in entry.name.casefold():
                is_link, name = entry.is_symlink(), entry.name.encode(errors="replace").decode()
                # `Path.is_dir` does not raise on a loop of links, as `DirEntry.is_dir` does.
                is_folder = os.path.isdir(entry) if is_link else entry.is_dir()  # noqa: PTH112
                found.append(FolderEntry(name, is_folder, is_link))
    return sorted(found, key=_order)


def count_lines(path: Path, enough: int) -> int:
    """Count a file's lines, but stop soon after there are enough."""
    count, last = 0, "\n"
    with path.open(encoding="latin-1") as file:  # It takes any bytes, and any line endings.
        while count < enough and (block := file.read(1 << 20)):
            count, last = count + block.count("\n"), block[-1]
    return count + (last != "\n")


def hex_dump(path: Path) -> list[tuple[str, str, str]]:
    """Return the file's start as rows of an offset, 16 bytes and their characters."""
    with path.open("rb") as file:
        data = file.read(HEX_BYTES_MAX)
    rows = ((offset, data[offset : offset + 16]) for offset in range(0, len(data), 16))
    return [
        (f"{offset:04x}", row.hex(" ", -2), re.sub(rb"[^ -~]", b".", row).decode())
        for offset, row in rows
    ]
