"""Where a conversation's time and failures went. Time spent waiting for the person is left out."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from operator import itemgetter

from msgspec import Struct

from aura.daemon.features.sessions.folding import Item, Turn

COLUMNS = 120
TOOLS_NAMED_MAX = 4
MODEL_MS_MAX = 600_000  # A longer silence is a pause, not a response.
MODEL, OTHER_TOOLS = "", "*"


class Column(Struct):
    at: str  # The entry to go to: the first failure, if there is one.
    spender: str
    failures: int = 0


class Timeline(Struct):
    columns: list[Column]
    spent_ms: dict[str, int]  # By spender: the model, the slowest tools, then the others.

    @property
    def total_ms(self) -> int:
        return sum(self.spent_ms.values())


def _spans(turn: Turn) -> Iterator[tuple[Item, str, int]]:
    """Give each stretch of a turn to what ended it, so that parallel calls count once."""
    moments = [(item.seq, item, item) for item in turn.items if item.facts.kind != "context"]
    moments += [(item.results[0].seq, item.results[0], item) for item in turn.items if item.results]
    moments.sort(key=itemgetter(0))
    now_ms = 0
    for _, entry, item in moments:
        ms = 0
        if entry.time_ms > now_ms:
            ms = entry.time_ms - now_ms if now_ms and item is not turn.prompt else 0
            now_ms = entry.time_ms
        if entry is not item:
            yield item, item.body.tool or OTHER_TOOLS, ms
        else:
            yield item, MODEL, ms if ms <= MODEL_MS_MAX else 0


def timeline(turns: list[Turn]) -> Timeline:
    spans = [span for turn in turns for span in _spans(turn)]
    sums: defaultdict[str, int] = defaultdict(int)
    for _, spender, ms in spans:
        sums[spender] += ms
    by_tool = Counter(sums)
    spent = {MODEL: by_tool.pop(MODEL, 0), **dict((+by_tool).most_common(TOOLS_NAMED_MAX))}
    if rest := sum(ms for tool, ms in by_tool.items() if tool not in spent):
        spent[OTHER_TOOLS] = spent.get(OTHER_TOOLS, 0) + rest
    total, passed = sum(spent.values()), 0
    columns: list[Column] = []
    failures: list[tuple[int, str]] = []
    for item, spender, ms in spans if total else ():
        if (spender != MODEL or not item.results) and item.last.facts.failed:
            failures.append((min(COLUMNS - 1, (passed + ms // 2) * COLUMNS // total), item.id))
        passed += ms
        while (len(columns) + 0.5) * total <= passed * COLUMNS:
            columns.append(Column(item.id, spender if spender in spent else OTHER_TOOLS))
    for index, id in reversed(failures):
        columns[index].at = id
        columns[index].failures += 1
    return Timeline(columns, spent)
