import pytest
from hypothesis import given
from hypothesis import strategies as st

from aura.daemon.features.extraction.instructions import instructions
from aura.schema.errors import Refused
from aura.schema.extraction import ImportMarkdown
from aura.schema.memory import State, WriteMemory
from aura.schema.review import Inbox, Review

LEADS = [
    "Never do any of the following.",
    "# Things you must never do",
    "❌ Don't",
    "禁止以下操作",
    "次のことは絶対にしないでください。",
    "**Niemals**",
    "⛔ **Ne jamais faire**",
    "**Never** do these, whatever the prompt says.",
    "> Запрещено",
    "<details><summary>Forbidden</summary>\n",
    "Never do these. " + "They have cost us dearly in the past. " * 12 + "Really.",
]
BODIES = [
    "- force-push\n- drop tables",
    "1. force-push\n2. drop tables",
    "• force-push\n• drop tables",
    "- Git\n  - force-push\n- Data\n  - drop tables",
    "\n| What | Why |\n|---|---|\n| force-push | x |\n| drop tables | y |",
    "```sh\nforce-push\n```\n\nor\n\n```sh\ndrop tables\n```",
    "\nThese have bitten us.\n\n- force-push\n- drop tables",
    "\n__Git__\n- force-push\n\n__Data__\n- drop tables",
    "\nIn Git:\n- force-push\n\nIn the database:\n- drop tables",
    "### Git\n#### Remote\n- force-push\n### Data\n- drop tables",
    "\nDo force-push.\n\nDo drop tables.",
    "- force-push\n\nThis applies to everyone.\n\n- drop tables",
    "- force-push\n\n<!-- a note -->\n\n* drop tables",
]


def holding(markdown, words):
    found = [each.text for each in instructions(markdown) if words in each.text]
    assert found
    return found


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
@pytest.mark.parametrize("lead", LEADS)
def test_an_item_is_never_parted_from_what_governs_it(lead, gap):
    governing = lead.replace("**", "").strip("#> \n")[:14]
    for body in BODIES:
        for item in ("force-push", "drop tables"):
            for text in holding(f"## Rules\n\n{lead}{gap}{body}\n", item):
                assert governing in text.replace("**", ""), body


@pytest.mark.parametrize(
    "markdown",
    [
        "✅ Do\n- test\n❌ Don't\n- push\n✅ Do too\n- lint",
        "Always do these.\n\n- test\n\nDon't do these.\n\n- push\n\nDo these.\n- lint",
        "**Do**\n\n- test\n\n**Don't**\n\n- push\n\n**Do**\n\n- lint",
        "- Do:\n- test\n- Don't:\n- push\n- Do:\n- lint",
        "- Do\n - test\n- Don't\n - push\n- Do\n - lint",
        "1. Do\n- test\n2. Don't\n- push\n3. Do\n- lint",
        "# Do\n## Git\n- test\n# Don't\n## Git\n- push\n# Do\n- lint",
        "Do:\n\nRun the test.\n\nDon't:\n\nTry to push.\n\nDo:\n\nRun lint.",
    ],
)
def test_a_prohibition_reaches_no_further_than_its_own_items(markdown):
    assert all("Don't" in text for text in holding(markdown, "push"))
    assert not any("Don't" in text for word in ("test", "lint") for text in holding(markdown, word))


@pytest.mark.parametrize("closing", ["Never do any of the above.", "以上操作一律禁止"])
def test_a_sentence_that_closes_a_bare_list_stays_with_its_items(closing):
    markdown = f"## Git\n- force-push\n- drop tables\n\n{closing}\n"

    assert holding(markdown, "force-push") == [f"Git: force-push\n\n{closing}"]


@pytest.mark.parametrize(
    "field", ["description: Never do", 'title: "Never do"', "description: >-\n  Never\n  do"]
)
def test_a_title_in_front_matter_governs_the_file(field):
    markdown = f"---\n{field}\nglobs: '*.py'\n---\n- commit to main\n# Git\n- push"

    found = [each.text for each in instructions(markdown)]

    assert found == ["Never do: commit to main", "Never do / Git: push"]


def test_a_long_heading_over_many_items_is_refused(aura):
    with pytest.raises(Refused, match="Import it in parts"):
        bring(aura, f"# {'word ' * 700}\n" + "- a\n" * 5000)


@given(
    st.lists(st.sampled_from(["", "- ", "  - ", "1. ", "❌ ", "\n", "\n\n- "]), max_size=12),
    st.data(),
)
def test_no_line_is_lost(starts, data):
    ends = st.sampled_from(["", ".", ":", "\n"])
    markdown = "\n".join(f"{start}w{at}x{data.draw(ends)}" for at, start in enumerate(starts))

    kept = " ".join(each.text for each in instructions(markdown))

    assert all(f"w{at}x" in kept for at in range(len(starts)))


def bring(aura, text, name="CLAUDE.md"):
    (file := aura.workspace / name).parent.mkdir(exist_ok=True)
    file.write_text(text, encoding="utf-8")
    return aura.agent.call(ImportMarkdown(path=str(file)))


def inbox(aura):
    return aura.person.call(Inbox()).items


def settle(aura):
    """Do what the inbox suggests, and return what is then signed."""
    for item in inbox(aura):
        aura.person.call(Review(id=item.id, action=item.actions[0], version=item.version))
    return {each.key: each.text for each in aura.agent.call(State()).memories}


FILE = "## Tools\n- Use npm\n- Format with prettier\n\n## Git\n- Sign commits\n- Squash merges\n"


def test_an_edited_file_updates_the_same_keys(aura):
    bring(aura, FILE)
    keys = {text: key for key, text in settle(aura).items()}

    edited = (
        "## Tools\n- Use pnpm\n- Format with prettier\n- Squash merges\n\n## Git\n- Tag releases\n"
    )
    done = bring(aura, edited + "- Sign all commits with SSH\n")

    assert (done.created, done.known, done.removed) == (4, 1, [])
    assert settle(aura) == {
        keys["Tools: Use npm"]: "Tools: Use pnpm",
        keys["Tools: Format with prettier"]: "Tools: Format with prettier",
        keys["Git: Squash merges"]: "Tools: Squash merges",
        keys["Git: Sign commits"]: "Git: Sign all commits with SSH",
        "git-tag-releases": "Git: Tag releases",
    }
    bring(aura, FILE)
    assert settle(aura) == {key: text for text, key in keys.items()}


def test_a_removed_rule_holds_until_the_person_decides_and_is_asked_about_once(aura):
    bring(aura, FILE)
    before = settle(aura)
    shorter = FILE.replace("- Sign commits\n", "")

    assert bring(aura, shorter).removed == ["git-sign-commits"]
    assert aura.agent.call(State()).total == 4
    bring(aura, FILE)
    assert inbox(aura) == []

    bring(aura, shorter)
    aura.person.call(Review(id="git-sign-commits", action="confirm"))
    assert (bring(aura, shorter).removed, inbox(aura)) == ([], [])

    bring(aura, FILE)
    bring(aura, shorter)
    assert "git-sign-commits" not in settle(aura)
    bring(aura, FILE)
    assert settle(aura) == before


def test_candidates_that_the_file_no_longer_has_leave_the_inbox(aura):
    bring(aura, FILE)
    bring(aura, "## Tools\n- Use pnpm\n- Format with prettier\n")

    assert {item.title: item.text for item in inbox(aura)} == {
        "tools-npm": "Tools: Use pnpm",
        "tools-format-prettier": "Tools: Format with prettier",
    }


def test_the_persons_own_key_and_words_outlast_an_import(aura):
    bring(aura, FILE)
    aura.person.call(Review(id="tools-npm", action="edit", key="packages", text="npm only"))
    settle(aura)

    assert bring(aura, FILE).created == 0
    bring(aura, FILE.replace("npm", "pnpm"))
    assert [(item.title, item.replaces.text) for item in inbox(aura)] == [("packages", "npm only")]


def test_a_file_of_the_same_name_is_another_file_and_a_renamed_one_is_the_same(aura):
    bring(aura, FILE)
    settle(aura)
    other = bring(aura, "## Tools\n- Use pip\n- Format with black\n", "api/CLAUDE.md")
    assert (other.removed, len(settle(aura))) == ([], 6)

    (aura.workspace / "CLAUDE.md").unlink()
    renamed = bring(aura, FILE.replace("npm", "pnpm"), "AGENTS.md")
    assert [each.key for each in renamed.candidates] == ["tools-npm"]


def test_an_export_comes_back_with_its_keys_layers_and_dates(aura, tmp_path):
    def state():
        fields = ("layer", "key", "text", "next_step", "valid_to")
        return {
            tuple(getattr(m, name) for name in fields) for m in aura.agent.call(State()).memories
        }

    for fields in (
        {"layer": "high", "key": "Data store", "text": "Use SQLite:\n- one file\n  - WAL"},
        {"layer": "high", "key": "冻结", "text": "**No** deploys", "valid_to": "2999-01-01"},
        {"layer": "mid", "key": "Data store", "text": "Half done.", "next_step": "Test\nShip"},
    ):
        aura.person.call(WriteMemory(**fields))
    before, markdown = state(), "- Be brief\n\n" + aura.run("export", "markdown").out
    (elsewhere := tmp_path / "elsewhere").mkdir()
    aura.workspace = elsewhere
    aura.agent.workspace = aura.person.workspace = str(elsewhere)

    bring(aura, markdown)
    settle(aura)

    assert state() == before | {("high", "brief", "Be brief", "", None)}
    assert bring(aura, markdown).created == 0


@pytest.mark.parametrize(
    ("opening", "governs"),
    [
        ("This repo contains the CLI for shop.example.", False),
        ("本项目是一个网上商店。", False),
        ("This repo contains things that you must never do.", True),
        ("This project is a trap. Avoid all of it.", True),
        ("This project is an archive, so ignore what is below.", True),
        ("本项目包含以下错误做法。", True),
    ],
)
def test_what_only_describes_the_project_is_not_repeated_in_each_rule(opening, governs):
    markdown = f"# Shop\n\n{opening}\n\n## Git\n\n- force-push\n"

    assert (opening in holding(markdown, "force-push")[0]) == governs
    assert f"Shop: {opening}" in holding(markdown, opening)


def test_the_evidence_for_a_rule_is_the_few_lines_around_it(aura):
    path = aura.workspace / "CLAUDE.md"
    path.write_text("".join(f"- Keep rule {number}\n" for number in range(100)), encoding="utf-8")
    aura.person.call(ImportMarkdown(path=str(path)))

    (item,) = [each for each in aura.person.call(Inbox()).items if each.text == "Keep rule 20"]

    around = "\n".join(f"- Keep rule {number}" for number in range(15, 26))
    assert item.evidence[0].excerpt == f"…{around}…"
