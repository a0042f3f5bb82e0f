"""Mixed work that remembers what the daemon acknowledged, and repeats what it did not."""

import itertools
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from aura.cli.connection import Connection
from aura.schema.capture import ImportSession
from aura.schema.errors import Refused
from aura.schema.hosts import HostStatus
from aura.schema.ledger import Forget, Rebuild, Record
from aura.schema.memory import Remember, State
from aura.schema.review import Review
from aura.schema.search import Search
from aura.schema.upkeep import Prune
from tests.driver import Person
from tests.features.capture.transcripts import Transcript, follow
from tests.soak.checks import assert_sound, stored_events
from tests.waiting import eventually

_FILLER = "cannot open module src/cache.py while linking the worker pool 构建失败 "


class Caller(Person):
    """Never starts a daemon, which is the test's to do."""

    def _connect(self):
        self._connection = self._connection or Connection.find(self.home)
        if not self._connection:
            raise Refused("connection_lost", "There is no daemon.")
        return self._connection


class Script:
    """A generator of requests, which is sent each one's reply."""

    def __init__(self, aura, requests):
        self._caller = Caller(aura.workspace, home=aura.home.root)
        self._requests, self.pending = requests, next(requests)
        self.answered = 0

    def wait_for(self, answers):
        eventually(lambda: self.answered >= answers, seconds=120)

    def run(self, is_over=lambda: False):
        """Return the refusal that ended the run, if one did. The next run repeats that request."""
        try:
            while self.pending and not is_over():
                reply = self._caller.call(self.pending)
                self.answered += 1
                self.pending = self._requests.send(reply)
        except StopIteration:
            self.pending = None
        except Refused as refusal:
            return refusal
        finally:
            self._caller.close()


class Load:
    def __init__(self, aura, rng):
        self.aura, self.rng, self.is_ending = aura, rng, False
        self.notes, self.erased, self.signed, self.outputs = {}, {}, {}, []
        follow(aura)
        self.notes[aura.agent.call(Record(text="First")).id] = "First"
        self._numbers = itertools.count()
        makers = (self._records, self._records, self._memories, self._imports, self._followed)
        self.scripts = [Script(aura, make()) for make in (*makers, self._forgets, self._upkeep)]

    def _words(self):
        while not self.is_ending:
            yield f"w{self.rng.getrandbits(64):016x}x{next(self._numbers)}"

    def _text(self, word):
        return f"{word} {_FILLER * self.rng.choice((0, 1, 3, 90))}".strip()

    def _record(self, word):
        id = (yield Record(text=self._text(word), idempotency_key=word)).id
        self.notes[id] = word
        return id

    def _records(self):
        for word in self._words():
            yield from self._record(word)

    def _memories(self):
        for word in self._words():
            source, key = (yield from self._record(word)), f"key{self.rng.randrange(5)}"
            fields = {"layer": "high", "key": key, "text": word, "source": source, "reason": "Seen"}
            proposed = yield Remember(**fields, idempotency_key=f"propose {word}")
            action = self.rng.choice(("accept", "accept", "reject"))
            yield Review(id=proposed.id, action=action, idempotency_key=f"review {word}")
            if action == "accept":
                self.signed[key] = word

    def _commands(self, log, word, count):
        words = [f"{word}n{number}" for number in range(count)]
        self.outputs += words
        log.ran(*map(self._text, words))

    def _imports(self):
        for word in self._words():
            log = Transcript(self.aura)
            log.path = self.aura.user_home / log.path.name
            self._commands(log, word, self.rng.randint(1, 12))
            yield ImportSession(path=str(log.path))

    def _followed(self):
        log = Transcript(self.aura)
        for word in self._words():
            self._commands(log, word, self.rng.randint(1, 3))
            yield HostStatus(look=True)

    def _forgets(self):
        for word in self._words():
            id = yield from self._record(word)
            del self.notes[id]
            yield Search(query=word)
            yield Forget(id=id)
            self.erased[id] = word

    def _upkeep(self):
        for _ in self._words():
            yield self.rng.choice(
                (Rebuild(), Rebuild(), Prune(before="2000-01-01"), Search(query="module"))
            )

    @contextmanager
    def running(self):
        """Run every script at once during the block. Yield the refusals that they meet."""
        over, refusals = threading.Event(), []

        def run(script):
            if refusal := script.run(over.is_set):
                refusals.append(refusal)

        with ThreadPoolExecutor(len(self.scripts)) as pool:
            runs = pool.map(run, self.scripts)
            try:
                yield refusals
            finally:
                over.set()
        list(runs)

    def check_acknowledged(self):
        """Check the files as a fault left them, before any daemon has had a chance to mend them."""
        assert_sound(self.aura)
        events = {event.id: event for event in stored_events(self.aura)}
        assert all(events[id].content().startswith(word) for id, word in self.notes.items())
        assert all(events[id].body is None for id in self.erased)
        return list(events.values())

    def finish(self):
        """With a healthy daemon, let every script end. Then each thing is there exactly once."""
        self.is_ending = True
        assert [script.run() for script in self.scripts] == [None] * len(self.scripts)
        self.aura.agent.call(HostStatus(look=True))
        events = self.check_acknowledged()
        notes = {event.id for event in events if event.facts.event_type == "note.recorded"}
        results = [e for e in events if getattr(e.facts, "kind", None) == "tool_result"]
        proposed = [e.content() for e in events if e.facts.event_type == "memory.proposed"]
        reviews = sum(event.facts.event_type == "memory.reviewed" for event in events)
        assert notes == {*self.notes, *self.erased}
        assert Counter(e.content().split()[0] for e in results) == Counter(self.outputs)
        assert len(proposed) == len({*proposed}) == reviews
        assert {m.key: m.text for m in self.aura.agent.call(State()).memories} == self.signed
        files = (path for path in self.aura.home.root.rglob("*") if path.is_file())
        stored = b"".join(path.read_bytes() for path in files)
        assert [word for word in self.erased.values() if word[4:].encode() in stored] == []
        return len(events)
