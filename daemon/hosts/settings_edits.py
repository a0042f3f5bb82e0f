"""Plan changes to a host's settings files, and record enough to undo them exactly."""

import difflib
import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from aura.daemon.hosts import json_text
from aura.daemon.hosts.json_text import JsonText
from aura.schema.errors import Refused
from aura.schema.replacing import replacing

SETTINGS_BYTES_MAX = 64 << 20
LINE_CHARS_MAX = 600


class Receipt(Struct, omit_defaults=True):
    """What `disconnect` needs to undo a change. It holds no settings, which may be secret."""

    # Objects, arrays and files that were there but empty, with the blanks that were in them.
    found_empty: dict[str, str] = {}
    made_folders: list[str] = []
    allowed_tools: list[str] = []
    appended: str = ""


class Edit(Struct):
    path: Path
    old: str | None  # None where there is no file.
    new: str | None

    def difference(self) -> list[str]:
        """No unchanged line is shown, for it might hold a secret."""
        old, new = (self.old or "").splitlines(), (self.new or "").splitlines()
        old, new = _without_common_start(old, new)
        old, new = (lines[::-1] for lines in _without_common_start(old[::-1], new[::-1]))
        bare_old, bare_new = ([line.rstrip(",") for line in lines] for lines in (old, new))
        shown = []
        for tag, *span in difflib.SequenceMatcher(None, bare_old, bare_new).get_opcodes():
            if tag != "equal":
                shown += [f"- {line}" for line in old[span[0] : span[1]]]
                shown += [f"+ {line}" for line in new[span[2] : span[3]]]
        return [
            line if len(line) <= LINE_CHARS_MAX else f"{line[0]} (a long line)" for line in shown
        ]


def _without_common_start(old: list[str], new: list[str]) -> tuple[list[str], list[str]]:
    """Comparing the whole of a large file would take minutes."""
    differing = (at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1])
    start = next(differing, min(len(old), len(new)))
    return old[start:], new[start:]


def unreadable(path: Path, cause: object) -> Refused:
    return Refused(
        "bad_host_settings",
        f"{path} cannot be read: {cause}. Nothing was changed. Correct the file, save it as "
        "UTF-8, and try again.",
    )


def read_text(path: Path) -> str | None:
    """Return the file with its byte order mark and its line endings, or None if it is absent."""
    try:
        if path.stat().st_size > SETTINGS_BYTES_MAX:
            raise ValueError(f"it is over {SETTINGS_BYTES_MAX:,} bytes")
        return path.read_bytes().decode()
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise unreadable(path, error) from error


def is_blank(text: str | None) -> bool:
    return not (text or "").removeprefix("\ufeff").strip()


class Plan:
    def __init__(self, receipt: Receipt) -> None:
        self.receipt = receipt
        self.edits: list[Edit] = []

    def change(self, path: Path, old: str | None, new: str) -> None:
        """A file that this leaves blank goes back to what it was: blank, or absent."""
        if old is not None and is_blank(old):
            self.receipt.found_empty[str(path)] = old
        final = self.receipt.found_empty.get(str(path)) if is_blank(new) else new
        if final != old and not (is_blank(old) and is_blank(new)):
            self.edits.append(Edit(path, old, final))

    @contextmanager
    def json_file(self, path: Path) -> Iterator["JsonFile"]:
        old = read_text(path)
        try:
            file = JsonFile(path, old, self.receipt)
            yield file
        except ValueError as error:
            raise unreadable(path, error) from error
        self.change(path, old, "" if file.is_vacant else file.json.text)

    def carry_out(self) -> None:
        """Make all of the edits or none."""
        done: list[Edit] = []
        try:
            for edit in self.edits:
                self._write(edit.path, edit.new)
                done.append(edit)
        except (OSError, Refused):
            for edit in done:
                self._write(edit.path, edit.old)
            raise

    def _write(self, path: Path, text: str | None) -> None:
        if text is None:
            path.resolve().unlink(missing_ok=True)
            if str(path.parent) in self.receipt.made_folders:
                with suppress(OSError):  # The host has put something there since.
                    path.parent.rmdir()
            return
        if not path.parent.exists():
            path.parent.mkdir(mode=0o700, parents=True)
            self.receipt.made_folders.append(str(path.parent))
        is_new = not path.exists()
        with replacing(path) as file:
            file.write(text.encode())
        if is_new:
            path.chmod(0o600)  # The host will keep its credentials beside our entries.


class JsonFile:
    """Objects and arrays that were made only to hold Aura's entries go with those entries."""

    def __init__(self, path: Path, text: str | None, receipt: Receipt) -> None:
        self.is_vacant = is_blank(text)
        self.json = JsonText(text if text and not self.is_vacant else "{}\n")
        self._path, self._found_empty = path, receipt.found_empty

    def _name(self, path: json_text.Path) -> str:
        return json.dumps([str(self._path), *path])

    def items(self, path: json_text.Path) -> list[object]:
        found = self.json.get(path)
        return found if isinstance(found, list) else []

    def put(self, path: json_text.Path, value: object) -> None:
        for depth in range(len(path)):
            inside = self.json.inside_empty(path[:depth])
            if inside is not None and not self.is_vacant:
                self._found_empty[self._name(path[:depth])] = "" if inside.strip() else inside
        self.json.put(path, value)
        self.is_vacant = False

    def remove(self, path: json_text.Path) -> None:
        self.json.remove(path)
        inside = self.json.inside_empty(parent := path[:-1])
        if inside is None or inside.strip():
            return
        if (blanks := self._found_empty.get(self._name(parent))) is not None:
            self.json.fill_empty(parent, blanks)
        elif parent:
            self.remove(parent)
        else:
            self.is_vacant = "".join(self.json.text.split()) == "{}"


def reading_json(path: Path) -> AbstractContextManager[JsonFile]:
    """Open a settings file only to look at it."""
    return Plan(Receipt()).json_file(path)
