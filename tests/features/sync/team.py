"""Several homes, each with a clone of one bare repository."""

import os
import subprocess

from aura.schema.memory import State, WriteMemory
from aura.schema.package import Package
from aura.schema.review import Inbox, Review
from aura.schema.settings import SetConfig
from aura.schema.sync import PreviewSync, Sync, SyncStatus, Trust
from aura.schema.taste import ListTaste
from tests.driver import Driver


def git(folder, *arguments, given=b""):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", *identity, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, input=given, env=env, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode(errors="replace").strip()


def new_remote(folder, name):
    seed = folder / f"{name}-seed"
    git(folder, "init", "-b", "main", seed)
    (seed / "README").write_text(f"{name}\n", encoding="utf-8")
    git(seed, "add", ".")
    git(seed, "commit", "-m", "Begin")
    git(folder, "clone", "--bare", seed, f"{name}.git")
    return folder / f"{name}.git"


class Member(Driver):
    def sign(self, key, text, layer="high", **fields):
        held = self.person.call(State(key=key)).memories
        replaces = held[0].id if held else None
        request = WriteMemory(layer=layer, key=key, text=text, replaces=replaces, **fields)
        return self.person.call(request).id

    def review(self, id, action, **fields):
        return self.person.call(Review(id=id, action=action, **fields))

    def sync(self, **fields):
        terms = self.person.call(PreviewSync(**fields)).terms
        return self.person.call(Sync(agreed=terms, **fields))

    def standing(self, **fields):
        return self.person.call(SyncStatus(**fields))

    @property
    def id(self):
        return self.standing().machine

    @property
    def ref(self):
        return f"refs/aura/project/{self.id}"

    def trust(self, other, **fields):
        return self.person.call(Trust(id=other.id, **fields))

    def memory(self, **fields):
        return {each.key: each.text for each in self.agent.call(State(**fields)).memories}

    def tastes(self):
        return {each.attitude: each.status for each in self.agent.call(ListTaste()).tastes}

    def package(self):
        return self.agent.call(Package()).markdown

    def inbox(self):
        return self.person.call(Inbox()).items


class Team:
    def __init__(self, folder):
        self.folder, self.remote, self.members = folder, new_remote(folder, "team"), []

    def join(self, name, *, remote=None, automatic=False):
        (folder := self.folder / name).mkdir()
        git(folder, "clone", remote or self.remote, "project")
        self.members.append(member := Member(folder))
        member.person.call(SetConfig(key="review.signer", value=name))
        member.person.call(SetConfig(key="sync.automatic", value=str(automatic).lower()))
        return member

    def introduce(self, *members):
        for member in (*members, *members):
            member.sync()
        for member in members:
            for other in (each for each in members if each is not member):
                member.trust(other)

    def published(self):
        """Return every object that the remote's Aura refs lead to, history included."""
        listed = git(self.remote, "rev-list", "--objects", "--no-object-names", "--glob=refs/aura")
        return git(self.remote, "cat-file", "--batch", given=listed.encode())

    def rewrite(self, ref, files, onto=None):
        """Do what anyone who can push could do: replace files in a ref."""
        stream = f"commit {onto or ref}\ncommitter X <x@invalid> 0 +0000\ndata 0\n".encode()
        stream += f"from {git(self.remote, 'rev-parse', ref)}\n".encode()
        for path, data in files.items():
            stream += f"M 100644 inline {path}\ndata {len(data)}\n".encode() + data + b"\n"
        git(self.remote, "fast-import", "--quiet", "--force", given=stream)

    def stop(self):
        for member in self.members:
            member.stop()
