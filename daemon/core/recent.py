"""A dictionary of bounded size, for what the daemon keeps only in memory."""

from collections import OrderedDict
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Recent(OrderedDict[K, V]):
    """Keeps the entries that were set last. Reading an entry does not renew it."""

    def __init__(self, entries_max: int = 500) -> None:
        super().__init__()
        self._entries_max = entries_max

    def __setitem__(self, key: K, value: V) -> None:
        super().__setitem__(key, value)
        self.move_to_end(key)
        while len(self) > self._entries_max:
            self.popitem(last=False)
