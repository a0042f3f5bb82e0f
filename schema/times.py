"""Times as people type and read them. Events hold Unix milliseconds."""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from aura.schema.errors import Refused

_AGO = re.compile(r"(\d{1,5})\s*([mhdw])(?: ago)?")
_UNIT_SECONDS = {"m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def parse_time(text: str, *, end_of_day: bool = False) -> int:
    """Read ISO 8601, in local time unless it has a zone, or an age such as `3d`.

    A date alone means its first millisecond, or with `end_of_day` its last.
    """
    text = text.strip()
    if ago := _AGO.fullmatch(text.lower()):
        return now_ms() - int(ago[1]) * _UNIT_SECONDS[ago[2]] * 1000
    try:
        moment = datetime.fromisoformat(text.upper())
        if end_of_day and len(text) <= len("2027-01-31"):
            moment += timedelta(days=1, milliseconds=-1)
        return (moment.astimezone(UTC) - _EPOCH) // timedelta(milliseconds=1)
    except (ValueError, OverflowError, OSError):
        raise Refused(
            "bad_time",
            f"{text[:80]!r} is not a time. Use 2027-01-31, 2027-01-31T14:00, or an age such as "
            "90m, 12h, 3d or 2w.",
        ) from None


def iso(ms: int) -> str:
    """Write a time in UTC. One beyond the calendar, as a log may claim, shows as the epoch."""
    try:
        moment = _EPOCH + timedelta(milliseconds=ms)
    except OverflowError:
        moment = _EPOCH
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def local_time(time: str) -> str:
    """Write what `iso` returned to the minute, in the zone in which `parse_time` reads."""
    moment = datetime.fromisoformat(time)
    with suppress(ValueError, OverflowError, OSError):  # At the calendar's ends it stays in UTC.
        moment = moment.astimezone()
    return f"{moment:%Y-%m-%d %H:%M}"
