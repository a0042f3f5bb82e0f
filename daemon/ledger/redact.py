"""Masks secrets in text. Detection is best effort, which is why bodies can also be erased.

Every pattern bounds its repeats or starts at a literal, so masking takes linear time.
"""

import re
from collections.abc import Callable
from typing import Any

from ahocorasick_rs import BytesAhoCorasick

MASK = "[masked]"

# Each is (literals of which the lower-cased text must hold one, the credential's shape).
_SHAPES = (
    (("sk-",), r"sk-(?!(?:[a-z]{1,12}-){2,8}[a-z]{1,12}(?![\w-]))[\w-]{20,}"),
    (("k_live_", "k_test_"), r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}"),
    (("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"gh[pousr]_[A-Za-z0-9]{30,}"),
    (("github_pat_",), r"github_pat_\w{30,}"),
    (("glpat-",), r"glpat-[\w-]{20,}"),
    (("xox",), r"xox[abeprs]-[A-Za-z0-9-]{10,}"),
    (("hooks.slack",), r"(?<=hooks\.slack\.com/services/)[A-Za-z0-9/]{20,}"),
    (("akia", "asia"), r"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])"),
    (("aiza",), r"AIza[\w-]{35,}"),
    (("ya29.",), r"ya29\.[\w-]{30,}"),
    (("hf_", "npm_", "gsk_", "whsec_"), r"(?:hf|npm|gsk|whsec)_[A-Za-z0-9]{30,}"),
    (("pypi-ag",), r"pypi-Ag[\w-]{40,}"),
    (("eyj",), r"(?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,}"),
    (("aura_",), r"aura_(?:agent|person|browser|signin)_[\w-]{30,}"),
)
# A credential starts a word, or follows an escape such as \n or %3D, or a colour code.
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[0-9]m))"

_KEY_KINDS = ("api", "access", "account", "auth", "private", "signing", "encryption", "master")
_PASSWORD_WORDS = r"pass(?:word|wd|phrase)|(?<=[a-z][_.-])(?:pass|pwd)|(?<=;)pwd|密码"
_TOKEN_WORDS = (
    r"secret(?:[_-]?key(?:[_-]?base)?)?|token|credentials?|密钥"
    rf"|(?:{'|'.join(_KEY_KINDS)})[_-]?key"
)
_NAMED_LITERALS = (
    *(
        "pass",
        "pwd",
        "secret",
        "token",
        "credential",
        "密码",
        "密钥",
        "_key",
        "-key",
        "private key",
    ),
    *(f"{kind}key" for kind in _KEY_KINDS),
)
_SECRET_NAME = rf"(?:(?P<password>{_PASSWORD_WORDS})|{_TOKEN_WORDS})"
_ASSIGNMENT = re.compile(
    rf"(?P<name>{_SECRET_NAME})"
    r"""(?:\\?["'`]\]?)?(?::[ ]?[\w| ]{1,24}(?==))?"""  # A closing quote; a type annotation.
    r"(?P<sign>[ \t]{0,40}(?:=>|:=|=(?!=)|[:：](?![:=]))[ \t]{0,40})"
    r"""(?:[bu]?(?P<quote>\\?["'])(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\n])){1,4096}+)(?P=quote)"""
    r"""|(?P<bare>[!#-%(-+\--:<-\[\]-_a-~]{1,4096}+(?:[&;][\w!@#$%^*-]{1,200}+(?!=))?))""",
    re.IGNORECASE | re.ASCII,
)
_KEY_OF_SECRET = re.compile(rf"{_SECRET_NAME}$", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    r"\$[A-Za-z_]+\d?|\$\d|\$[({].*|\{.*|<.*|%[(\w]\w*[)%]?s?|%s\W%s|\[masked\].*|[*x.•]+|\W{1,3}"
    r"|none|null|nil|true|false|undefined",
    re.IGNORECASE,
)
_EXPRESSION = re.compile(
    r"[*!]?(?:[A-Za-z_][\w.:?-]*)?[(\[<].*|[A-Za-z_]\w{0,23}(?:\??\.\w{1,30})+\W*"
)
_NAME_OR_TYPE = re.compile(
    r"(?:[a-z_]{0,40}(?:pass|pwd|secret|token|key)[a-z_]{0,40}|str|string|text|bytes|int|bool|boolean|any"
    r"|number|required|optional|[a-z]*\d{1,2}array|\w{1,12}(?:private|public)key)\W*",
    re.IGNORECASE,
)
_PLACE = re.compile(r"https?://.*|[.~]{0,2}(?:/[\w.-]{1,19})+/?")
_PRIVATE_KEY = re.compile(
    r"(-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----)((?:(?!-----).){0,20000}+)(-----END)?",
    re.DOTALL,
)
_KEY_MATERIAL = re.compile(r"[A-Za-z0-9+/]{40,}={0,2}")
_IN_CONTEXT = (
    (("://",), r"""://[^\s/:@"']{0,200}:(?P<value>[^\s/"']{1,400})@"""),
    (("bearer ",), r"(?i)bearer (?P<value>(?=[\w.~+/-]{0,200}\d|[\w.~+/-]{24})[\w.~+/=-]{12,})"),
    (("authorization",), r"(?i)authorization\W{1,6}(?:basic|token) (?P<value>[\w+/=-]{12,})"),
    (("password is",), r"""(?i)password is ["'`]?(?P<value>(?=\S{0,80}\d)[^\s"'`]{6,})"""),
    (
        ("--password ", "--token ", "--api-key "),
        r"""--(?:password|token|api-key) ["']?(?P<value>(?=\S{0,80}\d)[^\s"']{6,})""",
    ),
    (("curl ",), r"""curl [^\n]{0,200}?(?:-u|--user) ["']?[\w.@-]{1,80}:(?P<value>[^\s"']{3,})"""),
)


def _looks_issued(value: str) -> bool:
    """Tell a token from a word or a name: it has no spaces, and digits or great length."""
    if " " in value or value.isdecimal() or _PLACE.fullmatch(value):
        return False
    if any(map(str.isdecimal, value)):
        return len(value) >= 8
    return len(value) >= 20 and not _NAME_OR_TYPE.fullmatch(value)


def _is_secret_literal(value: str, is_password: bool) -> bool:
    if _PLACEHOLDER.fullmatch(value):
        return False
    if not is_password:
        return _looks_issued(value)
    is_label = "password" in value.lower() and (" " in value or value.lower() == "password")
    return len(value) >= 3 and not is_label


def _is_secret_bare(match: re.Match[str]) -> bool:
    """Judge an unquoted value, which in source code is a name, a type or an expression."""
    value, is_password = match["bare"], bool(match["password"])
    if _EXPRESSION.fullmatch(value) or _PLACEHOLDER.fullmatch(value):
        return False
    follows = match.string[match.end() : match.end() + 1]
    if match["sign"] == "=" and match["name"].isupper() and follows != "," and value[-1] != ")":
        # An environment variable, whose value is never a name in code.
        return is_password or (len(value) >= 8 and not _PLACE.fullmatch(value))
    if _NAME_OR_TYPE.fullmatch(value.rstrip("):")) or not _is_secret_literal(value, is_password):
        return False
    if not is_password or not re.fullmatch(r"[A-Za-z_]+[):.]*", value):
        return True
    ends_line = follows in ("", "\n", "\r") and value.isalpha()
    return ends_line and len(value) >= 6 and match["sign"] != " = "


def _without(match: re.Match[str], group: str) -> str:
    start, end = (position - match.start() for position in match.span(group))
    return match[0][:start] + MASK + match[0][end:]


def _mask_assignment(match: re.Match[str]) -> str:
    if match["quoted"]:
        secret = _is_secret_literal(match["quoted"], bool(match["password"]))
        if secret:
            return _without(match, "quoted")
        # The quoted text may itself assign one: token: "password=..."
        start = match.start("quoted") - match.start()
        return match[0][:start] + _ASSIGNMENT.sub(_mask_assignment, match[0][start:])
    return _without(match, "bare") if _is_secret_bare(match) else match[0]


def _mask_value(match: re.Match[str]) -> str:
    return match[0] if _PLACEHOLDER.fullmatch(match["value"]) else _without(match, "value")


def _mask_private_key(match: re.Match[str]) -> str:
    begin, inside, end = match.groups()
    if end and re.search(r"[A-Za-z0-9+/]{16}", inside):
        return f"{begin}\n{MASK}\n{end}"
    return f"{begin}{_KEY_MATERIAL.sub(MASK, inside)}{end or ''}"  # Cut short, or only named.


_Rule = tuple[tuple[str, ...], re.Pattern[str], str | Callable[[re.Match[str]], str]]
_RULES: tuple[_Rule, ...] = (
    *((words, re.compile(_WORD_START + shape, re.ASCII), MASK) for words, shape in _SHAPES),
    *((words, re.compile(pattern), _mask_value) for words, pattern in _IN_CONTEXT),
    (_NAMED_LITERALS, _ASSIGNMENT, _mask_assignment),
)
# One pass finds every literal, and a rule's pattern then runs only on the lines that have its own.
_TRIGGERS = [(word.encode(), rule) for rule, (words, *_) in enumerate(_RULES) for word in words]
_find_triggers = BytesAhoCorasick([word for word, _ in _TRIGGERS]).find_matches_as_indexes


def may_hold_secret(encoded: bytes) -> bool:
    """Tell quickly whether `mask` could change any string in this UTF-8 text or JSON."""
    return bool(_find_triggers(encoded.lower()))


def _suspect_lines(encoded: bytes) -> dict[tuple[int, int], set[int]]:
    """Return the rules to try, by the start and end of each line."""
    lines: dict[tuple[int, int], set[int]] = {}
    start = end = -1
    for trigger, at, _ in _find_triggers(encoded.lower(), overlapping=True):
        if at > end:
            start, end = encoded.rfind(b"\n", 0, at) + 1, encoded.find(b"\n", at)
            end = len(encoded) if end < 0 else end
        lines.setdefault((start, end), set()).add(_TRIGGERS[trigger][1])
    return lines


def mask(text: str) -> str:
    if "PRIVATE KEY" in text:
        text = _PRIVATE_KEY.sub(_mask_private_key, text)
    encoded, pieces, done = text.encode(errors="surrogatepass"), [], 0
    for (start, end), rules in _suspect_lines(encoded).items():
        line = encoded[start:end].decode(errors="surrogatepass")
        for rule in sorted(rules):
            _, pattern, replacement = _RULES[rule]
            line = pattern.sub(replacement, line)
        pieces += [encoded[done:start], line.encode(errors="surrogatepass")]
        done = end
    return (b"".join(pieces) + encoded[done:]).decode(errors="surrogatepass") if pieces else text


def mask_json(value: Any) -> Any:
    """Mask every string in decoded JSON, and the values of keys that name a secret."""
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, list | tuple):
        return [mask_json(item) for item in value]
    if isinstance(value, dict):
        return {mask_json(key): _mask_member(str(key), item) for key, item in value.items()}
    return value


def _mask_member(key: str, value: Any) -> Any:
    named = isinstance(value, str) and _KEY_OF_SECRET.search(key[-40:])
    if named and _is_secret_literal(value, bool(named["password"])):
        return MASK
    if isinstance(value, str) and key.lower() == "authorization":
        return mask(f"{key}: {value}")[len(key) + 2 :]
    return mask_json(value)
