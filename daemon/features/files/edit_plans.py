"""Works out what an edit, a write or an undo would do to each file, without writing anything."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise
from pathlib import Path

from aura.daemon.features.files import diffs, encodings
from aura.daemon.features.files.addresses import check_address
from aura.daemon.features.files.byte_patches import (
    Change,
    Patch,
    encoded,
    ended,
    inverted,
    narrowed,
    patched,
    spliced,
)
from aura.daemon.features.files.journal import FileRecord, Step
from aura.daemon.features.files.languages import DOCUMENTS, language_of
from aura.daemon.features.files.outline import outline
from aura.daemon.features.files.paths import Boundary, read_bytes, require_replaceable, too_large
from aura.daemon.features.files.read_history import ReadHistory
from aura.daemon.features.files.staleness import Locator
from aura.daemon.features.files.text import Document, Span, Text, flattened, version_of
from aura.daemon.features.files.utf8_lookalikes import require_certain_utf8
from aura.schema.errors import Refused
from aura.schema.files import (
    FILE_BYTES_MAX,
    FILES_PER_REQUEST_MAX,
    EditedFile,
    EditFiles,
    Eol,
    Hunk,
    Receipt,
    WriteFile,
)

RECEIPTS_MAX = 20


@dataclass
class Plan:
    """The planned change to one file. `before` and `after` are None where there is no file."""

    path: Path
    before: Document | None
    after: Document | None
    patches: list[Patch]
    changes: list[Change]  # Narrowed to what differs.
    asked: list[Change] = field(default_factory=list)
    unverified: bool = False
    undone: FileRecord | None = None

    @property
    def document(self) -> Document:
        document = self.after or self.before
        assert document
        return document

    @property
    def is_idle(self) -> bool:
        return bool(self.before and self.after and self.before.raw == self.after.raw)

    def texts(self) -> tuple[Text, Text]:
        blank = Text(self.document.text.path, "", "")
        return self.before.text if self.before else blank, self.after.text if self.after else blank

    def written(self) -> Iterator[tuple[Change, Span]]:
        """Yield each change that was asked for, and where its new text lies."""
        shift = 0
        for change in self.asked:
            yield change, Span(change.start + shift, change.end + shift + change.growth)
            shift += change.growth

    def note_in(self, read_history: ReadHistory) -> None:
        if self.after:
            written = [span for _, span in self.written() if span.start < span.end]
            read_history.note_edit(self.path, *self.texts(), self.changes, written)

    def step(self) -> Step:
        before, after = (each.raw if each else None for each in (self.before, self.after))
        versions = [text.version or None for text in self.texts()]
        record = FileRecord(str(self.path), self.document.encoding, self.patches)
        record.before, record.after = versions
        if self.undone:
            record.mode, record.folders = self.undone.mode, self.undone.folders
        return Step(record, before, after)

    def summary(self) -> EditedFile:
        old, new = self.texts()
        receipts = []
        for change, span in islice(self.written(), RECEIPTS_MAX):
            delta = new[span].count("\n") - old.chars.count("\n", change.start, change.end)
            if new[span].startswith("\n") and span.start > new.widened(span).start:
                span = Span(span.start + 1, span.end)  # That newline ends the line before.
            handle = new.handle(span) if change.new else None
            receipts.append(Receipt(old.line_at(change.start), *new.lines_of(span), delta, handle))
        summary = EditedFile(new.path, "changed", new.version or None, self.document.encoding)
        if self.is_idle:
            summary.status = "unchanged"
        elif not (self.before and self.after):
            summary.status = "deleted" if self.before else "created"
        summary.replacements, summary.receipts = len(self.asked), receipts
        summary.unverified = self.unverified
        return summary


def load(boundary: Boundary, path: Path, encoding: str | None = None) -> Document:
    name = boundary.name_of(path)
    if (raw := read_bytes(path)) is None:
        raise Refused("not_found", f"There is no file {name}. Check the path, or create the file.")
    return Document(name, raw, encoding)


def _load_for_change(boundary: Boundary, path: Path, encoding: str | None, given: str) -> Document:
    document = load(boundary, path, encoding)
    if document.encoding == "utf-8" and not (encoding or document.bom):
        require_certain_utf8(document.text.path, document.exact, given)
    return document


def _creation(path: Path, name: str, text: str, encoding: str | None, eol: Eol) -> Plan:
    if read_bytes(path) is not None:
        raise Refused("file_exists", f"{name} already exists. Read it and edit it instead.")
    codec, mark = encodings.for_new_file(encoding)
    raw = mark + encoded(ended(text.removeprefix("\ufeff") if mark else text, eol), codec, name)
    after = Document(name, raw, codec)
    changes = [Change(0, 0, after.text.chars)]
    return Plan(path, None, after, [Patch(0, b"", raw)], changes, changes if text else [])


def _alteration(path: Path, before: Document, asked: list[Change]) -> Plan:
    require_replaceable(path)
    asked.sort(key=lambda change: (change.start, change.end))
    text = before.text
    for one, other in pairwise(asked):
        if other.start < one.end:
            raise Refused(
                "overlapping_edits",
                f"Two edits overlap at line {text.line_at(other.start)} of {text.path}. Join "
                "them into one.",
            )
    if len(before.raw) + sum(len(new) - (b - a) for a, b, new, _ in asked) > FILE_BYTES_MAX:
        raise too_large(f"With this edit, {text.path}")
    changes = [part for change in asked for part in narrowed(text.chars, change)]
    patches, after = spliced(before, changes)
    if len(after.raw) > FILE_BYTES_MAX:
        raise too_large(f"With this edit, {text.path}")
    return Plan(path, before, after, patches, changes, asked)


def _as_lines(text: Text, span: Span, new: str, eol: Eol) -> Change:
    """Replace whole lines, keeping whether the file ends with a newline."""
    start, end = span
    body = new.removesuffix("\n").removesuffix("\r")
    if end < len(text.chars) or text.chars.endswith("\n"):
        return Change(start, end, new if body != new or not new else f"{new}\n", eol)
    if start == end:
        return Change(start, end, f"\n{body}" if new else "", eol)
    return Change(start if new else max(0, start - 1), end, body, eol)


def _as_symbol(text: Text, span: Span, new: str, eol: Eol) -> Change:
    """Replace a symbol. What follows it on its last line, such as a comma, stays."""
    lines = text.widened(span)
    tail = text.chars[span.end : lines.end].strip()
    if not new:
        is_alone = lines.start == span.start and tail in ("", ",", ";")
        return _as_lines(text, lines, "", eol) if is_alone else Change(*span, "", eol)
    old = text[span]
    indent, new = old[: len(old) - len(old.lstrip(" \t"))], new.rstrip("\r\n")
    if tail and new.endswith(tail) and not old.endswith(tail):
        new = new.removesuffix(tail).rstrip(" \t")
    if "\n" not in new and not new[:1].isspace():
        new = indent + new
    elif indent and not new.lstrip("\r\n").startswith(indent):
        raise Refused(
            "indentation_differs",
            f"The symbol in {text.path} is indented by {indent!r}, and its replacement is not. "
            "Indent every line as it should be in the file, or address it by lines.",
        )
    return Change(*span, new, eol)


def _change(text: Text, hunk: Hunk, span: Span) -> Change:
    if hunk.expect is not None and flattened(hunk.expect).strip("\n") != text[span].strip("\n"):
        raise Refused(
            "unexpected_text",
            f"Line {text.line_at(span.start)} of {text.path} does not hold the expected text, but "
            f"{text[span][:200]!r}. Read it, and repeat the edit.",
        )
    new = hunk.new if hunk.eol == "preserve" else flattened(hunk.new)
    if hunk.position != "replace":
        edge = text.widened(span)[hunk.position == "after"]
        return _as_lines(text, Span(edge, edge), new, hunk.eol)
    if hunk.old:
        return Change(*span, new, hunk.eol)
    return (_as_symbol if hunk.symbol and not hunk.line else _as_lines)(text, span, new, hunk.eol)


def _edit_of(
    boundary: Boundary, read_history: ReadHistory, path: Path, hunks: Sequence[Hunk]
) -> Plan:
    name = boundary.name_of(path)
    named = {encodings.codec_named(hunk.encoding) for hunk in hunks if hunk.encoding}
    if len(named) > 1 or (len(hunks) > 1 and any(hunk.create for hunk in hunks)):
        raise Refused(
            "bad_address",
            f"The edits of {name} disagree. Give it one encoding, and a new file one edit.",
        )
    encoding = next(iter(named), None)
    if hunks[0].create:
        return _creation(path, name, hunks[0].new, encoding, hunks[0].eol)
    given = "".join(hunk.new + (hunk.old or "") for hunk in hunks)
    before = _load_for_change(boundary, path, encoding, given)
    locator = Locator(path, before.text, read_history)
    asked = [(h, _change(before.text, h, span)) for h in hunks for span in locator.spans(h)]
    plan = _alteration(path, before, [change for _, change in asked])
    plan.unverified = locator.unverified
    if by_symbol := [change for h, change in asked if h.symbol and not (h.old or h.line)]:
        _check_structure(plan, by_symbol)
    return plan


def _check_structure(plan: Plan, by_symbol: Sequence[Change]) -> None:
    """Refuse an edit that breaks the syntax, or that replaces a whole key with only its value."""
    old, new = plan.texts()
    before, after = outline(old), outline(new)
    is_broken = before.is_sound and not after.is_sound
    if language_of(old.path) in DOCUMENTS:
        for change, (start, end) in plan.written():
            if change.new and change.start < change.end and change in by_symbol:
                is_broken |= not any(start <= entry.start < end for entry in after.entries)
    if is_broken:
        raise Refused(
            "breaks_syntax",
            f"This would break the structure of {old.path}. Give the whole symbol, with its name, "
            "key or heading; or address it by lines if you mean this.",
        )


def plan_edit(boundary: Boundary, read_history: ReadHistory, request: EditFiles) -> list[Plan]:
    by_path: dict[Path, list[Hunk]] = {}
    for hunk in request.edits:
        check_address(hunk)
        path = boundary.confine(hunk.path)
        # Where letter case does not matter, two spellings are one file.
        spellings = (each for each in by_path if str(each).casefold() == str(path).casefold())
        path = next(
            (e for e in spellings if e.exists() and path.exists() and e.samefile(path)), path
        )
        by_path.setdefault(path, []).append(hunk)
    if len(by_path) > FILES_PER_REQUEST_MAX:
        raise Refused(
            "too_large", f"One edit may touch {FILES_PER_REQUEST_MAX} files. Send it in parts."
        )
    return [_edit_of(boundary, read_history, path, hunks) for path, hunks in by_path.items()]


def plan_write(boundary: Boundary, read_history: ReadHistory, request: WriteFile) -> list[Plan]:
    path = boundary.confine(request.path)
    name = boundary.name_of(path)
    if request.create or (not request.version and not path.exists()):
        return [_creation(path, name, request.text, request.encoding, request.eol)]
    before = _load_for_change(boundary, path, request.encoding, request.text)
    text, seen = before.text, read_history.find(path, before.text.version)
    if request.version and request.version != text.version:
        raise Refused(
            "stale_version",
            f"{name} changed after version {request.version} was read. Read it again, and carry "
            "your changes over.",
        )
    whole = Span(0, len(text.chars))
    if not (request.version or request.overwrite or not text.chars or seen and seen.covers(whole)):
        raise Refused(
            "not_read",
            f"{name} exists, and has not been read in full as it is now. Read it first, or set "
            "overwrite to discard what it holds.",
        )
    new = request.text.removeprefix("\ufeff") if before.bom else request.text
    new = new if request.eol == "preserve" else flattened(new)
    return [_alteration(path, before, [Change(*whole, new, request.eol)])]


def plan_undo(boundary: Boundary, records: Sequence[FileRecord]) -> list[Plan]:
    plans = []
    for record in records:
        path = boundary.confine(record.path)
        name, raw = boundary.name_of(path), read_bytes(path)
        now = None if raw is None else version_of(raw)
        if now != record.after:
            state = "is already as it was before" if now == record.before else "has changed since"
            raise Refused(
                "undo_conflict",
                f"{name} {state} this edit, so nothing was undone. Undo any later edits first "
                "(`aura log --type file`), or change it by hand.",
            )
        if raw is not None:
            require_replaceable(path)
        patches = inverted(record.patches)
        earlier = patched(raw or b"", patches) if record.before else None
        before, after = (
            None if each is None else Document(name, each, record.encoding)
            for each in (raw, earlier)
        )
        plans.append(Plan(path, before, after, patches, [], undone=record))
        plans[-1].changes = diffs.changes_between(*plans[-1].texts())
    return plans
