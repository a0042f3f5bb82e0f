"""Any sequence of operations rebuilds to the same state, and hands over only what is signed."""

import re
from contextlib import suppress
from itertools import count

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from aura.schema.archive import Log
from aura.schema.errors import Refused
from aura.schema.ledger import Forget, Rebuild, Record, Verify
from aura.schema.memory import Remember, State, WriteMemory
from aura.schema.package import Package
from aura.schema.review import Inbox, Review
from aura.schema.taste import CardCreate, ListTaste, TasteAdd, TasteReview

KEYS = st.sampled_from(["a", "A", "b"])
LAYERS = st.sampled_from(["high", "high", "mid"])
RECENT = st.integers(0, 3)
ACTIONS = st.sampled_from(
    ["accept"] * 3 + ["undo"] * 2 + ["reject", "defer", "edit", "retire", "pause", "resume"]
)


class Workspace(RuleBasedStateMachine):
    """Each wording is a unique word, so the model is just the words that a person signed."""

    def __init__(self, aura, folder):
        super().__init__()
        folder.mkdir()
        self.agent, self.person = aura.agent, aura.person
        self.agent.workspace = self.person.workspace = str(folder)
        self.source = self.agent.call(Record(text="evidence")).id
        self.numbers, self.ids, self.words = count(), [self.source], {}
        self.signed, self.erased = set(), set()

    def word(self):
        return f"word{next(self.numbers)}x"

    def note(self, id, word):
        self.ids.append(id)
        self.words[id] = word

    def holder(self, layer, key):
        memories = self.agent.call(State(layer=layer)).memories
        return next((each.id for each in memories if each.key.lower() == key.lower()), None)

    def pick(self, recent):
        return self.ids[-1 - recent % len(self.ids)]

    @rule(layer=LAYERS, key=KEYS)
    def propose(self, layer, key):
        with suppress(Refused):
            word = self.word()
            request = Remember(layer=layer, key=key, text=word, source=self.source, reason="r")
            self.note(self.agent.call(request).id, word)

    @rule(layer=LAYERS, key=KEYS)
    def write(self, layer, key):
        self.signed.add(word := self.word())
        request = WriteMemory(layer=layer, key=key, text=word, replaces=self.holder(layer, key))
        self.note(self.person.call(request).id, word)

    @rule()
    def add_taste(self):
        self.note(self.agent.call(TasteAdd(attitude=(word := self.word()))).id, word)

    @rule(recent=RECENT)
    def ask_to_reword(self, recent):
        with suppress(Refused):
            request = TasteReview(
                id=self.pick(recent), action="edit", attitude=(word := self.word())
            )
            self.note(self.agent.call(request).id, word)

    @rule(recent=RECENT)
    def make_card(self, recent):
        with suppress(Refused):
            card = CardCreate(title="card", attitude=self.word(), tastes=[self.pick(recent)])
            self.note(self.person.call(card).id, None)

    @rule(recent=RECENT, action=ACTIONS, key=st.none() | KEYS)
    def review(self, recent, action, key):
        id = self.pick(recent)
        word = self.word() if action == "edit" else self.words.get(id)
        changes = {"text": word, "key": key} if action == "edit" else {}
        changes["replaces"] = key and self.holder("high", key)
        with suppress(Refused):
            self.note(self.person.call(Review(id=id, action=action, **changes)).id, word)
            if action in ("accept", "edit"):
                self.signed.add(word)

    @rule(recent=st.integers(0, 6))
    def forget(self, recent):
        events = self.agent.call(Log(limit=recent + 1)).events
        self.person.call(Forget(id=events[-1].id))
        self.erased |= set(re.findall(r"word\d+x", events[-1].excerpt))

    @invariant()
    def hands_over_only_what_is_signed(self):
        markdown = self.agent.call(Package(budget=100_000)).markdown
        assert set(re.findall(r"word\d+x", markdown)) <= self.signed - self.erased

    @invariant()
    def holds_one_memory_for_each_key(self):
        names = [(each.layer, each.key.lower()) for each in self.agent.call(State()).memories]
        assert len(names) == len(set(names))
        assert all(key for _, key in names)

    def teardown(self):
        def everything():
            return [self.agent.call(each) for each in (State(), Inbox(), ListTaste(retired=True))]

        before = everything()
        assert self.agent.call(Verify()).faults == []
        self.agent.call(Rebuild())
        assert everything() == before
        assert self.agent.call(State(as_of="2999-01-01")) == before[0]


def test_any_sequence_rebuilds_to_the_same_state_and_packages_only_signed_text(fresh, tmp_path):
    folders = (tmp_path / f"run{number}" for number in count())

    run_state_machine_as_test(
        lambda: Workspace(fresh, next(folders)),
        settings=settings(max_examples=25, stateful_step_count=40),
    )
