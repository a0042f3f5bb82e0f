"""Reads the `Retry-After` header, by which a server asks to be left alone for a while."""

from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz

from aura.schema.times import now_ms

WAIT_SECONDS_MAX = 24 * 3600


def seconds_to_wait(headers: Mapping[str, str]) -> float:
    """Return 0 if no wait is asked for. A date is compared with the server's own clock."""
    written = headers.get("retry-after", "")
    try:
        seconds = float(written)
    except ValueError:
        seconds = _moment(written) - (_moment(headers.get("date", "")) or now_ms() / 1000)
    return min(seconds, WAIT_SECONDS_MAX) if seconds > 0 else 0.0


def _moment(written: str) -> float:
    try:
        return mktime_tz(parts) if (parts := parsedate_tz(written)) else 0
    except (ValueError, OverflowError):
        return 0
