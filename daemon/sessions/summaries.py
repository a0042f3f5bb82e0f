"""Summarise a step with no model. Its words are quoted, and only its results are reported."""

import re
from typing import Literal, NamedTuple

from aura.daemon.sessions.folding import Item, Step, one_line

Language = Literal["en", "zh-CN"]

LANGUAGES: tuple[Language, ...] = ("en", "zh-CN")
SUBJECT_CHARS_MAX = 40
QUOTE_CHARS_MAX = 160

# A title is in the imperative, so that it says what was tried and not how that ended.
_ACTIONS = {
    "run": ("bash pwsh shell exec exec_command local_shell terminal_send", "Run", "运行"),
    "read": ("read read_image view_image notebookread", "Read", "读取"),
    "edit": ("edit multiedit apply_patch notebookedit", "Edit", "修改"),
    "write": ("write", "Write", "写入"),
    "search": ("grep glob ls websearch web_search tool_search toolsearch", "Search for", "搜索"),
    "fetch": ("webfetch web_fetch", "Fetch", "获取"),
    "delegate": ("task agent subagent subagent_fork spawn_agent", "Delegate", "委派"),
}
_VERBS = {tool: (en, zh) for tools, en, zh in _ACTIONS.values() for tool in tools.split()}
_ON_FILES = ("Read", "Edit", "Write")
_PLANNERS = ("todowrite", "todo_write", "update_plan")
_PHRASES = {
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
_SENTENCE = re.compile(r".{12,}?(?:[.!?](?=\s|$)|[。！？])|.+")
_HEADING = re.compile(r"\A\s*\*\*([^*\n]{3,60})\*\*\s*\n")
_COMPLAINT = re.compile(r"^.*(?:error|fail|exception|denied|not found|失败|错误).*", re.I | re.M)
_MARKER = re.compile(r"Exit code \d+|\[.*\]|</?\w+>.*")


class Summary(NamedTuple):
    title: str
    text: str


def summarise(step: Step, language: Language) -> Summary:
    side, text = int(language == "zh-CN"), ""
    if said := next((item for item in step.words if item.body.text), None):
        words = _HEADING.sub("", said.body.text[: 2 * QUOTE_CHARS_MAX])
        if sentence := _SENTENCE.search(words.strip()):
            text = _PHRASES[said.facts.kind][side].format(one_line(sentence[0], QUOTE_CHARS_MAX))
    if step.calls:
        text += _results(step.calls, side)
    return Summary(title_of(step, language), text.strip())


def summarise_thinking(text: str, language: str) -> Summary:
    """Quote the latest whole sentence of reasoning that is still in progress."""
    side, sentences = int(language.startswith("zh")), _SENTENCE.findall(text[-1000:])
    quote = one_line("".join(sentences[-2:][:1]), QUOTE_CHARS_MAX)
    said = _PHRASES["reasoning"][side].format(quote).strip() if quote else ""
    return Summary(_PHRASES["think"][side], said)


def title_of(step: Step, language: Language) -> str:
    side = int(language == "zh-CN")
    if not step.calls:
        heading = _HEADING.match(step.words[0].body.text)
        return heading[1] if heading else _PHRASES["think"][side]
    title, others = _action(step.calls[0], side), len(step.calls) - 1
    return _PHRASES["more"][side].format(title, others) if others else title


def _action(call: Item, side: int) -> str:
    tool = call.body.tool
    if tool.lower() in _PLANNERS:
        return _PHRASES["plan"][side]
    verb = _VERBS.get(tool.lower())
    if not (verb and (subject := call.brief)) or subject.startswith("{"):
        return _PHRASES["call"][side].format(tool.removeprefix("mcp__").replace("__", " ") or "…")
    if verb[0] in _ON_FILES:
        subject = subject.replace("\\", "/").rpartition("/")[2]
    return f"{verb[side]} {one_line(subject, SUBJECT_CHARS_MAX)}"


def _results(calls: list[Item], side: int) -> str:
    outcomes = [call.outcome for call in calls]
    if failures := outcomes.count("failed"):
        why = _why(calls[outcomes.index("failed")])
        if len(calls) == 1:
            return _PHRASES["failed"][side].format(why)
        return _PHRASES["some failed"][side].format(failures, len(calls), why)
    for unsettled in ("unknown", "running"):
        if unsettled in outcomes:
            return _PHRASES[unsettled][side]
    if len(calls) > 1:
        return _PHRASES["all ok"][side].format(len(calls))
    result = calls[0].last
    ending = _last_line(result.body.content()) if result.facts.exit_code == 0 else ""
    return _PHRASES["got"][side].format(ending) if ending else _PHRASES["ok"][side]


def _why(call: Item) -> str:
    text = call.last.body.content()[-2000:]
    complaints = _COMPLAINT.findall(text) if call.last.facts.exit_code else []
    line = one_line(complaints[-1], QUOTE_CHARS_MAX) if complaints else _last_line(text)
    is_coded = call.last.facts.exit_code or call.last.body.label
    return f"{call.reason}, “{line}”" if is_coded and line else call.reason


def _last_line(text: str) -> str:
    lines = (line.strip() for line in reversed(text[-400:].split("\n")))
    return one_line(next((x for x in lines if x and not _MARKER.fullmatch(x)), ""), QUOTE_CHARS_MAX)
