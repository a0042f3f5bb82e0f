"""A conversation's list: what each event does to it, and which changes it refuses."""

from collections.abc import Iterable

from msgspec import Struct

from aura.schema.todos import (
    SUBJECT_CHARS_MAX,
    TODOS_PER_CONVERSATION_MAX,
    TodoAdded,
    TodoBlockersSet,
    TodoChange,
    TodoPlaced,
    TodoRenamed,
    TodoStatus,
    TodoStatusSet,
)


class Item(Struct):
    status: TodoStatus = "pending"
    blocked_by: tuple[int, ...] = ()
    host_task: int | None = None
    named_seq: int = 0  # The events whose bodies hold its subject and its active form.
    status_seq: int = 0
    place: int = 0


def evolve(item: Item, change: TodoChange, seq: int) -> None:
    match change:
        case TodoAdded():
            item.named_seq, item.host_task, item.place = seq, change.host_task, change.number
        case TodoPlaced():
            item.place = change.place
        case TodoRenamed():
            item.named_seq = seq
        case TodoStatusSet():
            item.status, item.status_seq = change.status, seq
        case TodoBlockersSet():
            item.blocked_by = change.blocked_by


class TodoList:
    """Collects its events in `changes`. A refused change raises ValueError and has no effect."""

    def __init__(self, items: dict[int, Item], subjects: dict[int, str]) -> None:
        self.items = items
        self.subjects = subjects
        self.changes: list[tuple[TodoChange, str]] = []
        self.source = ""

    def live(self) -> dict[int, Item]:
        return {number: item for number, item in self.items.items() if item.status != "deleted"}

    def record(self, change: TodoChange, text: str = "") -> None:
        evolve(self.items.setdefault(change.number, Item()), change, 0)
        if isinstance(change, TodoAdded | TodoRenamed):
            self.subjects[change.number] = text
        self.changes.append((change, text))

    def get(self, number: int) -> Item:
        item = self.items.get(number)
        if item is None or item.status == "deleted":
            raise ValueError(f"there is no todo #{number}; `aura todo list` gives the ids")
        return item

    def add(self, subject: str, host_task: int | None = None) -> int:
        _check_subject(subject)
        if len(self.live()) >= TODOS_PER_CONVERSATION_MAX:
            raise ValueError(f"a list holds {TODOS_PER_CONVERSATION_MAX} todos; remove some first")
        number = len(self.items) + 1
        self.record(TodoAdded(number, self.source, host_task), subject)
        return number

    def rename(self, number: int, subject: str) -> None:
        self.get(number)
        _check_subject(subject)
        if self.subjects.get(number) != subject:
            self.record(TodoRenamed(number, self.source), subject)

    def set_status(self, number: int, status: TodoStatus, active_form: str = "") -> None:
        if self.get(number).status != status or active_form:
            self.record(TodoStatusSet(number, self.source, status), active_form[:SUBJECT_CHARS_MAX])
        for other, item in self.live().items() if status == "deleted" else ():
            if number in item.blocked_by:
                rest = tuple(each for each in item.blocked_by if each != number)
                self.record(TodoBlockersSet(other, self.source, rest))

    def set_blockers(self, number: int, blockers: Iterable[int]) -> None:
        item, wanted = self.get(number), tuple(dict.fromkeys(blockers))
        for blocker in wanted:
            self.get(blocker)
            if blocker == number:
                raise ValueError(f"#{number} cannot wait for itself")
            if self._waits_for(blocker, number):
                raise ValueError(f"#{blocker} already waits for #{number}, so that is a cycle")
        if item.blocked_by != wanted:
            self.record(TodoBlockersSet(number, self.source, wanted))

    def arrange(self, numbers: list[int]) -> None:
        """Put the todos, all of which are given, in this order."""
        if numbers != sorted(numbers, key=lambda number: (self.items[number].place, number)):
            for place, number in enumerate(numbers, 1):
                if self.items[number].place != place:
                    self.record(TodoPlaced(number, self.source, place))

    def _waits_for(self, number: int, other: int) -> bool:
        seen, unvisited = set(), {number}
        while unvisited:
            seen.add(current := unvisited.pop())
            unvisited.update(set(self.items[current].blocked_by) - seen)
        return other in seen


def _check_subject(subject: str) -> None:
    if not 0 < len(subject) <= SUBJECT_CHARS_MAX:
        raise ValueError(f"give a subject of 1 to {SUBJECT_CHARS_MAX} characters")
