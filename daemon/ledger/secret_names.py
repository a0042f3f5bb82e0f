"""Secrets that show by the name to which they are assigned, told apart from code that names one."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

# A password can be any text. A token was issued, so it has digits or length. What is only
# possibly a secret, such as STRIPE_KEY beside SORT_KEY, must look random.
Kind = Literal["password", "token", "possible"]

_KEY_KINDS = "api|access|account|auth|private|signing|encryption|master|secret"
LITERALS = (
    *"pass pwd secret token credential _key -key auth sig= sessionid 密码 密钥".split(),  # noqa: SIM905
    *(f"{kind}key" for kind in _KEY_KINDS.split("|")),
)

_QUALIFIER = r"(?:_(?:\d+|prod|production|dev|test|staging|live|old|new|base|data|value|b64))*$"
_KINDS: tuple[tuple[Kind, str], ...] = (
    (
        "password",
        r"pass(?:word|wd|phrase)|(?:^|_)pwd|密码|(?:db|user|admin|root|sql|smtp|mail)_?pass",
    ),
    ("token", rf"secret|token|credentials?|密钥|(?:{_KEY_KINDS})_?key"),
    ("possible", r"(?<!public)_key|_key_id|(?:^|_)(?:pass|auth|sig)|sessionid"),
)
_NAMED = re.compile(
    r"""(?P<name>(?<![\w.-])[\w.-]{1,80}+|密[码钥])(?:
        (?P<sign>(?:\\?["'`]\]?)?(?::[ ]?[\w| ]{1,24}(?==))?  # A closing quote; a type.
            [ \t]{0,40}(?:=>|:=|=(?!=)|[:：](?![:=])))
        [ \t]{0,40}
      | (?P<pair>["'](?:,[ ]?["']value["']:|[ ]value=|,(?=[ ]?["'])))[ ]?
      | (?P<tag>>)(?=[^<]{1,400}</(?P=name)>)
      | (?:[ ]is[ ]|[是为][ ]?|[ ]{1,8})
    )""",
    re.ASCII | re.VERBOSE,
)
_QUOTED = re.compile(r"""[bu]?(\\?["'`])(?P<value>(?:(?!\1)(?:\\.|.)){1,4096}+)\1""")
# Printable ASCII, up to a quote or the next parameter of a query or a connection string.
_BARE = re.compile(r"""(?:(?![&;][\w ]{1,40}=|\\[nr"]|</)[!#-&(-_a-~]){1,4096}+""", re.ASCII)

PLACEHOLDER = re.compile(
    r"\$(?:[A-Z_][A-Z_\d]*|[a-z_]+|\d)|\$[({].*|\{.*|<.*|%[(\w]\w*[)%]?s?|%s\W%s|\[masked\].*"
    r"|[*xX.•]+|\W{1,3}|(?i:none|null|nil|true|false|undefined)"
)
_PLACE = re.compile(r"https?://.*|[.~]{0,2}(?:/[\w.-]{1,19})+/?")
_CALL = re.compile(r"[*&!]?(?:[A-Za-z_][\w.:?-]*)?[(\[<](?:.*[)\]>].*|[A-Za-z_.=]*\W*)")
_WORDS = r"[A-Za-z_]{1,30}(?:\d{1,2}(?:_[a-z_]+)?)?"
_ATTRIBUTE = re.compile(rf"[*&!]?{_WORDS}(?:(?:\??\.|->|::){_WORDS})+\W*")
_VARIABLE = re.compile(r"[a-z_]*(?:pass(?:word|wd)?|pwd|secret|token|key)\d?(?:_[a-z_]+)?", re.I)
_TYPE = re.compile(
    r"str|string|text|bytes|int|bool|boolean|any|number|required|optional|secretstr|hashed"
    r"|[a-z]*\d{1,2}array|\w{1,12}(?:private|public)key",
    re.IGNORECASE,
)
# What a form or a translation puts beside the word.
_LABEL = re.compile(
    r"(?i:passw\w{1,4}|.*\bpassword\b.* .*|.* .*\bpassword\b.*)|[A-Z][a-z]+( [a-z]+)+\.?"
)


@lru_cache(maxsize=1024)
def kind_of(name: str) -> Kind | None:
    if name == "PASS":
        return "token"
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[.-]", "_", name).lower()
    return next((kind for kind, end in _KINDS if re.search(f"(?:{end}){_QUALIFIER}", words)), None)


def _is_random(value: str, length: int) -> bool:
    runs = re.findall(rf"[A-Za-z0-9+/!@#$%^*]{{{length},}}", value)
    return any(re.search(r"\d", run) and re.search("[A-Za-z]", run) for run in runs)


def is_secret(value: str, kind: Kind) -> bool:
    """Judge a value that is known to be literal text."""
    if PLACEHOLDER.fullmatch(value) or _PLACE.fullmatch(value):
        return False
    if kind == "password":
        return (
            len(value) >= 3
            and re.search("[A-Za-z0-9]", value) is not None
            and not _LABEL.fullmatch(value)
        )
    if " " in value or value.isdecimal() or (value[0], value[-1]) == ("[", "]"):
        return False
    if kind == "possible":
        return _is_random(value, 16)
    return len(value) >= (8 if re.search(r"\d", value) else 20) and not _VARIABLE.fullmatch(value)


def _is_bare_secret(named: re.Match[str], kind: Kind, value: str, rest: str) -> bool:
    """Judge an unquoted value, which in source code is a name, a type or an expression."""
    name, sign = named["name"], named[0][len(named["name"]) :]
    is_test_result = name == "PASS" and sign != "="
    if is_test_result or _CALL.fullmatch(value) or _TYPE.fullmatch(value):
        return False
    in_code = rest[:1] in (",", ")") or sign.startswith(" ")
    if name.isupper() and not in_code and kind != "possible":  # As in a .env or compose file.
        return is_secret(value, "password") and (kind == "password" or len(value) >= 8)
    if _ATTRIBUTE.fullmatch(value) or _VARIABLE.fullmatch(value):
        return False
    if kind == "password" and re.fullmatch("[A-Za-z_]+", value):
        is_whole_line = not rest.strip() and len(value) >= 6
        return is_whole_line and (
            not in_code or (len(value) >= 14 and value.islower() and value.isalpha())
        )
    return is_secret(value, kind)


def _span(line: str, named: re.Match[str], kind: Kind) -> tuple[int, int] | None:
    name, is_assigned = named["name"], named["sign"] or named["pair"] or named["tag"]
    if quoted := _QUOTED.match(line, named.end()):
        # Without a sign, only SQL's PASSWORD 'x', a flag, or a call such as getenv("NAME", "x").
        is_sure = named["sign"] or name.isupper() or name.startswith("--") or "value" in named[0]
        value = quoted["value"]
        is_listed_name = (
            named["pair"]
            and kind_of(value)
            or (named["pair"] and value.isupper() and value.isidentifier())
        )
        found = is_secret(value, kind) and not is_listed_name and (is_sure or _is_random(value, 8))
        return quoted.span("value") if found else None
    if not (bare := _BARE.match(line, named.end())):
        return None
    value = bare[0] if _CALL.fullmatch(bare[0]) else bare[0].rstrip(",;)}:.")
    end = bare.start() + len(value)
    if not value:
        return None
    if named["tag"]:
        found = is_secret(value, kind)
    elif is_assigned:
        found = _is_bare_secret(named, kind, value, line[end : end + 80])
    else:  # Only a space or "is", as in a flag, a Dockerfile, a .netrc, or prose.
        length = 8 if kind == "password" else 20
        found = kind != "possible" and _is_random(value, length) and is_secret(value, kind)
    return (bare.start(), end) if found else None


def assigned_secrets(line: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each secret value in one line, in order."""
    position = 0
    while named := _NAMED.search(line, position):
        kind = kind_of(named["name"])
        span = _span(line, named, kind) if kind else None
        position = span[1] if span else named.end("name")
        if span:
            yield span
