"""What a name, such as DB_PASSWORD_READONLY or TOKEN_URL, says of its value."""

import re
from functools import lru_cache

from aura.daemon.ledger.redact.values import (
    Kind,
)

FOREIGN_NAMES = {
    **dict.fromkeys(
        ("密码", "密碼", "口令", "パスワード", "비밀번호", "пароль", "Пароль"), "password"
    ),
    **dict.fromkeys(("密钥", "秘钥", "令牌", "トークン"), "token"),
    **dict.fromkeys(("contraseña", "Contraseña"), "password"),
}
_STEMS = (
    "pass pw pswd secret token cred key authoriz authoris sig= signature= sessionid= sessid "
    "session= sid= salt pepper appid= _api= license= "
    "psk hmac _pat= _pat: mnemonic jwt bearer kennwort senha"
)
# Every name of a secret holds one of these, or one of the foreign names.
LITERALS = [
    *_STEMS.split(),
    "y phrase",
    "seed phrase",
    "seed_phrase",
    *(f"auth{c}" for c in "\"':= \\>"),
]

_KEY_KINDS = (
    "api|access|account|auth|private|priv|signing|encryption|master|secret|app|license|shared"
    "|preshared|subscription|unseal|admin|client|consumer|session|service|role|recovery|hmac"
)
_KINDS: tuple[tuple[Kind, str], ...] = (
    (
        "password",
        r"pass(?:words?|wd|wort|phrase|code)|\b(?:pwd|pw(?=$| \d)|psk|mnemonic|kennwort"
        r"|senha|pswd)\b"
        r"|\b(?:seed|recovery) phrase|\b(?:root|bind|db|admin|user|default)pwd?\b|masterauth"
        r"|(?:db|user|admin|root|sql|smtp|mail|require|store|key|ssh|redis|pg|ftp|auth|default"
        r"|become|proxy|mongo|mq|wifi|ldap|vpn|login) ?pass\b|secret string|redis(?:cli)? auth\b",
    ),
    (
        "token",
        rf"secret(?!s|ar)|token(?!s|i[sz])|credentials?|\bcreds\b|(?:{_KEY_KINDS}) ?key(?![a-z])"
        r"|authori[sz]ation|\bpass\b",
    ),
    (
        "possible",
        r"keys?\b|secrets|(?:^|api |auth |access )tokens|sess(?:ion)?id|\bsession$"
        r"|\b(?:o?auth|sig|signature|salt|pepper|hmac|pat|jwt|bearer|sid|appid|licen[cs]e$|api$)\b",
    ),
)
# After one of these words, a name is about a secret and does not hold it.
_ABOUT = re.compile(
    r"\b(?:file|filename|path|dir|url|uri|endpoint|name|id|type|kind|len|length|size|min|max|count"
    r"|ttl|expir\w+|timeout|lifetime|age|days|at|time|date|ms|seconds|policy|field|label|prompt"
    r"|hint|header|prefix|suffix|regexp?|re|pattern|format|mode|method|alg\w*|enabled?|required"
    r"|error|err|message|msg|usage|limit|budget|index|ref|arn|provider|source|class|env|var|stdin"
    r"|sha|version|fingerprint|thumbprint|authentication|reset|changed?|input|placeholder"
    r"|helper|mgr"
    r"|manager|backend|rounds|encoder|encryption|location|address|user|username|host|port|rate"
    r"|description|title|scopes?|issuer|audience|status|attempts|command|cmd|param|selector)s?\b"
)
_NOT_SECRET = re.compile(
    r"\b(?:pub(?:lic|lishable)?|cache|foreign|sort|partition|idempotency|host|object|s3"
    r"|site|gpg|row|routing|dedup\w*|ssh|rsa|ed25519) ?key|\b(?:page|next|continuation|sync"
    r"|cancel\w*) token"
    r"|^(?:old)?pwd dir|^(?:no|has|is|use|show|ask|allow|skip|enable|num|max|min) "
)
_OTHER_PASS = re.compile(
    r"(?:first|second|third|last|final|next|one|two|single|multi|each|per|all|to|must|should|did"
    r"|tests?|checks?|render|band|high|low|forward|backward|opt\w*|compiler|lint|\d) pass"
)
_QUALIFIER = re.compile(
    r"(?: (?:v?\d+|prod\w*|dev|test|staging|live|old|new|base\d*|data|value|b64|hex|plain\w*"
    r"|confirm\w*|raw|string|str|text))*"
)
_NAME_CHARS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
_NAME_END = re.compile(r"[\w.-]{0,80}+(?: phrase)?", re.ASCII)


@lru_cache(maxsize=4096)
def kind_of(name: str) -> Kind | None:
    """Tell what a name, such as JWT_SECRET_V2 or "API key", says of its value."""
    name = next((FOREIGN_NAMES[word] for word in FOREIGN_NAMES if name.endswith(word)), name)
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z\d])|(?<=[A-Z]{2})(?=[A-Z][a-z]|\d)", " ", name)
    words = " ".join(re.findall(r"[a-z\d]+", spaced.lower())).replace("pass word", "password")
    if _NOT_SECRET.search(words) and not re.search("(?:secret|private|access) key", words):
        return None
    for kind, pattern in _KINDS:
        for found in reversed(list(re.finditer(pattern, words))):
            after = re.sub(r"\bv (?=\d)", "v", words[found.end() :])
            if after == " id" and found[0] == "secret":
                return "possible"
            if after[:1].isalpha() or _ABOUT.search(after):
                continue
            if found[0] == "pass":  # Also a compiler's pass, or a test's result.
                is_own = name.isupper() or not _OTHER_PASS.search(words)
                return "password" if is_own and not after else "possible"
            if name.isupper() or _QUALIFIER.fullmatch(after):
                return kind
            return "token" if kind == "password" or after == " key" else "possible"
    return None


def name_at(text: str, at: int) -> tuple[int, int, Kind | None]:
    """Return the start, end and kind of the name around a place."""
    if not text[at : at + 9].isascii():
        for word in FOREIGN_NAMES:
            if text.startswith(word, at):
                return at, at + len(word), kind_of(word)
    head = text[max(0, at - 80) : at]
    start = at - len(head) + len(head.rstrip(_NAME_CHARS))
    end = found.end() if (found := _NAME_END.match(text, at)) else at
    name = text[start:end]
    kind = kind_of(name)
    if kind == "possible" and len(name) <= 4 and text[start - 1 : start] == " ":
        kind = kind_of(f"{text[max(0, start - 14) : start - 1].rpartition(' ')[2]} {name}")
    return start, end, kind
