"""The limits that the manual states, on a daemon whose memory and processor time are capped."""

import asyncio
import json
import os
from functools import partial
from itertools import pairwise

import pytest
from msgspec import structs

from aura.daemon.ledger.codec import draft
from aura.schema.archive import Log
from aura.schema.capture import ImportSession
from aura.schema.errors import Refused
from aura.schema.extraction import ImportMarkdown
from aura.schema.files import EditFiles, Hunk, ReadFiles
from aura.schema.hosts import CallTool
from aura.schema.ledger import ImportJsonl, NoteRecorded, NoteText, Record
from aura.schema.maps import CreateMap, NodeChange, PoolNodes, SaveNote, UpdateMap
from aura.schema.memory import Remember
from aura.schema.noname import ImportNoname
from aura.schema.outbox import SendMessage
from aura.schema.package import Package
from aura.schema.plans import Edge, EditStep, Graph, Step, WritePlan
from aura.schema.search import Search
from aura.schema.taste import CardCreate, TasteAdd, TastePropose
from aura.schema.todos import ListTodos
from tests.ledger.test_writing import AGENT, note, run_with_ledger
from tests.logs import Claude, framed
from tests.soak.checks import FULL, only_in_soak
from tests.soak.looking import ask

MIB = 1 << 20


def holding(path, start, size):
    """Return the name of a file of this size, which takes no room beyond its start."""
    path.write_bytes(start)
    os.truncate(path, size)
    return str(path)


def test_the_sizes_of_a_requests_fields(fresh, call, limit):
    ids = [call(Record(text=f"Evidence {number}")).id for number in range(21)]
    memory = Remember(layer="high", key="k", text="t", source=ids[0], reason="r")
    remember = partial(structs.replace, memory)

    limit(4000, lambda size: remember(text="长" * size))
    limit(2000, lambda size: remember(key="reason", reason="长" * size))
    limit(200, lambda size: remember(key="长" * size))
    limit(20, lambda size: remember(key="sources", source=ids[:size]))
    limit(
        50,
        lambda size: remember(
            key="files", files=[holding(fresh.workspace / f"f{n}", b"", 0) for n in range(size)]
        ),
    )
    limit(4000, lambda size: TastePropose(attitude="a" * size, source=ids[0], reason="r"))
    limit(2000, lambda size: Search(query=("a b c-d 长" * size)[:size]))
    limit(9000, lambda size: SendMessage(text="a" * size))
    assert len(limit(10**6, lambda size: Package(budget=size)).markdown) < 10**6


@pytest.mark.parametrize("unit", ["token=", "-----BEGIN PRIVATE KEY-----", "://a:", "长", "aB"])
def test_a_request_of_the_largest_size_and_the_worst_text(call, tally, unit):
    size = 8 * MIB - 1000 if FULL else 100_000
    id = call(Record(text=unit * (size // len(unit.encode())))).id

    assert call(Search(query=unit * 3)).hits is not None
    assert len(call(CallTool(name="aura_show", arguments={"id": id})).text.encode()) <= 24_000
    tally["limits tried"] += 1


@only_in_soak
def test_a_full_inbox_and_a_full_map(call, count, limit):
    cited = {"source": call(Record(text="Evidence")).id, "reason": "Seen"}
    for propose in (
        lambda n: Remember(layer="high", key=f"k{n}", text=f"Decision {n}", **cited),
        lambda n: TastePropose(attitude=f"Taste {n}", **cited),
    ):
        count(500, propose)

    map = call(CreateMap("Topic")).map
    chain = [
        NodeChange(ref=f"r{n}", parent=f"r{n - 1}" if n else None, title=f"T{n}")
        for n in range(1001)
    ]
    limit(1000, lambda size: UpdateMap(map, nodes=chain[:size]))
    with pytest.raises(Refused, match="1,?000"):
        call(UpdateMap(map, nodes=[NodeChange(title="One more")]))


def test_the_sizes_of_lists(call, count, limit):
    tastes = [call(TasteAdd(attitude=f"Taste {number}")).id for number in range(101)]

    limit(100, lambda size: CardCreate(title="T", attitude="A", tastes=tastes[:size]))
    count(200, lambda number: SendMessage(text=f"Message {number}"))
    assert len(limit(100, lambda size: Search(query="taste", limit=size)).hits) == 100
    assert len(limit(500, lambda size: Log(limit=size)).events) > 400


@only_in_soak
def test_a_phrase_whose_words_are_everywhere_is_sought_only_so_far(fresh, call, tally):
    log = Claude().prompt("The needle in the haystack")
    for number in range(21_000):
        log.bash("make", f"haystack {number} the in needle " * 200)
    call(ImportSession(path=str(log.save(fresh.workspace / "log.jsonl"))))

    missed = call(Search(query='"in haystack needle the"'))
    assert (missed.hits, missed.complete) == ([], False)
    assert call(Search(query='"needle in the haystack"', kind="prompt")).hits
    many = " ".join(f'"needle haystack {number}"' for number in range(80))
    assert call(Search(query=many, limit=100)).hits == []
    with pytest.raises(Refused, match="quotation"):
        call(Remember(layer="high", key="k", text="t", reason="r", source="in haystack needle the"))
    tally["limits tried"] += 3


@only_in_soak
@pytest.mark.parametrize(
    ("name", "unit"),
    [
        ("a.py", "def f(a):\n    return a + 1\n"),
        ("a.json", "[[1],"),
        ("a.js", "a(b);"),
        ("a.md", "# a\n"),
    ],
)
def test_the_largest_file_that_has_a_map(fresh, call, tally, name, unit):
    (fresh.workspace / name).write_text(unit * ((12 * MIB) // len(unit)), encoding="utf-8")

    for asked in ({"mode": "map"}, {"phrase": "a"}, {"mode": "full", "budget": 10**6}):
        try:
            assert call(ReadFiles(paths=[name], **asked)).files
        except Refused as refusal:
            assert refusal.code != "internal"
    with pytest.raises(Refused) as refused:
        call(EditFiles(edits=[Hunk(path=name, old=unit[:2], new="x", replace_all=True)]))
    assert "10,000" in refused.value.message
    tally["limits tried"] += 3


def test_the_sizes_of_maps_and_plans(call, limit):
    map = limit(200, lambda size: CreateMap("长" * size)).map
    limit(500, lambda size: UpdateMap(map, goal="长" * size))
    limit(3000, lambda size: UpdateMap(map, nodes=[NodeChange(title="A", next_step="长" * size)]))
    limit(3000, lambda size: SaveNote("n1", "长" * size, map=map))
    call(PoolNodes(["n1"], map=map))

    def plan(count):
        fields = {"title": "T", "instruction": "I", "completion_criteria": ["C"]}
        steps = [Step(id=f"s{n}", source_node_ids=["n1"], **fields) for n in range(count)]
        edges = [Edge(source=a.id, to=b.id, condition="success") for a, b in pairwise(steps)]
        return WritePlan(Graph(start_node_id="s0", nodes=steps, edges=edges), map=map)

    limit(30, plan)
    limit(6000, lambda size: EditStep("s0", instruction="长" * size, map=map))
    limit(20, lambda count: EditStep("s0", criteria=[f"C{n}" for n in range(count)], map=map))
    limit(1000, lambda size: EditStep("s0", inputs=["长" * size], map=map))


def test_the_workbench_shows_only_the_start_of_what_is_huge(fresh, call, tally):
    (fresh.workspace / "lines.py").write_bytes(b"x = 1\n" * 5 * MIB)
    (fresh.workspace / "line.js").write_bytes(b"a(" * 10 * MIB)
    holding(fresh.workspace / "disk.img", b"\xff", 8 << 30)

    for name in ("lines.py", "line.js", "disk.img"):
        status, pane = ask(fresh, f"/workbench/files?path={name}", holder="person")
        assert status == 200 and name in pane and len(pane) < 10 * MIB
        tally["limits tried"] += 1


@pytest.mark.parametrize(("unit", "encoding"), [("长", "utf-8"), ("长" * 200 + "\n", "utf-16")])
def test_the_start_of_a_huge_text_is_cut_between_characters(fresh, call, unit, encoding):
    (fresh.workspace / "huge.txt").write_bytes((unit * (2 * MIB // len(unit))).encode(encoding))

    assert "长" * 200 in ask(fresh, "/workbench/files?path=huge.txt", holder="person")[1]


def test_the_sizes_of_files(fresh, call, limit, tally):
    folder, line = fresh.workspace, b"- Never skip the tests, and say why.\n"

    def text(name, size):
        (folder / name).write_bytes((line * (size // len(line) + 1))[:size])
        return str(folder / name)

    def edits(count):
        (folder / "many").write_text("".join(f"<{n}>\n" for n in range(count)), encoding="utf-8")
        return EditFiles(edits=[Hunk(path="many", old=f"<{n}>", new="x") for n in range(count)])

    limit(256 << 10, lambda size: ImportMarkdown(path=text("notes.md", size)))
    limit(32, lambda count: ReadFiles(paths=[text(f"f{n}", 9) for n in range(count)]))
    limit(500, edits)
    limit(
        32 * MIB,
        lambda size: EditFiles(
            edits=[Hunk(path=text("big", size), lines="1", new="")], dry_run=True
        ),
    )
    huge = holding(folder / "huge", b"SQLite format 3\0", 3 << 30)
    for request in (ImportNoname(path=huge), ImportMarkdown(path=huge), ImportJsonl(path=huge)):
        with pytest.raises(Refused) as refused:
            call(request)
        assert refused.value.code != "internal"
        tally["limits tried"] += 1


@only_in_soak
def test_logs_that_are_too_long_too_deep_or_too_well_compressed(fresh, call, tally):
    start, path = bytes(Claude().prompt("First")), fresh.workspace / "log.jsonl"
    for code, data, size in (
        ("line_too_long", start, 300 * MIB),
        ("too_deep", start + b'{"type":"user","message":' + b"[" * MIB + b"]" * MIB + b"}\n", 0),
        ("expands_too_much", framed(start) + framed(b" " * (16 * MIB)) * 200, 0),
        ("too_many_errors", start + b"{\n" * 100_000, 0),
    ):
        holding(path, data, size or len(data))
        call(ImportSession(path=str(path)))
        (file,) = json.loads(fresh.run("session", "validate", path, "--json").out)["files"]
        assert code in {finding["code"] for finding in file["findings"]}
        tally["limits tried"] += 1


def test_an_mcp_line_that_is_too_long_costs_only_its_own_answer(fresh, call, tally):
    ping = b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}'

    ran = fresh.run(
        "mcp", stdin=ping.ljust(8 * MIB - 1) + b"\n" + ping.ljust(20 * MIB) + b"\n" + ping
    )

    answers = [json.loads(line) for line in ran.out.splitlines()]
    assert sorted("result" in answer for answer in answers) == [False, True, True]
    assert "8,388,608 bytes" in ran.out
    tally["limits tried"] += 1


@only_in_soak
def test_a_plan_or_a_hosts_settings_of_gigabytes(fresh, call, tally):
    (folder := fresh.user_home / ".claude").mkdir()
    huge = holding(folder / "settings.json", b"{", 3 << 30)

    assert "too_large" in fresh.run("plan", "check", huge, "--json").out
    assert "67,108,864" in fresh.refused("connect", "claude-code", "--dry-run")["message"]
    tally["limits tried"] += 2


def test_a_reply_of_too_many_markers(fresh, call, tally):
    log = Claude().prompt("Plan").reply("[[todo:new:Step]] [[" * 10_000)
    log.save(path := fresh.workspace / "log.jsonl")
    call(ImportSession(path=str(path)))

    assert len(call(ListTodos()).todos) == 500
    tally["limits tried"] += 1


def test_the_ledgers_own_limits(tmp_path, tally):
    def flood(ledger):
        writes = (ledger.write(AGENT, note("n")) for _ in range(10_001))
        return asyncio.gather(*writes, return_exceptions=True)

    results, verified = run_with_ledger(tmp_path, flood)

    assert (results[-1].code, verified.ok, verified.events) == ("busy", True, 10_000)
    with pytest.raises(Refused, match="in parts"):
        draft(NoteRecorded(), NoteText("a" * 32 * MIB))
    tally["limits tried"] += 2
