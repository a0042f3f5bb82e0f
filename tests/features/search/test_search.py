import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from aura.schema.capture import ImportSession
from aura.schema.errors import Refused
from aura.schema.ledger import Forget, Record, Verify
from aura.schema.memory import Remember, WriteMemory
from aura.schema.review import Review
from aura.schema.search import Search
from aura.schema.taste import TasteAdd
from tests.driver import shared
from tests.logs import Claude


def record(aura, text, session=None):
    return aura.agent.call(Record(text=text, session=session)).id


def hits(aura, query, **filters):
    return aura.agent.call(Search(query=query, **filters)).hits


def ids(aura, query, **filters):
    return [hit.id for hit in hits(aura, query, **filters)]


def marked(hit):
    return [hit.snippet[start:end] for start, end in hit.marks]


def bring(aura, log):
    path = log.save(aura.workspace / f"{log.session}.jsonl")
    aura.agent.call(ImportSession(path=str(path)))


@pytest.mark.parametrize(
    ("text", "query", "marks"),
    [
        ("We use SQLite for storage", "sqlite storage", ["SQLite", "storage"]),
        ("We chose SQLite", "Which database did we choose?", ["chose"]),
        ("The migrations kept failing", "migration fails", ["migrations", "failing"]),
        ("用SQLite存储", "sqlite", ["SQLite"]),
        ("我们用SQLite存储订单", "用SQLite存储", ["用SQLite存储"]),
        ("今天讨论了数据库迁移方案", "迁移", ["迁移"]),
        ("今天讨论了数据库迁移方案", "库", ["库"]),
        ("今天讨论了数据库迁移方案", "为什么要迁移数据库？", ["数据库迁移"]),
        ("テストが失敗しました", "テスト", ["テスト"]),
        ("call getUserById now", "user", ["User"]),
        ("call getUserById now", "GETUSERBYID", ["getUserById"]),
        ("call get_user_by_id now", "getUserById", ["get_user_by_id"]),
        ("call getUserById now", "get_user_by_id", ["getUserById"]),
        ("class XMLHttpRequest", "http", ["Http"]),
        ("see src/auth/login.py:12", "auth/login.py", ["auth/login.py"]),
        ("first\nsecond", "second", ["second"]),
        ("     1→alpha — “beta”", "alpha beta", ["alpha", "beta"]),
        ("Un café à Zürich", "CAFE zurich", ["café", "Zürich"]),
        ("ＳＱＬ и Привет", "sql привет", ["ＳＱＬ", "Привет"]),
        ("at commit 9fceb02d0ae5", "9fceb02", ["9fceb02d0ae5"]),
        ("to be or not to be", '"not to be"', ["not to be"]),
        ("it is what it is", "what", ["what"]),
        ("NEAR and NOT are words", "NOT", ["NOT"]),
    ],
)
def test_text_is_found_and_marked(aura, text, query, marks):
    record(aura, "something unrelated")
    id = record(aura, text)

    (hit,) = hits(aura, query)

    assert (hit.id, marked(hit)) == (id, marks)


def test_a_quoted_phrase_needs_its_words_together_and_whole(aura):
    together = record(aura, "The connection\nrefused our call")
    record(aura, "It refused the connection")
    record(aura, "A reconnection refused this connection")

    assert ids(aura, '"connection refused"') == ids(aura, "“Connection refused” call") == [together]


def test_more_and_rarer_words_rank_higher(aura):
    both = record(aura, "deploy with terraform", "a")
    rare = record(aura, "terraform is installed", "b")
    for number in range(5):
        record(aura, f"deploy number {number}", f"c{number}")

    assert ids(aura, "deploy terraform")[:2] == [both, rare]


def test_parts_that_stand_together_rank_above_scattered_ones(aura):
    together = record(aura, "数据库迁移完成")
    record(aura, "迁移之后，数据库和库迁都好")

    assert ids(aura, "数据库迁移")[0] == together


def test_a_neighbour_lends_its_words_only_within_its_conversation(aura):
    record(aura, "Which port does staging listen on?", "a")
    answer = record(aura, "The server is on 8443", "a")
    record(aura, "The server is fine", "b")

    assert ids(aura, "staging port server")[1] == answer


def test_a_snippet_shows_the_matches_of_a_long_text(aura):
    record(aura, "alpha " + "filler " * 5000 + "alpha omega " + "filler " * 5000)

    (hit,) = hits(aura, "omega alpha")

    assert marked(hit) == ["alpha", "omega"]
    assert len(hit.snippet) < 260 and hit.snippet[0] == hit.snippet[-1] == "…"


@settings(max_examples=150, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.sampled_from([*"\"'()*^:-+{}§¶\0 ½İß库", "AND", "NEAR(", "aB"]) | st.text(max_size=3)
    )
)
def test_no_query_is_an_error_and_any_word_finds_its_own_text(aura, parts):
    text = "zq " + "".join(parts)
    id = record(aura, text)

    found = hits(aura, text.replace('"', " "), limit=100)
    hits(aura, text)

    assert id in [hit.id for hit in found]
    assert all(0 <= a <= b <= len(hit.snippet) for hit in found for a, b in hit.marks)
    aura.person.call(Forget(id=id))


def test_filters_narrow_each_other(aura):
    log = Claude("one").prompt("fix the kiwi").bash("pytest kiwi", "kiwi broke", code=1)
    bring(aura, log.tool("Read", {"file_path": "a.py"}, "kiwi = 1").reply("kiwi is fixed"))
    record(aura, "a kiwi note", "two")

    def kinds(**filters):
        return sorted(hit.kind for hit in hits(aura, "kiwi", **filters))

    assert kinds(kind="Prompt") == ["prompt"]
    assert kinds(kind="tool") == ["tool_call", "tool_result", "tool_result"]
    assert kinds(tool="bash") == ["tool_call", "tool_result"]
    assert kinds(failed=True) == kinds(tool="Read") == ["tool_result"]
    assert kinds(tool="Read", failed=True) == kinds(host="codex") == []
    assert kinds(session="two") == kinds(since="1d") == ["note"]
    assert len(kinds(host="claude-code")) == len(kinds(until="2026-10-01")) == 5


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"query": " "}, "empty_query"),
        ({"query": "a", "kind": "poem"}, "unknown_kind"),
        ({"query": "a", "since": "soon"}, "bad_time"),
        ({"query": "a", "since": "1d", "until": "2d"}, "bad_time"),
    ],
)
def test_a_bad_request_is_refused_and_not_answered_with_nothing(aura, fields, code):
    with pytest.raises(Refused) as refusal:
        aura.agent.call(Search(**fields))

    assert refusal.value.code == code


def test_echoes_come_after_all_evidence(aura):
    log = Claude().bash("cat notes", "the mango " + "is ripe " * 2000)
    for _ in range(12):
        log.tool("mcp__aura__aura_search", {"query": "mango season"}, "mango season")
    bring(aura, log)

    assert [hit.status for hit in hits(aura, "mango season", limit=3)] == [None, "echo", "echo"]


def test_current_memory_ranks_above_what_it_superseded_even_if_that_matches_better(aura):
    def write(text, **fields):
        return aura.person.call(WriteMemory(layer="high", key="db", text=text, **fields)).id

    old = write("Orders live in Postgres")
    new = write("Orders live in SQLite", replaces=old)

    assert ids(aura, "orders") == ids(aura, "postgres orders") == [new, old]
    assert [hit.status for hit in hits(aura, "postgres")] == ["current", "superseded"]
    assert ids(aura, "postgres", limit=1) == [new]


def test_a_candidate_never_passes_as_memory(aura):
    source = record(aura, "an observation")

    def propose(key):
        request = Remember(layer="high", key=key, text=f"plum {key}", source=source, reason="r")
        return aura.agent.call(request).id

    signed, rejected, _ = propose("a"), propose("b"), propose("c")
    aura.person.call(Review(id=signed, action="accept"))
    aura.person.call(Review(id=rejected, action="reject"))

    found = aura.agent.call(Search(query="plum"))

    assert [hit.status for hit in found.hits] == ["current", "unsigned", "rejected"]
    assert "unsigned candidate, not memory" in found.for_model()
    assert "rejected candidate, not memory" in aura.run("search", "plum").out


def test_the_users_own_taste_is_found_from_a_workspace(fresh):
    fresh.person.call(TasteAdd(attitude="I like terse commit messages", scope="user"))
    record(fresh, "The commit messages were long")

    found = fresh.ok("search", "commit", "messages")["hits"]

    assert [(hit["kind"], hit.get("status")) for hit in found] == [
        ("taste", "current"),
        ("note", None),
    ]


def test_an_erased_word_leaves_every_file_and_the_index_equals_a_replay(fresh):
    kept = record(fresh, "shared words remain")
    gone = record(fresh, "qzxjvwk shared fooQxjzkv 龘靐")

    fresh.person.call(Forget(id=gone))

    assert ids(fresh, "shared qzxjvwk") == [kept]
    assert [fresh.files_holding(word) for word in ("zxjvwk", "xjzkv", "靐")] == [[], [], []]
    assert fresh.agent.call(Verify()).ok


def test_a_failed_command_in_a_recorded_log_is_found_in_chinese(aura):
    aura.ok(
        "session", "import", shared("logs/dsh/recorded/v4-tools.jsonl.zstd"), "--workspace", "."
    )

    best = hits(aura, "测试失败")[0]

    assert (best.failed, marked(best)) == (True, ["测试失败"])


def test_the_page_marks_matches_keeps_text_as_text_and_filters(aura, browse):
    bring(aura, Claude().prompt("<img src=x> 😀 kiwi").bash("make", "kiwi broke", code=2))
    page = browse(aura)

    page.fill("#find input", "kiwi")
    page.press("#find input", "Enter")
    page.wait_for_selector(".hits li:nth-child(2)")
    assert page.locator(".hits mark").all_inner_texts() == ["kiwi", "kiwi"]
    assert "<img src=x>" in page.inner_text(".hits")

    page.check("[name=failed]")
    page.wait_for_selector(".hits li:only-child .tag.bad")
    page.select_option("[name=host]", "codex")
    page.click("text=Search again without the filters")
    page.wait_for_selector(".hits li:nth-child(2)")


def test_a_hit_names_its_conversation_and_a_result_its_command_everywhere(fresh, browse):
    bring(fresh, Claude().prompt("Repair <b>billing</b>").bash("make <check>", "kiwi broke", 2))

    found = fresh.agent.call(Search(query="kiwi"))

    (hit,) = found.hits
    assert (hit.title, hit.command) == ("Repair <b>billing</b>", "make <check>")
    page = browse(fresh, "search?q=kiwi")
    for shown in (found.for_model(), fresh.run("search", "kiwi").out, page.inner_text(".hits")):
        assert all(each in shown for each in (hit.conversation, hit.title, hit.command))


def test_a_title_is_found_and_names_the_other_hits_until_it_is_erased(fresh):
    log = Claude().prompt("look at this").reply("kiwi")
    log.records.append({"type": "custom-title", "customTitle": "Quokka rollout"})
    bring(fresh, log)

    (title,) = hits(fresh, "quokka", host="claude-code")
    assert (title.kind, hits(fresh, "kiwi")[0].title) == ("title", "Quokka rollout")

    fresh.person.call(Forget(id=title.id))
    assert (hits(fresh, "kiwi")[0].title, fresh.files_holding("uokka")) == ("look at this", [])


@pytest.mark.parametrize("filters", [{}, {"kind": "tool_result"}, {"kind": "tool", "tool": "bash"}])
@pytest.mark.parametrize("query", ["terraform", "terraform denied", '"terraform apply"'])
def test_a_failure_is_found_by_its_command(aura, query, filters):
    log = Claude().bash("terraform apply", "Permission denied", code=1)
    bring(aura, log.bash("terraform apply", "Done").bash("ls", "No such file", code=2))

    found = hits(aura, query, failed=True, **filters)

    assert [(hit.command, hit.failed) for hit in found] == [("terraform apply", True)]
    assert hits(aura, query, failed=True, kind="reply") == []
