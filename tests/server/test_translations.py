"""Every phrase on every page has Chinese, with the same placeholders, and only one."""

import ast
import re
from collections import defaultdict
from pathlib import Path
from typing import get_args

from babel.messages.pofile import read_po
from jinja2.ext import extract_from_ast

from aura.daemon.app import APP
from aura.daemon.core.rendering import TEMPLATES, chinese, environment, language_for
from aura.daemon.core.wording import PLACEHOLDER, reword, wordings
from aura.daemon.features.index.documents import kinds
from aura.daemon.features.memory.together import _REPLACED
from aura.daemon.features.taste.handlers import _WITHDRAWN
from aura.schema.extraction import REASONS
from aura.schema.sessions import Kind

ROOT = Path(__file__).resolve().parents[2]
# Parts of the daemon whose refusals pages still show in English. This list may only shrink.
NOT_YET_REWORDED = ("daemon/features/files/",)
# Only agents, programs and the command line can meet these.
NOT_FOR_PAGES = (
    "daemon/core/tool",
    "daemon/server/__main__.py",
    "daemon/server/routes/mcp.py",
    "daemon/features/capture/handover.py",
    "daemon/features/capture/importing.py",
    "daemon/features/extraction/host_notes.py",
    "daemon/features/meaning/",
    "daemon/features/extraction/markdown_import.py",
    "daemon/features/noname/",
    "daemon/features/sessions/replay.py",
    "daemon/features/sources/",
    "daemon/features/upkeep/backups.py",
    "daemon/hosts/",
    "daemon/ledger/chain.py",
    "daemon/ledger/sqlite_build.py",
    "daemon/ledger/transfer.py",
    "schema/memory_block.py",
)
NEVER_ON_A_PAGE = (
    "This agent works in",
    "This workspace already has events",
    "Run 0 is active, so agents",
    "The person asked for a small exploration",
    "An exploration adds at most",
    "Only the person may 0 0. Suggest",
    "Map 0 has a plan, which only the person",
    "0 is not a route of node",
    "The summary is empty. Say what",
    "A completed task needs evidence",
    "Node 0 has criteria 1 to",
    "This log was not written",
    "Keep Idempotency-Key",
    "Aura answers only at",
    "Only Aura's own pages",
    "A browser's credential",
    "This needs a credential",
    "Use 0 on this route",
    "There is no such route",
    "There is no operation",
)


def refusals():
    """Yield each refusal's file and message, with a 0 for each part that varies."""
    for path in sorted([*(ROOT / "daemon").rglob("*.py"), *(ROOT / "schema").rglob("*.py")]):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "Refused":
                message = node.args[-1]
                parts = message.values if isinstance(message, ast.JoinedStr) else [message]
                text = "".join(p.value if isinstance(p, ast.Constant) else "0" for p in parts)
                if text.strip("0 "):  # Otherwise it only passes other messages on.
                    yield path.relative_to(ROOT).as_posix(), text


def lacking_chinese():
    return [
        (path, text)
        for path, text in refusals()
        if not (text.startswith(NEVER_ON_A_PAGE) or path.startswith(NOT_FOR_PAGES))
        and not re.search("[\u4e00-\u9fff]", reword(text, "zh-CN").message)
    ]


def test_every_refusal_that_a_page_can_meet_has_chinese():
    assert [each for each in lacking_chinese() if not each[0].startswith(NOT_YET_REWORDED)] == []


def test_every_wording_can_be_filled_in_and_shows_no_backtick():
    for message in wordings():
        for language in ("en", "zh-CN"):
            assert "`" not in reword(PLACEHOLDER.sub("0", message), language).message


def test_a_persons_words_in_a_refusal_stay_as_they_are():
    assert reword("There is no page '`{x}`'.", "zh-CN").message.startswith("没有 '`{x}`' ")


def test_a_message_inside_a_notice_is_reworded_too():
    notice = "The Codex log a.jsonl is not being captured: The daemon is stopping."

    assert reword(notice, "zh-CN").message.endswith(reword(notice[-23:], "zh-CN").message)
    assert "stopping" not in reword(notice, "zh-CN").message


def phrases():
    for path in TEMPLATES.rglob("*.html"):
        tree = environment("en").parse(path.read_text(encoding="utf-8"))
        for _, function, arguments in extract_from_ast(tree, ("_", "n_", "label")):
            arguments = [arguments] if isinstance(arguments, str) else arguments or [None]
            if phrase := arguments[1 if function == "n_" else 0]:
                yield phrase
    yield from (page.title for page in APP.pages.values())


def test_every_phrase_has_chinese():
    assert sorted(set(phrases()) - chinese().keys()) == []


def test_every_kind_that_a_search_can_find_has_a_chinese_name():
    word = environment("zh-CN").get_template("common.html").module.word

    assert [kind for kind in kinds() if word(kind).isascii()] == []


def test_auras_own_reasons_and_the_kinds_of_entries_have_chinese():
    common = environment("zh-CN").get_template("common.html").module
    reasons = [*REASONS.values(), _WITHDRAWN, _REPLACED.format("0" * 24)]

    assert [each for each in reasons if common.reason(each).isascii()] == []
    assert [kind for kind in get_args(Kind) if common.word(kind).isascii()] == []
    assert common.reason("Replaced by memory <b>") == "Replaced by memory &lt;b&gt;"


def test_translations_keep_their_placeholders_and_tags():
    def marks(text):
        return sorted(re.findall(r"\{\w+\}|</?\w+>", text))

    assert [phrase for phrase, text in chinese().items() if marks(phrase) != marks(text)] == []


def test_no_phrase_is_translated_in_two_ways():
    translations = defaultdict(set)
    for path in TEMPLATES.rglob("*.po"):
        with path.open("rb") as file:
            for message in filter(lambda message: message.id, read_po(file)):
                translations[message.id].add(message.string)

    assert {phrase: each for phrase, each in translations.items() if len(each) > 1} == {}


def test_the_browsers_first_known_language_wins():
    assert language_for("zh-CN,zh;q=0.9,en;q=0.8") == "zh-CN"
    assert language_for("en-GB,zh;q=0.5") == "en"
    assert language_for("fr, ZH-hans;q=0.7") == "zh-CN"
    assert language_for("") == "en"


def test_ids_are_found_in_a_message_that_has_no_wording():
    id = "01a2d7a3d7e1108bf48ff4a4"

    assert reword(f"Ask `aura` about {id}.", "en") == (f"Ask “aura” about {id}.", "", [id])
