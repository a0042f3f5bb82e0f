"""Through the daemon, with a registry that holds only our own loopback server."""

import gzip
import json

import pytest

from aura.schema.archive import Log, Show
from aura.schema.errors import Refused
from aura.schema.ledger import Forget, Verify
from aura.schema.search import Search
from aura.schema.settings import SetConfig
from aura.schema.sources import FetchSource, SearchSources, SearchSourcesBatch
from aura.schema.toolsets import SwitchToolset
from tests.features.sources import documentation
from tests.features.sources.documentation import only_these, serving

LIMITS = """<title>Limits</title><h1>Limits</h1>
<h2 id="rate">Rate</h2><p>A client may send <b>42</b> requests a second.</p>
<h2 id="size">Size</h2><p>The default upload size is 7 MB. 上传大小默认为七兆。</p>"""
XML = {"Content-Type": "application/xml"}


def sitemap(kind, entry, *urls):
    listed = "".join(f"<{entry}><loc> {url} </loc></{entry}>" for url in urls)
    space = "http://www.sitemaps.org/schemas/sitemap/0.9"
    return f'<?xml version="1.0"?><{kind} xmlns="{space}">{listed}</{kind}>'


@pytest.fixture
def docs(fresh, site):
    urls = [f"{site.url}/zeta/{name}" for name in ("backup-and-restore", "themes")]
    site.pages = {
        "/acme/limits": LIMITS,
        "/acme/": '<nav><a href="queues">Dead letter queues</a></nav><p>Welcome.</p>',
        "/acme/queues": "<h1>Queues</h1><p>A dead letter is kept for 9 days.</p>",
        "/map.xml": (200, XML, sitemap("sitemapindex", "sitemap", f"{site.url}/en.xml.gz")),
        "/en.xml.gz": (
            200,
            {"Content-Type": "application/gzip"},
            gzip.compress(sitemap("urlset", "url", *urls).encode()),
        ),
        "/zeta/backup-and-restore": "<h1>Backup</h1><p>A backup may be of any size.</p>",
    }
    acme = [{"url": f"{site.url}/acme/limits", "covers": ["rate"]}, {"url": f"{site.url}/acme/"}]
    entities = {
        "acme": {"aliases": ["顶点"], "sources": acme},
        "zeta": {"indexes": [f"{site.url}/map.xml"]},
        "broken": {"sources": [{"url": f"{site.url}/missing"}]},
    }
    only_these(fresh, entities, site.host)
    return fresh


def ask(docs, question, **fields):
    return docs.person.call(SearchSources(question=question, **fields))


def test_routing_works_in_a_script_with_nothing_enabled(aura):
    assert aura.ok("source", "route", "Rust or golang?")["entities"] == ["rust", "go"]
    assert "aura source list" in aura.run("source", "route", "Whom can I trust?").out
    assert len(aura.ok("source", "list")["entities"]) == 18


def test_a_passage_is_verbatim_dated_evidence_that_can_be_found_and_cited(docs, site):
    (best, *_) = docs.ok("source", "search", "How many requests a second does Acme take?")[
        "passages"
    ]

    assert (best["text"], best["heading"], best["url"], best["stale"]) == (
        "A client may send **42** requests a second.",
        "Limits > Rate",
        f"{site.url}/acme/limits#rate",
        False,
    )
    assert best["score"] > 0 and best["fetched_at"].endswith("Z")
    assert best["text"] in docs.agent.call(Show(id=best["id"])).text
    assert docs.agent.call(Search(query="client requests")).hits[0].id == best["id"]
    assert ask(docs, "acme request rate").passages[0].id == best["id"]
    proposal = ("--layer", "mid", "--key", "rate", "--text", "42 a second", "--reason", "r")
    assert docs.ok("remember", *proposal, "--source", best["id"])["status"] == "proposed"


def test_questions_reach_pages_by_glossary_by_links_by_sitemap_and_across_entities(docs, site):
    def pages(question, **fields):
        return [each.url.removeprefix(site.url) for each in ask(docs, question, **fields).passages]

    assert pages("顶点每秒可以发送多少请求？")[0] == "/acme/limits#rate"
    assert pages("顶点的上传有什么规定")[0] == "/acme/limits#size"
    assert pages("How long does acme keep a dead letter?") == ["/acme/queues"]
    assert pages("backup size in Zeta and Acme", limit=2) == [
        "/zeta/backup-and-restore",
        "/acme/limits#size",
    ]
    assert pages("dead letter", site="127.0.0.1") == ["/acme/queues"]
    assert pages("acme dead letter", site="other.example") == []
    assert "/zeta/themes" not in dict(site.asked)


def test_a_search_obeys_robots_txt_and_a_named_page_is_still_fetched(docs, site):
    rules = (
        "\ufeffUser-agent: *\r\nDisallow: /\r\n\r\nuser-agent: Aura-Ledger\r\nDisallow: /*/que\r\n"
    )
    site.pages["/robots.txt"] = (200, {"Content-Type": "text/plain"}, rules)

    found = ask(docs, "How long does acme keep a dead letter?")

    assert [each.error.code for each in found.attempts if each.error] == ["robots_disallowed"]
    assert ask(docs, "acme rate").passages
    asked = [path for path, _ in site.asked]
    assert asked.count("/robots.txt") == 1 and "/acme/queues" not in asked
    assert "9 days" in docs.person.call(FetchSource(url=f"{site.url}/acme/queues")).text


def test_no_evidence_is_made_up(docs, site):
    unknown = ask(docs, "What is the rate limit of Unheard?")
    assert (unknown.mode, unknown.passages, site.asked) == ("none", [], [])
    assert "names no product" in unknown.note

    unrelated = ask(docs, "Does acme sell purple umbrellas a second time?")
    assert (unrelated.mode, unrelated.passages) == ("none", [])

    with pytest.raises(Refused, match="answered 404") as refused:
        ask(docs, "broken rate")
    assert refused.value.code == "all_sources_failed"
    assert docs.agent.call(Log()).events == []


def test_a_batch_keeps_its_order_and_each_question_fails_alone(docs):
    questions = ["broken rate", "acme upload size", "nothing", "acme upload size"]

    results = docs.person.call(SearchSourcesBatch(questions=questions)).results

    assert [each.mode for each in results] == ["error", "registry", "none", "registry"]
    assert results[0].error.code == "all_sources_failed"
    assert results[1].passages[0].id == results[3].passages[0].id


def test_the_web_is_asked_only_once_the_person_names_an_instance(docs, site):
    with serving(site.RequestHandlerClass) as searxng:
        results = [
            {"url": f"http://127.0.0.1:{searxng.server_port}/inner"},
            {"url": f"{site.url}/acme/limits"},
        ]
        answer = (200, {"Content-Type": "application/json"}, json.dumps({"results": results}))
        searxng.pages, searxng.asked = {"/search": answer}, []
        setting = SetConfig(key="sources.searxng", value=f"http://127.0.0.1:{searxng.server_port}")
        with pytest.raises(Refused, match="Only a person"):
            docs.agent.call(setting)
        docs.person.call(setting)

        assert ask(docs, "acme upload size").mode == "registry"
        found = ask(docs, "upload size & more")

    assert (found.mode, found.passages[0].heading) == ("web", "Limits > Size")
    assert [path for path, _ in searxng.asked] == ["/search?q=upload+size+%26+more&format=json"]
    assert [each.error.code for each in found.attempts if each.error] == ["private_address"]


def test_agents_fetch_only_when_enabled_and_only_allowed_hosts(docs, site):
    request = FetchSource(url=f"{site.url}/acme/limits")
    with pytest.raises(Refused, match="is off"):
        docs.agent.call(request)
    docs.person.call(SwitchToolset(name="sources", enabled=True))
    docs.person.call(SetConfig(key="sources.allowed_hosts"))

    with pytest.raises(Refused, match="sources.allowed_hosts"):
        docs.agent.call(request)

    assert site.asked == []


def test_a_fetch_pages_through_markdown_and_falls_back_on_its_copy(docs, site):
    url = f"{site.url}/acme/limits"
    whole = docs.run("source", "fetch", url).out
    first = docs.ok("source", "fetch", url, "--max-chars", 100)
    site.pages["/acme/limits"] = (503, {}, "")

    rest = docs.ok("source", "fetch", url, "--offset", first["next_offset"], "--refresh")

    assert whole.startswith("# Limits\n\n## Rate")
    assert (first["text"] + rest["text"] + "\n", rest["next_offset"]) == (whole, None)
    assert (rest["stale"], rest["fetched_at"]) == (True, first["fetched_at"])
    assert first["text"] in docs.agent.call(Show(id=first["id"])).text


def test_forgetting_a_passage_drops_the_copy_of_its_page(docs, site):
    request = FetchSource(url=f"{site.url}/acme/limits")
    first = docs.person.call(request)

    docs.person.call(Forget(id=first.id))
    second = docs.person.call(request)

    assert (second.cached, second.id != first.id) == (False, True)
    ask(docs, "acme dead letter")
    kept = len(list(docs.home.ledgers.glob("*.pages/*")))
    assert docs.person.call(Forget(matching="WELCOME")).erased == 0
    assert len(list(docs.home.ledgers.glob("*.pages/*"))) == kept - 1
    assert docs.person.call(Verify()).ok


@pytest.mark.skipif(bool(documentation.MISSING), reason=str(documentation.MISSING))
def test_the_built_in_indexes_lead_to_answers_in_the_real_manuals(fresh):
    rows = documentation.questions("tuning")

    with documentation.manuals_for(fresh):
        for row in (rows[0], rows[20]):
            passages = ask(fresh, row["question"], limit=3).passages
            assert documentation.is_answered(row, [each.text for each in passages]), row
