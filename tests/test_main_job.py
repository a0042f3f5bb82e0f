"""A real log goes in, and a signed memory comes out. CI also runs this on an installed wheel."""

import pytest
from playwright.sync_api import expect

from tests import logs
from tests.driver import shared

TEXT = "测试脚本以退出码 3 表示失败"


@pytest.fixture(params=["recorded by DSH", "built here"])
def log(request, tmp_path):
    if request.param == "recorded by DSH":
        return shared("logs/dsh/recorded/v4-tools.jsonl.zstd")
    built = logs.Claude().prompt("Run the tests.")
    built.tool("Bash", {"command": "make check"}, "Exit code 3\n测试失败", error=True)
    return built.save(tmp_path / "session.jsonl")


def test_from_a_log_to_a_signed_memory(fresh, browse, log):
    url = fresh.ok("daemon", "start", terminal=True)["url"]
    importing = ("session", "import", log, "--workspace", fresh.workspace)
    assert fresh.ok(*importing)["events"] > 0

    hits = [fresh.ok("show", hit["id"])["event"] for hit in fresh.ok("search", "测试失败")["hits"]]
    (failure,) = (hit["id"] for hit in hits if hit["facts"].get("exit_code") == 3)
    proposal = ("--layer", "high", "--key", "tests", "--text", TEXT, "--reason", "It failed so.")
    assert fresh.ok("remember", *proposal, "--source", failure)["status"] == "proposed"
    assert TEXT not in fresh.run("package").out

    page = browse(url)
    page.get_by_role("link", name="Inbox").click()
    expect(page.locator(".evidence.failed")).to_contain_text("测试失败")
    page.get_by_role("button", name="Accept", exact=True).click()
    expect(page.get_by_text("Nothing awaits review")).to_be_visible()

    fresh.ok("daemon", "restart")
    assert TEXT in fresh.run("package").out
    assert fresh.ok("verify")["ok"]
    fresh.ok("export", "html", "-o", "review.html")
    expect(browse((fresh.workspace / "review.html").as_uri()).locator(".memory")).to_contain_text(
        TEXT
    )

    assert fresh.ok("forget", failure, "--yes", terminal=True)["erased"] == 1
    assert fresh.ok(*importing)["events"] == 0
    assert fresh.ok("show", failure)["event"]["erased"]
    assert fresh.ok("verify")["ok"]


def test_the_demo_can_be_signed_in_and_leaves_the_real_home_alone(fresh, demo, browse):
    page = browse(demo["url"])
    page.locator(".item").first.get_by_role("button", name="Accept", exact=True).click()
    expect(page.locator("#toast")).to_contain_text("Accepted")

    in_demo = {"env": {"AURA_HOME": demo["home"]}, "cwd": demo["workspace"]}
    assert "payment-keys" in fresh.run("package", **in_demo).out
    assert fresh.ok("verify", **in_demo)["ok"]
    assert "migration" in fresh.ok("extract", **in_demo)["leads"][0]["text"]
    assert not fresh.home.root.exists()
