"""Tells a secret value from a placeholder, a word or a piece of code."""

import re
from typing import Literal, NamedTuple

MASK = "[masked]"
# A value is judged by its start, so that a long one costs no more than a short one.
JUDGED_CHARS_MAX = 200

# A password can be any text. A token was issued, so it has digits or length. What is only
# possibly a secret, such as STRIPE_KEY beside SORT_KEY, must look random.
Kind = Literal["password", "token", "possible"]


class Secret(NamedTuple):
    """A part of a text that masking hides."""

    start: int
    end: int
    sure: bool  # False for a guess, which could also be ordinary words or code.
    kind: str  # In plain words, such as "a GitHub token".


_PLACEHOLDER = re.compile(
    r"""\$(?:[A-Z_][A-Z_\d]*|[a-z_]+|[a-z]{2,}(?:[A-Z][a-z]+)+|\d|env:\w+)
      | \$+\{[A-Za-z_][\w.]*(?::?[-?+=].*|:.*|\[.*\]|\(.*\))?\}(?:\$\{\w+\})*
      | \$\((?:[a-z]{2,}|[A-Z_]{3,})(?:\)|[ ].*)? | \$\{\{(?:[ ].*|[\w.]*\}*)
      | \{\{(?:[ -].*|[\w.]*\}*) | \{%(?:[ ].*)? | <%=?(?:[ ].*)?
      | [#]?\{(?:[A-Za-z_.]+\d?|\d)?(?:![rs]|\[['"\w]+\])?\} | <(?:[A-Za-z_ .-]+>?|[^\0-\x7f].*>)
      | %(?:\(\w+\)s|[A-Z_]+%|[#+]?[a-z]) | %s\W%s | __[A-Z_]+__ | @[A-Za-z_]+@
      | [\w-]{0,8}(?:[*•]{3,}|x{4,}|X{4,}|\.{3}|…)\w{0,4} | [*xX.•]+ | \W{1,3}
      | (?i:none|null|nil|true|false|undefined|yes|no|on|off|n/a|(?:not[ ]|un)set|empty
          |[\[(]?(?:masked|redacted|hidden|filtered|sensitive(?:[ ]value)?|optional|required)[\])]?
          |your[_-][a-z_-]+|[a-z_-]+[_-]here)""",
    re.VERBOSE,
)
_PLACE = re.compile(
    r"(?:[a-z]{2,10}://|arn:aws|projects/[a-z]).*|(?:[.~]{0,2}|\$\w+)(?:/[\w.-]{1,40})+/?"
    r"|[A-Z]:\\[\w\\. -]+|[\w./-]+\.(?:json|ya?ml|pem|key|txt|crt|p12|jks|html|py|go|[jt]sx?|md|rs)"
)
# What a form or a translation puts beside the word.
_LABEL = re.compile(
    r"(?i:pass(?:w\w{1,4})?:?|string\??|.*\bpassword\b.* .*|.* .*\bpassword\b.*)"
    r"|[A-Z][a-z]+( [\w,'-]+)+[.!:?]?"
)
_VARIABLE = re.compile(r"[a-z_]*(?:pass(?:word|wd)?|pwd|secret|token|key)s?\d?(?:_[a-z_]+)?", re.I)
_TYPE = re.compile(
    r"str|string|text|bytes|u?int\d*|bool|boolean|any|number|secretstr|hashed|varchar"
    r"|unknown|object"
    r"|[a-z]*\d{1,2}array|\w{1,12}(?:private|public)key|argon2\w*|bcrypt|scrypt|sha-?\d+|md5",
    re.IGNORECASE,
)
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_WORD = re.compile(r"(?i)(?=.*[aeiouy])(?!.*[^aeiouy]{5}).{3,}")
_DIGIT_THEN_LETTER = re.compile(r"\d[A-Za-z]")
_ODD_SIGN = re.compile(r"[!#$%&*+;<>?@^`|~\\]")
_IDENTIFIER = (
    r"_*(?:[a-z]+|[A-Z][a-z]+|[A-Z]+)"
    r"(?:_*[A-Z][a-z]+|_+[a-z]+|_*[A-Z]{2,}|_*\d{1,3}(?:[a-z]{3,})?)*+_*"
)
_CHAIN = rf"{_IDENTIFIER}(?:(?:[?!]?\.|->|::)[#]?{_IDENTIFIER})*+"
_EXPRESSION = re.compile(
    rf"""(?:[*&!$@(\[]|\[\]|\*\*)?(?P<head>{_CHAIN})
    (?P<rest>(?:[(\[<{{,=:)\]>}}]|!\(|[)\]]\??\.)
        (?:[\w.,=:*&/+()\[\]<>{{}}-]|(['"`]).*?(?:\3|$))*+)?[;!?]?""",
    re.VERBOSE,
)
_CODE_START = re.compile(
    rf"""[(\[]?(?:r?[fr]["']|(?=[\w.]{{4}})(?=_*[a-z]|\w*\.|[A-Z][a-z]{{3}}){_CHAIN}[(\[{{])"""
)
_LITERAL_ARGUMENT = re.compile(
    r"""[^'"`]*[(\[{,=:][bfru]?(['"`])(?:[\w./:$%{}<>-]*+\S?$|.*?\1(?:[)\]},.:+]|$))"""
)


def is_random(value: str, length: int = 8) -> bool:
    """Tell whether a value is at least this long, and was not made of words."""
    if len(value) < length:
        return False
    value = value[:JUDGED_CHARS_MAX]
    pieces = _PIECE.findall(value)
    letters = [piece for piece in pieces if piece.isalpha()]
    if not letters:
        return len(set(_ODD_SIGN.findall(value))) >= 3 and bool(pieces)
    share_of_words = sum(map(len, filter(_WORD.match, letters))) / sum(map(len, letters))
    turns = len(_DIGIT_THEN_LETTER.findall(value)) + len(set(_ODD_SIGN.findall(value)))
    mean_length = sum(map(len, letters)) / len(letters)
    return (
        turns >= 3
        or (value.isalnum() and len(value) >= 24 and len(pieces) >= 10 and mean_length < 3.6)
        or (len(set(re.findall(r"[^\w\s]", value))) >= 5 and mean_length < 4)
        or (
            value.isalpha()
            and len(value) >= 20
            and len(pieces) >= 7
            and share_of_words < 0.8
            and mean_length < 3.6
        )
        or (turns == 2 and (share_of_words < 0.8 or mean_length < 4))
        or (share_of_words < 0.5 and len(pieces) >= 4 and mean_length < 3.5)
        or (len(letters) >= 6 and mean_length < 3 and value.isalnum())
        or (
            len(letters) >= 5
            and len(re.findall(r"[a-z][A-Z]{2}", value)) + turns >= 3
            and share_of_words < 0.8
        )
        or (share_of_words < 0.3 and mean_length >= 10 and len(set(value)) >= 8)
    )


def is_generated(value: str, length: int = 16) -> bool:
    """Tell whether a value looks like an issued key: random, and with a long unbroken part."""
    value = value[:JUDGED_CHARS_MAX]
    runs = re.findall(r"[A-Za-z0-9+!@#$%^*]{12,}", value)
    if (
        not any(map(is_random, runs))
        and re.fullmatch(r"[0-9a-fA-F-]{32,}", value)
        and is_random(value)
    ):
        return True
    if not runs and len(value) >= 32 and len(_DIGIT_THEN_LETTER.findall(value)) >= 4:
        runs = [value]  # Base64 that happens to be broken up.
    return len(value) >= length and any(map(is_random, runs)) and " " not in value


def is_code(value: str) -> bool:
    """Tell whether unquoted text is the start of an expression, such as a call or a field."""
    if _CODE_START.match(value) and len(_DIGIT_THEN_LETTER.findall(value)) < 3:
        pieces = _PIECE.findall(value)
        if sum(map(len, pieces)) >= max(3 * len(pieces), 0.65 * len(value)) and not re.search(
            r"\)\w|\d\d\)", value
        ):
            return True
    found = _EXPRESSION.fullmatch(value)
    if not found or value.replace("_", "").isalnum():
        return False
    unquoted = re.sub(r"""(['"`]).*?(?:\1|$)""", "", value)
    if re.search(r"[)}\]]\w|\([\]}]|\[[)}]", unquoted.replace("[]", "")):
        return False
    if unquoted != value and not _LITERAL_ARGUMENT.match(value):
        return False
    pieces = _PIECE.findall(unquoted)
    has_word = any(len(piece) >= 3 and piece.isalpha() for piece in pieces)
    is_noise = len(_DIGIT_THEN_LETTER.findall(unquoted)) >= 2 or (
        len(pieces) >= 5 and sum(map(len, pieces)) < 2.5 * len(pieces)
    )
    is_dated = re.search(r"(?:19|20)\d\d|123", found["head"]) and not found["rest"]
    return (has_word or len(value) < 8) and not is_noise and not is_dated


def is_placeholder(value: str) -> bool:
    if MASK in value:
        return not is_random(value.replace(MASK, ""))
    return bool(_PLACEHOLDER.fullmatch(value))


def names_a_variable(value: str) -> bool:
    return bool(_VARIABLE.fullmatch(value))


def is_secret(value: str, kind: Kind) -> bool:
    """Judge a value that is known to be literal text."""
    value = value[:JUDGED_CHARS_MAX]
    if is_placeholder(value) or value.startswith("-----"):
        return False
    if _PLACE.fullmatch(value) and not (
        value[0] == "/" and is_generated(value) and len(value) > 30
    ):
        return False
    if kind == "password":
        is_text = len(value) >= 3 and re.search("[A-Za-z0-9]", value) is not None
        return is_text and not _LABEL.fullmatch(value)
    if kind == "possible":
        return not is_code(value) and (
            is_generated(value)
            or (bool(re.fullmatch(r"[\w+/=-]{20,}", value)) and is_random(value))
        )
    if " " in value or value.isdecimal() or not value.isascii():
        return False
    has_digit = re.search(r"\d", value)
    return is_random(value, 12) or (
        len(value) >= (8 if has_digit else 20)
        and not names_a_variable(value)
        and not is_code(value)
        and not re.fullmatch(r"[A-Z_]+|\[.*\]|[\d.:TZ+-]+", value)
    )


def is_bare_secret(value: str, kind: Kind, is_data: bool) -> bool:
    """Judge an unquoted value, which in source code is a name, a type or an expression."""
    if is_code(value) and not (is_data and re.fullmatch(r"[A-Z][a-z]+(?:\.\w+)+|\$\w+\d", value)):
        return False
    if _TYPE.fullmatch(value.rstrip(",;")) or is_placeholder(value.rstrip(",;)")):
        return False
    if not is_random(value) and re.match(r"""[(\[{<"'`*&!=\\]|-+\w+$|\w*[(\[]\W*$""", value):
        return False
    if is_data and kind != "possible":
        return is_secret(value, "password") and (kind == "password" or len(value) >= 8)
    is_name = re.fullmatch(r"[A-Za-z_]+[,;:.]?|\d{1,5}\W?|[\d.]+\W?", value) and not is_random(
        value, 14
    )
    return not is_name and not names_a_variable(value.rstrip(",;")) and is_secret(value, kind)


def is_made_up(value: str) -> bool:
    """Tell whether a word in a sentence is more likely someone's password than language."""
    has_mix = re.search(r"[A-Za-z]", value) and re.search(
        r"\d\d|\d[A-Za-z]|[a-z]\d$|\w[!@#$%]", value
    )
    is_term = re.match(
        r"(?i)sha\d|md5|aes\d|utf|base\d|pbkdf|argon|pkcs|rfc|\d+-[a-z]|[a-z_]{3,}=|\S+@\w+\.com",
        value,
    )
    return not is_term and (is_random(value, 10) or (len(value) >= 7 and bool(has_mix)))


def secret_at(text: str, start: int, end: int, kind: Kind) -> Secret:
    """Describe a value that its name or its place gave away."""
    value = text[start : min(end, start + JUDGED_CHARS_MAX)]
    has_words = re.search(r"[a-z]{4}|[A-Z]{5}|\w-\w+-\w", value)
    is_noise = is_generated(value) or (is_random(value, 12) and not has_words)
    is_sample = re.search(r"EXAMPLE|[ …]|\.\.\.|(?i:abcdef|123456)", value)
    sure = kind != "possible" and is_noise and not is_sample and not is_code(value)
    return Secret(start, end, sure, "a password" if kind == "password" else "a key or token")
