"""Sync among 50 machines, with short and long histories. One is a daemon, and the rest publish."""

import os
import random
import statistics

import psutil
from msgspec import json

from aura.daemon.features.sync import format, remote
from aura.schema.memory import State
from aura.schema.sync import Trust
from tests.bench.measuring import prose, report, seconds
from tests.features.sync.team import Team

MACHINES = 50
RUNS = 7
TARGET_SECONDS = 2


class Publisher:
    """Writes a machine's ref straight into the bare repository."""

    def __init__(self, team, number, project, rng):
        self.key, self.number = format.Key(team.folder / f"{number}.pem"), number
        self.project, self.rng, self.lines, self.heads, self.tip = project, rng, [], {}, None
        address = remote.Address(str(team.remote), str(team.remote))
        self.git = remote.Remote(team.remote, team.folder, address, "workspace", lambda: False)

    def sign(self, keys):
        first = len(self.lines) // format.RECORDS_PER_PAGE
        for key in (f"topic-{self.number}-{each}" for each in keys):
            id, topic = (
                f"{self.key.machine}-{os.urandom(8).hex()}",
                format.memory_topic("high", key, ""),
            )
            words = format.Memory(key, prose(self.rng, 200), prose(self.rng, 80))
            version = format.Version(id, topic, "signed", self.heads.get(key, ()), words)
            self.lines.append(json.encode(version) + b"\n")
            self.heads[key] = (id,)
        step = format.RECORDS_PER_PAGE
        pages = [b"".join(self.lines[at : at + step]) for at in range(0, len(self.lines), step)]
        about = (f"Machine {self.number}", "workspace", self.project, len(self.lines))
        hashes = list(map(format.hash_of, pages))
        files = self.key.sign(format.Manifest(format.FORMAT, self.key.public, *about, hashes))
        files |= {format.page_path(n): pages[n] for n in range(first, len(pages))}
        self.tip = self.git.commit(self.key.machine, self.tip, files)


def measure(team, each, versions):
    rng, ada = random.Random(7), team.join("Ada")
    for number in range(each):
        ada.sign(f"own-{number}", prose(rng, 200))
    ada.sync()
    project = remote.project_of(ada.workspace, remote.address_of(ada.workspace, "origin"))
    others = [Publisher(team, number, project, rng) for number in range(1, MACHINES)]
    for other in others:
        other.sign([0])
    for signer in ada.sync().signers:
        ada.person.call(Trust(id=signer.id))
    for other in others:
        other.sign([*range(1, each), *list(range(each)) * (versions - 1)])
    first, daemon = seconds(ada.sync), psutil.Process(ada.status().pid)
    memories = ada.agent.call(State(limit=1)).total
    assert memories == MACHINES * each

    def timed(changes):
        for other in rng.sample(others, changes):
            other.sign([rng.randrange(each)])
        if changes:
            ada.sign("own-0", prose(rng, 200))
        before, replies = sum(daemon.cpu_times()[:4]), []
        wall = seconds(lambda: replies.append(ada.sync()))
        assert (replies[0].received, replies[0].sent) == (changes, min(changes, 1))
        return wall, sum(daemon.cpu_times()[:4]) - before

    size = f"{memories:,} memories, {versions} versions of each"
    print(f"{size}: the first sync took {first:.1f} s")
    for changes in (0, 3, MACHINES - 1):
        wall, cpu = map(statistics.median, zip(*(timed(changes) for _ in range(RUNS)), strict=True))
        found = f"{wall:.2f} s, {cpu:.2f} s of CPU with Git's"
        report(
            f"{size}, {changes} changed elsewhere",
            found,
            f"{TARGET_SECONDS} s",
            wall < TARGET_SECONDS,
        )


def run(folder):
    for each, versions in ((10, 1), (100, 1), (100, 4)):
        (place := folder / f"{each}-{versions}").mkdir()
        team = Team(place)
        try:
            measure(team, each, versions)
        finally:
            team.stop()
