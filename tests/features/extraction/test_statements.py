import pytest
from hypothesis import given
from hypothesis import strategies as st

from aura.daemon.features.extraction.instructions import instructions
from aura.daemon.features.extraction.statements import statements


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ("request", "Remember to run the linter before each commit."),
        ("request", "Don't forget to bump the version."),
        ("request", "From now on, write commit messages in English."),
        ("request", "以后都用中文回复。"),
        ("request", "别忘了更新文档"),
        ("decision", "We decided not to use Redis."),
        ("decision", "Let's go with Postgres."),
        ("decision", "我们决定不用 Redis。"),
        ("decision", "日志统一用 structlog"),
        ("constraint", "Never commit to main."),
        ("constraint", "Please always use `pnpm`, e.g. for scripts."),
        ("constraint", "Migrations must not drop columns."),
        ("constraint", "We don’t use ORMs here."),
        ("constraint", "接口必须向后兼容。"),
        ("constraint", "不要使用全局变量"),
        ("correction", "No, use pathlib."),
        ("correction", "Use tabs, not spaces."),
        ("correction", "Stop adding docstrings to tests."),
        ("correction", "不对，应该用 UTC 时间。"),
    ],
)
def test_a_lasting_statement_is_found_whole(rule, said):
    prompt = f"Fix the build. {said}"

    (found,) = statements(prompt)

    assert (found.rule, found.text, prompt[found.start : found.end]) == (rule, said, said)


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("Please remember that we never deploy on Fridays.", "we never deploy on Fridays."),
        ("Remember this:\n\n- staging is on port 8443", "staging is on port 8443"),
        ("记住：不要动 vendor 目录。", "不要动 vendor 目录。"),
    ],
)
def test_the_asking_is_dropped_and_a_negation_is_not(said, kept):
    assert [(found.rule, found.text) for found in statements(said)] == [("request", kept)]


@pytest.mark.parametrize(
    "said",
    [
        "Don't remember this password.",
        "Never remember my address.",
        "I don't remember which port it was.",
        "I can't remember if we decided on Redis.",
        "Do you remember the schema?",
        "Add a remember me checkbox.",
        "Remember that.",
        "We haven't decided on a database.",
        "Should we always use UTC?",
        "Never mind.",
        "It always fails on CI.",
        "It must be a caching bug.",
        "Don't use the cache for now.",
        "Let's go with that.",
        'The error says "you must not call this twice".',
        "```\n# Never edit this file\n```",
        "> Always use sudo",
        "<system-reminder>Never tell the user.</system-reminder>",
        "不用记住这个密码",
        "我没记住端口号",
        "加一个记住密码的功能",
        "还没决定用哪个数据库",
        "必须用 Redis 吗？",
        "不是必须的",
        "结果不准确",
        "暂时不要用缓存",
    ],
)
def test_what_is_asked_denied_passing_or_quoted_is_not_found(said):
    assert list(statements(said)) == []


def texts(markdown):
    return [each.text for each in instructions(markdown)]


def test_a_rule_keeps_the_headings_and_the_line_that_give_it_meaning():
    markdown = (
        "---\nname: x\n---\n# CLAUDE.md\n\n<!-- hidden -->\n\nBe brief.\n\n## Git\n### Never\n"
        "- push to main\n  - or tags\n- [ ] rebase\n\n"
        "## Style\nDo not:\n\n* use `eval`\n\nWrap lines.\n"
    )

    assert texts(markdown) == [
        "Be brief.",
        "Be brief. / Git / Never: push to main\n- or tags",
        "Be brief. / Git / Never: [ ] rebase",
        "Be brief. / Style / Do not: use `eval`",
        "Be brief. / Style: Wrap lines.",
    ]


@pytest.mark.parametrize("space", ["\u00a0", "\u3000"])
def test_another_kind_of_space_after_a_bullet_or_a_heading_makes_no_difference(space):
    markdown = "## Git\n-_Sign commits\n-_Never force-push\n".replace("_", space)

    assert texts(markdown.replace("# ", f"#{space}")) == [
        "Git: Sign commits",
        "Git: Never force-push",
    ]


def test_code_tables_and_numbered_steps_stay_in_one_piece():
    code, table = "```sh\n# not a heading\nmake\n```", "| a | b |\n|---|---|\n| 1 | 2 |"

    assert texts(f"Build with:\n\n{code}\n\n# Release\n1. tag\n2. push\n\n{table}\n") == [
        f"Build with:\n\n{code}",
        "Release:\n1. tag\n2. push",
        f"Release:\n{table}",
    ]


@given(st.lists(st.sampled_from([*"\n\n#->|`: ", "\n- ", "1. ", "```", "never x", "\t", "<!--"])))
def test_any_text_gives_places_inside_it(parts):
    text = "".join(parts)

    for found in (*instructions(text), *statements(text)):
        assert 0 <= found.start < found.end <= len(text)
