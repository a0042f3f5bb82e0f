"""Where `ahocorasick-rs` has no wheel, literals must be found just as it finds them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aura.daemon.ledger.redact import literals
from aura.daemon.ledger.redact.search import _LITERALS
from tests.ledger.secret_samples import KEYS, PASSWORDS

pytest.importorskip("ahocorasick_rs")


def assert_same(words, texts):
    every, some = literals.all_finder(words), literals.any_finder(words)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(literals, "HAS_AUTOMATON", False)
        plain_every, plain_some = literals.all_finder(words), literals.any_finder(words)
    for text in texts:
        assert plain_every(text) == every(text)
        assert bool(plain_some(text)) == bool(some(text))


def test_the_literals_of_the_rules_are_found_in_the_same_order():
    samples = [sample.encode() for sample in (*PASSWORDS, *KEYS)]
    assert_same(_LITERALS, [b"", b"".join(_LITERALS), *_LITERALS, *samples])


@given(st.lists(st.text("a|é", min_size=1, max_size=4), min_size=1), st.text("a|é\n"))
def test_words_that_overlap_or_repeat_are_found_in_the_same_order(words, text):
    assert_same([word.encode() for word in words], [text.encode()])
