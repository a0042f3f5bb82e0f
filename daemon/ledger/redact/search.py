"""Finds the secrets in a text. One pass finds literals, and a rule runs only where its own are."""

import binascii
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial

from aura.daemon.ledger.redact import names, records, shapes
from aura.daemon.ledger.redact.assignments import Name
from aura.daemon.ledger.redact.escapes import COLOUR, ESCAPE, HIDING_ESCAPE, Reading, unescaped
from aura.daemon.ledger.redact.formats import FORMATS, MARKED
from aura.daemon.ledger.redact.literals import all_finder, any_finder
from aura.daemon.ledger.redact.values import (
    Kind,
    Secret,
    is_placeholder,
    is_random,
    is_secret,
    secret_at,
)

# How many layers of escapes or base64 are undone.
DEPTH_MAX = 3
JUDGED_NAMES_MAX = 32
# How far the rules for names and fields read, before and after their place.
REACH_BACK_CHARS, REACH_CHARS = records.RECORD_CHARS_MAX + 100, 9000
_FOREIGN_NAME = re.compile("|".join(names.FOREIGN_NAMES))
_WRITTEN_COLOUR = re.compile(r"\\(?:u001[bB]|x1[bB]|033|e)\[")
_IN_WORD = re.compile(r"(?:[A-Za-z0-9]|[A-Za-z0-9]{11}[+/])\Z")
_PRINTS_FILE = re.compile(r"\$ (?:sudo )?cat \S*$")
_AFTER_ESCAPE = re.compile(r"(?:\\[nrt]|%[0-9A-F]{2}|\\u00\w\w)$")
_WORD_START = r"(?:(?<![\w-])(?!(?<=\\)[nrt])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_BASE64 = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{20,}+(?:\r?\n *[A-Za-z0-9+/]{40,}+)*=*")
_DER_KEY = re.compile(
    rb"\x30(?:\x82..|\x81.|.)\x02\x01[\x00\x01][\x02\x04\x30]|openssh-key-v1", re.S
)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """Compile on first use, since most runs need few of the patterns."""
    return re.compile(pattern, re.ASCII)


class _Search:
    """One text's search. Each rule is a method that is given the place of one of its literals."""

    def __init__(self, text: str, depth: int) -> None:
        self.text, self.depth = text, depth
        self.found: list[Secret] = []
        self._has_escapes = depth < DEPTH_MAX and ("\\" in text or "&" in text or "%" in text)
        self._line = (0, -1)
        self._done: dict[object, int] = {}  # How far each rule has read.
        # By name: where it was last judged, the text around that place, and what was found.
        self._judged: dict[str, tuple[int, str, list[Secret]]] = {}

    def _new_line(self, rule: object, at: int) -> tuple[int, int] | None:
        """Return the start and end of the line at a place, unless the rule has had it."""
        if at < self._done.get(rule, 0):
            return None
        if not self._line[0] <= at <= self._line[1]:
            end = self.text.find("\n", at) % (len(self.text) + 1)
            self._line = (self.text.rfind("\n", 0, at) + 1, end)
        self._done[rule] = self._line[1] + 1
        return self._line

    def _add(self, rule: object, secrets: Iterable[Secret]) -> None:
        for secret in secrets:
            self.found.append(secret)
            self._done[rule] = max(self._done.get(rule, 0), secret.end)

    def _judge(
        self, name: str, at: int, rule: Callable[[], Iterable[Secret | None]]
    ) -> list[Secret]:
        """Run a rule, unless it last ran on the very same text. Output can repeat at length."""
        start = at - REACH_BACK_CHARS
        last = self._judged.get(name)
        if last and self.text.startswith(last[1], start):
            shift = at - last[0]
            return [Secret(each.start + shift, each.end + shift, *each[2:]) for each in last[2]]
        found = list(filter(None, rule()))
        if start >= 0 and all(each.end < at + REACH_CHARS for each in found):
            if len(self._judged) >= JUDGED_NAMES_MAX:
                self._judged.clear()
            self._judged[name] = (at, self.text[start : at + REACH_CHARS], found)
        return found

    def escapes(self, at: int) -> None:
        line = self._new_line("escapes", at) if self._has_escapes else None
        if line and HIDING_ESCAPE.search(self.text, *line):
            reading = Reading(self.text[line[0] : line[1]], ESCAPE, unescaped)
            inner = search(reading.text, self.depth + 1)
            self.found += [reading.in_original(each, line[0]) for each in inner]

    def _name(self, start: int, end: int, kind: Kind) -> Name:
        before = self.text[max(0, start - 200) : start].rpartition("\n")[2]
        return Name(self.text, self.text[start:end], end, kind, before)

    def name(self, at: int) -> None:
        if at < self._done.get("name", 0):
            return
        start, end, kind = names.name_at(self.text, at)
        self._done["name"] = end
        if kind:
            word = self.text[start:end]
            self._add(
                "name", self._judge(word, start, lambda: [self._name(start, end, kind).secret()])
            )
            if line := self._new_line("column", at):
                found, self._done["column"] = records.column_secrets(self.text, *line)
                self.found += found
        elif _PRINTS_FILE.search(self.text, max(0, start - 80), start):
            self._add("name", filter(None, [self._name(start, end, "token").nearby()]))
        if kind or self.text[start - 1 : start] == "\\":
            self.escapes(at)

    def field(self, at: int) -> None:
        if at >= self._done.get("field", 0):
            self._add("field", self._judge("", at, partial(records.field_secrets, self.text, at)))
            self.escapes(at)

    def cookies(self, at: int) -> None:
        if line := self._new_line("cookies", at):
            self.found += shapes.cookie_secrets(self.text, *line)
            self.escapes(at)

    def whole(self, at: int, rule: Callable[[str], Iterable[Secret]]) -> None:
        if rule not in self._done:
            self._done[rule] = len(self.text)
            self.found += rule(self.text)
        self.escapes(at)

    def shape(self, at: int, what: str, pattern: str) -> None:
        if not (line := self._new_line(pattern, at)):
            return
        start, end = line
        while self.text[end - 1 : end] == "\\" and end < len(self.text):  # A continued command.
            end = self.text.find("\n", end + 1) % (len(self.text) + 1)
            self._done[pattern] = end
        for found in _compiled(pattern).finditer(self.text, start, end):
            if is_secret(found["value"], "password"):
                secret = secret_at(self.text, *found.span("value"), "password")
                self.found.append(secret._replace(kind=what))
        self.escapes(at)

    def token(self, at: int, what: str, prefix: str, rest: str) -> None:
        text = self.text
        if at < self._done.get(prefix, 0):
            return
        before = text[max(0, at - 12) : at]
        if _IN_WORD.search(before) and not _AFTER_ESCAPE.search(before):
            return
        found = _compiled(rest).match(text, at + len(prefix))
        body = found[0][:200] if found else ""
        self._done[prefix] = at + len(body)
        if found and not _is_words(body):
            sure = is_random(body) and "EXAMPLE" not in body
            if (
                sure
                or len(prefix) > 2
                and prefix.lower() != "sk_"
                and not is_placeholder(body[-20:])
            ):
                self._add(prefix, [Secret(at, found.end(), sure, what)])

    def marked(self, at: int, what: str, pattern: str) -> None:
        if line := self._new_line(pattern, at):
            for found in _compiled(f"{_WORD_START}(?:{pattern})").finditer(self.text, *line):
                if is_random(found[0]):
                    self.found.append(Secret(*found.span(), "hash" not in what, what))

    def encoded(self, at: int) -> None:
        if self.depth >= DEPTH_MAX or at < self._done.get("encoded", 0):
            return
        if not (found := _BASE64.match(self.text, at)):
            return
        self._done["encoded"] = found.end()
        letters = "".join(found[0].rstrip("=").split())
        data = binascii.a2b_base64(letters[: len(letters) - (len(letters) % 4 == 1)] + "==")
        if _DER_KEY.match(data):
            self.found.append(Secret(*found.span(), True, "a private key"))
        elif inner := search(data.decode(errors="replace"), self.depth + 1):
            best = max(inner, key=lambda each: each.sure)
            self.found.append(Secret(*found.span(), best.sure, f"{best.kind} in base64"))


def _is_words(body: str) -> bool:
    """Tell whether what follows a token's prefix is a name, such as that of a branch."""
    parts = re.split(r"[_./-]+", body)
    is_name = re.compile(r"(?:[A-Z]?[a-z]{2,14}+)*+\d{0,6}|[A-Z]{1,12}|[a-z]\d?").fullmatch
    return (
        all(map(is_name, parts))
        and not is_random(body)
        and not (len(parts) == 1 and body.islower())
    )


_Rule = Callable[[_Search, int], None]


# How base64 starts for a PEM file, JSON, a web token, a kubeconfig, raw keys and addresses.
_ENCODED_STARTS = (
    "LS0tLS1 eyJ ewog ZXlK YXBpVmVyc2lvbj MII MIG MHcCAQ MC4CAQ b3BlbnNzaC cG9zdGdyZX bXlzcWw "
    "bW9uZ29kY cmVkaX YW1xc"
)


def _spellings(words: Iterable[str]) -> set[str]:
    return {each for w in words for each in (w, w.upper(), w.capitalize(), w.title())}


def _rules() -> Iterator[tuple[Iterable[str], _Rule]]:
    yield _spellings(names.LITERALS), _Search.name
    yield _spellings(("value", "default =", "default  ", 'default"', 'result":')), _Search.field
    yield _spellings(("cookie", "\tTRUE\t", "\tFALSE\t")), _Search.cookies
    yield (
        ("PRIVATE KEY", "Private-Lines", "Static key V1"),
        partial(_Search.whole, rule=shapes.key_secrets),
    )
    yield ("Secret",), partial(_Search.whole, rule=records.manifest_secrets)
    yield _spellings(("insert into",)), partial(_Search.whole, rule=records.inserted_secrets)
    yield _ENCODED_STARTS.split(), _Search.encoded
    for what, literals, pattern in shapes.SHAPES:
        yield _spellings(literals), partial(_Search.shape, what=what, pattern=pattern)
    for what, prefixes, rest in FORMATS:
        for prefix in prefixes.split():
            yield (prefix,), partial(_Search.token, what=what, prefix=prefix, rest=rest)
    for what, marks, pattern in MARKED:
        yield marks.split(), partial(_Search.marked, what=what, pattern=pattern)


_LITERALS, _RULES = zip(
    *((w.encode(), rule) for words, rule in _rules() for w in words), strict=True
)
# A colour code can split any literal, and JSON spells a tab and a quote in its own way.
_COLOUR_STARTS = ("\x1b", "\\u001b", "\\u001B", "\\x1b[", "\\x1B[", "\\033[", "\\e[", "^[[")
_IN_JSON = {word.replace(b"\t", b"\\t").replace(b'"', b'\\"') for word in _LITERALS}
_find_literals = all_finder(_LITERALS)
_find_some = any_finder(
    [*_IN_JSON.union(_LITERALS), *map(str.encode, (*names.FOREIGN_NAMES, *_COLOUR_STARTS))]
)


def may_hold_secret(encoded: bytes) -> bool:
    """Tell quickly whether `search` could find anything in this UTF-8 text or JSON."""
    return bool(_find_some(encoded))


def _has_written_colour(text: str) -> bool:
    return ("\\" in text and _WRITTEN_COLOUR.search(text) is not None) or (
        "^" in text and "^[[" in text
    )


def search(text: str, depth: int = 0) -> list[Secret]:
    """Return the secrets that the rules find, in any order and with overlaps."""
    if depth < DEPTH_MAX and ("\x1b" in text or _has_written_colour(text)):
        reading = Reading(text, COLOUR, lambda code: "")
        return [reading.in_original(each) for each in search(reading.text, depth + 1)]
    # One byte for each character, so that places in both are the same.
    places = _find_literals(text.encode("ascii", "replace"))
    state = _Search(text, depth)
    for rule, at, _ in places:
        _RULES[rule](state, at)
    if text.isascii() or not _FOREIGN_NAME.search(text):
        return state.found
    foreign = _Search(text, depth)
    for name in _FOREIGN_NAME.finditer(text):
        foreign.name(name.start())
    return state.found + foreign.found
