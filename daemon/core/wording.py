"""Rewords the daemon's refusals and notices for a person at a page.

Messages are written once, in English, for agents and the command line. A `messages.toml` among
the templates has a table for each, whose name is the message with `{names}` for what varies:

    ["No message has the id {id}. See `aura outbox list`."]
    en = "That message is gone. Reload the page."  # Optional.
    zh = "该消息已不存在。请刷新页面。"
    field = "text"  # Optional: the form's field that is at fault. `{field}` in the name also does.

A value named `id...` is shown by its title where the page has one, one named `word...` is itself
translated as a phrase, and one named `message...` is itself reworded.
A value named `lines` is a list, and each line after its first is reworded.
"""

import re
import tomllib
from functools import cache
from typing import NamedTuple

from aura.daemon.core.rendering import TEMPLATES, Language, chinese

MATCHED_CHARS_MAX = 10_000

PLACEHOLDER = re.compile(r"\{(\w+)\}")
_EVENT_ID = re.compile(r"\b[0-9a-f]{24}\b")


class Wording(NamedTuple):
    zh: str
    en: str = ""
    field: str = ""


class Shown(NamedTuple):
    message: str
    field: str
    ids: list[str]


@cache
def wordings() -> dict[str, Wording]:
    return {
        message: Wording(**table)
        for path in sorted(TEMPLATES.rglob("messages.toml"))
        for message, table in tomllib.loads(path.read_text(encoding="utf-8")).items()
    }


def _pattern(message: str) -> re.Pattern[str]:
    """Each value ends at the first match of the words after it, so matching takes linear time."""
    first, *rest = PLACEHOLDER.split(message)
    parts = [re.escape(first)]
    for index in range(0, len(rest), 2):
        end = r"\Z" if index == len(rest) - 2 else ""
        parts.append(f"(?>(?P<{rest[index]}>.*?){re.escape(rest[index + 1])}{end})")
    return re.compile("".join(parts), re.DOTALL)


@cache
def _patterns() -> list[tuple[re.Pattern[str], str]]:
    """The message with the most fixed words comes first, so that a special case wins."""
    messages = sorted(wordings(), key=lambda each: -len(PLACEHOLDER.sub("", each)))
    return [(_pattern(each), each) for each in messages]


def _quoted(text: str) -> str:
    return re.sub(r"`([^`\n]+)`", r"“\1”", text)


def reword(message: str, language: Language) -> Shown:
    for pattern, name in _patterns() if len(message) <= MATCHED_CHARS_MAX else ():
        if match := pattern.fullmatch(message):
            return _filled(name, match.groupdict(), language)
    return Shown(_quoted(message), "", _EVENT_ID.findall(message))


def _filled(name: str, values: dict[str, str], language: Language) -> Shown:
    wording = wordings()[name]
    if "lines" in values:
        head, *lines = values["lines"].split("\n")
        values["lines"] = "\n".join([head, *(reword(each, language).message for each in lines)])
    text = wording.zh if language == "zh-CN" else wording.en or name
    if language == "zh-CN":
        words = {key: value for key, value in values.items() if key.startswith("word")}
        values |= {key: chinese().get(value.capitalize(), value) for key, value in words.items()}
    for key in [key for key in values if key.startswith("message")]:
        values[key] = reword(values[key], language).message
    ids = [value for key, value in values.items() if key.startswith("id")]
    field = wording.field or re.split(r"\W", values.get("field", ""))[0]
    return Shown(_quoted(text).format_map(values), field, ids)
