"""List prices of models, from the data that genai-prices ships. Nothing is downloaded.

The library would double an idle daemon's memory, so a process of its own looks the prices up.
"""

import json
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from aura.schema.errors import Refused

# Some prices change on a date, or with the time of day.
PERIOD_MS = 1_800_000
LOOKUP_SECONDS_MAX = 60
# Few enough to be charged at the ordinary rate, and not at that of a very long prompt.
PROBE_TOKENS = 1000

# A model, and the start of a period.
Asked = tuple[str, int]
# Dollars for a token of input, of output, read from the cache and written to it.
Rates = list[float]

_known: dict[Asked, Rates | None] = {}


def period_of(ms: int) -> int:
    return ms // PERIOD_MS * PERIOD_MS


def rates_for(asked: Iterable[Asked]) -> dict[Asked, Rates | None]:
    """Return rates that include those asked for. A model whose price is unknown has None."""
    if new := [each for each in set(asked) if each[0] and each not in _known]:
        command, given = [sys.executable, "-P", "-m", __name__], json.dumps(new).encode()
        try:
            done = subprocess.run(
                command, input=given, stdout=subprocess.PIPE, timeout=LOOKUP_SECONDS_MAX, check=True
            )
        except subprocess.SubprocessError as error:
            message = "Aura could not look up the models' prices. `aura daemon logs` has the cause."
            raise Refused("prices_failed", message) from error
        _known.update(zip(new, json.loads(done.stdout), strict=True))
    return _known


def _look_up(asked: list[Asked]) -> list[Rates | None]:
    from genai_prices import Usage, calc_price

    n = PROBE_TOKENS
    probes = [Usage(input_tokens=n), Usage(output_tokens=n)]
    probes += [
        Usage(input_tokens=n, cache_read_tokens=n),
        Usage(input_tokens=n, cache_write_tokens=n),
    ]
    models: dict[str, Any] = {}
    for name in {name for name, _ in asked}:
        for spelling in (name.rpartition("/")[2], name):  # A host may put the provider first.
            with suppress(LookupError):
                models[name] = calc_price(probes[0], spelling).model
    by_list: dict[int, Rates] = {}

    def rates(name: str, ms: int) -> Rates | None:
        if name not in models:
            return None
        prices = models[name].get_prices(datetime.fromtimestamp(ms / 1000, UTC))
        if id(prices) not in by_list:
            by_list[id(prices)] = [float(prices.calc_price(p)["total_price"]) / n for p in probes]
        return by_list[id(prices)]

    return [rates(*each) for each in asked]


if __name__ == "__main__":
    print(json.dumps(_look_up(json.load(sys.stdin))))
