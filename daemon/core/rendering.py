"""Turns templates into HTML in the reader's language. It needs no running daemon."""

import re
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple
from urllib.parse import urlencode

from markupsafe import Markup, escape

import aura.templates
from aura.daemon.core.safe_markdown import with_code
from aura.daemon.core.word_diff import word_difference
from aura.schema.sessions import HOST_NAMES
from aura.schema.times import iso, now_ms

if TYPE_CHECKING:
    from jinja2 import Environment

TEMPLATES = Path(aura.templates.__file__).parent

# "both" is for files: each phrase is written in both languages, and the browser shows one.
Language = Literal["en", "zh-CN", "both"]


def language_for(accept_language: str) -> Language:
    """Return the first of the browser's languages that Aura has."""
    wanted = re.findall(r"(?:^|,)\s*(en|zh)\b", accept_language.lower())
    return "zh-CN" if wanted[:1] == ["zh"] else "en"


@cache
def chinese() -> dict[str, str]:
    from babel.messages.pofile import read_po

    phrases: dict[str, str] = {}
    for path in sorted(TEMPLATES.rglob("zh_CN.po")):
        with path.open("rb") as file:
            phrases |= {str(m.id): str(m.string) for m in read_po(file) if m.id and m.string}
    return phrases


class _Phrases:
    """A template's `_`, `n_` and `label`. Phrases are ours and may hold tags; values never do."""

    def __init__(self, language: Language) -> None:
        self._language = language
        self._plain: dict[str, Markup] = {}

    def say(self, phrase: str, /, **values: object) -> Markup:
        if values:
            return self._written(phrase, phrase, values)
        if phrase not in self._plain:
            self._plain[phrase] = self._written(phrase, phrase, {})
        return self._plain[phrase]

    def count(self, one: str, several: str, n: int, /, **values: object) -> Markup:
        """Chinese has one form, which the catalogue keeps under `several`."""
        return self._written(one if n == 1 else several, several, {"n": f"{n:,}", **values})

    def label(self, phrase: str, /, **values: object) -> str:
        """For attributes and options, where a file cannot hold both languages."""
        in_chinese = self._language == "zh-CN"
        return (chinese().get(phrase, phrase) if in_chinese else phrase).format(**values)

    def _written(self, english: str, key: str, values: Mapping[str, object]) -> Markup:
        if self._language == "en":
            return Markup(english).format(**values)
        translated = Markup(chinese().get(key, english)).format(**values)
        if self._language == "zh-CN":
            return translated
        return in_both(Markup(english).format(**values), translated)


def in_both(english: str, chinese: str) -> Markup:
    return Markup(
        f'<span data-lang="en">{escape(english)}</span>'
        f'<span data-lang="zh-CN">{escape(chinese)}</span>'
    )


def href(page: str, /, **parameters: object) -> str:
    """Return the link to a page. `at` is the id of an element to scroll to."""
    query = urlencode(
        {name: value for name, value in parameters.items() if value not in (None, "")}
    )
    return f"#/{page}{query and '?'}{query}"


def _time(value: int | str | None, style: str = "minute") -> Markup:
    """Write a time that the browser then shows in its own zone. Styles: day, minute, second."""
    if value is None:
        return Markup()
    text = iso(value) if isinstance(value, int) else value
    text, style, shown = escape(text), escape(style), escape(text[:16].replace("T", " "))
    return Markup(f'<time datetime="{text}" data-style="{style}">{shown} UTC</time>')


@cache
def environment(language: Language) -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    env = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        optimized=False,  # Folding constants costs more than it saves.
    )
    phrases = _Phrases(language)
    env.globals.update(_=phrases.say, n_=phrases.count, label=phrases.label, href=href)
    env.globals.update(host_names=HOST_NAMES)
    env.globals.update(language=language, offline=language == "both", difference=word_difference)
    env.filters.update(time=_time, with_code=with_code)
    return env


def render(template: str, language: Language, /, **context: Any) -> Markup:
    return Markup(environment(language).get_template(template).render(context))


class Sheet(NamedTuple):
    """One page of an offline file."""

    route: str  # As `href` makes it. A link with further parameters also leads here.
    html: Markup
    title: str | None = None  # Set, to a phrase, for a page that the navigation lists.


def _hashes(texts: Iterable[str]) -> str:
    return " ".join(f"'sha256-{b64encode(sha256(t.encode()).digest()).decode()}'" for t in texts)


def offline_file(
    name: str, sheets: Sequence[Sheet], assets: Iterable[str] = (), note: Markup | None = None
) -> str:
    """Return one document with the sheets, which were rendered in the language "both"."""
    names = dict.fromkeys(("base.css", "frame.css", "shell.js", *assets, "offline.js"))
    texts = {each: (TEMPLATES / each).read_text(encoding="utf-8") for each in names}
    scripts = [text for each, text in texts.items() if each.endswith(".js")]
    policy = (
        f"default-src 'none'; script-src {_hashes(scripts)}; style-src 'unsafe-inline'; "
        "img-src data: blob:; base-uri 'none'; form-action 'none'"
    )
    document = render(
        "offline.html",
        "both",
        name=name,
        sheets=sheets,
        note=note,
        policy=policy,
        made=now_ms(),
        styles=[Markup(text) for each, text in texts.items() if each.endswith(".css")],
        scripts=map(Markup, scripts),
    )
    return str(document)
