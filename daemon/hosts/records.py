"""Turn a line into JSON objects, and read their fields without trusting their types."""

import json
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, Final

import msgspec

from aura.daemon.hosts.lines import LINE_BYTES_MAX, TOO_LONG
from aura.schema.capture import Severity

Record = dict[str, Any]
Report = Callable[[Severity, str, str], None]

NUMBER_MAX = 2**53 - 1
TIME_MS_MAX = 253_370_764_800_000  # The year 9999, where `datetime` ends.
TOO_DEEP: Final = ("error", "too_deep", "The line is nested too deeply to read, and was skipped.")
DECODE_ERRORS = (ValueError, msgspec.DecodeError, RecursionError)

_SPACE = re.compile(r"\s*")
_decode = msgspec.json.Decoder().decode
# Pairs and escaped backslashes are matched too, so that neither is taken for a lone half.
_ESCAPE = re.compile(r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f]..))", re.IGNORECASE)


def records_in(line: bytes, report: Report) -> list[Record]:
    """Return the line's object. For a damaged line, report it and return what can be saved."""
    try:
        values = [value := _decode(line)]
        if type(value) is dict:
            return values
    except RecursionError:
        report(*TOO_DEEP)
        return []
    except DECODE_ERRORS:
        values = _salvage(line, report)
    records = [value for value in values if type(value) is dict]
    if len(records) < len(values):
        report("error", "not_an_object", "The line is JSON but not an object, and was skipped.")
    return records


def _salvage(line: bytes, report: Report) -> list[Any]:
    if line == TOO_LONG:
        limit = LINE_BYTES_MAX >> 20
        report("error", "line_too_long", f"The line is over {limit} MiB, and was skipped.")
        return []
    if b"\0" in line:
        report("error", "nul_bytes", "The line holds NUL bytes, as a crash during a write leaves.")
        line = line.replace(b"\0", b"")
    text = line.decode(errors="replace").strip()
    if "\ufffd" in text and text.encode() not in line:
        report("error", "invalid_utf8", "The line is not valid UTF-8. Bad bytes became U+FFFD.")
    mended = _ESCAPE.sub(lambda escape: r"\ufffd" if escape[1] else escape[0], text)
    values, fault = _values_in(mended)
    if values and mended != text:
        report("warning", "lone_surrogate", "Half of a surrogate pair became U+FFFD.")
    if len(values) > 1:
        report("warning", "fused_records", f"{len(values)} records share a line. All were read.")
    if fault:
        report("error", "invalid_json", f"The line is not valid JSON: {fault}.")
    return values


def _values_in(text: str) -> tuple[list[Any], str]:
    """Return the objects that start the text, and what is wrong with the remainder."""
    values: list[Any] = []
    at = 0
    try:
        while at < len(text):
            _, end = json.JSONDecoder().raw_decode(text, at)
            if text[at] != "{":
                return values, f"an object was expected at character {at + 1}"
            values.append(_decode(text[at:end]))
            at = _SPACE.match(text, end).end()  # type: ignore[union-attr]
    except json.JSONDecodeError as error:
        return values, f"{error.msg.lower().removesuffix(' at')} at character {error.pos + 1}"
    except DECODE_ERRORS:
        return values, "it holds a number or a nesting that JSON readers do not accept"
    return values, ""


def parsed(text: str | bytes, default: Any = None) -> Any:
    """Return the value of JSON that a host keeps inside a string."""
    try:
        return _decode(text)
    except DECODE_ERRORS:
        return default


def as_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


def obj(value: Any) -> Record:
    return value if type(value) is dict else {}


def array(value: Any) -> list[Any]:
    return value if type(value) is list else []


def objects(value: Any) -> list[Record]:
    return [item for item in value if type(item) is dict] if type(value) is list else []


def string(value: Any) -> str:
    return value if type(value) is str else ""


def integer(value: Any) -> int | None:
    return value if type(value) is int and abs(value) <= NUMBER_MAX else None


def count(value: Any) -> int:
    return value if type(value) is int and 0 < value < 1 << 40 else 0


def time_ms(value: Any) -> int:
    """Return an ISO time as Unix milliseconds, or 0 when it is none."""
    try:
        moment = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return 0
    ms = round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000)
    return ms if 0 < ms < TIME_MS_MAX else 0
