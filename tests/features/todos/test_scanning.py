import pytest
from hypothesis import given
from hypothesis import strategies as st

from aura.daemon.features.todos.scanning import markers_in


def bodies(text):
    return [marker.body for marker in markers_in(text, {"todo"})]


@pytest.mark.parametrize(
    "subject",
    [
        "B, then C",
        "x=1 fix",
        "arr[0]",
        "fix a[b[0]] now",
        "keep [[wiki]] links",
        "range [0, 1)",
        "range (0, 1]",
        "rename `old]]` to `new`",
        "修复结账，然后测试",
        "http://localhost:80/a:b",
    ],
)
def test_a_subject_survives_whole(subject):
    assert bodies(f"So: [[todo:new:{subject}]] and [[ todo : new : next ]].") == [subject, "next"]


@pytest.mark.parametrize(
    "code",
    [
        "`M`",
        "`` a ` M ``",
        "`C:\\` and `M\\`",
        "`over\ntwo M lines`",
        "```\nM\n```",
        "~~~md\nM\n~~~",
        "````\n```\nM\n```\nM\n````",
        "> ```\n> M\n> ```",
        "1. step\n   - inner\n     ```\n     M\n     ```",
        "<details>\n```\nM\n```\n</details>",
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_code_is_skipped(code, ending):
    text = f"[[todo:new:a]]\n\n{code}\n\n[[todo:new:b]]".replace("M", "[[todo:new:no]]")

    assert bodies(text.replace("\n", ending)) == ["a", "b"]


def test_an_unclosed_fence_runs_to_the_end():
    assert bodies("[[todo:new:a]]\n```\n[[todo:new:no]]") == ["a"]


def test_a_stray_or_escaped_backtick_hides_nothing():
    assert bodies("it`s [[todo:new:a]]\n\n\\` [[todo:new:b]] \\` and `c`") == ["a", "b"]


def test_what_is_not_a_whole_known_marker_is_ignored():
    text = "[[todo:new]] [[other:new:x]] [[todo:new:two\nlines]] [[todo:new:open [[todo:new:a]]"

    assert bodies(text) == ["a"]


def test_a_bracket_around_a_marker_is_not_its_own():
    assert bodies("[see [[todo:new:a]]]") == ["a"]


_balanced = st.recursive(
    st.text("ab ,:=，中", min_size=1, max_size=4).map(lambda text: f"1{text}1"),
    lambda inner: st.tuples(inner, inner).map(lambda pair: f"{pair[0]}[{pair[1]}]"),
    max_leaves=6,
)


@given(st.lists(_balanced, max_size=5), st.sampled_from(["", " ", "\n- ", " `x` "]))
def test_markers_come_back_in_order(subjects, between):
    assert bodies(between.join(f"[[todo:new:{subject}]]" for subject in subjects)) == subjects


@given(
    st.lists(st.sampled_from(["[[todo:new:", "]]", "]", "[", "`", "```", "\n", "\r", "\0", "a"]))
)
def test_any_text_gives_only_bodies_that_it_holds(pieces):
    text = "".join(pieces)

    assert all(body in text and "\n" not in body for body in bodies(text))
