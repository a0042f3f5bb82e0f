"""Deciding which encoding a file is in, or refusing to guess."""

import codecs
from contextlib import suppress

from aura.schema.errors import Refused

SAMPLE_BYTES_MAX = 1 << 16
# How many times likelier than any other reading the detector must find its best one.
LATIN_LEAD_MIN = 1.5
CJK_LEAD_MIN = 3.0
CJK_CHARACTERS_MIN = 4

_MARKS = {
    "utf-8": codecs.BOM_UTF8,
    # This must come before UTF-16 LE, whose mark is the start of this one.
    "utf-32-le": codecs.BOM_UTF32_LE,
    "utf-32-be": codecs.BOM_UTF32_BE,
    "utf-16-le": codecs.BOM_UTF16_LE,
    "utf-16-be": codecs.BOM_UTF16_BE,
    "gb18030": "\ufeff".encode("gb18030"),
}
# Names that promise a byte order mark, and the encoding that a new file gets under each.
_MARKED = {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}
# Each comes before its superset, so that an edit adds nothing that the file's readers may lack.
_DETECTED = ("cp1252", "gbk", "gb18030", "shift_jis", "cp932", "euc_kr", "cp949", "big5", "cp950")


def codec_named(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except (LookupError, ValueError):
        raise Refused(
            "encoding_unsupported",
            f"{name!r} is not a text encoding. Use one such as utf-8, utf-16-le, utf-16-be, "
            "gb18030, gbk, shift_jis, euc-kr, big5 or windows-1252.",
        ) from None


def for_new_file(name: str | None) -> tuple[str, bytes]:
    """Return the encoding and the byte order mark that a name asks for."""
    codec = codec_named(name or "utf-8")
    return (_MARKED[codec], _MARKS[_MARKED[codec]]) if codec in _MARKED else (codec, b"")


def decoded(raw: bytes, name: str | None, path: str) -> tuple[str, bytes, str]:
    """Return the encoding, the byte order mark and the text."""
    named = codec_named(name) if name else None
    marked = next((codec for codec, mark in _MARKS.items() if raw.startswith(mark)), None)
    if marked and named and not marked.startswith(named.removesuffix("-sig")):
        raise Refused(
            "encoding_mismatch",
            f"{path} starts with the byte order mark of {marked}. Leave the encoding out.",
        )
    if named in ("utf-16", "utf-32"):
        named = None  # These do not say which byte order.
    codec = marked or (named and named.removesuffix("-sig"))
    if not codec:
        if b"\0" not in raw:
            with suppress(UnicodeDecodeError):
                return "utf-8", b"", raw.decode()
        codec = _wide(raw, path) if b"\0" in raw else _legacy(raw, path)
    mark = _MARKS[marked] if marked else b""
    try:
        text = str(memoryview(raw)[len(mark) :], codec)
    except UnicodeError as error:
        raise Refused(
            "encoding_mismatch",
            f"{path} is not valid {codec} ({getattr(error, 'reason', error)}). Give its real "
            "encoding, or repair the file.",
        ) from error
    if "\0" in text:
        raise _not_text(path)
    return codec, mark, text


def _not_text(path: str) -> Refused:
    return Refused(
        "not_text",
        f"{path} holds NUL bytes, so it is binary. If it is UTF-16 without a byte order mark, "
        "give the encoding: utf-16-le or utf-16-be.",
    )


def _wide(raw: bytes, path: str) -> str:
    import chardet

    found = chardet.detect(raw[:SAMPLE_BYTES_MAX], compat_names=False)["encoding"] or ""
    if not found.startswith(("utf-16-", "utf-32-")):
        raise _not_text(path)
    return found


def _telling_words(raw: bytes) -> bytes:
    """Return the words that are not ASCII, since only those few show the encoding."""
    words, size = [], 0
    for line in raw.splitlines():
        if size < SAMPLE_BYTES_MAX and not line.isascii():
            words.append(b" ".join(word for word in line.split() if not word.isascii()))
            size += len(words[-1])
    return b" ".join(words).center(3)  # The detector cannot judge a single byte, such as a lone ©.


def _reading(raw: bytes, codec: str | None) -> str | None:
    try:
        return raw.decode(codec) if codec else None
    except UnicodeDecodeError:
        return None


def _legacy(raw: bytes, path: str) -> str:
    import chardet

    sample = _telling_words(raw)
    guesses = chardet.detect_all(
        sample,
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        compat_names=False,
        no_match_encoding=None,
    )
    readings: dict[str, tuple[str, float]] = {}
    for guess in guesses:
        if reading := _reading(sample, guess["encoding"]):
            readings.setdefault(reading, (str(guess["encoding"]), guess["confidence"]))
    ranked = list(readings.values())
    for codec in _DETECTED:
        reading = _reading(sample, codec) or ""
        name, confidence = readings.get(reading, ("", 0.0))
        rivals = [other for rival, other in ranked if rival != name and not _akin(rival, name)]
        if _is_sure(codec, reading, confidence, max(rivals, default=0.0)) and _reading(raw, codec):
            return codec
    likely = " or ".join(name for name, _ in ranked[:2])
    raise Refused(
        "encoding_ambiguous",
        f"{path} is not UTF-8, and its bytes leave the encoding in doubt"
        f"{f' (perhaps {likely})' if likely else ''}. Give the encoding (--encoding).",
    )


def _is_sure(codec: str, reading: str, confidence: float, rival: float) -> bool:
    if codec == "cp1252":
        return confidence > LATIN_LEAD_MIN * rival
    # The double-byte encodings share their ranges, so a word or two is valid in all of them.
    characters = {char for char in reading if not char.isascii()}
    return len(characters) >= CJK_CHARACTERS_MIN and confidence > CJK_LEAD_MIN * max(rival, 0.003)


def _akin(one: str, other: str) -> bool:
    """Tell whether both are Shift_JIS, whose variants read a few symbols differently."""
    return all(name.startswith(("cp932", "shift_jis")) for name in (one, other))
