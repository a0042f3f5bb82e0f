"""Secrets whose name is elsewhere: in another field of their record, or at the top of a column."""

import re
from collections.abc import Iterable, Iterator

from aura.daemon.ledger.redact.bounds import value_at, whole
from aura.daemon.ledger.redact.names import kind_of
from aura.daemon.ledger.redact.values import (
    Kind,
    Secret,
    is_bare_secret,
    is_random,
    is_secret,
    secret_at,
)

RECORD_CHARS_MAX = 600
HEADER_CHARS_MAX = 400

VALUE_FIELD = re.compile(
    r"(?i)(?:parameter|string|secret|current|option|plain)?_?value|default|result"
)
NAME_FIELD = re.compile(
    r"(?i)(?:parameter|variable|secret|option|key)?_?(?:name|key)|id|label|type"
)
_VALUE = re.compile(
    rf"""(?:{VALUE_FIELD.pattern[4:]})(?:["']?[ \t]{{0,40}}[:=][ \t]{{0,40}}|>|(?<=--value) )""",
    re.I,
)
_NAME = re.compile(
    rf"""\b(?:{NAME_FIELD.pattern[4:]})(?:["']?\s*[:=]\s*|>|(?<=--name) |(?<=--type) )"""
    r"""["']?([\w/:.-]+(?: [\w]+(?=["'<]))?)""",
    re.I,
)
_SENSITIVE = re.compile(r"""(?i)(?:sensitive|secret|secured|masked)["']?\s*[:=]\s*true""")
_BORDER = re.compile(r"\n[\s\d→]*- |\n\s*\n|[{}]|/>|\n---")
_OWNER = re.compile(r"""([\w.-]+)["']?\s*(?:[:=]?\s*\{|:\s*\n\s*(?:\w+:.*\s+){0,2})$""")


def kind_of_record(names: Iterable[str]) -> Kind | None:
    """Tell what the naming fields of a record say of its value."""
    kinds = {
        "password"
        if re.search("^SecureString$|^CONCEALED$|^secret_text$|/secrets/", name)
        else kind_of(name[-80:])
        for name in names
    }
    ranked: tuple[Kind, ...] = ("password", "token", "possible")
    return next((kind for kind in ranked if kind in kinds), None)


def field_secrets(text: str, at: int) -> Iterator[Secret]:
    """Yield the value of a field called `value`, if the record around it names a secret."""
    if not (field := _VALUE.match(text, at)):
        return
    if field[0].endswith(" = ") and not text.startswith(('"', "'"), field.end()):
        return  # An assignment in code.
    above = text[max(0, at - RECORD_CHARS_MAX) : at]
    line = above.rpartition("\n")[2]
    is_alone = re.fullmatch(r"[\s\d→-]*", line) is not None
    start, end, is_quoted = value_at(text, field.end(), line[-1:].strip("\"'"), is_alone)
    if end - start < 3:
        return
    for _ in range(2):
        above = re.sub(r"\{[^{}]*\}", "", above)
    above = _VALUE.split(above)[-1]
    own = _BORDER.split(above)[-1]
    names = _NAME.findall(own)
    below = _BORDER.split(text[end : end + RECORD_CHARS_MAX], maxsplit=1)[0]
    names += _NAME.findall(below.partition("\n")[0] if names else below)
    outside = above.removesuffix(own)
    opening = outside if outside.endswith("{") else above
    if owner := _OWNER.search(opening[-120:]):
        names.append(owner[1])
    kind = "password" if _SENSITIVE.search(own + below) else kind_of_record(names)
    value = text[start:end]
    if kind and (is_secret(value, kind) if is_quoted else is_bare_secret(value, kind, True)):
        yield whole(text, start, end, kind)


_KUBERNETES = re.compile(r"""kind["']?: ?["']?Secret\b""")
_DATA = re.compile(
    r"""^(?P<indent>[ ]{0,40})(?:data|stringData):[ \r]*(?P<yaml>(?:\n(?P=indent)[ ].*)+)
      | "(?:data|stringData)":[ ]?\{(?P<json>[^{}]*)""",
    re.MULTILINE | re.VERBOSE,
)
_ENTRY = re.compile(
    r"""[\s",][\w.-]{1,100}+"?: ?["']?(?P<value>(?<=")[^"\n]{4,}|[^\s"']\S{3,}(?<!'))"""
)


def manifest_secrets(text: str) -> Iterator[Secret]:
    """Yield every value of a Kubernetes Secret, whatever its key is called."""
    start = 0
    for document in text.split("\n---"):
        end = start + len(document)
        for data in _DATA.finditer(text, start, end) if _KUBERNETES.search(document) else ():
            for entry in _ENTRY.finditer(text, *data.span("yaml" if data["yaml"] else "json")):
                if is_secret(entry["value"], "password") and entry["value"][0] not in "{$":
                    yield secret_at(text, *entry.span("value"), "password")
        start = end + len("\n---")


_CELL_BORDERS = (r"[|│┃║]", r"\t", ",", r" {2,}", ";")
_HEADING = re.compile(r"""\s*["*]*(?:[^\W\d]|[#(])[\w .()/-]{0,40}["*]*\s*|\s*""")
_HEADER = re.compile(r"""[\w\s"*#.()/|│┃║,;-]+""")
_RULE = re.compile(r"[\s|+:=\u2500-\u257f-]*")
_INSERT = re.compile(r"(?i)\(([\w\s,\"`]{1,400})\)\s*values\s*(?=\()")
_ROW = re.compile(r"\s*,?\s*\(((?:'(?:[^'\n]|'')*+'|\w+\(\)|[^()'])*+)\)")
_ITEM = re.compile(r"\s*(?:'((?:[^']|'')*+)'|[^,]*)\s*(?:,|$)")


def _cells(line: str, border: str) -> list[tuple[int, int]]:
    edges = [0, *(edge for found in re.finditer(border, line) for edge in found.span()), len(line)]
    return list(zip(edges[::2], edges[1::2], strict=True))


def _rows(text: str, at: int) -> Iterator[tuple[int, str]]:
    while at < len(text):
        end = text.find("\n", at) % (len(text) + 1)
        yield at, text[at:end]
        at = end + 1


def column_secrets(text: str, start: int, end: int) -> tuple[list[Secret], int]:
    """Return the secrets under a line that heads a table, and where that table ends."""
    header = text[start:end] if end - start <= HEADER_CHARS_MAX else ""
    for border in _CELL_BORDERS if _HEADER.fullmatch(header) else ():
        headings = re.split(border, header.rstrip())
        if len(headings) > 1 and all(map(_HEADING.fullmatch, headings)):
            break
    else:
        return [], end
    kinds = [
        kind_of(each.strip()) if not each.startswith(" ") or border not in ",;" else None
        for each in headings
    ]
    if (
        "PASS" in header.split()
        or sum(bool(each.strip()) for each in headings) < 2
        or not any(kinds)
    ):
        return [], end
    found = []
    for at, row in _rows(text, end + 1):
        cells = _cells(row.rstrip(), border)
        if row.strip() and _RULE.fullmatch(row):
            continue
        if len(cells) != len(kinds):
            break
        end = at + len(row)
        for (left, right), kind in zip(cells, kinds, strict=True):
            value = row[left:right].strip().strip("\"'`")
            is_data = kind == "password" and (border != r" {2,}" or is_random(value))
            if kind and value and " " not in value and is_bare_secret(value, kind, is_data):
                first = at + row.index(value, left)
                found.append(secret_at(text, first, first + len(value), kind))
    return found, end


def inserted_secrets(text: str) -> Iterator[Secret]:
    """Yield what an SQL statement inserts into a column of secrets."""
    for insert in _INSERT.finditer(text):
        kinds, at = [kind_of(name.strip()) for name in insert[1].split(",")], insert.end()
        while any(kinds) and (row := _ROW.match(text, at, at + 4000)):
            for kind, item in zip(kinds, _ITEM.finditer(text, *row.span(1)), strict=False):
                if kind and item[1] and is_secret(item[1], kind):
                    yield secret_at(text, *item.span(1), kind)
            at = row.end()
