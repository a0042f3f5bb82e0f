"""Reading and editing a workspace's files, and the event that records an edit."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from aura.schema.events import Body, Facts
from aura.schema.failures import Failure
from aura.schema.operations import Name, Operation, Reply, Request

FILE_BYTES_MAX = 32 << 20
FILES_PER_REQUEST_MAX = 32
HUNKS_MAX = 500
BUDGET_CHARS = 8192
BUDGET_CHARS_MAX = 1_000_000
CONTEXT_LINES = 8

Mode = Literal["auto", "probe", "map", "digest", "around", "lines", "search", "changed", "full"]
Eol = Literal["auto", "preserve", "lf", "crlf"]
FilePath = Annotated[str, Meta(min_length=1, max_length=4096)]
Phrase = Annotated[str, Meta(min_length=1, max_length=4096)]
LineNumber = Annotated[int, Meta(ge=1)]


class EditText(Body):
    is_captured = True

    paths: list[str]
    diff: str

    def content(self) -> str:
        return self.diff


class FilesEdited(Facts, frozen=True):
    event_type = "file.edited"
    body_type = EditText
    is_evidence = True

    record: str  # The random name under which the raw bytes are kept, outside the ledger.
    files: int
    undoes: str | None = None


class Symbol(Struct):
    name: str  # With the names of those around it: Outer/inner.
    kind: str
    first: int
    last: int

    def label(self) -> str:
        return f"{self.first}-{self.last} {self.kind} {self.name}"


class Excerpt(Struct, omit_defaults=True):
    first: int
    last: int
    text: str
    handle: str | None = None  # None for a part of a line.

    def numbered(self) -> str:
        lines = self.text.removesuffix("\n").split("\n")
        return "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, self.first))


class Reading(Struct, omit_defaults=True):
    """One file's answer. Lines count from 1, and every line ending is given as LF."""

    path: str
    mode: Mode | None = None
    version: str | None = None
    encoding: str | None = None
    bom: bool = False
    endings: str | None = None
    final_newline: bool | None = None
    language: str | None = None
    bytes: int | None = None
    lines: int | None = None
    total: int | None = None  # Of symbols or of matching lines, shown or not.
    symbols: list[Symbol] = []
    excerpts: list[Excerpt] = []
    diff: str | None = None
    truncated: bool = False
    note: str | None = None
    error: Failure | None = None

    def described(self) -> str:
        if self.error:
            return f"{self.path}: {self.error.code}: {self.error.message}"
        facts = [f"{self.lines} lines", f"version {self.version}"]
        if self.mode == "probe":
            facts += [f"{self.bytes} bytes", f"{self.encoding}{' with BOM' * self.bom}"]
            facts += [
                f"{self.endings} endings",
                f"{'' if self.final_newline else 'no '}final newline",
            ]
            facts += [self.language] if self.language else []
            facts += [] if self.total is None else [f"{self.total} symbols"]
        parts = [f"{self.path}: {', '.join(facts)}", *map(Symbol.label, self.symbols)]
        for excerpt in self.excerpts:
            parts += [f"[handle {excerpt.handle}]"] if excerpt.handle else []
            parts.append(excerpt.numbered())
        return "\n".join(filter(None, [*parts, self.diff, self.note]))


class Readings(Reply):
    files: list[Reading]

    def for_model(self) -> str:
        return "\n\n".join(map(Reading.described, self.files))


class ReadFiles(Request[Readings]):
    """Read workspace files by intent, within a budget of characters: `map` lists symbols or keys,
    `around` shows a symbol or phrase, `changed` the diff `since` a version.

    Without `mode` it follows from the other fields, and is otherwise the whole text if that fits.
    """

    operation = Operation("file_read", Readings, toolset="files")

    paths: Annotated[list[FilePath], Meta(min_length=1, max_length=FILES_PER_REQUEST_MAX)]
    mode: Mode = "auto"
    symbol: Phrase | None = None
    phrase: Phrase | None = None
    lines: Annotated[Name, Meta(description="7, 7-20 or 7-")] | None = None
    since: Name | None = None
    kind: Name | None = None
    context: Annotated[int, Meta(ge=0, le=1000)] | None = None
    budget: Annotated[int, Meta(ge=100, le=BUDGET_CHARS_MAX)] = BUDGET_CHARS
    encoding: Name | None = None


class Hunk(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """`new` and one address. `old` may also be looked for inside another address."""

    path: FilePath
    new: Annotated[str, Meta(description="Empty deletes")]
    old: Annotated[str, Meta(min_length=1, description="Text that occurs once")] | None = None
    symbol: Annotated[Phrase, Meta(description="name, kind:name, Outer/name, name#2")] | None = None
    handle: Name | None = None
    lines: Annotated[Name, Meta(description="7 or 7-20; add the read's version")] | None = None
    cue: Annotated[Phrase, Meta(description="A word on one line only")] | None = None
    anchor: Annotated[Phrase, Meta(description="Whole lines, in any spacing")] | None = None
    create: bool = False
    replace_all: bool = False
    line: Annotated[LineNumber, Meta(description="Only this line of the address")] | None = None
    near: Annotated[LineNumber, Meta(description="Take the match nearest this line")] | None = None
    position: Literal["replace", "before", "after"] = "replace"
    expect: Annotated[str, Meta(description="The text that must be there")] | None = None
    version: Name | None = None
    encoding: Name | None = None
    eol: Eol = "auto"


class Receipt(Struct, omit_defaults=True):
    """Where a replacement began before the edit, and the lines that it holds afterwards."""

    line: int
    first: int
    last: int
    delta: int
    handle: str | None = None


class EditedFile(Struct, omit_defaults=True):
    path: str
    status: Literal["changed", "created", "deleted", "unchanged"]
    version: str | None = None
    encoding: str | None = None
    replacements: int = 0
    receipts: list[Receipt] = []
    # Some region had not been read through Aura, so nothing could show it to be stale.
    unverified: bool = False

    def described(self) -> str:
        version = f", version {self.version}" if self.version else ""
        places = [
            f"  lines {each.first}-{each.last} ({each.delta:+d}), handle {each.handle}"
            if each.handle
            else f"  removed at line {each.first} ({each.delta:+d})"
            for each in self.receipts
        ]
        version += "" if self.encoding == "utf-8" else f", in {self.encoding}"
        unread = "; the region had not been read first" if self.unverified else ""
        return "\n".join([f"{self.path}: {self.status}{version}{unread}", *places])


class Edited(Reply):
    applied: bool
    id: str | None = None
    files: list[EditedFile] = []
    diff: str = ""

    def for_model(self) -> str:
        outcome = f"Applied as {self.id}." if self.applied else "Nothing was written."
        parts = [self.diff, *map(EditedFile.described, self.files), outcome]
        return "\n".join(filter(None, parts))


class EditFiles(Request[Edited]):
    """Edit or create workspace files, all or nothing. Other bytes, the encoding and line endings
    stay as they are. The id returned can be cited and undone.

    Every address refers to the file as it is before this request.
    """

    operation = Operation("file_edit", Edited, effect="erase", toolset="files")

    edits: Annotated[list[Hunk], Meta(min_length=1, max_length=HUNKS_MAX)]
    dry_run: bool = False


class WriteFile(Request[Edited]):
    """Create a file, or replace the whole text of one that you have read. Unchanged lines keep
    their bytes.

    Replacing needs the current `version`, an earlier read of it, or `overwrite`.
    """

    operation = Operation("file_write", Edited, effect="erase", toolset="files")

    path: FilePath
    text: str
    version: Name | None = None
    overwrite: bool = False
    create: Annotated[bool, Meta(description="Refuse if it exists")] = False
    encoding: Name | None = None
    eol: Eol = "auto"
    dry_run: bool = False


class UndoEdit(Request[Edited]):
    """Put back the exact bytes from before an edit, if its files have not changed since."""

    operation = Operation("file_undo", Edited, effect="erase", toolset="files")

    id: Name
    dry_run: bool = False
