"""Finds, by rule, the sentences in which a person says something that is meant to last.

A candidate is always the whole sentence, so a negation inside it stays with it. The rules prefer
missing a sentence to offering a wrong one, as each candidate costs the person's attention.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from aura.schema.extraction import Rule

SENTENCE_CHARS_MAX = 400
# A longer prompt is a task's brief or something pasted: its "must" and "never" are for that task.
REMARK_CHARS_MAX = 1500
PROMPT_CHARS_MAX = 20_000


class Statement(NamedTuple):
    rule: Rule
    text: str
    start: int
    end: int


def pattern(source: str) -> re.Pattern[str]:
    """Compile a pattern in which white space is layout, and `_` stands for one space."""
    return re.compile("".join(source.split()).replace("_", " "), re.IGNORECASE)


# Code, quoted lines and tagged blocks are not the person's own words.
NOT_SAID = re.compile(
    r"```.*?(?:```|\Z)|~~~.*?(?:~~~|\Z)|<([a-z][\w-]{2,40})>.*?</\1>|^(?: {0,3}>|\t| {4})[^\n]*",
    re.DOTALL | re.MULTILINE,
)
_QUOTATION = re.compile(r'"[^"\n]*"|“[^”\n]*”|「[^」\n]*」|`[^`\n]*`')
# A line break ends a sentence unless the next line goes on in lower case, as wrapped prose does.
_END = re.compile(
    r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!etc\.)(?<!vs\.)\s+|(?<=[。！？])|\n(?![a-z])\s*|\Z"
)
_BULLET = re.compile(r"\s*(?:(?:[-*•]|\d+[.)、])\s+)?")

_FILLER = r"(?:(?:please|and|also|but|so|oh|ok|okay|btw|then|actually|important|note)[,:]?_){0,4}"
_CLAUSE = rf"(?:^|[,;:—]_?|_-_)[*]*{_FILLER}"
_CLAUSE_ZH = r"(?:^|[，,；;：:]_?)(?:请|另外|还有|麻烦|那|你|帮我|给我|一定|务必|千万|要){0,4}"

_ASKING = rf"""
    {_FILLER}(?:remember|(?:keep|bear)_in_mind|(?:don't|do_not|never)_forget|for_future_reference)
    (?!_(?:me|when|how|what|why|where|if)\b)(?:_that(?=[_:])|_this(?=:))?(?:[:,]_?|_)
    |(?:请|另外|帮我|你要|一定要)*(?:记住|记一下|记下来|别忘了|不要忘了|不要忘记)(?![了吗的我])"""
# What is only the asking, and no part of what is asked.
_LEAD_IN = pattern(
    rf"^(?:{_ASKING})(?!to_|about_|th(?:is|ese|e)_|my_|our_)(?:(?<![\u4e00-\u9fff])|[:：,，]_?)"
)
_ANNOUNCEMENT = pattern(rf"^(?:{_FILLER}remember(?:_this|_the_following)?|请?记住|记一下)[:：]$")

_RULES: dict[Rule, re.Pattern[str]] = {
    "request": pattern(
        rf"""(?:{_CLAUSE}|{_CLAUSE_ZH}|\b(?:want|need|like)_you_to_)(?:{_ASKING})(?!密码).{{3}}
        |\b(?:from_now_on|from_here_on|going_forward)\b|{_CLAUSE}in_(?:the_)?future\b
        |从现在(?:起|开始)|从今(?:以后|往后|天起)|(?:今后|以后)[^，。再]{{0,12}}(?:都|一律|不要|别|请)"""
    ),
    "correction": pattern(
        rf"""^(?:no|nope|wrong|that's_(?:wrong|not_right))[,.!:—_-]+(?:please_)?
            (?:use|we_(?:use|don't|never|always)|don't_use|always|never)\b
        |\bI_(?:already_|just_)?told_you_(?:to|not|that|we)\b|{_CLAUSE}stop_(?!\w*thing)\w+ing_
        |{_CLAUSE}(?:we_)?use_[^,]{{1,40}}(?:,_not|_instead_of|_rather_than)_
        |\bwe(?:'re_not|_aren't|_no_longer)_(?:doing|using|use|support)\b
        |^(?:不对|错了|不是)[，,！].*(?:应该|要用|改用|而是|用的是)|我(?:已经|之前|都)?(?:说过|说了)
        |{_CLAUSE_ZH}(?:别再|不要再)|用[^，。]{{1,20}}[，,]?而不是"""
    ),
    "decision": pattern(
        rf"""\b(?:we|I)(?:'ve|_have)?_(?:decided|agreed|settled_on|chose|standardi[sz]ed_on)\b
        |\b(?:let's|we'll|we_will|we're|we_are)_(?:not_)?
            (?:go(?:ing)?_with|stick(?:ing)?_(?:with|to)|standardi[sz]e|switch(?:ing)?_to)\b
        |\blet's_(?:also_|just_|not_)?(?:use|adopt|migrate_to|do_(?!more|so|some)[a-z][\w.-]+\W*$)(?!\w)
        |\bchanged_my_mind\b.*[:,]
        |\b(?:we'll|we_will|we_won't|we're_going_to)_(?:not_)?use\b|^(?:the_)?decision(?::|_is)_
        |(?<![没未不何么你来再])(?<!没有)决定(?![了]?$|[于是权性的])|(?:我们|咱们|最终|统一)(?:就|不)?
            (?:采用|改用|选用|使用|用)|{_CLAUSE_ZH}就用|结论是"""
    ),
    "constraint": pattern(
        rf"""{_CLAUSE}(?:always|never)_(?!mind|been|seen|heard|had|got|was|is|\w+ed\b|\w+[^s]s\b)\w
        |\b(?:must|should|shall)_(?:never|always)\b|\bmust(?:_not|n't)_(?!have)
        |\b(?:all|every)_[^,]{{1,50}}_must_(?!have_been)
        |\bwe_(?:never|always|only|don't|do_not)_(?:use|allow|commit|push|support|deploy|merge)\b
        |{_CLAUSE}(?:don't|do_not)_(?:ever_|use_(?!.*\btools?\b))|\b(?:is|are)_(?:forbidden|off.limits)\b
        |(?<!不是)(?<!不)必须|(?<!被)禁止|严禁|(?<![怪舍巴恨记])不得(?![不了已])|不准(?!确|备)|一律
        |(?:永远|绝对|千万)(?:不要|不能|别)|始终(?:要|使用|保持)|不要使?用"""
    ),
}

_QUESTION = pattern(
    r"""[?？]\W*$|[吗呢][。！]?$|是否|要不要|是不是
    |^(?:why|how|what|which|should|shall|do|does|did|can|could|would)_(?:I|we|you|is|do|does)\b"""
)
_PASSING_OR_UNSURE = pattern(
    r"""\b(?:for_now|yet|this_time|right_now|for_this_(?:task|one|run|test)|today|maybe|perhaps
    |whether|if_we|not_sure|we_could|might|probably)\b|暂时|暂且|这次|先不|先别|先用|也许|可能|还没|尚未|如果我们"""
)
# Its subject is elsewhere, so alone it would tell a later conversation nothing.
_POINTS_ELSEWHERE = pattern(
    r"""\b(?:with|use|on|to|do|doing|remember|forget)_(?:it|that|this|them|those|these)(?:_one)?\W*$
    |\boption_\w\b|\b(?:with|use|do|on)_[#(]?(?:[abd-qs-z]|\d+)\W*$|\bthe_(?:first|second|latter|former)(?:_one)?\W*$
    |^and_(?:\S+_){0,3}\S+$|\bcould_have\b|\byou_(?:just_)?(?:did|made|wrote)\b|方案_?[a-d\d一二三]|(?:这个|那个|这样|这一点|这点)[吧了]?\W*$"""
)
_WITHDRAWN = pattern(
    r"""\b(?:don't|do_not|never|no_need_to|needn't|not_to)_(?:need_to_|have_to_)?remember\b
    |(?:不用|不要|不必|无需|别|没)记"""
)


def sentences(prompt: str) -> Iterator[tuple[int, int]]:
    said = NOT_SAID.sub(lambda match: "\n" * len(match[0]), prompt)
    start = 0
    for end in _END.finditer(said):
        if start < end.start() and (bullet := _BULLET.match(said, start, end.start())):
            yield bullet.end(), end.start()
        start = end.end()


def _rule_of(sentence: str) -> Rule | None:
    own = _QUOTATION.sub("it's", sentence).replace("’", "'")
    rule = next((rule for rule, cue in _RULES.items() if cue.search(own)), None)
    if not rule or any(each.search(own) for each in (_QUESTION, _WITHDRAWN, _POINTS_ELSEWHERE)):
        return None
    if own.endswith((":", "：")) or (rule != "request" and _PASSING_OR_UNSURE.search(own)):
        return None
    return rule


def statements(prompt: str) -> Iterator[Statement]:
    announced = False
    for start, end in sentences(prompt[:PROMPT_CHARS_MAX]):
        sentence = " ".join(prompt[start:end].split()).rstrip("\\ ")
        if not sentence or len(sentence) > SENTENCE_CHARS_MAX:
            continue
        rule = "request" if announced else _rule_of(sentence)
        announced = bool(_ANNOUNCEMENT.match(sentence))
        if rule and (rule != "constraint" or len(prompt) <= REMARK_CHARS_MAX):
            yield Statement(rule, _LEAD_IN.sub("", sentence), start, end)
