"""Follows a secret's name to its value, and tells that value from code or prose."""

import re
from dataclasses import dataclass

from aura.daemon.ledger.redact.bounds import value_at, whole
from aura.daemon.ledger.redact.names import kind_of
from aura.daemon.ledger.redact.values import (
    JUDGED_CHARS_MAX,
    Kind,
    Secret,
    is_bare_secret,
    is_generated,
    is_made_up,
    is_random,
    is_secret,
    names_a_variable,
    secret_at,
)

# What can stand between a name and its value. The last choice is a plain space.
_JOINT = re.compile(
    r"""(?P<tag>["']?(?:[ ][\w:]+="[^<>\n]{1,200})?>(?:<!\[CDATA\[)?
          | </(?:key|td|th)>\s{0,40}<(?:string|td)>) (?=[^<\n]{1,400}(?:\]\]>)?</)
      | (?:["'`]\]?|\*\*|\])?
        (?: :[ ]?[\w|&\[\]' ]{1,24}(?=[ ]=) | [ ]string(?=[ ]=)  # A type.
          | [ ]\d(?=:) | [ ]?[(\[][\w /-]{1,30}[)\]](?=:)  # A remark in a prompt.
          | (?:[ ]is[ ]\w{1,12})?[ ](?:for|FOR)[ ]\S{1,60}(?:[ ][\w@.']{1,30})?(?=:[ ]|[ ]=) )?
        (?P<sign>(?:[ \t]{0,60}|[ .]{3,60})
          (?: =>(?=[ "']) | (?:->|<-)[ ] | (?:[:?]|\|\|)= | =(?!={1,2}[ "']) | :(?![:=/]) | ：
            | (?:\)[ ])?(?:\|\||\?\?|or)(?=[ ]["']) | ;s:\d+: | ::(?=[ ]) ))
        (?:\*\*(?=[ ]))?[ \t]{0,60}(?:(?:&[a-z_]{1,30}|!![a-z]{1,9})[ ](?=\S))?
      | (?P<comma>["'],[ ]{0,40})(?=["'])
      | (?P<call>(?:::new)?\()(?=["'])
      | (?P<cell>[`*]{0,2}[ \t]{0,60}[|│┃║][ \t]{0,60}|[ ]{0,60}\t[ \t]{0,60}|[ ]{2,60})
      | (?P<verb>(?:[ ][\w@.'-]{1,30}){0,4}?[ ](?:is|was|to|ist|es|est|-):?[ ] | 's[ ]
          | [ ]?(?:[是为為は]|改[成为])[:：]?[ ]?)
      | ["']?[ ]""",
    re.ASCII | re.VERBOSE,
)
_FLAG_JOINT = re.compile(r"""(?P<sign>=)|[ ]+|["'],\s{0,40}(?=["'])""")
_SCHEME = re.compile(r"""["']?(?:[A-Z][\w-]{1,20}|bearer|basic|token|apikey) (?=[\w+/.~:=-]{8})""")
_WORD = re.compile(r"[A-Za-z][a-z]{0,13}[.,:]?\s")
_PHRASE = re.compile(r"(?:(?!the )[a-z]{2,12} ){3,23}[a-z]{2,12}(?=\r?$)", re.MULTILINE)
_BLOCK = re.compile(r"[|>][-+]?\r?\n(?P<pad> {1,40})(?P<value>\S.*(?:\n(?P=pad)\S+$)*)", re.M)
_CHANGE = re.compile(r"""["'] -> ["']([^\n"']{3,400})["']""")

# These are matched against the line up to a name.
_PROMPTS = ("$ ", "% ", "❯ ")
_LINE_START = re.compile(r"[\s\d→:>+#-]*(?:[\w./-]+[:-]\d*[:-]?\s*)?(?:(?i:export|set|env|arg) )?")
_SETTER = re.compile(
    r"""(?:\b(?:set|setx|setenv|ENV|ARG|config|-[gxU]+)|\b(?:login|-u) \S+) ['"]?$"""
)
_FILLER = re.compile(r"(?i)(?:env\w*|get|set\w*|put|define|fetch|header\w*|fill)\(\s*.{0,2}$")
_IN_ADDRESS = re.compile(r"(?:://|\b[au]rn:[\w:*${}-]*|\w::)$")
_MINIFIED = re.compile(r"\)\{|\w=>|&&\w|\|\|\w|;\w+[.:-]\w|\}\w")

_NEARBY = re.compile(
    r"""[^\n]{0,50}?[\s"'`(:=](?P<value>[\w+/~-][\w+/.~-]{18,}+={0,2})(?![(/])""", re.ASCII
)
_LONE_VALUE = re.compile(
    r"""[^\n]{0,120}\n(?:[\s`=-]{0,80}\n)?[ \t]{0,40}(?:\d+[→\t)] *)?(?:- )?["']?"""
    r"""(?P<value>[!#-&(-~]{6,4096}+)["']?,?[ \t\r]*$""",
    re.MULTILINE,
)
_OF_SOMETHING_ELSE = re.compile(
    r"""(?i)^["']?,\s*$|id\b|sha\d|hash|commit|digest|print|public|request|trace|ssh-"""
)
_NO_KEY = re.compile(
    r"[a-z]{2,6}_0|sha\d+-|h1:|\w+=\w|.*/[a-z]{4,}/|.*[a-z]{4}\.[a-z]{2}|[A-Za-z]+[.-][a-z]{3,}[.-]"
)
_COMPOUND_ID = re.compile(r"[0-9a-f]{8}-|\d{4}-\d\d|[A-Za-z]{2,}[-:/]\w+[-:/]|[0-9a-f]{40}\b")
_CONVERSATION_ID = re.compile(
    r"(?:[a-z]{1,12}[-_])?(?:[0-9a-f]{16,17}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\W{0,3}"
)


def _ends_line(rest: str) -> bool:
    return not rest.partition(" #")[0].strip(" \t\r|│┃║")


def _is_run_together(value: str) -> bool:
    """Tell whether lower-case letters are more likely several words than one."""
    is_long = re.fullmatch(r"[a-z]{9,}|[a-z]+(?:-[a-z]+){2,}", value)
    return bool(is_long) and not re.search(r"(?:ed|ing|ion|ble|ly|ive|nt|ct|al|y|s|ce|er)$", value)


@dataclass(slots=True)
class Name:
    """A name that could be a secret's, at one place in a text."""

    text: str
    word: str
    end: int
    kind: Kind
    before: str  # Its line, up to the name.

    def secret(self) -> Secret | None:
        text, word = self.text, self.word
        if _IN_ADDRESS.search(self.before):
            return None  # The rule for addresses knows where a password in one ends.
        if word.lower() in ("pass", "pwd") and self._is_other_sense():
            return None
        found = None
        if word[0] == "-" and (joint := _FLAG_JOINT.match(text, self.end)):
            found = self._argument(joint)
        if not found and not word.startswith("--") and (joint := _JOINT.match(text, self.end)):
            found = self._joined(joint)
        is_common = word.lower() in ("key", "keys", "session") and not word.isupper()
        is_telling = self.kind != "possible" or self.before.startswith(_PROMPTS)
        if not found and (is_telling or word.lower().endswith(("key", "keys"))):
            found = self.nearby()
        if found and word.lower().lstrip("-") == "session" and not word.isupper():
            found = None if _CONVERSATION_ID.fullmatch(text, found.start, found.end) else found
        is_id = (
            found
            and is_common
            and self.kind == "possible"
            and _COMPOUND_ID.match(text, found.start)
        )
        return None if is_id else found

    def _is_other_sense(self) -> bool:
        """Tell whether "pass" or "pwd" is a test's result, a verb or the shell's command."""
        after = self.text[self.end : self.end + 9]
        in_sentence = re.search(r"\w\W{0,2} $", self.before) and "user" not in self.before.lower()
        is_assigned = re.match(r"""["']?\s*[:=]""", after)
        return after[:1] != "=" and bool(self.word == "PASS" or in_sentence or not is_assigned)

    def _rest(self, at: int) -> str:
        return self.text[at : at + 80].partition("\n")[0]

    def _literal(self, start: int, end: int) -> Secret | None:
        is_found = is_secret(self.text[start:end], self.kind)
        return secret_at(self.text, start, end, self.kind) if is_found else None

    def _argument(self, joint: re.Match[str]) -> Secret | None:
        """Return the argument of a command's option."""
        before = self.before.removesuffix(joint[0][0]) if "," in joint[0] else self.before
        start, end, is_quoted = value_at(self.text, joint.end(), before)
        value = self.text[start:end]
        if not value or (value[0] == "-" and not is_random(value, 12)):
            return None
        in_sentence = value.isalpha() and (
            value.isupper() or _WORD.match(f"{self._rest(end + 1)} ")
        )
        is_data = bool(joint["sign"]) or not in_sentence or _is_run_together(value)
        is_name = self.word == "--secret" and kind_of(value[:80]) and not is_random(value)
        found = (
            is_secret(value, self.kind) if is_quoted else is_bare_secret(value, self.kind, is_data)
        )
        return whole(self.text, start, end, self.kind) if found and not is_name else None

    def _joined(self, joint: re.Match[str]) -> Secret | None:
        text, at, before = self.text, joint.end(), self.before
        if joint["tag"]:
            end = at + len(re.split(r"</|\]\]>", text[at : at + 400])[0])
            is_element = joint["tag"][0] in "<\"'" or re.search(r"<(?:\w+:)?$", before)
            return self._literal(at, end) if is_element else None
        if joint["sign"] and (block := _BLOCK.match(text, at)):
            return self._literal(*block.span("value"))
        if joint["sign"] == ":" and before.endswith("${"):  # A variable's default.
            at += text.startswith("-", at)
            end = at + max(0, text[at : at + 200].find("}"))
            return None if text.startswith("?", at) else self._literal(at, end)
        is_labelled = joint["sign"] or joint["cell"]
        if (
            is_labelled
            and re.search("(?i)phrase|mnemonic|_pass", self.word)
            and (words := _PHRASE.match(text, at))
        ):
            return self._literal(*words.span())
        if (
            joint["sign"]
            and re.search("(?i)auth(?:ori[sz]ation)?$", self.word)
            and (scheme := _SCHEME.match(text, at))
        ):
            before, at = before + text[self.end : scheme.end()], scheme.end()
        elif text[self.end] in "\"'`":
            # Quotes around the name say more than those left open by an outer string.
            is_quoted_key = before.endswith(text[self.end]) and before[-2:-1] in ("{", ",")
            before = "{" if is_quoted_key else before + text[self.end]
        elif not is_labelled and self.word in ("token", "key", "secret") and _WORD.match(text, at):
            return None  # Most names are words in a sentence, so leave those early.
        is_alone = _LINE_START.fullmatch(before) is not None
        start, end, is_quoted = value_at(text, at, before, is_alone)
        if is_quoted and (change := _CHANGE.match(text, end)):  # A plan's old and new value.
            return self._literal(start, change.end(1))
        value = text[start : min(end, start + JUDGED_CHARS_MAX)]
        if not value:
            return None
        if is_quoted:
            found = self._is_quoted_secret(joint, value)
        elif len(before) >= 190 and _MINIFIED.search(before):
            found = value.isalnum() and is_generated(value)
        elif joint["sign"]:
            found = self._is_assigned_secret(joint["sign"], value, self._rest(end), is_alone)
        else:
            found = self._is_spaced_secret(joint, value, self._rest(end), is_alone)
        return whole(text, start, end, self.kind) if found else None

    def _is_quoted_secret(self, joint: re.Match[str], value: str) -> bool:
        word, kind = self.word, self.kind
        if kind == "token" and joint["sign"] and re.search("(?i)secret(?:_?key)?$", word):
            is_chosen = len(word) > len("secret") or " " in value or "-" in value
            kind = "password" if is_chosen and len(value) >= 8 and not value.isupper() else kind
        is_template = re.search(r"\$\{\w|\{\w+\}|%[sv]\b|^(?:\\x\w\w){2}|\\n$", value)
        if not is_secret(value, kind) or (is_template and not is_random(value, 16)):
            return False
        is_constant = value.isupper() and value.isidentifier()
        if joint["sign"]:
            return not (is_constant and kind_of(value[:80]))
        if _SETTER.search(self.before) or is_random(value, 16) and " " not in value:
            return True
        if joint["comma"]:  # As in getenv("NAME", "x"), and not a list of names.
            is_filled = _FILLER.search(self.before) and (word.isupper() or "fill(" in self.before)
            is_name = is_constant or (value.isidentifier() and kind_of(value[:80]))
            return not is_name and bool(is_filled or is_made_up(value))
        is_sql = word == "password" and re.search("(?i)(?:user|role) ", self.before)
        is_setting = is_sql or (word.isupper() and not joint["call"])
        return (
            bool(is_setting)
            or is_made_up(value)
            or (kind == "password" and _is_run_together(value))
        )

    def _is_assigned_secret(self, sign: str, value: str, rest: str, is_alone: bool) -> bool:
        """Judge an unquoted value. In a settings file it is data, and in code it is a name."""
        word, before = self.word, self.before
        is_spaced = sign[0] == " "
        if is_spaced and word.isupper() and re.fullmatch(r"\d{1,5}|0x\w+L?|[A-Z_]+", value):
            return False  # A constant.
        is_type = re.fullmatch(r"(?:[A-Z]+[a-z]+)+", value)
        is_last = _ends_line(rest) and value[-1] not in ",;{("
        in_code = rest[:1] in (",", ")") or is_spaced or (sign == ":" and is_type and not before)
        is_data = (word.isupper() and not in_code and (sign == "=" or is_last)) or (
            sign == "=" and before.endswith((";", "?", "&", "--from-literal="))
        )
        if not is_data and self.kind == "password" and not names_a_variable(value):
            is_variable = is_type or re.fullmatch(r"_\w+|[A-Z_]+", value)
            is_setting = is_alone and is_last and not is_spaced and not is_variable
            is_word = re.fullmatch(r"[a-z]{8,}|[a-z]+(?:-[a-z]+)+", value)
            is_parameter = sign == "=" and not in_code and value.isalpha() and "(" not in before
            is_data = (
                len(value) >= 4
                and value != word
                and bool(
                    is_setting
                    or is_parameter
                    or (is_alone and is_last and is_word)
                    or _is_run_together(value)
                )
            )
        if word.lower().endswith("secret") and is_last and _is_run_together(value):
            return not names_a_variable(value) or not is_spaced
        if self.kind != "password" and re.search("(?i)(?:auth|credentials|creds)$", word):
            pair = re.fullmatch(r"[\w.@-]+[:/](?!/)(\S+)", value)  # A user and a password.
            if pair and (is_made_up(pair[1]) or (is_data and is_secret(pair[1], "password"))):
                return True
        return is_bare_secret(value, self.kind, is_data)

    def _is_spaced_secret(
        self, joint: re.Match[str], value: str, rest: str, is_alone: bool
    ) -> bool:
        """Judge an unquoted value that only a space, a cell's border or "is" joins to its name."""
        word, kind = self.word, self.kind
        is_last = _ends_line(rest.replace(";", ""))
        is_setting = (is_last and bool(_SETTER.search(self.before))) or (
            (
                is_last
                and word.lower() in ("requirepass", "masterauth", "rootpw", "bindpw", "auth_pass")
            )
            or (is_last and bool(joint["cell"]) and word.isupper() and "_" in word)
            or (kind == "password" and (is_last or bool(joint["cell"])) and _is_run_together(value))
        )
        if kind == "password" or (is_alone and is_last and word.endswith("secret")):
            is_likely = is_made_up(value)
        else:
            is_likely = is_secret(value, "possible") or (
                kind == "token" and (is_alone or bool(joint["cell"])) and is_random(value, 12)
            )
        return (is_setting or is_likely) and is_bare_secret(value, kind, is_setting)

    def nearby(self) -> Secret | None:
        """Return a generated value that follows the name loosely, or is alone on the next line."""
        text, kind = self.text, self.kind
        for pattern in (_NEARBY, _LONE_VALUE):
            if not (found := pattern.match(text, self.end, self.end + 4400)):
                continue
            value, gap = found["value"][:JUDGED_CHARS_MAX], text[self.end : found.start("value")]
            is_printed = "\n" in gap and self.before.startswith(_PROMPTS)
            is_announced = is_printed or (
                kind != "possible"
                and re.fullmatch(r"""[\w ()'",.!`/-]*[:：]\s+|["']?\r?\n\s*(?:\d\) ")?""", gap)
            )
            is_mixed = value not in (value.lower(), value.upper())
            is_key = is_generated(value, 20) and (is_mixed or is_announced)
            is_password = kind == "password" and is_announced and "\n" in gap and is_made_up(value)
            is_other = _OF_SOMETHING_ELSE.search(gap) or _NO_KEY.match(value)
            if (is_key or is_password) and not is_other and is_bare_secret(value, kind, False):
                return secret_at(text, *found.span("value"), kind)._replace(sure=False)
        return None
