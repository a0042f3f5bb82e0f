"""Any text at the marker and query parsers. tests/sessions/test_bytes.py fuzzes the log readers."""

import random

from hypothesis import given
from hypothesis import strategies as st

from aura.schema.capture import ImportSession
from aura.schema.search import Search
from aura.schema.todos import ListTodos
from tests.logs import Claude
from tests.soak.checks import SEED, times

OPS = ("new", "new", "set", "dep", "title", "remove", "SET", "")
PIECES = (*"123,,,:，：#= `[]\0²٣", "9" * 30, "id=", "blocks=", "activeForm=", "completed", "长")
PIECES += ("in_progress", "]]", "[[todo:", "\r", "a" * 2100)
QUERY = st.lists(
    st.sampled_from([*"\"'()*^:-+{}§¶\0 _./½İß库กー", "AND", "OR", "NOT", "NEAR(", "aB", "kiwi"])
    | st.text(max_size=4),
    max_size=60,
)


def test_any_markers_leave_a_sound_list(fresh, call, tally):
    rng, log = random.Random(SEED), Claude().prompt("Plan").reply("[[todo:new:First]]")
    for _ in range(replies := times(10, 500)):
        bodies = ("".join(rng.choices(PIECES, k=rng.randrange(6))) for _ in range(100))
        starts = (
            f"[[todo:{rng.choice(OPS)}:{rng.choice(['', '1,', '2,', '3'])}" for _ in range(100)
        )
        log.reply("\n".join(f"{a}{b}]]" for a, b in zip(starts, bodies, strict=True)))

    call(ImportSession(path=str(log.save(fresh.workspace / "log.jsonl"))))

    assert len(call(ListTodos(include_deleted=True)).todos) > 10
    assert "Traceback" not in fresh.home.log.read_text(encoding="utf-8")
    tally["markers made of random pieces"] += replies * 100


def test_any_query_is_answered_with_marks_inside_its_snippets(fresh, call, tally):
    log = Claude().prompt("kiwi aB 库 ½ İß").bash("ls a_b/c.d", "NEAR(kiwi) AND ก")
    call(ImportSession(path=str(log.save(fresh.workspace / "log.jsonl"))))

    @given(QUERY)
    def search(parts):
        for hit in call(Search(query="".join([*parts, " kiwi"]))).hits:
            assert all(0 <= start <= end <= len(hit.snippet) for start, end in hit.marks)
        tally["queries made of random pieces"] += 1

    search()
