"""Cuts a prompt into the things that it asks for, and tells how alike two of those are.

The lists are model-labelled, and hold nothing of any one project.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from aura.daemon.features.extraction.statements import (
    PROMPT_CHARS_MAX,
    REMARK_CHARS_MAX,
    SENTENCE_CHARS_MAX,
    pattern,
    sentences,
)
from aura.daemon.features.memory.terms import PLAIN, WORK, terms

# Two sayings that score ALIKE may be about the same thing. At SAME, they ask for the same.
ALIKE, SAME = 0.42, 0.68
SENTENCES_MAX = 12
# A remark as short as "the linter fails" asks for something, however it is put.
BRIEF_CHARS_MAX = 100
PLAIN_WEIGHT, WORK_WEIGHT = 0.25, 0.8
PAIR_WEIGHT = 0.7  # A pair of Chinese characters may straddle two words.

_CLAUSE_END = re.compile(
    r"[,;:]\s|[，；：、]|\s(?:[-—]|->|and|then|but|so|because)\s|然后|并且|因为"
)
_PASTED = re.compile(r'""".*?(?:"""|\Z)', re.DOTALL)
_OUTPUT = re.compile(r"^>|\w:\d+|[{}|│⎿❯]|=>|:=|^\W{2}|\d\d:\d\d")
# Addresses, and the short Chinese words that would otherwise pair up with their neighbours.
_UNSAID = re.compile(
    r"""\w+://\S+|(?<![\w@.~-])[a-zA-Z0-9_@.~-]*/(?:[\w.-]+/)+
    |记得|记住|以后|麻烦|说过|说了|怎么|不要|必须|应该|一定|务必|每次|不对|不许|不准|统一|一律|一下
    |[使改采]?(?<![调引复作通应禁启费信])用(?![户例于途法])|(?<![需重主摘必概])要(?![求素])
    |(?<![申邀])请(?!求)|(?<![特区分级类识个性告])别(?!名)|(?<![大小缩读重])写(?![入法])
    |(?<![优预祖])先|[再又帮得跑]""",
    re.VERBOSE,
)
_OPENERS = r"(?:(?:ok|okay|yes|yeah|yep|no|now|also|and|then|just|first|so|but|again|cool)\W+){0,4}"
_ASKS = pattern(
    rf"""\b(?:(?:can|could|would|will|shall)_(?:you|we)|please|pls|let'?s(?!_say|_see|_go)|make_sure|ensure
    |(?:we|you)_(?:should|need|have_to|always|never|only|use|forgot)|must|should_(?:always|never|be|go|use|have|not)
    |(?:I|we)(?:'d)?_(?:want|like|prefer|rather)|told_you|instead_of)\b
    |(?:^|[,;:]_|_(?:then|-)_){_OPENERS}
    (?:add|address|apply|ask|avoid|build|bump|call|change|check|clean|commit|create|delete|deploy
    |document|drop|eval\w*|explain|fix|follow|format|give|import|include|install|keep|leave|log|look
    |make|mention|merge|move|name|open|prefer|prefix|pull|push|put|raise|read|rebase|reduce|refactor
    |remove|rename|replace|reply|respond|return|review|run|send|set|show|sign|skip|sort|split|squash
    |start|stick|stop|store|switch|tag|tell|test|translate|update|use|verify|wrap|write|answer
    |always|never|don'?t|do_not|no_more|without|remember|only)\b
    |[请要别把用先再得改加写跑]|帮我|麻烦|应该|必须|务必|禁止|统一|保持|不能|不准|不许|记住|确保"""
)
# The person reports or wonders, and asks for nothing.
_TELLS = pattern(
    rf"""^\W*{_OPENERS}(?:I(?!(?:'d)?_(?:want|like|prefer|rather|told|said))|if|when|why|what|how|which
    |where|there|is|are|does|did|to|should_it|hmm\W+how)\b|^(?:为什么|为啥|如果|什么)"""
)
_WONDERS = pattern(r"^(?!.*\b(?:can|could|would|will|shall|please|let'?s)_(?!be|I_|it_)).*\?\W*$")
_CORRECTS = pattern(
    r"""^(?:no|nope|wrong|stop)\b|\b(?:don'?t|do_not|never|instead|told_you|forgot|shouldn't)\b|,_not_
    |不对|错了|不要|(?<![特区分级类识个性告])别|说过|说了|怎么又|而不是|不许|不准"""
)
# The talk around an instruction, which says nothing of what is asked.
_TALK = frozenset(
    terms(
        """yep yup nope hmm ah oh cool nice fine perfect awesome thx pls lets sorry hey hi btw etc
        continue proceed ahead go sound good got actually probably quick quickly bit anyway still
        always never remember told said instead make sure ensure need want like
        let think maybe really ok okay yes yeah now thank double open new
        继续 好的 谢谢 可以 已经 之前 什么 现在 这个 一个 我们 没有 时候"""
    )
)
_SYNONYMS = """
    add write create update forget 添加 创建 更新 补充
    reply respond answer 回复 回答
    valid validate validity eval evaluate verify
    duplicate dupe redundant replication
    change modify edit touch
    fix fail failure address resolve
    run execute 运行
    sha hash
"""
_SAME = {t: line[0] for line in map(terms, _SYNONYMS.strip().splitlines()) for t in line}


class Saying(NamedTuple):
    """A sentence that asks for something, or one of its clauses."""

    event: str
    start: int
    end: int
    sentence: tuple[int, int]
    terms: frozenset[str]
    weight: float
    is_order: bool  # Whether it reads as an instruction by itself.
    corrects: bool


def weight_of(term: str) -> float:
    if term in PLAIN:
        return PLAIN_WEIGHT
    return WORK_WEIGHT if term in WORK else 1 if term.isascii() else PAIR_WEIGHT


def _terms(text: str) -> frozenset[str]:
    found = (_SAME.get(term, term) for term in terms(_UNSAID.sub(" ", text)))
    return frozenset(term for term in found if term not in _TALK and not term.isdigit())


def _clauses(prompt: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    yield start, end
    for cut in _CLAUSE_END.finditer(prompt, start, end):
        yield start, cut.start()
        start = cut.end()
    yield start, end


def sayings(prompt: str, event: str = "") -> list[Saying]:
    own = _PASTED.sub(lambda match: "\n" * len(match[0]), prompt[:PROMPT_CHARS_MAX])
    spans = list(sentences(own))
    if len(prompt) > REMARK_CHARS_MAX:  # Most of it is pasted, with the person's words around.
        spans = spans[:2] + spans[2:][-2:]
    found: dict[tuple[int, frozenset[str]], Saying] = {}
    for span in spans[:SENTENCES_MAX]:
        sentence = prompt[slice(*span)].replace("’", "'")
        if len(sentence) > SENTENCE_CHARS_MAX or _OUTPUT.search(sentence):
            continue
        asks, corrects = bool(_ASKS.search(sentence)), bool(_CORRECTS.search(sentence))
        wonders = _WONDERS.search(sentence)
        for start, end in _clauses(prompt, *span) if asks or len(prompt) < BRIEF_CHARS_MAX else ():
            clause = prompt[start:end].replace("’", "'")
            if len(said := _terms(clause)) > 1 and said - PLAIN:
                is_order = bool(_ASKS.search(clause)) and not (wonders or _TELLS.search(clause))
                weight = sum(map(weight_of, said))
                saying = Saying(event, start, end, span, said, weight, is_order, corrects)
                found.setdefault((span[0], said), saying)
    return list(found.values())


def likeness(one: Saying, other: Saying) -> float:
    """Return from 0 to 1 how far two sayings ask for the same."""
    shared = one.terms & other.terms
    if len(shared) < 2:
        return 0
    less, more = sorted((one.weight, other.weight))
    return float(sum(map(weight_of, shared)) / (less**0.6 * more**0.4))
