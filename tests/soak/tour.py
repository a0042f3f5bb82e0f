"""Uses every operation that stores text, with each free field filled by `say()`."""

import itertools
import subprocess
import tempfile
from pathlib import Path

from markupsafe import escape
from msgspec import convert, to_builtins

from aura.daemon.ledger.redact import mask, mask_json
from aura.schema.capture import ImportSession
from aura.schema.errors import Refused
from aura.schema.extraction import DismissLead, Extract, ImportMarkdown
from aura.schema.files import EditFiles, Hunk, UndoEdit, WriteFile
from aura.schema.hosts import CallTool, HostPrompted, HostStarted, HostStatus
from aura.schema.ledger import Forget, Record
from aura.schema.maps import (
    AskAgent,
    CreateMap,
    EndExploration,
    FileMap,
    NodeChange,
    PlaceNode,
    PoolNodes,
    SaveNote,
    UndoChange,
    UpdateMap,
)
from aura.schema.memory import Remember, State, WriteMemory
from aura.schema.noname import ImportNoname
from aura.schema.outbox import CancelMessage, SendMessage
from aura.schema.package import Package
from aura.schema.plans import ConfirmPlan, DiscardPlan, Edge, EditStep, Gap, Graph, Step, WritePlan
from aura.schema.projects import WriteProject
from aura.schema.reading import Handoff
from aura.schema.reflection import Reflect
from aura.schema.review import EVERY_CANDIDATE, INBOX_ITEMS_MAX, Inbox, Review
from aura.schema.runs import DriveRun, Promote, ReportStep, StartRun, TakeStep
from aura.schema.sources import FetchSource
from aura.schema.sync import KeepLocal, PreviewSync, StopSync, Sync, Trust
from aura.schema.taste import (
    CardCreate,
    CardEdit,
    CardImage,
    CardPart,
    CardSplit,
    TasteAdd,
    TastePropose,
    TasteReview,
)
from aura.schema.terminals import SaveQuickCommand
from aura.schema.toolsets import SwitchToolset
from aura.schema.workbench import MentionPath
from tests.features.capture.transcripts import Transcript, follow
from tests.features.extraction.test_host_notes import NOTE
from tests.features.extraction.test_host_notes import save as save_note
from tests.features.noname.test_noname import Noname
from tests.features.sources.documentation import only_these, own_site
from tests.hosts.opencode_store import Database, Session
from tests.logs import BUILDERS, Claude


def numbered(text):
    numbers = itertools.count()
    return lambda: f"{text} n{next(numbers)}"


def noname_file(aura, say):
    noname = Noname(Path(tempfile.mkdtemp(dir=aura.user_home)))
    noname.propose(f"prp_{noname.path.parents[1].name}", say(), {"text": say()})
    noname.taste(f"tst_{noname.path.parents[1].name}", say(), "active")
    return noname.path


class Tour:
    """`say` returns a short text, new each time. `whisper` does so for personal notes."""

    def __init__(self, aura, say, whisper=None):
        self.aura, self.say, self.whisper = aura, say, whisper or say
        self.requests = []
        self.session = say()

    def take(self):
        self.git("init", "-b", "main")
        for toolset in ("files", "sources", "maps"):
            self.person(SwitchToolset(name=toolset, enabled=True))
        self.source = self.agent(Record(text=self.say(), session=self.session)).id
        for part in (self.memory, self.batch, self.taste, self.files, self.sources, self.logs):
            part()
        self.imports()
        self.run(self.plan(self.map()))
        for part in (self.conversation, self.reflection, self.sync):
            part()
        return self

    def sync(self):
        """Another workspace is trusted here, disputes a key and erases one. It then forgets all."""
        remote = str(self.aura.user_home / "team.git")
        self.git("init", "--bare", remote)
        self.git("init", other := tempfile.mkdtemp(dir=self.aura.user_home))
        key, fields = self.say(), "text next_step reason signer"
        written = [
            self.person(WriteMemory(layer="high", key=key, workspace=at, **self.said(fields))).id
            for key, at in ((self.say(), other), (self.say(), other), (key, other), (key, None))
        ]
        self.person(KeepLocal(id=self.say()))
        machines = []
        for workspace in (other, None):
            terms = self.person(PreviewSync(remote=remote, workspace=workspace)).terms
            request = Sync(remote=remote, agreed=terms, workspace=workspace)
            machines.append(self.person(request).machine)
        for trusted in (True, False, True):
            self.person(Trust(id=machines[0], trusted=trusted, name=self.say()))
        self.aura.person.call(Forget(id=written[0], workspace=other))
        for workspace in (other, None):
            self.person(Sync(workspace=workspace))
            self.person(StopSync(workspace=workspace))
        self.aura.person.call(Forget(all=True, workspace=other))

    def send(self, client, request):
        self.requests.append(request)
        return client.call(request)

    def agent(self, request):
        return self.send(self.aura.agent, request)

    def person(self, request):
        """Send a request as the person, who takes a secret out when it is refused."""
        try:
            return self.send(self.aura.person, request)
        except Refused as refusal:
            if refusal.code != "holds_secret":
                raise
        fields = mask_json(to_builtins(request, builtin_types=(bytes,)))
        return self.send(self.aura.person, convert(fields, type(request)))

    def said(self, names):
        return {name: self.say() for name in names.split()}

    def file_name(self):
        return "".join(letter for letter in self.say() if letter not in "/\\")

    def git(self, *arguments):
        git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", *arguments]
        options = {"cwd": self.aura.workspace, "env": self.aura.env, "stderr": subprocess.PIPE}
        return subprocess.check_output(git, **options).decode().strip()

    def commit(self, name):
        (self.aura.workspace / name).write_text(self.say(), encoding="utf-8")
        self.git("add", ".")
        self.git("commit", "-m", self.say())

    def memory(self):
        name, key = self.file_name(), self.say()
        self.commit(name)
        for action in ("accept", "edit", "reject", "defer", None):
            fields = self.said("text next_step reason session idempotency_key")
            proposal = Remember(layer="mid", key=key, source=self.source, files=[name], **fields)
            id, edits = self.agent(proposal).id, "text key next_step" * (action == "edit")
            if action:
                self.person(Review(id=id, action=action, **self.said(f"signer reason {edits}")))
        self.commit(name)
        self.commit(name := "checked.txt")
        fields = self.said("key text reason signer")
        pinned = self.person(WriteMemory(layer="high", files=[name], pin=True, **fields)).id
        self.commit(name)
        for action in ("confirm", "unpin", "pin", "undo"):
            self.person(Review(id=pinned, action=action, **self.said("reason signer")))
        self.agent(State())

    def batch(self):
        for action in ("accept", "reject"):
            members = [
                self.agent(Remember(layer="high", source=self.source, **fields)).id
                for fields in (self.said("key text reason"), self.said("key text reason"))
            ]
            inbox = self.person(Inbox(limit=INBOX_ITEMS_MAX)).items
            versions = {item.id: item.version for item in inbox if item.id in members}
            fields = {"members": members, "versions": versions, **self.said("reason signer")}
            self.person(Review(id=EVERY_CANDIDATE, action=action, **fields))

    def taste(self):
        fields, cited = "attitude example avoid reason", {"source": self.source}
        first, second, _ = (
            self.person(TasteAdd(scope=scope, **self.said(f"{fields} signer"))).id
            for scope in ("project", "project", "user")
        )
        self.agent(TastePropose(**cited, **self.said(f"{fields} session")))
        asked = [
            self.agent(TasteReview(id=id, action="edit", **self.said("attitude reason"))).id
            for id in (first, second)
        ]
        self.person(Review(id=asked[0], action="reject", **self.said("reason signer")))
        image, fields = CardImage(self.say(), self.say(), 1, self.say()), "title attitude tensions"
        made = CardCreate(tastes=[first, second], image=image, **self.said(f"{fields} influence"))
        card = self.person(Review(id=self.person(made).id, action="accept")).id
        card = self.person(CardEdit(id=card, **self.said(f"{fields} influence signer"))).id
        parts = [CardPart(self.say(), [id], self.say()) for id in (first, second)]
        self.person(CardSplit(id=card, parts=parts, signer=self.say()))

    def files(self):
        name = self.file_name()
        self.agent(WriteFile(path=name, text=f"first\n{self.say()}\n"))
        edit = self.agent(EditFiles(edits=[Hunk(path=name, old="first", new=self.say())]))
        self.agent(UndoEdit(id=edit.id))
        self.person(MentionPath(path=name if mask(name) == name else "."))
        self.person(SaveQuickCommand(**self.said("name command")))

    def sources(self):
        texts = (escape(self.say()) for _ in range(3))
        page = "<title>{}</title><main><h1>{}</h1><p>{}</p></main>".format(*texts).encode()

        with own_site() as site:
            site.pages["/page"] = page
            only_these(self.aura, {}, site.host)
            for query in ("", self.say().replace(" ", "%20")):
                self.agent(FetchSource(url=f"{site.url}/page?q={query}"))

    def logs(self):
        for host, builder in BUILDERS.items():
            log = builder(session=f"{host} {self.say()}", cwd=f"/srv/{self.say()}")
            log.prompt(f"Always keep {self.say()}")
            log.bash(self.say(), self.say(), 1)
            if hasattr(log, "tool"):
                log.tool(self.say(), {self.say(): self.say(), "file_path": self.say()}, self.say())
            log.reply(f"{self.say()}\n\n[{self.say()}]({self.say()})\n\n```{self.say()}\nx\n```")
            log.save(path := self.aura.user_home / f"{host}.jsonl")
            self.agent(ImportSession(path=str(path)))
        stored = Session(Database(Path(tempfile.mkdtemp(dir=self.aura.user_home))), "/srv/shop")
        stored.prompt(self.say())
        stored.ran(self.say(), input={"command": self.say()}).update(title=self.say())
        self.agent(ImportSession(path=str(stored.path)))
        for number in range(3):
            log = Claude(f"repeats-{number}").prompt(f"Open a draft PR please. {self.say()}")
            self.agent(ImportSession(path=str(log.save(self.aura.user_home / "repeats.jsonl"))))
        for lead in self.person(Extract()).leads[:1]:
            self.person(DismissLead(id=lead.id, undo=True))
        self.agent(Extract(create=True))

    def imports(self):
        notes = self.aura.workspace / f"{self.file_name()}.md"
        kept = f"# {self.say()}\n\n- Never skip {self.say()}\n"
        notes.write_text(f"{kept}\n# Later\n\n- Always tag {self.say()}\n", encoding="utf-8")
        leaving = self.agent(ImportMarkdown(path=str(notes))).candidates[-1]
        self.person(Review(id=leaving.id, action="accept"))
        notes.write_text(kept, encoding="utf-8")
        self.agent(ImportMarkdown(path=str(notes)))
        save_note(self.aura, "note.md", NOTE.format(self.say(), self.say()), age=99)
        self.person(ImportMarkdown(notes_of=["claude-code"]))
        self.person(ImportNoname(path=str(noname_file(self.aura, self.say))))

    def map(self):
        project = self.person(WriteProject(**self.said("title goal"))).id
        map = self.person(CreateMap(**self.said("topic goal principle"))).map
        fields = "title understanding open_questions next_step label"
        nodes = [NodeChange(**self.said(fields)) for _ in range(4)]
        self.agent(UpdateMap(map, nodes=nodes, **self.said("topic goal principle")))
        moved = NodeChange(id="n3", parent="n1", title=self.say(), status="parked")
        self.agent(UpdateMap(map, nodes=[moved], remove=["n4"]))
        self.person(PlaceNode("n1", dx=20, map=map))
        self.person(UndoChange(map=map))
        self.person(SaveNote("n1", self.whisper(), map=map))
        self.person(SaveNote("n2", self.whisper(), map=map))
        self.person(AskAgent("explore", "n1", self.say(), map=map))
        self.person(EndExploration(map=map))
        self.person(FileMap(project=project, map=map))
        self.person(PoolNodes(["n1", "n2"], map=map))
        self.person(Promote(into="memory", node="n1", map=map, title=self.say()))
        return map

    def step(self, id, kind):
        lists = ("required_inputs", "expected_outputs", "completion_criteria")
        fields = self.said("title instruction") | {name: [self.say()] for name in lists}
        return Step(id=id, kind=kind, source_node_ids=["n1"], **fields)

    def plan(self, map):
        self.route = self.say()
        steps = [self.step("a", "decision"), self.step("b", "task"), self.step("c", "checkpoint")]
        edges = [
            Edge(source="a", to=to, condition="route", route_key=key, label=self.say())
            for to, key in (("b", self.route), ("c", self.say()))
        ] + [Edge(source="b", to="c", condition="success", label=self.say())]
        gap = Gap(source_node_ids=["n2"], **self.said("title reason"))
        plan = WritePlan(Graph(start_node_id="a", nodes=steps, edges=edges), [gap], map)
        self.agent(plan)
        self.person(DiscardPlan(map=map))
        self.agent(plan)
        lists = {name: [self.say()] for name in ("criteria", "inputs", "outputs")}
        self.person(EditStep("b", map=map, **lists, **self.said("title instruction")))
        self.person(ConfirmPlan(self.say(), map=map))
        return map

    def run(self, map):
        run = self.person(StartRun(map)).run

        def drive(*actions):
            for action in actions:
                self.person(DriveRun(action, run, **self.said("reason signer")))

        def report(node, outcome, **fields):
            self.agent(TakeStep(run, self.session))
            evidence = [self.agent(Record(text=self.say())).id]
            self.agent(ReportStep(run, node, outcome, self.say(), evidence, [self.say()], **fields))

        drive("begin", "reset", "begin")
        report("a", "completed", route=mask(self.route))
        drive("begin")
        report("b", "blocked")
        drive("retry", "begin")
        report("b", "completed")
        drive("approve")
        self.person(Promote(into="node", node="b", run=run, title=self.say()))
        run = self.person(StartRun(map)).run
        drive("cancel")

    def conversation(self):
        follow(self.aura)
        log = self.log = Transcript(self.aura)
        host = {"host": "claude-code", "session": log.session}
        self.agent(HostStarted(**host, **self.said("source")))
        self.person(CancelMessage(id=self.person(SendMessage(text=self.say())).id))
        self.person(SendMessage(text=self.say()))
        handed = self.agent(HostPrompted(**host, **self.said("prompt"))).context
        self.agent(HostStarted(**host, **self.said("agent prompt")))
        self.person(SendMessage(text=self.say()))
        markers = (f"new:{self.say()}", f"new:{self.say()}", f"title:1:{self.say()}", "dep:2,1")
        markers += (f"set:1,in_progress,activeForm={self.say()}",)
        log.write(log.prompt(self.say()) + log.context(handed) + log.command(self.say()))
        self.reply("\n".join(f"[[todo:{each}]]" for each in markers))
        todos = [{"content": self.say(), "status": "pending"} for _ in range(2)]
        for id, order in (("first", todos), ("second", todos[::-1])):
            log.write(log.call(id, {"todos": order}, "TodoWrite") + log.result(id, "Updated"))
        self.agent(HostStatus(look=True))
        self.agent(Package(task=self.say(), session=log.session))
        self.agent(CallTool(name="aura_record", arguments=self.said("text"), session=self.session))
        self.agent(Handoff(conversation=log.session, session=self.session))

    def reflection(self):
        page = ""
        while page is not None:
            page = self.person(Reflect(page=page)).next

    def reply(self, text):
        content = [{"type": "text", "text": text}]
        message = {"id": self.say(), "role": "assistant", "content": content}
        self.log.write(self.log.line("assistant", message={**message, "stop_reason": "end_turn"}))
        self.agent(HostStatus(look=True))
