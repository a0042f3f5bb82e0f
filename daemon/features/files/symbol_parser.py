"""Run as a module with a language name, this prints the symbols of the UTF-8 text on stdin.

It runs as a process of its own, because grammars are C code that some input crashes (deeply
nested YAML does), and because a large tree takes memory that the daemon would not give back.
"""

import gc
import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from tree_sitter import Node, Parser, Query, QueryCursor
from tree_sitter_language_pack import get_language

from aura.daemon.features.files.languages import DOCUMENTS, grammar_of, patterns_of

DEPTH_MAX = 32
NAME_CHARS_MAX = 120

# Nodes that add only a keyword, a decorator or a semicolon to the one symbol inside them.
_WRAPPERS = {
    "const_declaration",
    "decorated_definition",
    "export_statement",
    "expression_statement",
    "lexical_declaration",
    "method_signature",
    "template_declaration",
    "type_declaration",
    "variable_declaration",
}
_NAME_TYPE = re.compile(r"identifier$|name$|^word$|^name")
_BEFORE_A_NAME = re.compile(r"modifiers|annotation|attribute|comment|description|method_type")
_HAVE_METHODS = ("class", "struct", "interface", "impl", "enum")


class Found(NamedTuple):
    start: int
    end: int
    kind: str
    names: list[str]


def _text(node: Node) -> str:
    return " ".join((node.text or b"")[: NAME_CHARS_MAX * 4].decode(errors="ignore").split())


def _name_node(node: Node, depth: int = 0) -> Node | None:
    if inner := node.child_by_field_name("name") or node.child_by_field_name("declarator"):
        return _name_node(inner, depth) if inner.type.endswith(("declarator", "_symbol")) else inner
    children = [each for each in node.named_children if not _BEFORE_A_NAME.search(each.type)]
    if direct := next((each for each in children if _NAME_TYPE.search(each.type)), None):
        return direct
    return _name_node(children[0], depth + 1) if children and depth < 4 else None


def _key_path(node: Node) -> list[str]:
    if node.type == "dotted_key":
        return [name for part in node.named_children for name in _key_path(part)]
    text = _text(node)
    return [text[1:-1] if len(text) > 1 and text[0] == text[-1] in "\"'" else text]


def _names(node: Node, captured: list[Node], language: str) -> list[str]:
    parts = sorted(captured, key=lambda part: part.start_byte)
    if not parts and (inferred := _name_node(node)):
        parts = [inferred]
    names = [name for part in parts for name in _key_path(part)]
    if receiver := language == "go" and node.child_by_field_name("receiver"):
        return [*re.findall(r"(\w+)(?:\[.*\])?\s*\)$", _text(receiver)), *names]
    return re.split("::", names[0]) if language in ("cpp", "cuda") and names else names


@cache
def _wraps_one(parent: Node, child_type: str) -> bool:
    """Cached, because a group such as Go's `const (...)` is asked once for each of its members."""
    is_shared = sum(child.type == child_type for child in parent.named_children) > 1
    return not is_shared and parent.children[-1].type != ")"


def _extent(node: Node, source: bytes) -> tuple[int, int]:
    while (parent := node.parent) and parent.type in _WRAPPERS and _wraps_one(parent, node.type):
        node = parent
    following = node.next_named_sibling if node.type.endswith("_signature") else None
    end = (following if following and following.type == "function_body" else node).end_byte
    return node.start_byte, _trimmed(source, node.start_byte, end)


def _trimmed(source: bytes, start: int, end: int) -> int:
    while end > start and source[end - 1] in b" \t\n":
        end -= 1
    return end


def _positions(parent: Node | None) -> dict[int, int]:
    items = [each for each in parent.named_children if not each.is_extra] if parent else []
    return {item.id: index for index, item in enumerate(items)}


def _symbols(root: Node, source: bytes, language: str, query: Query) -> list[Found]:
    kinds, found = [kind for kind, _ in patterns_of(language)], {}
    positions: dict[int, int] = {}
    matches = QueryCursor(query).matches(root)
    # Where several patterns take one node, the first in the table wins, with its fullest name.
    for index, captures in sorted(matches, key=lambda m: (-m[0], len(m[1].get("name", ())))):
        node, kind = captures["symbol"][0], kinds[index]
        if kind == "item":
            if node.id not in positions:
                positions.update(_positions(node.parent))
            names = [str(positions[node.id])]
        else:
            names = _names(node, captures.get("name", []), language)
        if names:
            is_data = language in DOCUMENTS
            start, end = (node.start_byte, _own_end(node)) if is_data else _extent(node, source)
            found[start, end] = Found(start, _trimmed(source, start, end), kind, names)
    return sorted(found.values(), key=lambda each: (each.start, -each.end))


def _own_end(node: Node) -> int:
    """Leave out the comments that end a table or a block, as they introduce the next one."""
    while node.type.startswith(("table", "block_")) and node.type != "block_scalar":
        node = next(child for child in reversed(node.children) if child.type != "comment")
    return node.end_byte


def _sections(headings: list[Found], source: bytes) -> list[Found]:
    """Extend each heading to the next one that is no deeper."""
    sections: list[Found] = []
    next_start = [len(source)] * 7
    for heading in reversed(headings):
        line = source[heading.start : heading.end].strip()
        hashes = len(line) - len(line.lstrip(b"#"))
        level = min(6, hashes) or (1 if line.endswith(b"=") else 2)
        names = [re.sub(r"\s+#+$", "", heading.names[0])]
        end = _trimmed(source, heading.start, next_start[level])
        sections.append(heading._replace(end=end, names=names))
        next_start[level:] = [heading.start] * (7 - level)
    return sections[::-1]


def _nested(symbols: list[Found], source: bytes) -> Iterator[Found]:
    around: list[Found] = []
    repeats: Counter[tuple[str, ...]] = Counter()
    for symbol in symbols:
        while around and around[-1].end < symbol.end:
            around.pop()
        names, kind = [name[:NAME_CHARS_MAX] for name in symbol.names], symbol.kind
        if kind == "table" and source.startswith(b"[[", symbol.start):
            repeats[tuple(names)] += 1
            names.append(str(repeats[tuple(names)] - 1))
        if around:
            names = [*around[-1].names, *names]
            kind = "method" if kind == "function" and around[-1].kind in _HAVE_METHODS else kind
        around.append(Found(symbol.start, symbol.end, kind, names[: DEPTH_MAX + 1]))
        if len(names) <= DEPTH_MAX:
            yield around[-1]


def _char_offsets(source: bytes, symbols: list[Found]) -> dict[int, int]:
    offsets, done, chars = {}, 0, 0
    for offset in sorted({edge for symbol in symbols for edge in symbol[:2]}):
        chars += len(source[done:offset].decode(errors="ignore"))
        offsets[offset], done = chars, offset
    return offsets


def parse(source: bytes, language: str) -> dict[str, Any]:
    """Return whether the text parsed without a fault, and its symbols with character offsets."""
    opening, closing = (b"(", b"\n)") if language == "json5" else (b"", b"\n")
    source = opening + source + closing
    grammar = get_language(grammar_of(language))  # type: ignore[arg-type]
    root = Parser(grammar).parse(source).root_node
    if language == "json" and root.has_error:  # Such as a trailing comma, or NaN.
        return {**parse(source, "json5"), "is_sound": False}
    query = Query(grammar, "\n".join(pattern for _, pattern in patterns_of(language)))
    symbols = _symbols(root, source, language, query)
    symbols = list(
        _nested(_sections(symbols, source) if language == "markdown" else symbols, source)
    )
    at = _char_offsets(source, symbols)
    entries = [(at[a] - len(opening), at[b] - len(opening), *rest) for a, b, *rest in symbols]
    return {"is_sound": not root.has_error, "entries": entries}


if __name__ == "__main__":
    # This process is short-lived, and the garbage collector would rescan every node many times.
    gc.disable()
    sys.stdout.write(json.dumps(parse(sys.stdin.buffer.read(), sys.argv[1])))
