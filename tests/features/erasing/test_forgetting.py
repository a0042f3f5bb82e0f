import random
import sqlite3
from contextlib import closing

import pytest

from aura.schema.archive import Show
from aura.schema.ledger import Forget, Rebuild, Record, Verify
from aura.schema.memory import Remember, State, WriteMemory
from aura.schema.reading import ListSessions
from aura.schema.review import Review
from aura.schema.search import Search
from aura.schema.times import iso, now_ms
from tests import logs


def test_erased_text_leaves_every_file_while_the_daemon_runs(fresh):
    """Enough events, erased in turns, for pages to split and index segments to merge."""
    rng = random.Random(3)
    words = ["".join(rng.choices("bcdfghjklmnpqrtvwxz", k=24)) for _ in range(400)]
    padding = (" ".join(rng.choices(["lorem", "ipsum"], k=rng.randrange(300))) for _ in words)
    ids = [fresh.agent.call(Record(text=f"{word} {next(padding)}")).id for word in words]
    with closing(sqlite3.connect(f"file:{fresh.ok('verify')['path']}?mode=ro", uri=True)) as db:
        stored = db.execute("SELECT salt, data FROM bodies ORDER BY seq").fetchall()
    chosen = rng.sample(range(len(words)), 30)
    assert all(fresh.files_holding(words[n][6:]) for n in chosen)

    for n in chosen:
        assert fresh.person.call(Forget(id=ids[n])).erased == 1

    everything = b"".join(p.read_bytes() for p in fresh.home.ledgers.iterdir() if p.is_file())
    for n in chosen:
        assert not any(trace in everything for trace in (words[n][6:].encode(), *stored[n]))
        assert fresh.agent.call(Search(query=words[n])).hits == []
    assert fresh.ok("verify")["ok"]


def test_forget_lists_what_cited_the_event_and_is_the_persons_alone(aura):
    id = aura.ok("record", "the leak")["id"]
    memory = aura.agent.call(Remember(layer="high", key="k", text="t", source=id, reason="r")).id

    assert aura.refused("forget", id, "--yes")["code"] == "person_only"
    assert aura.run("forget", id, terminal=True, typed="n\n").code == 1
    assert aura.agent.call(Show(id=id)).text == "the leak"
    done = aura.ok("forget", id, terminal=True, typed="y\n")

    assert (done["erased"], [each["id"] for each in done["cited_by"]]) == (1, [memory])
    assert aura.ok("inbox")["items"][0]["evidence"] == [{"id": id, "kind": "erased"}]
    assert aura.ok("forget", id, "--yes", terminal=True)["erased"] == 0


def test_erasing_a_signed_memory_retires_it_and_survives_a_rebuild(aura):
    source = aura.agent.call(Record(text="seen")).id
    id = aura.agent.call(Remember(layer="high", key="k", text="t", source=source, reason="r")).id
    aura.person.call(Review(id=id, action="accept"))

    aura.person.call(Forget(id=id))

    assert aura.agent.call(Verify()).ok
    aura.agent.call(Rebuild())
    assert aura.agent.call(State()).memories == []
    assert aura.ok("why", id)["histories"][0]["versions"][0]["memory"]["status"] == "retired"


def test_selectors_narrow_each_other_and_a_preview_erases_nothing(aura):
    for text, session in (("Alpha one", "a"), ("alpha two", "b"), ("beta", "a")):
        aura.agent.call(Record(text=text, session=session))

    def matched(*selectors):
        return aura.ok("forget", *selectors, "--dry-run", "--workspace", ".", terminal=True)[
            "matched"
        ]

    assert matched("--matching", "ALPH") == matched("--session", "a") == 2
    assert matched("--matching", "alpha", "--session", "a") == 1
    assert matched("--before", "2001-01-01") == 0
    assert matched("--before", "2999-01-01") == matched("--all") == 3
    assert aura.run("forget", terminal=True).code == 2


def test_forgetting_a_session_takes_its_subagents_too(aura, tmp_path):
    logs.Claude("main", aura.workspace).prompt("Parent words").save(tmp_path / "logs/main.jsonl")
    child = logs.Claude("main", aura.workspace, isSidechain=True, agentId="a1").prompt(
        "Child words"
    )
    child.save(tmp_path / "logs/main/subagents/agent-a1.jsonl")
    aura.ok("session", "import", tmp_path / "logs")
    assert len(aura.agent.call(Search(query="words")).hits) == 2

    aura.person.call(Forget(session="main"))

    assert aura.agent.call(Search(query="words")).hits == []


def test_auras_own_repetitions_go_with_a_memory_and_others_are_listed(aura, tmp_path):
    text = "The quokka\nmigration is secret."
    source = aura.agent.call(Record(text=f"They said: {text}")).id
    id = aura.agent.call(Remember(layer="high", key="k", text=text, source=source, reason="r")).id
    log = logs.Claude(cwd=aura.workspace).prompt("Go on.")
    log.tool("mcp__aura__aura_remember", {"key": "k", "text": text}, "proposed")
    log.tool("mcp__aura__aura_search", {"query": "x"}, f"{id} …quokka migration…")
    log.tool("Bash", {"command": "python -m aura.cli why k"}, text)
    aura.ok("session", "import", log.save(tmp_path / "s.jsonl"))

    done = aura.person.call(Forget(id=id))

    assert (done.erased, [each.id for each in done.also_in]) == (4, [source])
    assert [hit.id for hit in aura.agent.call(Search(query="quokka")).hits] == [source]


def test_matching_looks_at_the_keys_of_arguments_but_not_at_field_names(aura, tmp_path):
    log = logs.Claude(cwd=aura.workspace).prompt("Go")
    log.tool("Invite", {"people": {"ada@corp.example": 1}}, "done")
    aura.ok("session", "import", log.save(tmp_path / "s.jsonl"))

    assert aura.person.call(Forget(matching="arguments", preview=True, confined=True)).matched == 0
    assert aura.person.call(Forget(matching="ada@corp")).erased == 1


def test_a_title_goes_with_the_prompt_that_it_was_cut_from(aura, tmp_path):
    log = logs.Claude(cwd=aura.workspace).prompt("Quokka plans, in detail")
    log.add("ai-title", aiTitle="Quokka plans…")
    aura.ok("session", "import", log.save(tmp_path / "s.jsonl"))

    aura.person.call(Forget(id=aura.agent.call(Search(query="detail")).hits[0].id))

    assert aura.person.call(Forget(matching="quokka", preview=True, confined=True)).matched == 0


@pytest.mark.parametrize("title", [None, "A summary about the quokka"])
@pytest.mark.parametrize("by", ["id", "matching", "session", "before"])
def test_a_logged_list_or_search_goes_with_the_prompt_that_gave_its_title(
    fresh, tmp_path, title, by
):
    log = logs.Claude(cwd=fresh.workspace).prompt(f'"Quokka" plans, {"at length " * 30}in detail')
    log.reply("The wombat is ready")
    if title:
        log.add("ai-title", aiTitle=title)
    fresh.ok("session", "import", log.save(tmp_path / "s.jsonl"))
    other = logs.Claude("other", cwd=fresh.workspace)
    other.now_ms = log.now_ms + 86_400_000
    other.prompt("Look around")
    for tool, request in (("search", Search(query="wombat")), ("session_list", ListSessions())):
        other.tool(f"mcp__aura__aura_{tool}", {}, fresh.agent.call(request).for_model())
    for command in ("search wombat", "search wombat --json", "session list"):
        other.bash(f"aura {command}", fresh.run(*command.split()).out)
    prompt = fresh.agent.call(Search(query="detail")).hits[0]
    other.bash("aura search around", "Nothing of a numbat was found.")
    fresh.ok("session", "import", other.save(tmp_path / "o.jsonl"))

    selectors = {
        "id": prompt.id,
        "matching": "in detail",
        "session": prompt.conversation,
        "before": iso(log.now_ms + 60_000),
    }
    fresh.person.call(Forget(**{by: selectors[by]}))

    assert fresh.person.call(Forget(matching="quokka", preview=True)).sample == []
    assert fresh.agent.call(Search(query="around")).hits
    assert fresh.agent.call(Search(query="numbat")).hits


def test_a_later_package_goes_with_a_memory_that_is_erased_by_its_age(fresh, tmp_path):
    fresh.person.call(WriteMemory(layer="high", key="plan", text="Feed the quokka at noon."))
    log = logs.Claude(cwd=fresh.workspace)
    log.now_ms = now_ms() + 3_600_000
    log.prompt("Begin").tool("mcp__aura__aura_package", {}, fresh.ok("package")["markdown"])
    cutoff = iso(now_ms())
    fresh.ok("session", "import", log.save(tmp_path / "s.jsonl"))

    fresh.person.call(Forget(before=cutoff))

    assert fresh.person.call(Forget(matching="quokka", preview=True)).sample == []
    assert fresh.agent.call(Search(query="begin")).hits


def test_what_arrives_after_the_preview_is_left_alone(aura):
    aura.agent.call(Record(text="old"))
    preview = aura.person.call(Forget(all=True, preview=True))
    late = aura.agent.call(Record(text="new")).id

    assert aura.person.call(Forget(all=True, up_to_seq=preview.up_to_seq)).erased == 1
    assert aura.agent.call(Show(id=late)).text == "new"


def test_an_agent_cannot_import_what_was_excluded(fresh, tmp_path):
    log = logs.Claude(cwd=fresh.workspace).prompt("Private").save(tmp_path / "s.jsonl")
    fresh.ok("workspace", "exclude", "--yes", terminal=True)

    for elsewhere in ([], ["--workspace", fresh.user_home]):
        ran = fresh.run("session", "import", log, *elsewhere)
        assert (ran.code, "excluded from capture" in ran.out) == (1, True)
    fresh.ok("workspace", "include", terminal=True)
    assert fresh.ok("session", "import", log, terminal=True)["events"] > 0
