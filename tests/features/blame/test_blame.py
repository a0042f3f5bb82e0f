"""Real repositories, and logs of the conversations that changed them."""

import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from aura.daemon.features.blame.code import FileChange
from aura.schema.blame import Blame, ListSessionCommits
from aura.schema.capture import ImportSession
from aura.schema.events import conversation_id
from aura.schema.ledger import Forget
from aura.schema.memory import WriteMemory
from tests.features.workbench.setting import git, repository
from tests.hosts import opencode_store
from tests.logs import START_MS, Claude, Codex, Dsh

BASE = "def total(items):\n    return sum(item.price for item in items)\n"
TAX = "def tax(amount, country):\n    rate = RATES.get(country, 'standard')\n"
TAX += "    return amount * rate\n"
REFUND = "def refund(order):\n    ledger.reverse(order.payment)\n    return order.close()\n"


class Project:
    """Its clock moves on with each conversation and commit."""

    def __init__(self, aura):
        self.aura, self.top, self.now_ms = aura, repository(aura.workspace), START_MS
        self.file = str(self.top / "shop.py")
        self.commit("Begin", BASE)

    def git(self, *arguments):
        self.now_ms += 60_000
        dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"{self.now_ms // 1000} Z")
        subprocess.run(["git", *arguments], cwd=self.top, env=os.environ | dates, check=True)
        return git(self.top, "rev-parse", "HEAD")

    def commit(self, subject, text, name="shop.py"):
        (self.top / name).write_text(text, encoding="utf-8")
        git(self.top, "add", "--all")
        return self.git("commit", "-qm", subject)

    def log(self, session, kind=Claude, prompt="Add tax"):
        log = kind(session, cwd=self.top)
        log.now_ms = self.now_ms = self.now_ms + 60_000
        return log.prompt(prompt)

    def keep(self, log):
        path = log.save(self.top.parent / f"{log.session}.jsonl")
        self.aura.agent.call(ImportSession(path=str(path)))

    def edit(self, session, old, new, **more):
        change = {"file_path": self.file, "old_string": old, "new_string": new}
        self.keep(self.log(session).tool("Edit", change, "Done", **more))

    def behind(self, target):
        return [each.session for each in self.aura.agent.call(Blame(target=target)).conversations]


@pytest.fixture
def project(aura):
    return Project(aura)


def _patched(log, file):
    added = "".join(f"+{line}\n" for line in TAX.splitlines())
    patch = f"*** Begin Patch\n*** Update File: shop.py\n@@\n{added}*** End Patch"
    log.output(log.call("apply_patch", {"input": patch}), "Success.")


WAYS = {
    "write": (
        Claude,
        lambda log, f: log.tool("Write", {"file_path": f, "content": BASE + TAX}, ""),
    ),
    "here-document": (Codex, lambda log, f: log.bash(f"cat >> shop.py <<'E'\n{TAX}E", "")),
    "patch": (Codex, _patched),
    "script": (
        Dsh,
        lambda log, f: log.bash(f"python -c \"open('shop.py').write('''{TAX}''')\"", ""),
    ),
    "edit": (
        Dsh,
        lambda log, f: log.tool(
            "edit", {"file_path": "shop.py", "old_string": BASE, "new_string": BASE + TAX}, "Done"
        ),
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_each_way_of_editing_is_found_before_and_after_the_commit(project, way):
    kind, write = WAYS[way]
    write(log := project.log("author", kind), project.file)
    project.keep(log)
    (project.top / "shop.py").write_text(BASE + TAX, encoding="utf-8")
    assert project.behind("shop.py:4") == ["author"]
    commit = project.commit("Tax", BASE + TAX)

    for target in (commit[:8], "shop.py:4"):
        (found,) = project.aura.ok("blame", target)["conversations"]
        assert (found["id"], found["session"]) == (conversation_id("author"), "author")
        assert found["prompt"]["text"] == "Add tax"
        assert found["edit"]["path"] == "shop.py"
    assert found["edit"]["text"].strip().startswith("rate = RATES")
    assert project.behind("shop.py:2") == []


def test_an_edit_of_opencode_is_found(project):
    database = opencode_store.Database(project.top.parent)
    session = opencode_store.Session(database, project.top)
    session.prompt("Add tax")
    change = {"filePath": project.file, "oldString": BASE, "newString": BASE + TAX}
    session.ran("Done", tool="edit", input=change)
    project.aura.ok("session", "import", database.path, "--workspace", project.top)
    (project.top / "shop.py").write_text(BASE + TAX, encoding="utf-8")

    assert project.behind("shop.py:4") == [session.id]


def test_a_line_and_a_commit_survive_a_formatter_a_rename_a_rebase_and_a_squash(project):
    project.git("switch", "-qc", "topic")
    project.edit("taxes", BASE, BASE + TAX)
    project.commit("Tax", BASE + TAX)
    project.edit("refunds", TAX, TAX + REFUND + "REFUND_DAYS_ALLOWED = 30\n")
    project.commit("Refund", text := BASE + TAX + REFUND + "REFUND_DAYS_ALLOWED = 30\n")
    project.git("switch", "-q", "main")
    project.commit("Elsewhere", "Notes\n", "notes.txt")
    project.git("rebase", "-q", "main", "topic")
    assert [project.behind(each) for each in ("HEAD", "HEAD~")] == [["refunds"], ["taxes"]]

    wrapped = text.replace("(country, 'standard')", '(\n\t\tcountry,\n\t\t"standard",\n\t)')
    assert project.behind(project.commit("Format", wrapped)) == []
    assert project.behind("shop.py:4") == project.behind("shop.py:6") == ["taxes"]

    project.git("reset", "-q", "--soft", "main")
    assert project.behind(project.git("commit", "-qm", "Squashed")) == ["refunds", "taxes"]
    git(project.top, "mv", "shop.py", "my 店.py")
    project.git("commit", "-qm", "Rename")
    assert project.behind("my 店.py:4") == ["taxes"]
    assert project.behind("my 店.py:10") == ["refunds"]


def test_reading_code_failing_to_write_it_or_writing_it_later_is_no_evidence(project):
    project.edit("refused", BASE, BASE + TAX, error=True)
    reader = project.log("reader").tool("Read", {"file_path": project.file}, BASE + TAX)
    project.keep(reader.bash("grep 'return amount * rate' shop.py", TAX))
    project.edit("neighbour", BASE, BASE + REFUND)
    commit = project.commit("By hand", BASE + TAX)
    project.edit("later", BASE, BASE + TAX)

    assert project.behind(commit) == project.behind("shop.py:4") == []
    assert "No evidence" in project.aura.run("blame", commit).out


def test_the_last_to_change_a_line_is_named_and_not_one_who_only_quoted_it(project):
    project.edit("first", BASE, BASE + TAX)
    project.keep(
        project.log("sed").bash("sed -i 's/amount \\* rate/round(amount * rate)/' shop.py", "")
    )
    text = BASE + TAX.replace("amount * rate", "round(amount * rate)")
    project.edit("quoter", text, text + REFUND)
    project.commit("All", text + REFUND)

    assert [project.behind(f"shop.py:{n}") for n in (4, 5, 7)] == [["first"], ["sed"], ["quoter"]]


def test_a_blank_line_at_the_edge_of_an_edit_belongs_to_that_edit(project):
    project.edit("author", "item in items)", f"item in items)\n{TAX}\n")
    project.commit("Both", f"{BASE}{TAX}# By hand\n\n{REFUND}")

    assert [project.behind(f"shop.py:{n}") for n in (6, 7, 8)] == [[], ["author"], []]


@pytest.mark.parametrize(("hours", "expected"), [(0, ["author"]), (24, [])])
def test_common_lines_are_evidence_only_just_before_the_commit(project, hours, expected):
    project.commit("Tax", BASE + TAX)
    project.edit("author", BASE, BASE + TAX)
    project.now_ms += hours * 3_600_000

    assert (
        project.behind(
            project.commit("More", BASE + TAX + TAX + REFUND + "REFUND_DAYS_ALLOWED = 30\n")
        )
        == expected
    )


def test_a_commit_call_is_evidence_even_after_an_amendment(project):
    log = project.log("committer", prompt="Commit my work")
    log.now_ms += 57_000
    project.keep(log.bash("git commit -am wip", ""))
    project.commit("wip", BASE + TAX)
    amended = project.git("commit", "-q", "--amend", "--no-edit")
    project.now_ms += 600_000

    (found,) = project.aura.ok("blame", amended)["conversations"]
    assert (found["session"], found["commit_call"]["text"]) == ("committer", "git commit -am wip")
    assert project.behind(project.commit("wip", BASE + REFUND)) == []
    listed = project.aura.agent.call(ListSessionCommits(conversation="committer")).commits
    assert [each.id for each in listed] == [amended]


def test_signed_memories_of_the_file_are_listed_and_a_forgotten_edit_is_gone(project):
    project.edit("author", BASE, BASE + TAX)
    commit = project.commit("Tax", BASE + TAX)
    for key, files in (("rates", ["shop.py"]), ("other", [])):
        project.aura.person.call(WriteMemory(layer="high", key=key, text=key, files=files))

    found = project.aura.agent.call(Blame(target="shop.py:4"))
    assert [each.key for each in found.memories] == ["rates"]
    assert "rates: rates" in project.aura.run("blame", commit).out
    project.aura.person.call(Forget(id=found.conversations[0].edit.id))
    assert project.behind(commit) == []


@pytest.mark.parametrize(
    ("target", "code"),
    [
        *((each, "not_found") for each in ("", "shop.py", "f" * 40, "nothing.py:1", "../x.py:1")),
        *((each, "bad_line") for each in ("shop.py:0", "shop.py:3")),
    ],
)
def test_a_bad_target_is_refused(project, target, code):
    (project.top.parent / "x.py").write_text(BASE, encoding="utf-8")
    assert project.aura.refused("blame", target)["code"] == code


@given(st.lists(st.sampled_from(["total", "=", "rate", "+", "x1", "'a'"]), min_size=1), st.data())
def test_wrapping_and_requoting_change_no_line(words, data):
    gaps = st.sampled_from([" ", "\n", "\r\n\t", ",\n  "])
    wrapped = "".join(word.replace("'", '"') + data.draw(gaps) for word in words)

    assert FileChange("a", "a", wrapped.split("\n"), [" ".join(words)]).lines == []


def test_a_sessions_page_and_the_workbench_lead_to_the_blame(project, browse):
    project.edit("author", BASE, BASE + TAX)
    project.commit("Tax <b>now</b>", BASE + TAX)
    page = browse(project.aura, f"session?id={conversation_id('author')}")
    page.get_by_role("link", name="Tax <b>now</b>").click()
    expect(page.locator(".blame")).to_contain_text("3 of 3 changed lines")

    page.locator("#workbench-button").click()
    page.locator(".wb-entries").get_by_role("button", name="shop.py").click()
    page.locator("[data-n='2']").click(position={"x": 4, "y": 4})
    page.locator("#wb-blame").click()
    expect(page.locator("#blame-form input")).to_have_value("shop.py:2")
    expect(page.locator(".blame")).to_contain_text("No evidence")

    page.locator("[data-tab=git]").click()
    page.locator("[data-go*=history]").click()
    page.locator(".wb-commit").first.click()
    page.locator(".wb-padded").get_by_role("link", name="Blame").click()
    expect(page.locator(".blame")).to_contain_text("Add tax")
