"""The person's words in Claude Code's records other than prompts."""

import re

from aura.daemon.hosts.content import text_of
from aura.daemon.hosts.records import Record, obj, string
from aura.daemon.hosts.speakers import Split, split

# It is matched at the start of an error, so that output which only quotes it does not count.
_REJECTION = re.compile(
    r"(?:<tool_use_error>)?(?:The user doesn't want to|Permission for this tool use was denied)"
    r"[^\n]{0,400}?(?:the user said|provided the following reason[^:\n]*):"
)
_ADVICE = re.compile(r"\n\nNote: The user's next message|</tool_use_error>")
# Claude Code writes this itself when the person chooses to talk a question over.
_CLARIFY = re.compile(r"\s*The user wants to clarify these questions")
_ANSWER = re.compile(r'"="(.*?)"(?=, "|\. You can now| user notes:| selected preview:|\.?$)', re.S)
_PLAN = re.compile(r"Implement the following plan:\n\n#")


def words_in_result(block: Record, details: Record, tool: str) -> tuple[list[str], str]:
    """Return what the person said in rejecting a call or answering it, and which it was."""
    if block.get("is_error") is True:
        text = text_of(block.get("content"))
        rejection = _REJECTION.match(text)
        if rejection and not _CLARIFY.match(text, rejection.end()):
            return [split(_ADVICE.split(text[rejection.end() :])[0]).words], "rejection"
    elif tool == "AskUserQuestion":
        answers = list(map(text_of, obj(details.get("answers")).values()))
        notes = [string(obj(n).get("notes")) for n in obj(details.get("annotations")).values()]
        return (answers or _ANSWER.findall(text_of(block.get("content")))) + notes, "answer"
    return [], ""


def plan_in(record: Record, text: str) -> Split | None:
    """An approved plan opens a new conversation as if it were typed, but the agent wrote it."""
    if "planContent" not in record and not _PLAN.match(text):
        return None
    plan, _, feedback = text.partition("\n\nUser feedback on this plan: ")
    return Split(feedback, plan, "plan")
