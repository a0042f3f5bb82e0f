"""Claude Code logs no rewind. The next prompt just names an earlier record as its parent."""

from aura.daemon.hosts.claude_code.chain import Chain


class Rewinds:
    def __init__(self, chain: Chain) -> None:
        self._chain = chain
        # Each standing turn's first record and that record's parent, as the chain's hashes.
        self._turns: list[tuple[int, int]] = []
        self._depths: dict[int, int] = {}  # By such a record: how many turns stand up to it.
        self._withdrawn: set[int] = set()

    def begin_turn(self, uuid: str, parent: str, last_parent: str) -> int:
        """Return the number of turns that this one replaces.

        `last_parent` is the parent of the record before this one.
        """
        depth = len(self._turns)
        if parent:
            for record in self._chain.ancestry(parent):
                if record in self._depths or record in self._withdrawn:
                    depth = self._depths.get(record, depth)
                    break
        elif depth == 1 and last_parent and self._turns[0][1] == hash(""):
            depth = 0  # After more turns than one, a new root is as likely a fresh start.
        replaced = self._turns[depth:]
        del self._turns[depth:]
        for index, (own, above) in enumerate(replaced):
            self._withdrawn.add(own)
            self._depths.pop(own, None)
            if index:
                self._depths.pop(above, None)
        self._turns.append((hash(uuid), hash(parent)))
        self._depths[hash(uuid)] = depth + 1
        if parent:
            self._depths[hash(parent)] = depth
        return len(replaced)
