import httpx
import pytest

from aura.schema.catalog import operations
from aura.schema.errors import Refused
from aura.schema.hosts import HostPrompted
from aura.schema.workbench import ListFolder, MentionPath

MODULES = {f"aura.schema.{name}" for name in ("workbench", "terminals", "git")}


def test_an_agent_reaches_nothing_of_the_workbench(aura):
    status = aura.status()
    names = [name for name, request in operations().items() if request.__module__ in MODULES]
    options = {"base_url": f"http://127.0.0.1:{status.port}", "trust_env": False}

    with httpx.Client(headers={"Authorization": f"Bearer {status.token}"}, **options) as http:
        replies = [http.post(f"/api/{name}", json={}) for name in names]
        replies += [http.get(f"/workbench/{name}") for name in ("panel", "files", "download")]
        replies.append(http.post("/workbench/output", json={"offsets": {}}))
        page = http.get("/views/now", params={"workspace": str(aura.workspace)})

    assert len(names) > 15 and {reply.status_code for reply in replies} == {403}
    assert page.status_code == 200 and "workbench-button" not in page.text


def test_the_offline_file_has_no_workbench(aura):
    aura.ok("record", "Something")
    aura.ok("export", "html", "-o", "out.html", terminal=True)

    text = (aura.workspace / "out.html").read_text(encoding="utf-8")
    assert "workbench-button" not in text and "/workbench/" not in text


def test_a_listing_is_whole_and_in_order_but_stays_inside_the_workspace(aura):
    for name in ("node_modules", ".git"):
        (aura.workspace / name).mkdir()
    for name in ("a10", "A2", ".env"):
        (aura.workspace / name).touch()
    (aura.workspace / "out").symlink_to(aura.workspace.parent)

    names = [entry.name for entry in aura.person.call(ListFolder()).entries]
    assert names == ["node_modules", "out", ".env", "A2", "a10"]
    for path in ("out", "..", ".git"):
        with pytest.raises(Refused, match=r"outside the workspace|belongs to git"):
            aura.person.call(ListFolder(path=path))


def test_a_mention_sends_the_path_alone_and_once(aura):
    (aura.workspace / "cart.py").write_bytes(b"zebrafish\n" * 9)
    for _ in range(2):
        aura.person.call(MentionPath(path="cart.py", first_line=9, last_line=3))

    told = aura.agent.call(HostPrompted(host="codex", session="s")).context

    assert told.count('cart.py", lines 3-9.') == 1 and "zebrafish" not in told
