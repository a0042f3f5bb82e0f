"""Adding to and removing from a JSON file, leaving every other character as it is.

Comments and trailing commas are accepted. Removing what was added gives back the same text.
"""

import json
import re
from dataclasses import dataclass, field
from typing import Any

DEPTH_MAX = 200

_SPACE = re.compile(r"(?:[\s\ufeff]+|//[^\n]*|/\*.*?\*/)*+", re.DOTALL)
_SCALAR = re.compile(r'"(?:[^"\\]++|\\.)*+"|[-+.\w]+')
_LINE_COMMENT = re.compile(r"(?:[ \t]*//[^\r\n]*)?")
_CLOSERS = {"{": "}", "[": "]"}

Path = tuple[str | int, ...]


@dataclass(slots=True)
class _Node:
    start: int
    end: int
    head: int = 0  # Where it starts, key included.
    key: str | None = None
    comma: int | None = None
    items: list["_Node"] = field(default_factory=list)


class JsonText:
    """Raises ValueError for text that is not JSON, or whose shape does not fit a change."""

    def __init__(self, text: str) -> None:
        self._set(text)

    def _set(self, text: str) -> None:
        self.text = text
        self._root = self._parse(self._skip(0), 0)
        if (end := self._skip(self._root.end)) != len(text):
            raise self._fault("there is more after the value", end)

    def _fault(self, cause: str, at: int) -> ValueError:
        return json.JSONDecodeError(cause, self.text, at)

    def _skip(self, at: int) -> int:
        return _end_of(_SPACE, self.text, at)

    def _parse(self, at: int, depth: int) -> _Node:
        text = self.text
        if not (closer := _CLOSERS.get(text[at : at + 1])):
            if not (scalar := _SCALAR.match(text, at)):
                raise self._fault("a value is missing", at)
            return _Node(at, scalar.end())
        if depth > DEPTH_MAX:
            raise self._fault("it is nested too deeply", at)
        node, at = _Node(at, 0), self._skip(at + 1)
        while not text.startswith(closer, at):
            if node.items and node.items[-1].comma is None:
                raise self._fault(f"a comma or {closer} is missing", at)
            head, key = at, None
            if closer == "}":
                name = self._parse(at, depth + 1)
                at = self._skip(name.end)
                if text[name.start] != '"' or not text.startswith(":", at):
                    raise self._fault("a quoted name and a colon are missing", head)
                key, at = json.loads(text[name.start : name.end]), self._skip(at + 1)
            item = self._parse(at, depth + 1)
            item.head, item.key, at = head, key, self._skip(item.end)
            if text.startswith(",", at):
                item.comma, at = at, self._skip(at + 1)
            node.items.append(item)
        node.end = at + 1
        return node

    def _find(self, path: Path) -> _Node | None:
        node = self._root
        for step in path:
            if isinstance(step, int):
                matching = node.items[step : step + 1] if step >= 0 else []
            else:
                matching = [item for item in node.items if item.key == step]
            if not matching:
                return None
            node = matching[-1]
        return node

    def _value(self, node: _Node) -> Any:
        if self.text[node.start] == "{":
            return {item.key: self._value(item) for item in node.items}
        if self.text[node.start] == "[":
            return [self._value(item) for item in node.items]
        return json.loads(self.text[node.start : node.end])

    def get(self, path: Path) -> Any:
        node = self._find(path)
        return node and self._value(node)

    def inside_empty(self, path: Path) -> str | None:
        """Return what stands between the brackets of an empty object or array."""
        node = self._find(path)
        if node is None or node.items or self.text[node.start] not in _CLOSERS:
            return None
        return self.text[node.start + 1 : node.end - 1]

    def put(self, path: Path, value: Any) -> None:
        """Replace a value, or add it with any missing parents. -1 stands for an array's end."""
        *above, last = path
        if node := self._find(path):
            if self._value(node) != value:
                rendered = self._rendered(value, self._indent(node.head))
                self._set(self.text[: node.start] + rendered + self.text[node.end :])
        elif not (parent := self._find(tuple(above))):
            self.put(tuple(above), [value] if isinstance(last, int) else {last: value})
        elif self.text[parent.start] != (opener := "[" if isinstance(last, int) else "{"):
            raise self._fault(f"{opener} was expected", parent.start)
        else:
            self._add(parent, "" if isinstance(last, int) else f"{json.dumps(last)}: ", value)

    @property
    def _newline(self) -> str:
        return "\r\n" if "\r\n" in self.text else "\n"

    @property
    def _unit(self) -> str:
        return (self._root.items and self._indent(self._root.items[0].head)) or "  "

    def _indent(self, at: int) -> str:
        line = self.text[self.text.rfind("\n", 0, at) + 1 : at]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _rendered(self, value: Any, indent: str) -> str:
        text = json.dumps(value, indent=self._unit, ensure_ascii=False)
        return text.replace("\n", self._newline + indent)

    def _add(self, parent: _Node, label: str, value: Any) -> None:
        text, outer = self.text, self._indent(parent.start)
        last = parent.items[-1] if parent.items else None
        on_own_line = last and "\n" in text[parent.start : last.head]
        indent = self._indent(last.head) if last and on_own_line else outer + self._unit
        item = self._newline + indent + label + self._rendered(value, indent)
        if last is None:
            at, inside = parent.start + 1, text[parent.start + 1 : parent.end - 1]
            closing = "" if inside.strip() or "\n" in inside else self._newline + outer
            self._set(text[:at] + item + closing + text[at:])
        elif last.comma is None:
            at = _end_of(_LINE_COMMENT, text, last.end)
            self._set(f"{text[: last.end]},{text[last.end : at]}{item}{text[at:]}")
        else:
            at = _end_of(_LINE_COMMENT, text, last.comma + 1)
            self._set(f"{text[:at]}{item},{text[at:]}")

    def remove(self, path: Path) -> None:
        text, node, parent = self.text, self._find(path), self._find(path[:-1])
        assert node and parent
        start = len(text[: node.head].rstrip(" \t").removesuffix("\n").removesuffix("\r"))
        rest = (
            text[node.end : node.comma] + text[node.comma + 1 :] if node.comma else text[node.end :]
        )
        earlier_end = max((item.end for item in parent.items if item.end <= node.head), default=0)
        line_above = text[max(earlier_end, parent.start) : start].rpartition("\n")[2]
        if "//" in line_above and rest[:1] not in "\r\n":  # That comment must not swallow the rest.
            start = node.head
        before = text[:start]
        if node.comma is None and len(parent.items) > 1 and (comma := parent.items[-2].comma):
            before = before[:comma] + before[comma + 1 :]
        self._set(before + rest)

    def fill_empty(self, path: Path, inside: str) -> None:
        node = self._find(path)
        assert node and not node.items
        self._set(self.text[: node.start + 1] + inside + self.text[node.end - 1 :])


def _end_of(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    assert found
    return found.end()
