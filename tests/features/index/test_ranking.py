"""What ranks first in logs like those of coding agents."""

from aura.daemon.features.index import postings

OURS, THEIRS = {"conversation": "ab" * 8}, {"conversation": "cd" * 8}
FILLER = "Some words about nothing much. " * 30


def test_the_reply_that_explains_ranks_above_tool_output_with_its_words(index):
    (reply,) = index.add("The retry failed because the lock had a timeout of zero.")
    index.add(*(f"retry lock timeout in job{n}" for n in range(40)), kind="tool_result")

    assert index.ids("retry lock timeout")[0] == reply


def test_output_that_is_asked_for_word_for_word_ranks_above_talk_about_it(index):
    index.add("The slice is fine, and the index is in range.", "We are out of time.")
    (output,) = index.add("render.go:87: G602: slice index out of range", kind="tool_result")

    assert index.ids("G602: slice index out of range")[0] == output


def test_a_prompt_lends_its_words_across_tool_calls_and_other_conversations(index):
    index.add("Which port does staging listen on?", kind="prompt", header=OURS)
    for _ in range(30):
        index.add("cat a", kind="tool_call", header=OURS)
        index.add("unrelated", header=THEIRS)
    (answer,) = index.add("The server is on 8443", header=OURS)
    index.add("The server is fine", header=THEIRS)

    assert index.ids("staging port server")[1] == answer


def test_a_call_lends_its_words_to_its_own_result_among_parallel_ones(index):
    index.add("pytest", kind="tool_call", call="a", header=OURS)
    index.add("curl", kind="tool_call", call="b", header=OURS)
    (own,) = index.add("timeout one", kind="tool_result", call="a", outcome="ok", header=OURS)
    (other,) = index.add("timeout two", kind="tool_result", call="b", outcome="ok", header=OURS)

    assert [id for id in index.ids("pytest timeout") if id in (own, other)] == [own, other]


def test_a_long_reply_is_scored_by_its_best_passage(index):
    together, apart = index.add(
        f"{FILLER * 3} The lock made the cache miss on each retry. {FILLER * 3}",
        f"A retry. {FILLER} A cache. {FILLER} A lock.",
    )

    assert index.ids("retry cache lock") == [together, apart]


def test_copies_come_after_every_different_hit(index):
    (other,) = index.add(f"FAIL payment in the sandbox {FILLER}", kind="tool_result")
    index.add(*(f"FAIL payment (0.{n}s)" for n in range(200)), kind="tool_result")
    (said,) = index.add("It may be that payment is slow")
    index.add(*["The payment tests fail"] * 200)

    assert {other, said} < set(index.ids("fail payment")[:4])


def test_texts_that_differ_in_a_number_are_not_copies(index):
    index.add("listening on 10.0.0.1:80", "listening on 10.0.0.2:81", kind="tool_result")

    first, second = index.find("listening").best

    assert first.score == second.score


def test_an_old_answer_is_found_behind_thousands_of_calls_that_share_its_words(index):
    (reply,) = index.add("The payment worker has a timeout because of the queue")
    (output,) = index.add("payment worker timeout after 30", kind="tool_result")
    index.add(*(f"grep timeout worker payment n{n}" for n in range(15_000)), kind="tool_call")

    found = index.find("payment worker timeout")

    assert {match.event.id for match in found.best[:2]} == {reply, output}
    assert not found.complete


def test_a_search_is_complete_if_no_unread_event_could_be_the_best(index):
    (old,) = index.add("apple rarity")
    index.add(*["apple"] * (postings.ROWS_PER_TERM_MAX + 10))

    found = index.find("apple rarity")

    assert (found.best[0].event.id, found.complete) == (old, True)
    assert not index.find("apple").complete


def test_a_failure_ranks_above_other_output_with_the_same_words(index):
    (failure,) = index.add("cannot open socket a", kind="tool_result", outcome="failed")
    index.add("cannot open socket b", kind="tool_result", outcome="ok")

    assert index.ids("open socket")[0] == failure


def test_the_same_lines_of_a_file_read_again_are_a_copy(index):
    (other,) = index.add(f"{FILLER}\nthe quota of retries is three", kind="tool_result")
    reads = (f"{n:6}→# edit {n}\n{n + 1:6}→    retry(quota)\n" for n in range(12))
    index.add(*reads, kind="tool_result")

    assert index.ids("retry quota")[1] == other
