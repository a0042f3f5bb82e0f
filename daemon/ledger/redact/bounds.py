"""Where a value starts and ends, which depends on the syntax around it."""

import re

from aura.daemon.ledger.redact.values import (
    JUDGED_CHARS_MAX,
    Kind,
    Secret,
    is_code,
    is_placeholder,
    is_random,
    secret_at,
)

_QUOTED = re.compile(
    r"""(?: [bur@N] | [A-Za-z.:]{0,12}(?:Secret\w{0,6}|[sS]tring|from)\( | \[\]byte\(
          | [\[(]\s{0,40} )?
    (?P<quote>\"\"\"|["'`])
    (?P<value>(?:\\.|(?P=quote){2}(?=.)|(?!(?P=quote)).){0,8192}+)
    (?P=quote)""",
    re.VERBOSE,
)
_BARE = re.compile(rf"[!-~]{{1,{JUDGED_CHARS_MAX}}}")
_REST_OF_BARE = re.compile(r"""[^\s"'\\&;,<]*""")
_NUMBER = re.compile(r"""(?:\d{1,20}|null|true|false)(?=[\]}]*,\\*["'{]|[\]}]{2})""")
_AFTER_QUOTE = re.compile(
    r"""[,)\]}]+(?:["'{]|$)|\\[nr]|/?></?[a-z]|\.[a-z_]{3,}\(|[&;,)]+[a-z_]{3,}\b|;\w+="""
)
_NEXT_PARAMETER = re.compile(
    r"[&;,](?:amp;)?(?:[A-Z]?[a-z_][a-z_.]+(?:[A-Z][a-z]+)*|[A-Z_]{3,})(?:=|$)|</\w+>"
)


def _open_quote(before: str) -> str:
    """Return the quote that the start of a line leaves open, if any."""
    left = re.sub(r"""\\.|(?<=[a-z])'(?=[a-z])|"[^"]*"|'[^']*'|`[^`]*`""", "", before)
    return next((char for char in reversed(left) if char in "\"'`"), "")


def _bare_value(run: str, before: str, is_whole_line: bool) -> str:
    """Cut a run of printable characters where the syntax around the value takes over."""
    if is_whole_line:
        return run
    if quote := _open_quote(before):
        run = re.split(rf"(?<!\\){quote}(?=$|[,;:)\]}}>/.\"'])|\\+[nr]|\\+\"(?=$|[,\]}}])", run)[0]
    elif "\\n" in before:
        run = run.partition("\\n")[0]
    if before.endswith(("?", "&", "&amp;")):
        run = re.split(r"&(?:amp;)?(?:[A-Za-z_.-]+\d?=|$)", run)[0]
    if following := _NEXT_PARAMETER.search(run):
        is_listed = before.endswith((";", "&", "?", ",")) or not re.search(
            r"""[][{}<>'"`|]""", run[: following.start()]
        )
        if (
            following[0][-1] == ">"
            or before.endswith(";")
            or (is_listed and following[0][-1] == "=")
        ):
            run = run[: following.start()]
    if (
        (not before.strip() and not run.endswith((",", ";")))
        or re.search("['\"`],$", run)
        and not quote
        and "=" in run
    ):
        return run
    plain = run.rstrip(",;)]}>:.'\"`")
    if run[-1:] in ")]}" and not re.search(r"[(\[{]", before) and is_random(plain):
        return run
    is_plain = re.fullmatch(r"[\w+/.~@!-]*=*", plain) or is_placeholder(plain)
    return plain if is_plain else run.removesuffix(";") if before.endswith(";") else run


def value_at(text: str, at: int, before: str, is_alone: bool = False) -> tuple[int, int, bool]:
    """Return the start and end of the value at a place, and whether it is quoted.

    `before` is its line up to the name, and `is_alone` says that the name starts that line.
    """
    bare = _BARE.match(text, at)
    if not bare:
        return at, at, False
    is_last = not text[bare.end() : bare.end() + 40].partition("\n")[0].partition(" #")[0].strip()
    run = bare[0]
    if (
        is_alone
        and is_last
        and run[0] == run[-1] in "\"'"
        and len(run) > 12
        and not re.search(r"""['"][,+]['"]\w""", run)
    ):
        return at + 1, bare.end() - 1, True
    if text[at] != _open_quote(before) and (quoted := _QUOTED.match(text, at)):
        after = text[quoted.end() : bare.end()]
        is_closed = re.fullmatch(
            r"[,;)\]}>/.:\\\"'`]*|[,;)\]}]+[\"'{]?[\w-]{2,}[\"']?[:=].*", after
        )
        if is_closed or not is_random(after, 3) and not is_random(run) or _AFTER_QUOTE.match(after):
            return *quoted.span("value"), True
    if text[at] == "{" and before.endswith(";") and (end := text.find("};", at, at + 200)) > 0:
        return at + 1, end, True
    if number := _NUMBER.match(text, at):
        return at, number.end(), False
    value = _bare_value(run, before, is_alone and is_last)
    return (
        at,
        at + len(run if is_code(run) and not re.fullmatch(r"\w+\d|[a-z]{9,}", value) else value),
        False,
    )


def whole(text: str, start: int, end: int, kind: Kind) -> Secret:
    """Describe an accepted value, with what lies beyond the part that was judged."""
    if end - start == JUDGED_CHARS_MAX and (rest := _REST_OF_BARE.match(text, end)):
        end = rest.end()
    return secret_at(text, start, end, kind)
