import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aura.daemon.core.package import bullet
from aura.schema.hosts import HostPrompted, HostStarted
from aura.schema.memory import WriteMemory
from aura.schema.memory_block import (
    BEGIN,
    END,
    blocks_in,
    escape_imports,
    items_in,
    unescape_imports,
    with_block,
)
from aura.schema.taste import TasteAdd

INTO = ("export", "markdown", "--into", "AGENTS.md")
PIECES = st.sampled_from([BEGIN, END, "```", "~~~", "\n", "\r", "\u2028", "# x", "- a", " ", "é"])


def told(aura, host, session="one"):
    return aura.agent.call(HostStarted(host=host, session=session, source="startup")).context


@given(st.lists(PIECES).map("".join), st.sampled_from(["", "\ufeff", "Own\r\n", "Own\r", "Own"]))
def test_no_memory_ends_the_block(text, own):
    item = bullet(f"**key**: {text}")
    written = with_block(own, f"{item}\n", "file") + "After\n"

    assert items_in(written) == [item]
    assert with_block(written, "- new\n", "file") == with_block(own, "- new\n", "file") + "After\n"


def test_markers_in_an_example_are_not_a_block():
    assert blocks_in(f"```md\n{BEGIN}\n{END}\n```\n") == []


def test_the_rest_of_the_file_stays_byte_for_byte(aura, memories):
    before, after = b"\xef\xbb\xbf# Caf\xe9\r\n\r\n", b"tail  \n\r\nno newline"
    real, link = aura.workspace / "real.md", aura.workspace / "AGENTS.md"
    real.write_bytes(before)
    link.symlink_to(real)
    memories.sign("db", "SQLite")
    aura.ok(*INTO)
    real.write_bytes(real.read_bytes() + after)
    assert not aura.ok(*INTO, "--check")["stale"]

    memories.sign("db", "Postgres")
    stale = real.read_bytes()
    assert (aura.run(*INTO, "--check").code, real.read_bytes()) == (1, stale)
    assert aura.ok(*INTO)["changed"]

    assert link.is_symlink()
    assert real.read_bytes() == stale.replace(b"SQLite", b"Postgres")
    assert stale.startswith(before) and b"- **db**: SQLite\r\n" in stale


@pytest.mark.parametrize(
    "text", [f"{BEGIN}\nMine\n", f"{END}\n", f"{BEGIN}\n{END}\n" * 2, "```\nopen", "U\0T\0F"]
)
def test_a_file_that_is_unclear_is_left_alone(aura, text):
    (aura.workspace / "AGENTS.md").write_bytes(text.encode())
    assert aura.refused(*INTO)["code"] in ("bad_block", "bad_encoding")
    assert (aura.workspace / "AGENTS.md").read_bytes() == text.encode()


def test_a_fresh_clone_neither_empties_nor_doubts_the_teams_block(aura):
    (aura.workspace / "AGENTS.md").write_text(with_block("", "- **db**: SQLite\n", ""))
    assert aura.refused(*INTO)["code"] == "nothing_signed"
    assert "db" not in told(aura, "codex")


def test_importing_the_file_proposes_only_its_own_rules(aura, memories):
    memories.sign("db", "SQLite")
    (aura.workspace / "AGENTS.md").write_text("- Indent with tabs.\n")
    aura.ok(*INTO)
    memories.review("db", "edit", key="storage", text="Postgres")

    found = aura.ok("import", "markdown", "AGENTS.md")

    assert [each["text"] for each in found["candidates"]] == ["Indent with tabs."]


def test_a_host_is_told_only_what_differs_from_the_block_that_it_reads(aura, memories):
    for key, text in {"db": "SQLite", "ci": "Buildkite runs pipelines", "tabs": "Tabs"}.items():
        memories.sign(key, text)
    aura.person.call(TasteAdd(attitude="Terse prose", scope="project"))
    aura.ok(*INTO)
    assert "Buildkite" in told(aura, "claude-code")
    (aura.workspace / "CLAUDE.md").write_text("Not `@AGENTS.md` here.\n")
    assert "Buildkite" in told(aura, "claude-code")
    (aura.workspace / "CLAUDE.md").write_text("@AGENTS.md\n@CLAUDE.md\n")
    memories.sign("db", "Postgres")
    memories.review("tabs", "retire")
    memories.sign("new", "Fresh")

    for host in ("claude-code", "codex"):
        context = told(aura, host, host)
        assert [context.count(w) for w in ("Buildkite", "Terse", "Postgres", "Fresh")] == [
            0,
            0,
            1,
            1,
        ]
        assert "instead (2): db, tabs." in context
    prompt = HostPrompted(host="codex", session="codex", prompt="Buildkite pipelines?")
    assert aura.agent.call(prompt).context == ""
    memories.review("ci", "retire")
    assert "no longer holds: **ci**" in aura.agent.call(prompt).context


def test_what_codex_does_not_read_is_still_told(aura, memories):
    memories.sign("db", "SQLite")
    (aura.workspace / "AGENTS.md").write_text("Long.\n" * 6000)
    aura.ok(*INTO)
    assert "SQLite" in told(aura, "codex")


@given(st.lists(st.sampled_from(["@", "\\", "`", " ", "\n", "a", "*"])).map("".join))
def test_escaping_leaves_no_import_and_loses_nothing(text):
    assert not re.search(r"(?<![^\s*])@", escape_imports(text))
    assert unescape_imports(escape_imports(text)) == text


def test_a_path_in_a_memory_is_no_import_of_claude_codes(aura, memories):
    memories.sign("keys", "Never read @.env or **@~/.netrc**. Ask bo@shop, and use `@cache`.")
    aura.ok("export", "markdown", "--into", "CLAUDE.md")
    aura.ok("export", "markdown", "--output", "AGENTS.md")

    for name in ("CLAUDE.md", "AGENTS.md"):
        written = (aura.workspace / name).read_text()
        assert r"read \@.env or **\@~/.netrc**. Ask bo@shop, and use `@cache`." in written
    assert "you have them from CLAUDE.md: 1" in told(aura, "claude-code")
    assert aura.ok("import", "markdown", "AGENTS.md")["candidates"] == []


def test_the_block_holds_progress_notes_only_on_request(aura, memories):
    aura.person.call(WriteMemory(layer="high", key="db", text="Use SQLite."))
    aura.person.call(WriteMemory(layer="mid", key="task", text="Half done."))
    aura.person.call(TasteAdd(attitude="Short functions."))

    for options in ([], ["--progress"]):
        aura.ok(*INTO, *options)
        block = (aura.workspace / "AGENTS.md").read_text(encoding="utf-8")
        assert "Use SQLite." in block and "Short functions." in block
        assert ("Half done." in block) == bool(options)
