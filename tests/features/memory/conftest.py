import subprocess

import pytest

from aura.schema.ledger import Record
from aura.schema.memory import Remember
from aura.schema.review import Review


class Memories:
    def __init__(self, aura):
        self.aura = aura
        self.source = aura.agent.call(Record(text="The load test ran for an hour.")).id

    def propose(self, key, text, layer="high", **fields):
        fields = {"source": self.source, "reason": "It was decided.", **fields}
        return self.aura.agent.call(Remember(layer=layer, key=key, text=text, **fields))

    def review(self, id, action, **fields):
        return self.aura.person.call(Review(id=id, action=action, **fields))

    def sign(self, key, text, **fields):
        id = self.propose(key, text, **fields).id
        return self.review(id, "accept", workspace=fields.get("workspace")).id


@pytest.fixture
def memories(aura):
    return Memories(aura)


@pytest.fixture
def git(aura):
    def run(*arguments, cwd=aura.workspace):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        subprocess.run(["git", *identity, *arguments], cwd=cwd, check=True, capture_output=True)

    def commit(name, text):
        (aura.workspace / name).write_text(text, encoding="utf-8")
        run("add", ".")
        run("commit", "-m", f"Change {name}")

    run("init", "-b", "main")
    commit("README", "A project\n")
    run.commit = commit
    return run
