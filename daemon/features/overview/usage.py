"""Adding up what conversations used, by day, project and model."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cache
from operator import mul
from typing import NamedTuple

from aura.daemon.features.overview.prices import period_of, rates_for
from aura.daemon.features.sessions import queries
from aura.daemon.features.sessions.activity import activity, top_conversations
from aura.daemon.ledger.view import View
from aura.schema.overview import UsageReply, Used

# A log's clock may be anything, and a date must fit the calendar.
LAST_MS = 32_000_000_000_000


class Spent(NamedTuple):
    """What a conversation did with one model in a quarter of an hour."""

    start_ms: int
    conversation: str
    model: str
    tokens: tuple[int, ...] = (0, 0, 0, 0)
    failures: int = 0


def spent_in(view: View, from_ms: int, to_ms: int) -> list[Spent]:
    """A failure counts for the model that wrote most in its conversation at the time."""
    period = max(from_ms, 86_400_000), min(to_ms, LAST_MS)
    tops, used = top_conversations(view), queries.usage(view, *period)
    found, models = list[Spent](), defaultdict[str, list[tuple[int, int, str]]](list)
    for each in used:
        top = tops.get(each.conversation, "")
        found.append(Spent(each.start_ms, top, each.model, each[3:]))
        models[each.conversation].append((each.start_ms, each.output, each.model))
    for ms, conversation, failures in activity(view, *period):
        known = models[conversation] or [(0, 0, "")]
        _, _, model = min(known, key=lambda each: (abs(each[0] - ms), -each[1]))
        found.append(Spent(ms, tops.get(conversation, ""), model, failures=failures))
    return [each for each in found if each.conversation]


def zone_at(offset_minutes: int | None) -> tzinfo | None:
    """None is the daemon's own zone, which also knows when summer time begins and ends."""
    offset = None if offset_minutes is None else timedelta(minutes=offset_minutes)
    is_own = offset is None or offset == datetime.now().astimezone().utcoffset()
    return None if is_own or offset is None else timezone(offset)


def _sum(name: str, rows: Sequence[tuple[str, Spent, float | None]]) -> Used:
    tokens = list(map(sum, zip((0, 0, 0, 0), *[spent.tokens for _, spent, _ in rows], strict=True)))
    costs = [cost for _, spent, cost in rows if cost is not None and any(spent.tokens)]
    unpriced = sum(sum(spent.tokens) for _, spent, cost in rows if cost is None)
    return Used(
        name,
        len({(project, spent.conversation) for project, spent, _ in rows}),
        sum(spent.failures for _, spent, _ in rows),
        tokens[0],
        tokens[1],
        tokens[2],
        tokens[3],
        tokens=sum(tokens),
        cost_usd=None if unpriced and not costs else round(sum(costs), 6),
        unpriced_tokens=unpriced,
    )


def _priced(projects: Mapping[str, list[Spent]]) -> Iterator[tuple[str, Spent, float | None]]:
    rows = [(project, each) for project, spent in projects.items() for each in spent]
    known = rates_for((row.model, period_of(row.start_ms)) for _, row in rows if any(row.tokens))
    for project, row in rows:
        rates = known.get((row.model, period_of(row.start_ms)))
        cost = sum(map(mul, row.tokens, rates)) if rates else None
        yield project, row, cost


def report(projects: Mapping[str, list[Spent]], zone: tzinfo | None) -> UsageReply:
    @cache
    def day_of(ms: int) -> str:
        return datetime.fromtimestamp(ms / 1000, zone).date().isoformat()

    rows = list(_priced(projects))

    def by(names: Iterator[str]) -> list[Used]:
        groups = defaultdict(list)
        for name, row in zip(names, rows, strict=True):
            groups[name].append(row)
        return sorted(map(_sum, groups, groups.values()), key=lambda used: -used.tokens)

    days = by(day_of(spent.start_ms) for _, spent, _ in rows)
    return UsageReply(
        total=_sum("", rows),
        days=sorted(days, key=lambda used: used.name),
        projects=by(project for project, _, _ in rows),
        models=by(spent.model for _, spent, _ in rows),
    )
