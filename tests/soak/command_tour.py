"""Runs every command that calls the daemon, as a person would, with arguments that succeed."""

import json
import subprocess
import uuid

from aura.schema.memory import WriteMemory
from aura.schema.taste import TasteAdd
from tests.logs import Claude
from tests.soak.tour import noname_file
from tests.soak.whole_tour import QUESTION, acme_manual, new_workspace

_NO_ARGUMENTS = """checkpoint, config, daemon start, daemon status, export markdown, extract, inbox,
log, model status, outbox list, package, pause, resume, run list, source list, state, stats,
taste card queue, taste list, todo list, todo markers, toolset list, usage, workspace list"""


class CommandTour:
    """`run(name, arguments)` runs one command, and returns its JSON. `say` is as in `Tour`."""

    def __init__(self, aura, say, run):
        self.aura, self.say, self._run = aura, say, run

    def run(self, name, *arguments):
        return self._run(name, arguments)

    def take(self):
        self.source = self.run("record", self.say())["id"]
        for part in (self.hosts, self.memory, self.taste, self.files, self.imports, self.map):
            part()
        self.plan(), self.runs(), self.sync(), self.upkeep()
        for name in _NO_ARGUMENTS.split(","):
            self.run(" ".join(name.split()))

    def hosts(self):
        self.run("connect", "claude-code", "--yes")
        self.run("doctor")
        self.run("reflect", "--outbox", "--dry-run")
        self.run("outbox cancel", self.run("outbox send", self.say())["id"])
        self.run("toolset disable", "files")
        self.run("toolset enable", "files")
        self.run("open", "--no-browser")

    def memory(self):
        fields = ("--layer", "high", "--key", (key := self.say()), "--text", self.say())
        id = self.run("remember", *fields, "--source", self.source, "--reason", self.say())["id"]
        self.run("review", id, "accept", "--yes")
        self.run("why", key)
        self.run("show", id)
        self.run("session show", self.run("handoff")["conversation"])
        self.run("session list")
        self.run("search", self.say())
        self.run("blame", "HEAD")
        self.run("verify", "--quick")
        self.run("export html", "-o", self.aura.user_home / "review.html")

    def taste(self):
        first = self.run("taste add", self.say())["id"]
        second = self.aura.person.call(TasteAdd(attitude=self.say())).id
        words = ("--title", self.say(), "--attitude", self.say())
        card = self.run("taste card create", first, second, *words)["id"]
        card = self.run("review", card, "accept", "--yes")["id"]
        card = self.run("taste card edit", card, "--title", self.say())["id"]
        parts = (word for id in (first, second) for word in ("--part", self.say(), id))
        self.run("taste card split", card, *parts)
        self.run("taste request", first, "pause")

    def files(self):
        self.run("file write", (name := f"{uuid.uuid4().hex}.py"), "retries = 3\n")
        self.run("file read", name)
        self.run("file undo", self.run("file edit", name, "--old", "3", "--new", "5")["id"])
        with acme_manual(self.aura) as url:
            self.run("source route", QUESTION)
            self.run("source search", QUESTION)
            self.run("source fetch", url)

    def imports(self):
        log = Claude(str(uuid.uuid4()), self.aura.workspace).prompt(self.say()).reply(self.say())
        self.run("session import", log.save(self.aura.user_home / "log.jsonl"), "--yes")
        (notes := self.aura.user_home / "notes.md").write_text(f"- Never {self.say()}", "utf-8")
        self.run("import markdown", notes)
        self.run("import noname", noname_file(self.aura, self.say), "--yes")

    def map(self):
        project = self.run("map project", "--title", self.say())["id"]
        self.on_map = ("--map", self.run("map new", self.say())["map"])
        for name, *arguments in (
            ("add", *(self.say() for _ in range(3))),
            ("edit", "n1", "--understanding", self.say()),
            ("frame", "--goal", self.say()),
            ("note", "n1", self.say()),
            ("place", "n1", "--dx", 20),
            ("undo",),
            ("remove", "n3"),
            ("ask", "explore", "n1"),
            ("end-exploration",),
            ("file", "--project", project),
            ("remember", "n1"),
            ("pool", "n1"),
            ("show",),
            ("export",),
        ):
            self.run(f"map {name}", *arguments, *self.on_map)
        self.run("map list")

    def plan(self):
        common = {"instruction": "Do it", "completionCriteria": ["Done"], "sourceNodeIds": ["n1"]}
        nodes = [
            {"id": id, "kind": kind, "title": self.say(), **common}
            for id, kind in (("a", "task"), ("b", "checkpoint"))
        ]
        edges = [{"from": "a", "to": "b", "condition": "success"}]
        plan = {"graph": {"startNodeId": "a", "nodes": nodes, "edges": edges}}
        (path := self.aura.user_home / "plan.json").write_text(json.dumps(plan), "utf-8")
        for name, *arguments in (
            ("write", path),
            ("discard", "--yes"),
            ("write", path),
            ("edit", "a", "--title", self.say()),
            ("show",),
            ("confirm", "--yes"),
            ("export",),
        ):
            self.run(f"plan {name}", *arguments, *self.on_map)

    def runs(self):
        on_run = ("--run", (run := self.run("run start", *self.on_map)["run"]))
        report = ("--summary", self.say(), "--evidence")
        self.run("run begin", *on_run)
        self.run("run reset", *on_run)
        self.run("run begin", *on_run)
        self.run("run step", *on_run)
        self.run("run report", run, "a", "completed", *report, self.run("record", "Done")["id"])
        self.run("run promote", run, "a", "node")
        self.run("run reject", *on_run, "--reason", self.say())
        self.run("run retry", *on_run)
        self.run("run approve", *on_run)
        self.run("run show", run)
        self.run("run cancel", "--run", self.run("run start", *self.on_map)["run"])

    def sync(self):
        first, second = (new_workspace(self.aura) for _ in range(2))
        subprocess.run(["git", "init", "-q", "--bare", remote := f"{first}.git"], check=True)
        self.run("sync", remote, "--yes", "--workspace", first)
        (signer,) = self.run("sync", remote, "--yes", "--workspace", second)["signers"]
        self.run("trust", signer["id"], "--yes", "--workspace", second)

    def upkeep(self):
        """What reads or rewrites a whole ledger is done in a small workspace of its own."""
        small, copy, moved = (new_workspace(self.aura) for _ in range(3))
        memory = WriteMemory(layer="high", key="small", text=self.say(), workspace=small)
        id = self.aura.person.call(memory).id
        for name, *arguments in (
            ("export jsonl", "-o", f"{small}.jsonl"),
            ("forget", id, "--yes"),
            ("rebuild",),
            ("prune", "--yes"),
            ("reanchor", "--yes"),
            ("connect", "claude-code", "--yes"),
            ("disconnect", "claude-code", "--yes"),
            ("workspace exclude", "--yes"),
            ("workspace include",),
        ):
            self.run(name, *arguments, "--workspace", small)
        self.run("import jsonl", f"{small}.jsonl", "--yes", "--workspace", copy)
        self.run("workspace link", small, "--yes", "--workspace", moved)
