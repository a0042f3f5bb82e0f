"""Markup, secrets and personal notes go in by every operation, and are sought everywhere."""

from base64 import b64decode
from collections import Counter

from markdown_it import MarkdownIt
from playwright.sync_api import expect

from aura.daemon.app import APP
from aura.daemon.ledger.codec import draft
from aura.schema.catalog import operations
from aura.schema.files import EditFiles, Hunk
from aura.schema.ledger import Forget
from aura.schema.maps import ExportMap
from aura.schema.runs import ExportPlan
from aura.schema.sessions import EntryBody, EntryCaptured, Image
from tests.soak.checks import assert_sound, stored_texts, times
from tests.soak.looking import on_disk, panes, seen_by_agent, views
from tests.soak.tour import Tour, numbered

MARKUP = """javascript:1 " data-hit ' data-hit </textarea></script><x-hit>{{6*7}}"""
SECRET = "Zq7Lm2Xw9Rt4Vb8Nc3Kd6Hs1Fg5Jp0YaUe"
HITS = "x-hit, [data-hit], [href^='javascript:'], [src^='javascript:']"
PARSE = """([pages, hits]) => Object.keys(pages).filter(
    route => new DOMParser().parseFromString(pages[route], "text/html").querySelector(hits))"""
WATCH = """hits => {
    const look = () => document.querySelectorAll(hits).forEach(each => {
        throw new Error(`Markup took effect at ${location.hash}: ${each.parentNode.outerHTML}`);
    });
    new MutationObserver(look).observe(document, { subtree: true, childList: true });
    look();
}"""
UNFOLD = """async () => {
    const frame = () => new Promise(done => setTimeout(done, 30));
    for (const _ of [1, 2, 3]) {
        document.querySelectorAll("#content details").forEach(each => each.open = true);
        await frame();
    }
    for (const node of document.querySelectorAll("#content [data-node]")) {
        node.dispatchEvent(new MouseEvent("click", { bubbles: true }));
        await frame();
    }
    return [...document.querySelectorAll("a[href^='#/']")].map(link => link.hash);
}"""
UNLINKED = ["#/search?q=hit", "#/erase", "#/blame?target=HEAD"]
# They take ids, switches or input for other programs, and store no text of the caller's.
WITHOUT_TEXT = """backup config_set confirm_memories export_jsonl forget host_connect import_jsonl
host_disconnect marker_switch pause prune reanchor rebuild restore sign_in_link stop
workspace_exclude workspace_link source_search source_search_batch git_run terminals_switch
terminal_open terminal_close terminal_input terminal_resize quick_command_remove services_stop
model_install model_remove keep_secrets"""


def wander(page, tally):
    """Follow links, unfolding each page. Return the names of those that showed the markup."""
    page.evaluate(WATCH, HITS)
    waiting = page.eval_on_selector_all(".tabs a", "all => all.map(link => link.hash)")
    waiting += [] if page.url.startswith("file:") else UNLINKED
    visits, visited, showed = Counter(), set(), set()
    while waiting:
        route = waiting.pop(0).partition("&at=")[0].partition("?at=")[0]
        name = route[2:].partition("?")[0]
        if route not in visited and visits[name] < times(1, 40):
            visited.add(route), visits.update([name])
            page.evaluate("route => location.hash = route", route)
            expect(page.locator(f"#page-{name}, .sheet:visible")).to_be_visible()
            waiting += page.evaluate(UNFOLD)
            if name == "erase":  # It shows stored text only in a preview.
                page.get_by_label("Text to erase").fill("<x-hit>")
                page.get_by_role("button", name="Find every copy").click()
                expect(page.locator("#erasure")).to_contain_text("will be erased")
            showed |= {name} if "<x-hit>{{6*7}}" in page.inner_text("#content") else set()
            tally["pages searched for live markup"] += 1
    return showed


def test_markup_stays_text_on_every_page_and_in_every_export(fresh, spawn, browse, tally):
    spawn(fresh)
    tour = Tour(fresh, numbered(MARKUP)).take()
    fresh.ok("export", "html", "--archive", "--sessions", "-o", fresh.user_home / "all.html")
    fresh.ok("session", "replay", "claude-code.jsonl", "-o", "replay.html", cwd=fresh.user_home)

    live = browse(fresh)
    expect(live.locator(".tabs")).to_be_visible()
    # Reflect shows stored text only in the picker of recipients, which Hosts has too.
    assert wander(live, tally) >= {*APP.pages} - {"extract", "reflect"}
    assert wander(browse((fresh.user_home / "all.html").as_uri()), tally) >= {"now", "map", "run"}
    replay = browse((fresh.user_home / "replay.html").as_uri())
    replay.evaluate(WATCH, HITS), replay.evaluate(UNFOLD)
    assert "<x-hit>" in replay.inner_text("body")
    holders = times(["person"], ["person", "agent"])
    for drawn in (panes(fresh), *(views(fresh, holder) for holder in holders)):
        assert live.evaluate(PARSE, [drawn | {"unescaped": MARKUP}, HITS]) == ["unescaped"]
        tally["pages searched for live markup"] += len(drawn)
    for export in (ExportMap(), ExportPlan()):
        assert "<x-hit" not in MarkdownIt().render(fresh.person.call(export).text)

    writing = {name for name, each in operations().items() if each.operation.effect != "read"}
    assert writing - {each.operation.name for each in tour.requests} <= {*WITHOUT_TEXT.split()}
    tally["requests filled with markup"] += len(tour.requests)


def test_no_secret_is_stored_and_no_personal_note_reaches_an_agent(fresh, spawn, tally):
    spawn(fresh)
    tour = Tour(fresh, numbered(f"ghp_{SECRET}"), whisper=numbered("zanzibar quokka")).take()
    needle = SECRET[4:24].lower()

    seen = seen_by_agent(fresh, ["zanzibar", "masked"])
    files = on_disk(fresh)

    assert "quokka" in "".join(views(fresh, "person").values())
    assert "[masked]" in seen["now"] and any(b"quokka" in held for held in files.values())
    assert [where for where, text in seen.items() if "quokka" in text] == []
    assert [where for where, text in seen.items() if needle in text.lower()] == []
    holding = [path for path, held in files.items() if needle.encode() in held.lower()]
    # Undo needs a file's exact bytes, until they are forgotten, and a quick command its own.
    commands = fresh.home.root / "quick-commands.json"
    assert [path for path in holding if path.parent.suffix != ".undo"] == [commands]
    commands.unlink()

    for scope in ("workspace", "user"):
        fresh.person.call(Forget(all=True, scope=scope))
    left = on_disk(fresh).items()
    words = (needle.encode(), b"quokka", b"masked")
    assert [path for path, held in left if any(word in held.lower() for word in words)] == []
    assert_sound(fresh)
    views(fresh, "person")
    tally["requests filled with secrets"] += len(tour.requests)
    tally["replies and files searched for secrets and notes"] += len(seen) + len(files)


def test_an_edit_inside_a_private_key_stores_none_of_its_lines(aura):
    lines = [f"{SECRET}{number:030}" for number in range(30)]
    key = ["-----BEGIN PRIVATE KEY-----", *lines, "-----END PRIVATE KEY-----"]
    (aura.workspace / "key.pem").write_text("\n".join(key), encoding="utf-8")

    aura.person.call(EditFiles(edits=[Hunk(path="key.pem", old=lines[15], new=SECRET * 2)]))

    (diff,) = stored_texts(aura, "file.edited")
    assert "[masked]" in diff and SECRET not in diff


def test_an_image_whose_base64_looks_like_a_key_is_kept_whole():
    image = Image("image/png", data=b64decode(f"AAA/AIza{SECRET}Aa"))

    sealed = draft(
        EntryCaptured("prompt", "codex"), EntryBody(text=f"ghp_{SECRET}", images=(image,))
    )

    assert (sealed.body.text, sealed.body.images) == ("[masked]", (image,))
