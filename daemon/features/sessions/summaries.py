"""Summarise a step without a model, by quoting the agent and reporting how its calls ended."""

import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from aura.daemon.features.sessions.folding import Item, Step, one_line
from aura.daemon.hosts.known import tool_kind

Language = Literal["en", "zh-CN"]
_Phrase = tuple[Any, ...]  # A phrase is a key of `_PHRASES`, followed by the values to fill in.

LANGUAGES: tuple[Language, ...] = ("en", "zh-CN")
SUBJECT_CHARS_MAX = 40
QUOTE_CHARS_MAX = 160

# The phrase for each kind of tool whose name is not itself one.
_ACTIONS: dict[str | None, str] = {"shell": "run", "patch": "edit", "todo_list": "plan"}
# A title is in the imperative, so that it says what was tried and not how that ended.
_PHRASES = {
    "run": ("Run {}", "运行 {}"),
    "read": ("Read {}", "读取 {}"),
    "edit": ("Edit {}", "修改 {}"),
    "write": ("Write {}", "写入 {}"),
    "search": ("Search for {}", "搜索 {}"),
    "fetch": ("Fetch {}", "获取 {}"),
    "delegate": ("Delegate: {}", "委派：{}"),
    "own": ("{}", "{}"),
    "call": ("Call {}", "调用 {}"),
    "plan": ("Update the plan", "更新计划"),
    "think": ("Think it over", "思考"),
    "more": ("{} and {} more", "{}，另有 {} 项"),
    "reasoning": ("Thought: “{}” ", "想法：“{}”"),
    "reply": ("Said: “{}” ", "说明：“{}”"),
    "ok": ("The call succeeded.", "调用成功。"),
    "got": ("It returned “{}”", "返回“{}”"),
    "all ok": ("Its {} calls succeeded.", "{} 次调用均成功。"),
    "failed": ("It failed: {}", "调用失败：{}"),
    "some failed": ("{} of {} calls failed: {}", "{1} 次调用中有 {0} 次失败：{2}"),
    "running": ("It went on in the background.", "已转入后台运行。"),
    "unknown": ("No outcome is recorded.", "尚无结果记录。"),
}
_SENTENCE = re.compile(r".{12}(?:[^.!?。！？\n]++|[.!?](?=\S))*+[.!?。！？]?|.+")
_HEADING = re.compile(r"\A\s*\*\*([^*\n]{3,60})\*\*\s*\n")
_MARKER = re.compile(r"Exit code \d+|\[.*\]|</?\w+>.*")


class Summary(NamedTuple):
    title: str
    text: str


def summarise(step: Step, languages: Sequence[Language]) -> dict[str, Summary]:
    title, quote, results = _title(step), _quote(step), _results(step.calls)
    return {
        each: Summary(
            _worded(title, each), (_worded(quote, each) + _worded(results, each)).rstrip()
        )
        for each in languages
    }


def summarise_thinking(text: str, language: str) -> Summary:
    """Quote the latest whole sentence of reasoning that is still in progress."""
    quote = one_line("".join(_SENTENCE.findall(text[-1000:])[-2:][:1]), QUOTE_CHARS_MAX)
    said = _worded(("reasoning", quote), language).rstrip() if quote else ""
    return Summary(_worded(("think",), language), said)


def title_of(step: Step, language: Language) -> str:
    return _worded(_title(step), language)


def _worded(phrase: _Phrase, language: str) -> str:
    if not phrase:
        return ""
    if phrase[0] == "more":
        phrase = "more", _worded(phrase[1], language), phrase[2]
    return _PHRASES[phrase[0]][language[:2] == "zh"].format(*phrase[1:])


def _quote(step: Step) -> _Phrase:
    for said in step.words:
        words = _HEADING.sub("", said.body.text[: 2 * QUOTE_CHARS_MAX]).strip()
        if sentence := _SENTENCE.match(words):
            return said.facts.kind, one_line(sentence[0], QUOTE_CHARS_MAX)
    return ()


def _title(step: Step) -> _Phrase:
    if not step.calls:
        heading = _HEADING.match(step.words[0].body.text)
        return ("own", heading[1]) if heading else ("think",)
    action, others = _action(step.calls[0]), len(step.calls) - 1
    return ("more", action, others) if others else action


def _action(call: Item) -> _Phrase:
    tool = call.body.tool
    kind = tool_kind(call.facts.host, tool)
    action, subject = _ACTIONS.get(kind, kind or ""), call.brief
    if action == "plan":
        return (action,)
    if action not in _PHRASES or not subject or subject.startswith("{"):
        return "call", tool.removeprefix("mcp__").replace("__", " ") or "…"
    if action in ("read", "edit", "write"):
        subject = subject.replace("\\", "/").rpartition("/")[2]
    return action, one_line(subject, SUBJECT_CHARS_MAX)


def _results(calls: list[Item]) -> _Phrase:
    outcomes = [call.outcome for call in calls]
    if failures := outcomes.count("failed"):
        why = _why(calls[outcomes.index("failed")])
        return ("failed", why) if len(calls) == 1 else ("some failed", failures, len(calls), why)
    for unsettled in ("unknown", "running"):
        if unsettled in outcomes:
            return (unsettled,)
    if len(calls) != 1:
        return ("all ok", len(calls)) if calls else ()
    result = calls[0].last
    ending = _last_line(result.body.content()) if result.facts.exit_code == 0 else ""
    return ("got", ending) if ending else ("ok",)


def _why(call: Item) -> str:
    line = one_line(call.explanation, QUOTE_CHARS_MAX)
    return f"{call.verdict}, “{line}”" if call.verdict and line else call.verdict or line


def _last_line(text: str) -> str:
    lines = (line.strip() for line in reversed(text[-400:].split("\n")))
    return one_line(next((x for x in lines if x and not _MARKER.fullmatch(x)), ""), QUOTE_CHARS_MAX)
