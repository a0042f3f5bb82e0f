"""Times as people type and read them. Events hold Unix milliseconds."""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from aura.schema.errors import Refused
from aura.schema.operations import AnyRequest

_AGE = re.compile(r"(\d{1,5})\s*([a-z]+)(?: ago)?", re.IGNORECASE)
_UNIT_SECONDS = {
    name: seconds
    for names, seconds in (
        ("m min mins minute minutes", 60),
        ("h hour hours", 3600),
        ("d day days", 86_400),
        ("w week weeks", 7 * 86_400),
        ("mo month months", 30 * 86_400),
        ("y year years", 365 * 86_400),
    )
    for name in names.split()
}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# The fields of requests that take a typed time, and whether a date alone means the end of its day.
_ENDS_DAY = {
    "before": False,
    "since": False,
    "valid_from": False,
    "until": True,
    "valid_to": True,
    "as_of": True,
}


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def _moment(text: str, end_of_day: bool) -> datetime:
    moment = datetime.fromisoformat(text.upper())
    if end_of_day and len(text) <= len("2027-01-31"):
        moment += timedelta(days=1, milliseconds=-1)
    return moment if moment.tzinfo else moment.astimezone()


def parse_time(text: str, *, end_of_day: bool = False, destructive: bool = False) -> int:
    """Read ISO 8601, in local time unless it has a zone, or an age such as `3d`.

    A date alone means its first millisecond, or with `end_of_day` its last. `6M` could be minutes
    or months and is refused. So is `6m` where a wrong reading would be `destructive`.
    """
    text = text.strip()
    if (age := _AGE.fullmatch(text)) and (seconds := _UNIT_SECONDS.get(age[2].lower())):
        if age[2] == "M" or (destructive and age[2] == "m"):
            raise Refused(
                "bad_time",
                f"{text!r} could mean minutes or months. Write {age[1]}min or {age[1]}mo.",
            )
        return now_ms() - int(age[1]) * seconds * 1000
    try:
        return (_moment(text, end_of_day) - _EPOCH) // timedelta(milliseconds=1)
    except (ValueError, OverflowError, OSError):
        raise Refused(
            "bad_time",
            f"{text[:80]!r} is not a time. Use 2027-01-31, 2027-01-31T14:00, or an age such as "
            "90min, 12h, 3d, 2w, 6mo or 1y.",
        ) from None


def add_local_zone(request: AnyRequest) -> None:
    """Give each typed time the offset that it has here, since the daemon's zone may be another."""
    if request.operation.name == "file_read":  # Its `since` is a version of a file.
        return
    for name, end_of_day in _ENDS_DAY.items():
        if isinstance(text := getattr(request, name, None), str):
            # Ages and event ids need no zone, and the daemon refuses what is not a time.
            with suppress(ValueError, OverflowError, OSError):
                setattr(request, name, _moment(text.strip(), end_of_day).isoformat())


def iso(ms: int) -> str:
    """Write a time in UTC. One beyond the calendar, as a log may claim, shows as the epoch."""
    try:
        moment = _EPOCH + timedelta(milliseconds=ms)
    except OverflowError:
        moment = _EPOCH
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _local(time: str) -> datetime:
    moment = datetime.fromisoformat(time)
    with suppress(ValueError, OverflowError, OSError):  # At the calendar's ends it stays in UTC.
        moment = moment.astimezone()
    return moment


def local_time(time: str) -> str:
    """Write what `iso` returned to the minute, in the zone in which `parse_time` reads."""
    return f"{_local(time):%Y-%m-%d %H:%M}"


def zoned_time(time: str) -> str:
    """Write what `local_time` does, with the offset, for a reader who may be in another zone."""
    return _local(time).isoformat(" ", timespec="minutes")
