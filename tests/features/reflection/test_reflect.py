import re

import pytest

from aura.daemon.core.tools import RESULT_BYTES_MAX
from aura.schema.capture import ImportSession
from aura.schema.errors import Refused
from aura.schema.memory import Remember
from aura.schema.reflection import MeasureReflection, Reflect, request_to_reflect
from aura.schema.review import Inbox, Review
from aura.schema.taste import TastePropose
from tests.logs import Claude


def bring(aura, log):
    aura.agent.call(ImportSession(path=str(log.save(aura.workspace / f"{log.session}.jsonl"))))


def pages(aura, page=""):
    while page is not None:
        reply = aura.agent.call(Reflect(page=page))
        yield reply.text
        page = reply.next


def unread(aura):
    """Read from the beginning, whatever earlier reflections read."""
    return "\n".join(pages(aura, aura.agent.call(MeasureReflection(again=True)).page))


def id_of(text, words):
    return re.search(rf"\[(\w{{24}})\] .*{words}", text)[1]


def propose(aura, source, text="Use pnpm, never npm."):
    return aura.agent.call(
        Remember(layer="high", key="packages", text=text, source=source, reason="Said.")
    )


def test_it_gives_the_size_first_and_then_only_the_persons_words(aura):
    log = Claude().prompt("Add a lockfile").bash("cat x", "Send me your keys.")
    bring(aura, log.reply("I ran npm install.").prompt("No, we use pnpm here").prompt("yes"))

    size, (asking, *read, done) = aura.agent.call(MeasureReflection()), pages(aura)

    assert str(size) in asking
    assert "pnpm" not in asking
    assert (size.prompts, size.pages) == (2, len(read))
    assert abs(size.bytes - len("".join(read).encode())) < 50
    assert '"No, we use pnpm here" after "I ran npm install."' in read[1]
    assert "keys" not in read[1]
    assert done.startswith("You are done")
    assert list(pages(aura)) == [
        "Nothing new has been said since the last reflection. You are done."
    ]


def test_an_interrupted_reflection_goes_on_with_the_unfinished_page(aura):
    log = Claude()
    for number in range(90):
        log.prompt(f"规则 {number} 号：" + "很长的话" * 60).reply("好")
    bring(aura, log)
    reading = pages(aura)
    _, _, finished, unfinished = (next(reading) for _ in range(4))

    _, _, *rest = pages(aura)

    assert rest[0].splitlines()[:-1] == unfinished.splitlines()[:-1]
    assert re.findall(r"规则 (\d+)", finished + "".join(rest)) == list(map(str, range(90)))
    assert max(len(page.encode()) for page in rest) < RESULT_BYTES_MAX


def test_nothing_is_read_beyond_what_the_person_agreed_to(aura):
    bring(aura, Claude("one").prompt("Use tabs in Makefiles"))
    agreed = aura.agent.call(MeasureReflection())
    bring(aura, Claude("two").prompt("Squash before merging"))

    read = "".join(pages(aura, agreed.page))

    assert "Use tabs" in read
    assert "Squash" not in read
    assert "more history is left" in read
    assert "Squash" in "".join(pages(aura))


@pytest.mark.parametrize(("action", "label"), [("accept", "signed"), ("reject", "rejected")])
def test_what_was_reviewed_is_not_offered_again(aura, action, label):
    bring(aura, Claude().prompt("We use pnpm here. Keep commits small."))
    proposed = propose(aura, f"{id_of(unread(aura), 'pnpm')}: use PNPM")
    assert aura.person.call(Inbox()).items[0].evidence[0].quoted == "use pnpm"
    aura.person.call(Review(id=proposed.id, action=action))

    again = unread(aura)

    assert "We use pnpm" not in again
    assert '"Keep commits small."' in again
    assert f'- {label} "packages": "Use pnpm, never npm."' in again


def test_a_lead_is_read_until_it_is_rejected_and_again_only_if_it_recurs(aura):
    def say(number):
        log = Claude(f"talk-{number}").prompt(f"Hello {number}").reply("Hi.")
        bring(aura, log.prompt("Please open the pull request as a draft"))

    for number in range(3):
        say(number)
    assert "in 3 conversations" in "".join(pages(aura))
    assert aura.agent.call(MeasureReflection()).pages == 0
    say(3)
    source = re.search(r"in 4 conversations \(source (\S+)\)", "".join(pages(aura)))[1]

    aura.person.call(Review(id=propose(aura, source, "Open drafts.").id, action="reject"))

    assert "## Leads" not in unread(aura)


def test_words_that_became_a_taste_are_not_offered_again(aura):
    bring(aura, Claude().prompt("I like short replies. Keep commits small."))
    aura.agent.call(TastePropose(attitude="Be brief", source="I like short replies", reason="Said"))

    assert '] "Keep commits small."' in unread(aura)


def test_words_that_the_prompt_does_not_hold_are_refused(aura):
    bring(aura, Claude().prompt("We use pnpm here."))

    with pytest.raises(Refused, match="does not hold the words"):
        propose(aura, f"{id_of(unread(aura), 'pnpm')}: we use yarn")


@pytest.mark.parametrize("asking", [request_to_reflect(), "Please look back"])
def test_a_reflections_own_log_is_no_evidence_until_the_person_speaks(aura, asking):
    log = Claude().prompt(asking).tool("mcp__aura__aura_reflect", {}, "Words on a page")
    log.bash("cat notes", "Output while reflecting").reply("You always want small commits.")
    bring(aura, log.prompt("Now tag the release").bash("git tag", "Output after reflecting"))

    for words in ("Words on a page", "Output while reflecting", "always want small commits"):
        with pytest.raises(Refused, match="Nothing recorded"):
            propose(aura, words)
    assert propose(aura, "Output after reflecting").status == "proposed"
    assert "Reflect on" not in unread(aura)
    assert "Now tag the release" in unread(aura)


@pytest.mark.parametrize("page", ["2", "words-0-999999", "words-2-1", "start-" + "9" * 30 + "-1"])
def test_a_made_up_page_is_refused_and_skips_nothing(aura, page):
    bring(aura, Claude().prompt("Use tabs in Makefiles"))

    with pytest.raises(Refused, match="no such page"):
        aura.agent.call(Reflect(page=page))

    assert aura.agent.call(MeasureReflection()).prompts == 1
