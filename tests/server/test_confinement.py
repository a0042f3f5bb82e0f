"""A view-only link, and a shell that a host started, reach only their own workspace."""

import json
import re
import shutil
import subprocess
import sys
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from playwright.sync_api import expect

from aura.daemon.app import APP
from aura.schema.catalog import operations
from aura.schema.ledger import Record
from tests.driver import AURA, Driver
from tests.features.capture.test_workspaces import repository, submodule
from tests.logs import Claude, Codex, Dsh

SHELL = {"CLAUDECODE": "1"}


@pytest.fixture
def other(aura, tmp_path):
    driver = Driver(aura.home.root.parent, tmp_path / "zanzibar")
    driver.agent.call(Record(text="The walrus is in the other project"))
    aura.agent.call(Record(text="The walrus is ours"))
    yield driver
    driver.disconnect()


def viewer_token(aura):
    return parse_qs(urlsplit(aura.status().url).query)["token"][0]


def shell_token(aura):
    return aura.ok("daemon", "status", env=SHELL)["token"]


def client(aura, token):
    return httpx.Client(
        base_url=f"http://127.0.0.1:{aura.status().port}",
        headers={"Authorization": f"Bearer {token}"},
        trust_env=False,
        timeout=60,
    )


def save(log, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(bytes(log))


def snippets(reply):
    return [hit["snippet"] for hit in reply["hits"]]


@pytest.mark.parametrize("token_of", [viewer_token, shell_token])
def test_no_route_serves_another_workspace(aura, other, token_of):
    where = {"workspace": str(other.workspace)}
    with client(aura, token_of(aura)) as http:
        paths = ["/", "/changes", "/sessions/turns", "/mcp", *(f"/views/{n}" for n in APP.pages)]
        answers = [http.get(path, params=where) for path in paths]
        answers += [http.post(path, params=where) for path in ("/mcp/opening", "/mcp/call")]
        posted = {name: http.post(f"/api/{name}", json=where) for name in operations()}
        answers.append(http.post("/api/search", json={**where, "query": "walrus"}))

    assert {answer.status_code for answer in answers} == {403}
    codes = {answer.json()["error"]["code"] for answer in posted.values()}
    assert codes <= {"other_workspace", "person_only", "view_only", "bad_request"}


@pytest.mark.parametrize("token_of", [viewer_token, shell_token])
def test_no_reply_or_page_names_another_workspace_or_a_wider_token(aura, other, token_of):
    reading = [name for name, kind in operations().items() if kind.operation.effect == "read"]
    with client(aura, token_of(aura)) as http:
        texts = {name: http.post(f"/api/{name}", json={}).text for name in reading}
        texts |= {f"/{name}": http.get(f"/views/{name}?q=walrus").text for name in APP.pages}

    hidden = ("zanzibar", "the other project", aura.status().token)
    assert [name for name, text in texts.items() if any(map(text.__contains__, hidden))] == []
    assert str(aura.workspace) in texts["workspaces"]
    assert "is ours" in texts["/search"]


def test_the_view_only_token_writes_nothing_and_reads_no_file(aura):
    (aura.workspace / ".env").write_text("PORT=1", encoding="utf-8")
    writing = [name for name, kind in operations().items() if kind.operation.effect != "read"]
    with client(aura, viewer_token(aura)) as http:
        http.headers["Aura-Channel"] = "cli"
        statuses = {http.post(f"/api/{name}", json={}).status_code for name in writing}
        read = http.post("/api/file_read", json={"paths": [".env"]})
        mcp = http.post("/mcp", params={"workspace": str(aura.workspace)})

    assert statuses == {read.status_code} == {mcp.status_code} == {403}


def test_a_token_that_was_changed_is_no_credential(aura):
    with client(aura, viewer_token(aura).replace("aura_agent_v", "aura_agent_w")) as http:
        assert http.post("/api/status", json={}).status_code == 401


def test_the_token_from_any_other_shell_serves_every_workspace(aura, other):
    with client(aura, aura.ok("daemon", "status")["token"]) as http:
        found = http.post(
            "/api/search", json={"workspace": str(other.workspace), "query": "walrus"}
        )

    assert snippets(found.json()) == ["The walrus is in the other project"]


def test_a_hosts_shell_keeps_its_own_workspace_and_is_refused_another(aura, other):
    refusal = aura.refused("search", "walrus", "--workspace", other.workspace, env=SHELL)
    listed = aura.ok("workspace", "list", env=SHELL)["workspaces"]

    assert refusal["code"] == "other_workspace"
    assert aura.refused("verify", "--workspace", other.workspace, env=SHELL) == refusal
    assert str(aura.workspace) in refusal["message"]
    assert snippets(aura.ok("search", "walrus", env=SHELL)) == ["The walrus is ours"]
    assert [each["folder"] for each in listed] == [str(aura.workspace)]


@pytest.mark.parametrize(
    ("host", "variable", "log"),
    [
        (Claude, "CLAUDE_CODE_SESSION_ID", ".claude/projects/p/{}.jsonl"),
        (Codex, "CODEX_THREAD_ID", ".codex/sessions/2027/01/02/rollout-2027-{}.jsonl"),
        (Dsh, "DSH_SESSION_ID", ".dsh/sessions/p/{}/session.v4.jsonl"),
    ],
)
def test_changing_folder_does_not_change_a_conversations_workspace(fresh, host, variable, log):
    written = host(cwd=str(fresh.workspace))
    written.prompt("Hello")
    save(written, fresh.user_home / log.format(written.session))
    (elsewhere := fresh.user_home / "elsewhere").mkdir()
    moved = {"env": {variable: written.session}, "cwd": elsewhere}

    assert fresh.refused("package", **moved)["code"] == "other_workspace"
    assert fresh.ok("record", "Still here", "--workspace", fresh.workspace, **moved)["id"]
    assert str(fresh.workspace) in fresh.ok("daemon", "status", **moved)["url"]


def test_a_shell_that_is_in_no_project_may_name_one(aura, other):
    outside = {"env": SHELL, "cwd": aura.user_home}

    found = aura.ok("search", "walrus", "--workspace", aura.workspace, **outside)

    assert snippets(found) == ["The walrus is ours"]


def test_in_a_submodule_an_agent_works_in_its_conversations_workspace(aura, tmp_path):
    inner = submodule(tmp_path)
    (inner / "a.txt").write_text("inner", encoding="utf-8")
    (inner.parent / "a.txt").write_text("outer", encoding="utf-8")
    inside = {"env": {**SHELL, "CLAUDE_PROJECT_DIR": str(inner.parent)}, "cwd": inner}

    source = aura.ok("record", "From below", **inside)["id"]
    claim = ["--layer", "high", "--key", "k", "--text", "t", "--source", source, "--reason", "r"]
    aura.ok("remember", *claim, "--file", "a.txt", **inside)

    assert snippets(aura.ok("search", "below", cwd=inner.parent)) == ["From below"]
    assert "main/a.txt" in aura.run("inbox", "--json", cwd=inner.parent).out
    assert aura.refused("state", "--workspace", inner, **inside)["code"] == "other_workspace"


def test_a_link_does_not_show_a_repository_that_later_takes_its_folder(aura):
    aura.agent.call(Record(text="Ours"))
    with client(aura, viewer_token(aura)) as before_git:
        repository(aura.workspace)
        assert before_git.get("/views/now").status_code == 200
    with client(aura, viewer_token(aura)) as http:
        shutil.rmtree(aura.workspace / ".git")
        repository(aura.workspace)
        aura.agent.call(Record(text="A stranger's"))
        assert http.get("/views/now").status_code == 401
    with client(aura, viewer_token(aura)) as http:
        assert http.get("/views/now").status_code == 200


def test_a_link_that_holds_the_agents_token_opens_no_page(aura):
    token, where = aura.status().token, {"workspace": str(aura.workspace)}
    with client(aura, token) as http:
        link = httpx.get(http.base_url, params={**where, "token": token}, trust_env=False)
        open_tab = http.get("/views/now", params=where, headers={"Sec-Fetch-Site": "same-origin"})
        program = http.post("/api/state", json=where)

    assert [each.status_code for each in (link, open_tab, program)] == [401, 401, 200]


def test_a_hook_tells_where_a_conversation_with_no_log_works(aura, other):
    started = {"hook_event_name": "SessionStart", "session_id": "unlogged"}
    aura.run("hook", stdin=json.dumps({**started, "cwd": str(aura.workspace)}).encode())
    moved = {"env": {"CODEX_THREAD_ID": "unlogged"}, "cwd": other.workspace}
    hooked = aura.run("hook", stdin=json.dumps(started).encode(), **moved)
    opening = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {}})
    program = "from aura.cli.client import *; from aura.schema.package import *\n"
    scripted = subprocess.run(
        [sys.executable, "-c", program + "Client().call(Package())"],
        env=aura.env | moved["env"],
        cwd=other.workspace,
        capture_output=True,
    )

    assert aura.refused("search", "walrus", **moved)["code"] == "other_workspace"
    assert "hookSpecificOutput" not in hooked.json
    assert "This agent works in" in aura.run("mcp", stdin=opening.encode(), **moved).out
    assert b"This agent works in" in scripted.stderr


@pytest.mark.skipif(not shutil.which("sh"), reason="This system has no POSIX shell")
def test_a_host_that_names_no_conversation_is_known_by_its_process(aura, other, tmp_path):
    script = '(cd "$1" && GEMINI_CLI=1 exec "$2" search walrus --json)\ntrue\n'
    (host := tmp_path / "gemini").write_text(script, encoding="utf-8")
    done = subprocess.run(
        ["sh", host, other.workspace, AURA], env=aura.env, cwd=aura.workspace, capture_output=True
    )

    assert json.loads(done.stdout)["error"]["code"] == "other_workspace"


def test_a_hosts_shell_imports_only_the_logs_of_its_workspace(aura, other, tmp_path):
    for name, folder in (("ours", aura.workspace), ("theirs", other.workspace)):
        log = Claude(cwd=str(folder))
        log.prompt(f"The narwhal is {name}")
        save(log, tmp_path / "logs" / f"{name}.jsonl")

    for into in ([], ["--workspace", aura.workspace]):
        ran = aura.run("session", "import", tmp_path / "logs", *into, env=SHELL)
        assert (ran.code, "was not written in" in ran.out) == (1, True)

    assert snippets(aura.ok("search", "narwhal", "--kind", "prompt")) == ["The narwhal is ours"]
    assert snippets(other.ok("search", "narwhal")) == []


def test_a_hosts_log_that_names_no_folder_is_imported_only_where_a_person_says(fresh):
    path = fresh.user_home / ".codex" / "sessions" / "rollout-old.jsonl"
    save(Codex(cwd="").prompt("The narwhal is anyone's"), path)

    swept = fresh.ok("session", "import", path.parent, terminal=True)
    by_agent = fresh.run("session", "import", path, "--json", env=SHELL).json

    assert (swept["events"], by_agent["events"]) == (0, 0)
    assert "names no folder" in swept["files"][0]["error"]
    assert fresh.ok("session", "import", path, terminal=True)["events"] > 0


def test_two_view_only_links_work_in_one_browser_and_claim_no_fault(aura, other, browse):
    page = browse(aura.status().url)
    expect(page.locator("#verified")).to_have_text("Verified")
    expect(page.locator("#workspace option")).to_have_text(["project"])
    expect(page.locator(".banner.bad:visible")).to_have_count(0)
    first = page.url

    page.goto(other.status().url)
    expect(page).to_have_url(re.compile("/review"))
    page.goto(f"{first}#/search?q=walrus")

    expect(page.locator("#content")).to_contain_text("is ours")
