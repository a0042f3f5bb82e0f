"""Every phrase on every page has Chinese, with the same placeholders, and only one."""

import re
from collections import defaultdict

from babel.messages.pofile import read_po
from jinja2.ext import extract_from_ast

from aura.daemon.app import APP
from aura.daemon.core.rendering import TEMPLATES, chinese, environment, language_for
from aura.daemon.features.index.documents import kinds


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
