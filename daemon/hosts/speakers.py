"""Split a message into what the person typed and what a host or another agent added.

Hosts send both in the user's role. They mark their own text with a tag or a banner.
"""

import re
from typing import NamedTuple

WRAPPERS_MAX = 64  # In one message. What follows more than these is taken for the host's too.

# The tags of hosts have two words in their names, which those of HTML do not.
_TAG = r"<([a-z]+(?:[-_][a-z]+)+|channel|tick|skill)(?:\s[^<>]{0,2000})?>"
_LEADING = re.compile(rf"\s*(?:{_TAG}|\[Request (interrupted) by user[^\]\n]*\])")
# Hosts also put these after the person's words.
_TRAILING = re.compile(r"<(system-reminder|ide_[a-z_]+)>")
_KNOWN = re.compile(r"system-reminder|ide_|(?:local-)?command-|bash-|user-prompt-submit-hook")
# These carry a report. The text around them is the host's advice on what to do with it.
_REPORT = re.compile(r"message|notification|delegation|std(?:out|err)|^bash-|task|^channel|^tick")
_ANNOUNCED = re.compile(rf"\s*[^\n<]{{1,200}}\n\s*{_TAG}")
_PEER = re.compile(r"(?:teammate|agent|session|peer|task|codex)[-_](?:message|notif|delegation)")
_BANNER = re.compile(
    r"\s*(?:(?P<peer>(?:Another|An?|The) (?:[\w-]+ ){0,2}(?:session|agent|teammate|coordinator)"
    r" sent (?:you )?a message[^\n]{0,80}:|Message Type: [A-Z_]+\n)"
    r"|(?P<hook>[\w:]+ hook (?:feedback|blocking error)[^\n]{0,200}:)"
    r"|(?P<skill>Base directory for this skill: )"
    r"|(?P<meta>Caveat: The messages below were generated|Unknown (?:skill|slash command): "
    r"|Tool loaded\.$|This session is being continued from a previous conversation))"
)
_COMMAND_NAME = re.compile(r"<command-name>/?([^<]*)")
# The argument of these commands is the value of a setting, and says nothing to the agent.
SETTING_COMMANDS = frozenset(
    ("model", "effort", "permission", "config", "theme", "color", "resume", "rename", "add-dir")
)


class Split(NamedTuple):
    words: str  # The person's.
    added: str = ""
    label: str = ""  # What was added, or the command that the words were given to.


def split(text: str) -> Split:
    at, label = 0, ""
    for _ in range(WRAPPERS_MAX):
        if not (opening := _LEADING.match(text, at)):
            return _after_wrappers(text, at, label)
        name = opening[1] or opening[2]
        if name in ("command-name", "command-message"):
            return _command(text, at, label or name)
        end = opening.end() if opening[2] else _end_of(text, name, opening.end())
        if not end and not (_KNOWN.match(name) or _PEER.search(name)):
            return _after_wrappers(text, at, label)  # The person is writing about a tag.
        at, label = end, label or name
        if not end or _REPORT.search(name):
            break
    return Split("", text, label)


def _end_of(text: str, name: str, start: int) -> int:
    at = text.find(f"</{name}>", start)
    return at + len(name) + 3 if at >= 0 else 0


def _after_wrappers(text: str, at: int, label: str) -> Split:
    if banner := _BANNER.match(text, at):
        return Split("", text, label or banner.lastgroup or "")
    if (announced := _ANNOUNCED.match(text, at)) and _PEER.search(announced[1]):
        return Split("", text, label or announced[1])
    words, added = [], [text[:at]]
    for opening in _TRAILING.finditer(text, at):
        if opening.start() < at or text[opening.start() - 1] == "`":
            continue
        if not (end := _end_of(text, opening[1], opening.end())):
            break
        words.append(text[at : opening.start()])
        added.append(text[opening.start() : end])
        at, label = end, label or opening[1]
    if not label:
        return Split(text)
    if said := "".join([*words, text[at:]]).strip():
        return Split(said, "\n".join(added).strip(), label)
    return Split("", text, label)


def _command(text: str, at: int, label: str) -> Split:
    name = _COMMAND_NAME.search(text, at)
    words = text[at:].partition("<command-args>")[2].rpartition("</command-args>")[0].strip()
    if name and words and name[1] not in SETTING_COMMANDS:
        return Split(words, text[:at].strip(), f"/{name[1]}")
    return Split("", text, label)
