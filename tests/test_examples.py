"""Each page's commands run in order, on a terminal, in the project that the page supposes."""

import json
import re
import shlex
import subprocess
import sys

import pytest

from aura.daemon.features.sources.registry import load_registry
from aura.schema.capture import ImportSession
from aura.schema.maps import NodeChange, UpdateMap
from aura.schema.runs import ListRuns
from tests.features.blame.test_blame import BASE, TAX, Project
from tests.features.sources.documentation import only_these, own_site
from tests.features.sync.team import git
from tests.features.workbench.setting import now
from tests.hosts.opencode_store import Database, Session
from tests.logs import Claude, Codex, Dsh
from tests.test_docs import PAGES, blocks, shell_lines

NO_DESKTOP = {"SSH_CONNECTION": "1"}  # So that no browser opens.
CANNOT_RUN = {
    "make": "these very tests run under it",
    "uv": "it installs from the network; .ci/run installs the wheel",
    "pipx": "likewise",
    "cd": "the test is in the project already",
}


class Reader:
    """Someone who types a page's commands. A method named after the page supplies the rest."""

    def __init__(self, aura, page, site):
        self.aura, self.page, self.site = aura, page, site
        self.words = {}  # What the reader types in place of a word of the page.
        self.said = ""

    def read(self):
        lines = iter(shell_lines(self.page))

        def type_through(*last):
            """Type up to the command that starts with these words, or else to the end."""
            for program, *arguments in lines:
                assert program in ("aura", *CANNOT_RUN), f"Run {program}, or say why not"
                if program == "aura":
                    self.type(*arguments)
                    if last and tuple(arguments[: len(last)]) == last:
                        return
            assert not last, f"The page no longer has `aura {shlex.join(last)}`"

        name = self.page.name.partition(".")[0].lower().replace("-", "_")
        getattr(self, name, lambda _: None)(type_through)
        type_through()

    def type(self, *arguments):
        arguments = [self.words.get(word, word) for word in arguments]
        arguments = [re.sub("^~(?=/)", lambda _: str(self.aura.user_home), w) for w in arguments]
        # The web is our own server.
        arguments = [re.sub("^https://[^/]+", self.site.url, word) for word in arguments]
        ran = self.aura.run(*arguments, terminal=True, typed="y\n" * 9, env=NO_DESKTOP)
        assert ran.code == 0, (arguments, ran)
        self.said += ran.out

    def saved(self, log, name):
        return log.save(self.aura.user_home / name)

    def imported(self, log):
        self.aura.agent.call(ImportSession(path=str(self.saved(log, f"{log.session}.jsonl"))))

    def example(self, language, name):
        (text,) = blocks(self.page, language)
        return self.write(name, text)

    def write(self, name, text):
        (path := self.aura.workspace / name).parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def readme(self, type_through):
        log = Claude(cwd=self.aura.workspace).prompt("Fix the totals").reply("Done")
        self.saved(log, f".claude/projects/project/{log.session}.jsonl")
        log.save(self.aura.workspace / "session.jsonl")
        type_through()
        assert "Fix the totals" in (self.aura.workspace / "replay.html").read_text("utf-8")

    def sign_a_decision(self):
        text = "Orders are stored in PostgreSQL"
        self.type("remember", "--sign", "--layer", "high", "--key", "storage", "--text", text)

    def guide(self, type_through):
        type_through("package")
        assert "**storage**: Orders are stored in PostgreSQL" in self.said

    def memory(self, type_through):
        self.write("db.py", "pool = 10\n")
        type_through("remember")
        self.write("db.py", "pool = 20\n")
        type_through()
        assert "Changed since signing: db.py" in self.said

    def blame(self, type_through):
        project = Project(self.aura)
        project.edit("author", BASE, BASE + TAX)
        project.commit("Tax each order", BASE + TAX)
        type_through()
        assert self.said.count("rate = RATES.get(country, 'standard')") == 2

    def reflection(self, type_through):
        (program := self.aura.user_home / "claude").touch(0o755)
        self.aura.env["PATH"] = f"{program.parent}:{self.aura.env['PATH']}"
        self.type("connect", "claude-code", "--yes")
        self.imported(Claude().prompt("We use pnpm here, never npm"))
        type_through()
        assert "(prompts: 1, leads: 0, pages: 2) to Claude Code" in self.said

    def hosts(self, type_through):
        database = Database(self.aura.user_home / ".local/share/opencode")
        Session(database, self.aura.workspace).prompt("Fix the totals")
        type_through()
        assert "valid (opencode" in self.said

    def workspaces(self, type_through):
        self.sign_a_decision()
        type_through()
        assert str(self.aura.workspace) in self.said

    def sharing(self, type_through):
        self.sign_a_decision()
        type_through()
        assert blocks(self.page, "text")[0] in self.said.replace("\r\n", "\n")

    def sync(self, type_through):
        remote = self.aura.user_home / "shop.git"
        for arguments in (
            ["init", "--bare", remote],
            ["init"],
            ["remote", "add", "origin", remote],
        ):
            git(self.aura.workspace, *arguments)
        self.sign_a_decision()
        type_through()
        assert "Sent 1 and received 0." in self.said and "Kept local: salaries." in self.said

    def erasing(self, type_through):
        self.type("record", "The staging phrase is narwhal-77")
        type_through()
        assert "Erased the text of 1 event" in self.said
        assert not self.aura.ok("search", "narwhal")["hits"]

    def backups(self, type_through):
        self.sign_a_decision()
        type_through()
        assert "Restored 1 ledger" in self.said

    def api(self, type_through):
        self.sign_a_decision()
        type_through()
        program = [sys.executable, self.example("python", "example.py")]
        printed = subprocess.check_output(program, env=self.aura.env, cwd=self.aura.workspace)
        assert b"Orders are stored in PostgreSQL" in printed

    def ledger_format(self, type_through):
        self.sign_a_decision()
        type_through()
        (value,) = re.findall(r"aura1:[0-9a-f:]+", self.said)
        self.type("verify", "--against", value)

    def files(self, type_through):
        source = "retries = 3\n\n\nclass Cart:\n    def total(self):\n        return 42\n"
        cart = self.write("src/cart.py", source)
        package = self.write("package.json", '{\n  "scripts": {\n    "test": "jest"\n  }\n}\n')
        type_through("file", "edit")
        assert "return 42" in self.said and "retries = 5" in cart.read_text("utf-8")
        self.words["ID"] = re.findall(r"\b[0-9a-f]{24}\b", self.said)[-1]
        type_through()
        assert cart.read_text("utf-8") == source
        self.type("file", "edit", "--batch", str(self.example("json", "edits.json")))
        assert json.loads(package.read_bytes()) == {"scripts": {"test": "vitest"}}

    def importing(self, type_through):
        log = now(Claude(cwd=self.aura.workspace)).prompt("Never commit to main.")
        self.imported(log)
        self.example("markdown", "CLAUDE.md")
        type_through()
        assert "Git / Never: push to main" in self.said
        assert self.aura.ok("inbox")["total"] == 3

    def maps(self, type_through):
        def add(*titles, parent=None):
            nodes = [NodeChange(title=title, parent=parent) for title in titles]
            self.aura.agent.call(UpdateMap(nodes=nodes))

        type_through("map", "new")
        add("Timeouts", "Idempotency", "Queues")
        type_through("map", "ask", "explore")
        add("Storage", "Keys", "Expiry", "Alerts", parent="n2")
        type_through("map", "ask", "plan")
        self.aura.ok("plan", "write", self.example("json", "plan.json"))
        type_through()
        assert len(self.aura.agent.call(ListRuns()).runs) == 1

    def search(self, type_through):
        self.imported(now(Claude()).prompt("Drop Redis").bash("make", "Connection refused", code=1))
        self.imported(Codex().prompt("检查迁移"))
        type_through()
        assert all(words in self.said for words in ("Drop Redis", "Connection refused", "检查迁移"))

    def sessions(self, type_through):
        log = Dsh(cwd=self.aura.workspace).prompt("Fix the totals").reply("Done")
        self.saved(log, f".dsh/sessions/project/{log.session}/session.v4.jsonl")
        log.save(self.aura.workspace / "run.jsonl")
        type_through()
        assert self.aura.ok("search", "totals")["hits"]

    def sources(self, type_through):
        assert load_registry(self.example("toml", "own.toml")).route("Acme DB or Bing?") == ["acme"]
        answers = ("The default work_mem is 4MB", "os.walk follows no symbolic link", "SET NX adds")
        page = "".join(f"<h2>Part</h2><p>{answer}.</p>" for answer in answers)
        self.site.pages = dict.fromkeys(("/", "/3/library/asyncio-task.html"), page)
        built_in = load_registry(self.aura.workspace / "absent").entities
        ours = {"sources": [{"url": f"{self.site.url}/"}]}
        names = ("node", "postgres", "python", "redis")
        entities = {id: {**ours, "aliases": built_in[id].aliases} for id in names}
        only_these(self.aura, entities, self.site.host)
        type_through("source", "search", "--batch")
        assert all(answer in self.said for answer in answers)

    def todos(self, type_through):
        self.imported(log := Claude().prompt("Plan").reply("[[todo:new:Write the test]]"))
        self.words["SESSION"] = log.session
        type_through()
        assert "Write the test" in self.said


@pytest.mark.parametrize("page", [*filter(shell_lines, PAGES)], ids=lambda page: page.name)
def test_a_pages_commands_run(fresh, page):
    with own_site() as site:
        Reader(fresh, page, site).read()
