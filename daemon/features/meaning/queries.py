"""How near texts are in meaning. Without a model, or while it loads, there is no answer.

Similarities go from about 0, for unrelated texts, to 1. Only shared prompts, replies, notes,
memory and taste have vectors. These functions wait for the model, so call them in a read.
"""

from collections.abc import Collection, Iterable
from itertools import islice

from aura.daemon.core.library import Library
from aura.daemon.features.meaning.engine import engine_of
from aura.daemon.features.meaning.model import Answer, Compare, Load, Pair
from aura.daemon.features.meaning.texts import PASSAGE_CHARS, is_latin
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused

ANSWER_WAIT_SECONDS = 1.0  # Well within what a hook waits for the daemon.
QUERY_CHARS_MAX = 2 * PASSAGE_CHARS
IDS_MAX = 10_000


class Meanings:
    """One ledger's vectors, as one view shows them."""

    def __init__(self, library: Library, view: View) -> None:
        self._engine, self._view = engine_of(library), view
        self._model = self._engine.model
        self._loaded: Load | None = None
        if self._model:
            request, loading = self._engine.load(view)
            if request.last_row and loading.done() and not loading.exception():
                self._loaded = request

    def reads(self, text: str) -> bool:
        is_known = self._model and (self._model.reads_chinese or is_latin(text))
        return bool(self._loaded and is_known and text.strip())

    def _ask(self, request: Compare | Pair) -> Answer:
        comparer = self._engine.comparer
        answer = comparer.ask(request)
        try:
            return answer.result(ANSWER_WAIT_SECONDS)
        except TimeoutError:  # Until it has caught up, no one else waits for it.
            comparer.loading[request.ledger] = answer
        except Refused:
            comparer.stop()
        return Answer()

    def _ids_by_seq(self, ids: Iterable[str]) -> dict[int, str]:
        keys = [bytes.fromhex(id) for id in islice(ids, IDS_MAX)]
        sql = f"SELECT seq, lower(hex(id)) FROM events WHERE id IN ({','.join('?' * len(keys))})"
        return dict(self._view.db.execute(sql, keys))

    def nearest(
        self, text: str, limit: int, *, among: list[int] | None = None, also: Iterable[int] = ()
    ) -> dict[int, float]:
        """Rate the nearest events, and those in `also`, by sequence number, the nearest first."""
        if not ((at := self._loaded) and self.reads(text)):
            return {}
        request = Compare(at.ledger, at.last_row, text[:QUERY_CHARS_MAX], limit, among, [*also])
        return self._ask(request).similarities

    def nearest_of(self, ids: Collection[str], text: str, limit: int = IDS_MAX) -> dict[str, float]:
        """Rate the nearest of some events, by id, the nearest first."""
        if not (ids and self.reads(text)):
            return {}
        named = self._ids_by_seq(ids)
        return {named[seq]: x for seq, x in self.nearest(text, limit, among=[*named]).items()}

    def pairs(
        self, ids: Collection[str], others: Collection[str], limit: int, least: float
    ) -> dict[str, dict[str, float]]:
        """For each of some events, rate the nearest of others that reach a similarity."""
        if not ((at := self._loaded) and ids and others):
            return {}
        ours, theirs = self._ids_by_seq(ids), self._ids_by_seq(others)
        found = self._ask(Pair(at.ledger, at.last_row, [*ours], [*theirs], limit, least)).pairs
        return {ours[seq]: {theirs[s]: x for s, x in near.items()} for seq, near in found.items()}
