"""Mixed work that remembers what the daemon acknowledged, and repeats what it did not."""

import itertools
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from aura.cli.connection import Connection
from aura.schema.capture import UPCOMING_LOGS_MAX, ImportSession, upcoming_after
from aura.schema.errors import Refused
from aura.schema.events import conversation_id
from aura.schema.extraction import DismissLead, Extract
from aura.schema.hosts import HostPrompted, HostStarted, HostStatus
from aura.schema.ledger import Forget, Rebuild, Record
from aura.schema.memory import MemoryReviewed, Remember, State, WriteMemory
from aura.schema.reading import Handoff
from aura.schema.review import EVERY_CANDIDATE, Inbox, Review
from aura.schema.search import Search
from aura.schema.sync import PreviewSync, Sync, Trust, VersionRecorded
from aura.schema.upkeep import Prune
from tests.driver import Driver, Person
from tests.features.capture.transcripts import Transcript, follow
from tests.features.sync.team import git
from tests.logs import Claude
from tests.soak.checks import assert_sound, stored_events
from tests.waiting import eventually

_FILLER = "cannot open module src/cache.py while linking the worker pool 构建失败 "
_PINNED = "Amounts are whole cents"
_INSTRUCTION = "Open a draft PR please."
# Refusals that only ask the caller to try again.
_PASSING = ("interrupted", "rebuilding")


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
                try:
                    reply = self._caller.call(self.pending)
                except Refused as refusal:
                    if refusal.code in _PASSING:
                        continue
                    raise
                self.answered += 1
                self.pending = self._requests.send(reply)
        except StopIteration:
            self.pending = None
        except Refused as refusal:
            return refusal
        finally:
            self._caller.close()


class Load:
    """`teammate` is a second signer. It shares the daemon, so that each fault hits both ends."""

    def __init__(self, aura, rng):
        self.aura, self.rng, self.is_ending = aura, rng, False
        self.teammate = Driver(aura.user_home.parent, aura.user_home / "teammate")
        self.notes, self.erased, self.signed, self.outputs = {}, {}, {}, []
        self.pinned, self.batches, self.told, self.unsaid = set(), [], [], []
        self.counts = Counter()
        self._numbers = itertools.count()
        self._join_team()
        follow(aura)
        self.notes[aura.agent.call(Record(text="First")).id] = "First"
        aura.person.call(WriteMemory(layer="high", key="money", text=_PINNED, pin=True))
        self.signed["money"] = _PINNED
        self.pinned.add("money")
        for number in range(3):
            log = Claude(f"repeats-{number}").prompt(_INSTRUCTION).reply("Opened")
            aura.agent.call(ImportSession(path=str(log.save(aura.user_home / "repeats.jsonl"))))
        makers = (self._records, self._records, self._memories, self._batches, self._imports)
        makers += (self._followed, self._prompts, self._leads, self._syncs, self._forgets)
        self.scripts = [Script(aura, make()) for make in (*makers, self._upkeep)]

    def _join_team(self):
        git(self.aura.user_home, "init", "--bare", remote := str(self.aura.user_home / "team.git"))
        for folder in (self.aura.workspace, self.teammate.workspace):
            git(folder, "init")
        call, machines = self.aura.person.call, []
        for workspace in (str(self.teammate.workspace), None):
            terms = call(PreviewSync(remote=remote, workspace=workspace)).terms
            machines.append(call(Sync(remote=remote, agreed=terms, workspace=workspace)).machine)
        call(Sync(workspace=str(self.teammate.workspace)))
        call(Trust(id=machines[0]))
        call(Trust(id=machines[1], workspace=str(self.teammate.workspace)))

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

    def _propose(self, key, word, source, **fields):
        fields |= {"layer": "high", "key": key, "text": word, "source": source, "reason": "Seen"}
        return (yield Remember(**fields, idempotency_key=f"propose {word}")).id

    def _memories(self):
        for word in self._words():
            source, key = (yield from self._record(word)), f"key{self.rng.randrange(5)}"
            id = yield from self._propose(key, word, source)
            action = self.rng.choice(("accept", "accept", "reject"))
            yield Review(id=id, action=action, idempotency_key=f"review {word}")
            self.counts["memory.proposed"] += 1
            if action == "accept":
                self.signed[key] = word
                action = "unpin" if key in self.pinned else "pin"
                yield Review(id=id, action=action, idempotency_key=f"pin {word}")
                self.pinned ^= {key}
                self.counts["pins changed"] += 1

    def _batches(self):
        for word in self._words():
            source = yield from self._record(word)
            texts, members = {f"batch{n}": f"{word}b{n}" for n in range(3)}, []
            for key, text in texts.items():
                members.append((yield from self._propose(key, text, source)))
            self.batches.append(members)
            action = self.rng.choice(("accept", "reject"))
            versions = {item.id: item.version for item in (yield Inbox()).items}
            fields = {"members": members, "versions": versions, "idempotency_key": f"batch {word}"}
            assert (yield Review(EVERY_CANDIDATE, action, **fields)).count == len(members)
            self.signed |= texts if action == "accept" else {}
            self.counts["memory.proposed"] += len(members)

    def _prompts(self):
        for word in self._words():
            host = {"host": "claude-code", "session": word}
            assert _PINNED in (yield HostStarted(**host)).context
            self.told.append(conversation_id(word))
            yield HostPrompted(**host, prompt=f"Change key{self.rng.randrange(5)} and batch1")
            assert _PINNED in (yield HostStarted(**host, agent="helper")).context
            handed = yield Handoff(conversation="repeats-0", session=word)
            assert _INSTRUCTION in handed.markdown

    def _leads(self):
        for word in self._words():
            (lead,) = (each for each in (yield Extract()).leads if each.text == _INSTRUCTION)
            yield DismissLead(id=lead.id, idempotency_key=f"dismiss {word}")
            assert _INSTRUCTION not in [each.text for each in (yield Extract()).leads]
            yield DismissLead(id=lead.id, undo=True, idempotency_key=f"restore {word}")
            self.counts["lead.dismissed"] += 2

    def _syncs(self):
        there = {"workspace": str(self.teammate.workspace)}
        for word in self._words():
            key = f"team{next(self._numbers)}"
            source = (yield Record(text="Seen there", idempotency_key=word, **there)).id
            id = yield from self._propose(key, word, source, **there)
            yield Review(id=id, action="accept", idempotency_key=f"review {word}", **there)
            yield Sync(**there)
            yield Sync()
            assert [each.text for each in (yield State(key=key)).memories] == [word]
            self.counts["arrivals"] += 1
            if self.rng.random() < 0.5:
                self.signed[key] = word
                continue
            yield Forget(id=id, **there)
            yield Sync(**there)
            yield Sync()
            self.unsaid.append(word)

    def _commands(self, log, word, count):
        words = [f"{word}n{number}" for number in range(count)]
        self.outputs += words
        log.ran(*map(self._text, words))

    def _imports(self):
        """With a full list of upcoming logs, worker processes read them."""
        for word in self._words():
            paths = []
            for number in range(self.rng.choice((1, UPCOMING_LOGS_MAX + 1))):
                log = Transcript(self.aura)
                log.path = self.aura.user_home / log.path.name
                self._commands(log, f"{word}l{number}", self.rng.randint(1, 6))
                paths.append(log.path)
            for place, path in enumerate(paths):
                yield ImportSession(path=str(path), upcoming=upcoming_after(paths, place))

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
            if self.rng.random() < 0.5:
                yield Forget(id=id)
            else:
                there = str(self.teammate.workspace)
                yield Record(text=f"A copy of {word}", idempotency_key=word, workspace=there)
                yield Forget(matching=word)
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
        assert_sound(self.teammate)
        events = {event.id: event for event in stored_events(self.aura)}
        assert all(events[id].content().startswith(word) for id, word in self.notes.items())
        assert all(events[id].body is None for id in self.erased)
        reviewed = {e.facts.memory for e in events.values() if isinstance(e.facts, MemoryReviewed)}
        assert all(len({id in reviewed for id in batch}) == 1 for batch in self.batches)
        return list(events.values())

    def check_told(self):
        """Only on a full disk may a conversation be told something without a record of it."""
        told = [e for e in stored_events(self.aura) if e.facts.event_type == "package.handed"]
        assert {*self.told} <= {event.conversation for event in told}

    def finish(self):
        """With a healthy daemon, let every script end. Then each thing is there exactly once."""
        self.is_ending = True
        assert [script.run() for script in self.scripts] == [None] * len(self.scripts)
        self.aura.agent.call(HostStatus(look=True))
        for workspace in (None, str(self.teammate.workspace)):
            assert self.aura.person.call(Sync(workspace=workspace)).warnings == []
        events = self.check_acknowledged()
        self._check_once_each(events)
        for workspace in (None, str(self.teammate.workspace)):
            memories = self.aura.agent.call(State(workspace=workspace)).memories
            assert {each.key: each.text for each in memories} == self.signed
            assert {each.key for each in memories if each.pinned} == self.pinned
        files = (path for path in self.aura.home.root.rglob("*") if path.is_file())
        stored = b"".join(path.read_bytes() for path in files)
        gone = (*self.erased.values(), *self.unsaid)
        assert [word for word in gone if word[4:].encode() in stored] == []
        return len(events)

    def _check_once_each(self, events):
        notes = {event.id for event in events if event.facts.event_type == "note.recorded"}
        results = [e for e in events if getattr(e.facts, "kind", None) == "tool_result"]
        own = Counter(e.facts.event_type for e in events if e.actor in ("agent", "person"))
        proposed = self.counts["memory.proposed"] + 1  # With the one that was pinned at first.
        assert notes == {*self.notes, *self.erased}
        assert Counter(e.content().split()[0] for e in results) == Counter(self.outputs)
        assert own["memory.proposed"] == proposed
        assert own["memory.reviewed"] == proposed + self.counts["pins changed"]
        assert own["lead.dismissed"] == self.counts["lead.dismissed"]
        versions = Counter(e.facts.id for e in events if isinstance(e.facts, VersionRecorded))
        assert set(versions.values()) == {1}
