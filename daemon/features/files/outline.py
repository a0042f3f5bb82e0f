"""A text's symbols, headings or keys, and finding one by name."""

import re
import subprocess
import sys
import threading
from collections.abc import Sequence
from difflib import get_close_matches

from msgspec import Struct, json

from aura.daemon.features.files.languages import DOCUMENTS, language_of
from aura.daemon.features.files.text import Span, Text
from aura.schema.errors import Refused
from aura.schema.extras import require_extra

PARSED_CHARS_MAX = 12 << 20
PARSE_SECONDS_MAX = 30
CACHED_ENTRIES_MAX = 100_000
CACHED_OUTLINES_MAX = 64

_ADDRESS = re.compile(r"(?:(?P<kind>[a-z]+):(?!:))?(?P<name>.+?)(?:#(?P<nth>[1-9]\d{0,8}))?", re.S)
_QUALIFIER = re.compile(r"::|\.")
_LAST_SEPARATOR = re.compile(r"(?:::|[/.\[])\Z")


class Entry(Struct, array_like=True, gc=False):
    start: int
    end: int
    kind: str
    names: tuple[str, ...]

    @property
    def name(self) -> str:
        return "/".join(self.names)

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)


class Outline(Struct):
    is_sound: bool
    entries: list[Entry]


_cache: dict[tuple[str, str, int], Outline] = {}
_parsing = threading.Lock()


def _no_structure(text: Text, cause: str) -> Refused:
    return Refused(
        "no_structure",
        f"{text.path} has no map, as {cause}. Search it, or address it by lines or by content.",
    )


def _parsed(text: Text, language: str) -> Outline:
    require_extra("files", "Reading a file's structure", "tree_sitter_language_pack")
    # -P keeps the current folder off the import path.
    command = [sys.executable, "-P", "-m", "aura.daemon.features.files.symbol_parser", language]
    try:
        done = subprocess.run(
            command,
            input=text.chars.encode(),
            capture_output=True,
            timeout=PARSE_SECONDS_MAX,
            check=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except subprocess.SubprocessError as error:
        raise _no_structure(text, f"the {language} parser failed or ran out of time") from error
    return json.decode(done.stdout, type=Outline)


def outline(text: Text) -> Outline:
    if not (language := language_of(text.path)):
        raise _no_structure(text, "Aura has no grammar for this kind of file")
    if len(text.chars) > PARSED_CHARS_MAX:
        raise _no_structure(text, f"it is longer than {PARSED_CHARS_MAX:,} characters")
    key = (language, text.version, len(text.chars))
    if found := _cache.get(key):
        return found
    with _parsing:
        found = _cache[key] = _cache.get(key) or _parsed(text, language)
        while len(_cache) > 1 and (
            len(_cache) > CACHED_OUTLINES_MAX
            or sum(len(each.entries) for each in _cache.values()) > CACHED_ENTRIES_MAX
        ):
            del _cache[next(iter(_cache))]
    return found


def drop_outlines() -> None:
    _cache.clear()


def _is_end_of_path(address: str, names: Sequence[str]) -> bool:
    """Tell whether an address is the last few names, each in full, with separators between."""
    for name in reversed(names):
        address = address if address.endswith(name) else address.removesuffix("]")
        if not address.endswith(name):
            return False
        address = address.removesuffix(name)
        if address in ("", "["):
            return True
        address, separators = _LAST_SEPARATOR.subn("", address)
        if not separators:
            return False
    return False


def _matching(entries: list[Entry], address: str, is_code: bool, any_case: bool) -> list[Entry]:
    """Prefer a whole path to the end of one, and the given letter case to any other."""
    for fold in (str, str.casefold) if any_case else (str,):
        wanted, paths = fold(address), []
        for entry in entries:
            names = list(map(fold, entry.names))
            # In code `M.run` is `run` inside `M`, but the key `log.level` is a single name.
            parts = _QUALIFIER.split(".".join(names)) if is_code else names
            if _is_end_of_path(wanted, parts):
                paths.append((entry, not _is_end_of_path(wanted, parts[1:])))
        if paths:
            return [entry for entry, is_whole in paths if is_whole] or [each for each, _ in paths]
    return []


def named(text: Text, address: str, *, any_case: bool = False) -> list[Entry]:
    """Return the entries, at least one, for `name`, `kind:name`, `Outer/name` or `name#2`."""
    entries, is_code = outline(text).entries, language_of(text.path) not in DOCUMENTS
    found = _matching(entries, address, is_code, any_case)
    if not found and (parts := _ADDRESS.fullmatch(address)):
        kinds = ("function", "method") if parts["kind"] == "function" else (parts["kind"],)
        of_kind = [entry for entry in entries if not parts["kind"] or entry.kind in kinds]
        found = _matching(of_kind, parts["name"], is_code, any_case)
        found = found[int(parts["nth"]) - 1 :][:1] if parts["nth"] else found
    if found:
        return found
    names = {entry.names[-1]: entry.name for entry in entries[:5000]}
    close = [names[name] for name in get_close_matches(address.rpartition("/")[2], names)]
    hint = f"Did you mean {', '.join(close)}?" if close else "Read its map for the names."
    raise Refused("no_match", f"{text.path} has no symbol {address!r}. {hint}")
