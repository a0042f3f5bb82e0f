"""Cuts a file such as CLAUDE.md into rules, each of which makes sense alone.

"Never" above a list reverses what each item says. So a rule takes along every heading and
lead-in above it. These are told by their place and shape, which holds in any language.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, NamedTuple

from aura.schema.review import TEXT_CHARS_MAX

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

# A longer lead-in is not repeated before each item. It stays in one piece with its list.
LEAD_CHARS_MAX = 300
LABEL_CHARS_MAX = 80
LEADS_MAX = 16

_FRONT_MATTER = re.compile(r"\A\s*---\n[\w-]+:.*?\n---[ ]*$", re.DOTALL | re.MULTILINE)
_TITLE = re.compile(r"^(?:title|description):[ >|+-]*(.*(?:\n[ \t]+\S.*)*)", re.I | re.MULTILINE)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
# Editors and input methods put these after a bullet, where Markdown wants a plain space.
_OTHER_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f\u3000]")
_MARKER = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+")
_BOLD = re.compile(r"([^\w*]*)(\*\*|__)((?:(?!\2).)+)\2([^\w.!。*]*)")
_COLON = re.compile(r"[:：][*_]{0,3}\Z")
_FULL_STOP = re.compile(r"[.!?。！？．।؟۔։።][*_)\"”]{0,3}\Z")
# Lists that are typed with marks which Markdown does not know.
_OTHER_MARKER = re.compile(r"[•·・‣◦▪–—]|[(（]?\d+[、）)]|[-*][^\s*-][^*]*\Z")
_CLOSING_TAGS = re.compile(r"(?:</[\w-]+>\s*)+")
_FILE_NAME = re.compile(r"[\w.-]+\.mdc?", re.IGNORECASE)
# Imports, pictures, and the sentence about the file with which Claude Code's /init opens it.
_NO_LEAD = re.compile(r"@|\[?!\[|This file provides guidance to [^\n]* in this repository\.\Z")
# One sentence that says what the project is, unless it also speaks of the text or limits it.
_DESCRIPTION = re.compile(
    r"(?i)(?:This (?:repo|repository|monorepo|project) (?:contains|is an?|is the|provides) "
    r"|本(?:仓库|项目)(?:是|包含))"
    r"(?!.*(?:\b(?:below|following|these|rules?|not?|never|only|must)\b|以下|下[面列]|规则|不|禁|仅))"
    r"(?:[^.。]|\.\S)*[.。]\Z"
)
_ILLUSTRATIONS = ("fence", "code_block", "table")
_LISTS = ("bullet_list", "ordered_list")


class Instruction(NamedTuple):
    # The headings and the lead-ins that govern it, outermost first.
    context: tuple[str, ...]
    words: str
    line: int
    start: int
    end: int
    is_item: bool = False
    # The sentence below its list, where nothing above says what the items are.
    closing: str = ""

    @property
    def text(self) -> str:
        return f"{self._introduced()}\n\n{self.closing}" if self.closing else self._introduced()

    def _introduced(self) -> str:
        if not self.context:
            return self.words
        above = " / ".join(self.context)
        if _FULL_STOP.search(above):
            return f"{above}\n{'- ' * self.is_item}{self.words}"
        is_block = self.words.startswith(("```", "~~~", "|")) or _MARKER.match(self.words)
        return above + (":\n" if is_block else ": ") + self.words


class _Piece(NamedTuple):
    """A list, or a paragraph with the code and tables that illustrate it."""

    first: "SyntaxTreeNode"
    last: "SyntaxTreeNode"
    words: str
    # How it is marked as a label. Labels of one shape are siblings. Prose has none.
    shape: str
    is_list: bool

    @property
    def is_illustrated(self) -> bool:
        return self.last.type in _ILLUSTRATIONS


def _shape(words: str) -> str:
    if _BOLD.fullmatch(words):
        return "bold"
    if _COLON.search(words):
        return "colon"
    is_short = len(words) <= LABEL_CHARS_MAX and "\n" not in words
    if not is_short or _FULL_STOP.search(words) or words.startswith("@"):
        return ""
    return "bare" if words[:1].isalnum() or words.startswith(("`", "[", "*")) else "symbol"


def _as_context(words: str) -> str:
    line = " ".join(words.split())
    if bold := _BOLD.fullmatch(line):
        line = bold[1] + bold[3] + bold[4]
    return line.rstrip(":： ")


def _as_contexts(leads: list[_Piece]) -> list[str]:
    return [_as_context(lead.words) for lead in leads]


def _is_unindented_prose(line: str) -> bool:
    return bool(line[:1].strip()) and not line[0].islower() and not _MARKER.match(line)


class _Document:
    def __init__(self, text: str) -> None:
        from markdown_it import MarkdownIt
        from markdown_it.tree import SyntaxTreeNode

        front = _FRONT_MATTER.match(text)
        titles = (
            " ".join(each.split()).strip("\"'")
            for each in _TITLE.findall(front[0] if front else "")
        )
        self.title = _as_context(" / ".join(filter(None, titles)))[: LEAD_CHARS_MAX * 4]
        self._text = _FRONT_MATTER.sub(lambda match: re.sub(r".", " ", match[0]), text)
        lines = _OTHER_SPACE.sub(" ", self._text).split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in lines)]
        # Markdown reads a label right below an item as part of that item. A blank line frees it.
        parsed: list[tuple[int, str]] = []
        for number, line in enumerate(lines):
            after_item = number and _MARKER.match(lines[number - 1])
            if after_item and _is_unindented_prose(line) and _shape(line.strip()):
                parsed.append((number, ""))
            parsed.append((number, line))
        self._numbers = [*(number for number, _ in parsed), len(lines)]
        parser = MarkdownIt("commonmark").enable("table").disable("inline")
        self.blocks = SyntaxTreeNode(parser.parse("\n".join(line for _, line in parsed))).children

    def cut(
        self, context: tuple[str, ...], first: "SyntaxTreeNode", last: "SyntaxTreeNode"
    ) -> Instruction:
        assert first.map and last.map
        line = self._numbers[first.map[0]]
        start = self._starts[line]
        words = self._text[start : self._starts[self._numbers[last.map[1]]]].rstrip()
        end, is_item = start + len(words), first.type == "list_item"
        if is_item and (marker := _MARKER.match(words)):
            words = words[marker.end() :].replace("\n" + " " * marker.end(), "\n")
        if "```" not in words and last.type not in _ILLUSTRATIONS:
            words = _COMMENT.sub("", words)
        return Instruction(context, words.strip(), line + 1, start, end, is_item)

    def indent(self, block: "SyntaxTreeNode") -> int:
        place = self.cut((), block, block)
        written = self._text[place.start : place.end]
        return len(written) - len(written.lstrip())


def _pieces(document: _Document, blocks: Sequence["SyntaxTreeNode"]) -> list[_Piece]:
    pieces: list[_Piece] = []
    for block, following in pairwise([*blocks, None]):
        assert block
        words, next_type = document.cut((), block, block).words, following and following.type
        shape, is_list = _shape(words), block.type in _LISTS
        before = pieces[-1] if pieces and not pieces[-1].is_list else None
        # In "Wrong:", code, "or", code, the label covers both examples.
        goes_on = next_type in _ILLUSTRATIONS and shape in ("", "bare") and not is_list
        if before and (block.type in _ILLUSTRATIONS or (goes_on and before.is_illustrated)):
            whole = document.cut((), before.first, block)
            if len(whole.words) <= TEXT_CHARS_MAX - LEAD_CHARS_MAX:
                pieces[-1] = before._replace(last=block, words=whole.words)
                continue
        if is_list and next_type in _LISTS:
            # The items that follow were meant to be nested in it, and were not indented enough.
            is_nested = before and before.shape == "item"
            is_heading = (len(block.children) == 1 and not is_nested) or _COLON.search(words)
            shape, is_list = ("item", False) if is_heading else ("", True)
        elif block.type in _ILLUSTRATIONS or (shape != "colon" and _OTHER_MARKER.match(words)):
            is_list = True
        pieces.append(_Piece(block, block, words, shape, is_list))
    return pieces


def _still_open(above: list[_Piece], before: _Piece, piece: _Piece) -> list[_Piece]:
    """Return which of the paragraphs above a piece still bear on it."""
    if piece.is_list:
        return above
    has_ended = before.is_list or before.is_illustrated
    if not piece.shape:
        return [] if before.is_list else above
    siblings = [at for at, each in enumerate(above) if each.shape == piece.shape]
    if siblings and (has_ended or above[siblings[-1]] is not before):
        return above[: siblings[-1]]
    if has_ended:
        return above[:-1] if above and above[-1].shape else []
    return above


def _items(
    document: _Document, context: tuple[str, ...], items: Sequence["SyntaxTreeNode"]
) -> Iterator[Instruction]:
    groups: list[list[SyntaxTreeNode]] = []
    for item in items:
        if groups and document.indent(item) > document.indent(groups[-1][0]):
            groups[-1].append(item)
        else:
            groups.append([item])
    label: tuple[str, ...] = ()
    for group in groups:
        rule = document.cut((*context, *label), group[0], group[-1])
        is_label = "\n" not in rule.words and _shape(rule.words) in ("bold", "colon")
        if is_label and group is not groups[-1]:
            label = (_as_context(rule.words),)
            if not _COLON.search(rule.words):  # It may as well be a rule in bold.
                yield rule._replace(context=context)
        elif len(rule.text) > TEXT_CHARS_MAX and len(group) == 1 and len(group[0].children) > 1:
            yield from _in_section(document, rule.context, _pieces(document, group[0].children))
        else:
            yield rule


def _in_list(
    document: _Document,
    headings: tuple[str, ...],
    leads: list[_Piece],
    piece: _Piece,
    *,
    is_next: bool,
) -> Iterator[Instruction]:
    """Yield a list's rules. `is_next` says that no other list lies between it and its lead-ins."""
    context = (*headings, *_as_contexts(leads))
    if is_next and (
        sum(len(lead.words) for lead in leads) > LEAD_CHARS_MAX
        or any(lead.is_illustrated for lead in leads)
    ):
        together = document.cut(headings, leads[0].first, piece.last)
        if len(together.text) <= TEXT_CHARS_MAX:
            yield together
            return
    whole = document.cut(context, piece.first, piece.last)
    # Numbered steps belong together. So do items with a sentence between them, which may end the
    # one above or govern those below.
    is_one = piece.first.type == "ordered_list" or any(
        _is_unindented_prose(line) and _MARKER.match(below)
        for line, below in pairwise(piece.words.split("\n"))
    )
    if piece.first.type not in _LISTS or (is_one and len(whole.text) <= TEXT_CHARS_MAX):
        yield whole
    else:
        yield from _items(document, context, piece.first.children)


def _nearest(above: list[_Piece]) -> list[_Piece]:
    """Return the labels, and as many of the nearest paragraphs as leave room for a rule."""
    above = above if len(above) <= LEADS_MAX else [above[0], *above[1 - LEADS_MAX :]]
    sizes = list(accumulate(len(each.words) for each in reversed(above)))[::-1]
    return [
        each
        for each, size in zip(above, sizes, strict=True)
        if size <= TEXT_CHARS_MAX // 2 or each is above[-1] or _is_label(each)
    ]


def _is_label(piece: _Piece) -> bool:
    return bool(piece.shape) and not piece.is_illustrated


def _closing(piece: _Piece, below: _Piece) -> str:
    """Return the sentence that completes a list of fragments, as "Never do these." would."""
    is_prose = not (below.is_list or below.is_illustrated or below.words.startswith(("<", "@")))
    if not (piece.first.type in _LISTS and is_prose and len(below.words) <= LEAD_CHARS_MAX):
        return ""
    return "" if all(map(_FULL_STOP.search, piece.words.split("\n"))) else below.words


def _in_section(
    document: _Document, headings: tuple[str, ...], pieces: list[_Piece]
) -> Iterator[Instruction]:
    above: list[_Piece] = []
    governed: list[tuple[int, list[_Piece]]] = []
    for at, piece in enumerate(pieces):
        if _CLOSING_TAGS.fullmatch(piece.words):
            above = []
            continue
        above = _nearest(_still_open(above, pieces[at - 1], piece))
        # A sentence governs the lists and examples below it. Only a label governs other prose.
        takes_all = piece.is_list or (piece.is_illustrated and piece.shape)
        labels = [each for each in above if _is_label(each) and each.shape != piece.shape]
        governed.append((at, above if takes_all else labels))
        above = above if piece.is_list else [*above, piece]
    repeated = {id(lead) for _, leads in governed for lead in leads}
    first_leads: list[_Piece] = []  # What introduced the first list since the last label.
    run: list[_Piece] = []  # Paragraphs in a row, of which the first may govern the others.
    for at, leads in governed:
        if id(piece := pieces[at]) in repeated:
            continue
        context = headings
        if _is_paragraph(piece):
            run.append(piece)
            following = pieces[at + 1 : at + 2]
            if not any(_is_paragraph(each) and id(each) not in repeated for each in following):
                yield from _paragraphs(document, (*headings, *_as_contexts(leads)), run)
                run = []
            continue
        if piece.is_list and leads and (not first_leads or any(map(_is_label, leads))):
            first_leads = leads
        elif piece.is_list and leads and leads[0] is not first_leads[0]:
            # A sentence between two lists may be an aside, so the first lead-in may still govern.
            context = (*headings, f"{' '.join(_as_contexts(first_leads))[:LEAD_CHARS_MAX]} […]")
        is_next = list(map(id, pieces[at - len(leads) : at])) == list(map(id, leads))
        below = [each for each in pieces[at + 1 : at + 2] if id(each) not in repeated]
        closing = _closing(piece, below[0]) if below and not leads else ""
        for rule in _in_list(document, context, leads, piece, is_next=is_next):
            yield rule._replace(closing=closing)


def _is_paragraph(piece: _Piece) -> bool:
    is_plain = piece.shape in ("", "bare") and not piece.words.startswith(("<", "@"))
    return is_plain and not (piece.is_list or piece.is_illustrated)


def _paragraphs(
    document: _Document, context: tuple[str, ...], run: list[_Piece]
) -> Iterator[Instruction]:
    """Keep paragraphs in a row as one rule. If that is too long, each takes the first along."""
    whole = document.cut(context, run[0].first, run[-1].last)
    if len(run) == 1 or len(whole.text) <= TEXT_CHARS_MAX // 2:
        yield whole
        return
    if len(run[0].words) <= LEAD_CHARS_MAX:
        context, run = (*context, *_as_contexts(run[:1])), run[1:]
    yield from (document.cut(context, each.first, each.last) for each in run)


def _opening(pieces: list[_Piece]) -> tuple[str, ...]:
    """Return the words that end a section and so lead into its subsections."""
    found: list[str] = []
    for piece in reversed(pieces):
        is_full = sum(map(len, found)) + len(piece.words) > LEAD_CHARS_MAX * (1 if found else 4)
        if piece.is_list or piece.is_illustrated or piece.words.startswith("</") or is_full:
            break
        if not (_NO_LEAD.match(piece.words) or _DESCRIPTION.match(_as_context(piece.words))):
            found.insert(0, _as_context(piece.words))
    return tuple(found)


def _sections(document: _Document) -> Iterator[tuple[str, str, list["SyntaxTreeNode"]]]:
    """Yield each heading's tag and title, and the blocks up to the next heading."""
    tag, title, blocks = "h0", document.title, list["SyntaxTreeNode"]()
    for block in document.blocks:
        if block.type == "heading":
            yield tag, title, blocks
            tag, title, blocks = block.tag, _as_context(block.children[0].content), []
        elif block.type != "hr" and document.cut((), block, block).words:
            blocks.append(block)
    yield tag, title, blocks


def instructions(text: str) -> Iterator[Instruction]:
    """Yield the rules of a Markdown text whose lines end in a line feed alone."""
    document = _Document(text)
    above: dict[str, tuple[str, ...]] = {}
    sentences: set[str] = set()  # The levels whose opening is a sentence and not a label.
    for tag, title, blocks in _sections(document):
        above = {level: words for level, words in above.items() if level < tag}
        pieces = _pieces(document, blocks)
        if sum(not (piece.is_list or piece.shape) for piece in pieces) > 1:
            # A sentence leads into subsections that enumerate. One with prose of its own ends that.
            above |= {level: above[level][:1] for level in sentences & above.keys()}
        above[tag] = ("" if _FILE_NAME.fullmatch(title) else title,)
        headings = tuple(words for level in above.values() for words in level if words)
        found = _in_section(document, headings, pieces)
        yield from (each for each in found if re.search(r"[^\W_]", each.words))
        above[tag] += _opening(pieces)
        sentences = sentences - {tag} if pieces and pieces[-1].shape else sentences | {tag}
