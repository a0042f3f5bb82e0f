"""The tour, and then every operation that it leaves out, each with a request that succeeds."""

import subprocess
import sys
import uuid
from contextlib import contextmanager

from msgspec import structs

from aura.schema.archive import Log, Show
from aura.schema.blame import Blame, ListSessionCommits
from aura.schema.capture import ImportSession
from aura.schema.catalog import operations
from aura.schema.daemon import LinkWorkspace, MakeSignInLink
from aura.schema.events import conversation_id
from aura.schema.files import ReadFiles
from aura.schema.git import GitDiff, GitOutput, GitRun, GitShow
from aura.schema.hosts import ConnectHost, DisconnectHost, Exclude, HostWaits, Pause
from aura.schema.ledger import (
    ExportJsonl,
    Forget,
    ImportJsonl,
    KeepSecrets,
    Reanchor,
    Rebuild,
    Record,
    Verify,
)
from aura.schema.maps import AskAgent, ReadMap
from aura.schema.memory import ConfirmMemories, Why, WriteMemory
from aura.schema.overview import SearchAll
from aura.schema.reading import ListSessions, ShowSession
from aura.schema.reflection import HostStopped, Reflect
from aura.schema.review import Inbox
from aura.schema.search import Search
from aura.schema.settings import SetConfig
from aura.schema.sources import RouteQuestion, SearchSources, SearchSourcesBatch
from aura.schema.summaries import ForwardReasoning, SummariseStep
from aura.schema.taste import TasteAdd
from aura.schema.terminals import (
    CloseTerminal,
    OpenTerminal,
    ReadTerminals,
    RemoveQuickCommand,
    ResizeTerminal,
    SaveQuickCommand,
    SwitchTerminals,
    TypeInTerminal,
)
from aura.schema.todos import SwitchMarker
from aura.schema.toolsets import SwitchToolset
from aura.schema.upkeep import Prune
from aura.schema.workbench import ListFileCalls, ListServices, StopServices
from tests.features.sources.documentation import only_these, own_site
from tests.features.workbench.setting import now
from tests.logs import Claude
from tests.soak.tour import Tour

QUESTION = "What is the rate limit of Acme?"
_LISTENER = "import socket; s = socket.create_server(('127.0.0.1', 0)); print(flush=True); input()"


@contextmanager
def acme_manual(aura):
    """Serve the manual of the one product that the registry then knows, and yield its URL."""
    page = "<h1>Limits</h1><p>The rate limit is 60 requests a minute for each key.</p>"
    with own_site() as site:
        site.pages["/limits"], url = page, f"{site.url}/limits"
        only_these(aura, {"acme": {"sources": [{"url": url}]}}, site.host)
        yield url


def new_workspace(aura):
    (folder := aura.user_home / uuid.uuid4().hex / ".git").mkdir(parents=True)
    return str(folder.parent)


class WholeTour(Tour):
    """What reads or rewrites a whole ledger is done in a small workspace of its own."""

    def take(self):
        super().take()
        for part in (self.reading, self.switches, self.workbench, self.services, self.upkeep):
            part()
        return self

    def reading(self):
        self.person(SwitchToolset(name="todos", enabled=True))
        self.commit(name := self.file_name())
        self.person(WriteMemory(layer="high", key=(key := self.say()), text="So", files=[name]))
        self.commit(name)
        changed = [item for item in self.person(Inbox(limit=500)).items if item.kind == "changed"]
        self.person(ConfirmMemories(versions={item.id: item.version for item in changed}))
        with acme_manual(self.aura):
            self.agent(SearchSources(question=QUESTION))
            self.agent(SearchSourcesBatch(questions=[QUESTION, f"{QUESTION} For a key?"]))
        for request in (
            Why(key=key),
            Show(id=self.source),
            ShowSession(conversation=self.log.session),
            ListSessions(title=self.say(), branch=self.say(), file=name),
            Search(query=self.say()),
            Log(session=self.log.session),
            ReadFiles(paths=[name]),
            ReadMap(query=self.say()),
            RouteQuestion(question=QUESTION),
            TasteAdd(attitude=self.say()),
            Verify(quick=True),
            ForwardReasoning(session=self.session, text=self.say()),
        ):
            self.agent(request)
        self.person(SummariseStep(conversation=conversation_id(self.session)))
        self.person(AskAgent("organise", to=conversation_id(self.log.session)))
        self.agent(HostWaits(session=self.log.session, pid=1))
        self.agent(HostStopped(host="claude-code", session=self.log.session))
        self.agent(Reflect())
        self.person(ListFileCalls(path=name))
        self.person(SearchAll(query=self.say()))
        self.person(MakeSignInLink())
        for kind in operations().values():
            takes_nothing = not any(field.required for field in structs.fields(kind))
            is_special = kind in (Verify, SummariseStep) or kind.operation.name == "ledger"
            if kind.operation.effect == "read" and takes_nothing and not is_special:
                (self.agent if kind.operation.caller == "agent" else self.person)(kind())

    def switches(self):
        codex = {"host": "codex", "folder": str(self.aura.user_home / ".codex")}
        self.person(ConnectHost(**codex))
        self.person(DisconnectHost(**codex))
        for is_off in (True, False):
            self.person(Pause(paused=is_off))
            self.person(Exclude(excluded=is_off))
            self.person(SwitchMarker(enabled=not is_off))

    def workbench(self):
        self.person(GitShow(commit=self.git("rev-parse", "HEAD")))
        self.agent(Blame(target="HEAD"))
        self.agent(ListSessionCommits(conversation=self.log.session))
        (self.aura.workspace / "notes.txt").write_text(self.say(), encoding="utf-8")
        self.person(GitRun(action="stage"))
        while (chunk := self.person(GitOutput()).chunk).exit_code is None:
            self.aura.person.call(GitOutput(offset=chunk.end))
        self.person(GitDiff(key="notes.txt", area="staged"))
        self.person(SetConfig(key="workbench.terminals", value="true"))
        self.person(SaveQuickCommand(name="copy", command="cat"))
        id = self.person(OpenTerminal(command="copy")).terminals[-1].id
        self.person(ResizeTerminal(id=id, columns=100, rows=30))
        self.person(TypeInTerminal(id=id, data=b"Hello\n"))
        self.person(ReadTerminals(offsets={id: 0}, wait=True))
        self.person(CloseTerminal(id=id))
        self.person(RemoveQuickCommand(name="copy"))
        self.person(SwitchTerminals(enabled=False))

    def services(self):
        log = now(Claude(str(uuid.uuid4()))).prompt("Serve")
        log.bash("python serve.py &", "")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        env = {**self.aura.env, "CLAUDE_CODE_SESSION_ID": log.session}
        with subprocess.Popen([sys.executable, "-c", _LISTENER], env=env, **pipes) as server:
            server.stdout.readline()
            self.agent(ImportSession(path=str(log.save(self.aura.user_home / "serving.jsonl"))))
            (ours,) = (s for s in self.person(ListServices()).services if s.pid == server.pid)
            self.person(StopServices(services=[(ours.pid, ours.started_ms)]))

    def upkeep(self):
        small, copy, moved = (new_workspace(self.aura) for _ in range(3))
        export = f"{small}.jsonl"
        id = self.person(Record(text=self.say(), workspace=small)).id
        self.person(ExportJsonl(path=export, workspace=small))
        self.person(ImportJsonl(path=export, workspace=copy))
        self.person(Forget(id=id, workspace=small))
        for kind in (Rebuild, Prune, Reanchor, KeepSecrets):
            self.person(kind(workspace=small))
        self.person(LinkWorkspace(moved_from=small, workspace=moved))
