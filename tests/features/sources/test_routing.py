import pytest
from hypothesis import given
from hypothesis import strategies as st

from aura.daemon.features.sources.registry import load_registry
from aura.schema.errors import Refused
from tests.driver import shared

OWN = """
[Acme]
aliases = ["Acme DB", "顶点", "c++"]
sources = [{ url = "https://docs.acme.example/", covers = ["limits"] }]

[python]
aliases = ["cpython"]

[bing]
replace = true
"""


@pytest.fixture
def own(tmp_path):
    return tmp_path / "sources.toml"


@pytest.mark.parametrize(
    ("question", "entities"),
    [
        ("Can I trust the plumbing of this reactivity?", []),
        ("What is good about a pythonic gopher's node_modules?", []),
        ("How does RUST's ownership work?", ["rust"]),
        ("Vue reactivity", ["vue"]),
        ("Connect Node.js to PostgreSQL in Docker", ["node", "postgres", "docker"]),
        ("python3.12 or vue3 on k8s", ["python", "vue", "kubernetes"]),
        ("如何用Python连接Ｒｅｄｉｓ？", ["python", "redis"]),
        ("深度求索和必应的价格", ["deepseek", "bing"]),
        ("请务必应用这个补丁", []),
        ("Go语言的模块", ["go"]),
        ("how to install go", ["go"]),
        ("Can I use Go to call Redis?", ["go", "redis"]),
        ("Where do I go to drain a Kubernetes node?", ["kubernetes"]),
        ("Go back a page, and let’s go", []),
        ("Why does the build go red when tests go over time?", []),
        ("Where should these files go?", []),
        ("Can cached rows in Postgres go stale?", ["postgres"]),
        ("Remove a node from a linked list in Python", ["python"]),
        ("Why is each AST node visited twice?", []),
        ("What is a Node in Kubernetes?", ["kubernetes"]),
        ("How do I clone a DOM Node?", []),
        ("Node is NotReady in k8s", ["kubernetes"]),
        ("Why can't node1 reach Redis?", ["redis"]),
        ("Error handling in go", ["go"]),
        ("What changed for loops in go1.22?", ["go"]),
        ("Does the go compiler inline closures?", ["go"]),
        ("node fs.readFile encoding", ["node"]),
        ("Connect to Redis from node", ["redis", "node"]),
        ("My node app leaks memory", ["node"]),
        ("Rust vs. go", ["rust", "go"]),
        ("怎么用node读取文件", ["node"]),
        ("How should nginx react to a signal?", ["nginx"]),
    ],
)
def test_questions_route_on_whole_words(own, question, entities):
    assert load_registry(own).route(question) == entities


@given(st.data(), st.text("bdfhjkmqwxz", min_size=1, max_size=3))
def test_an_alias_routes_alone_and_never_from_inside_a_word(own, data, letters):
    registry = load_registry(own)
    id = data.draw(st.sampled_from(sorted(registry.entities)))
    words = [
        alias for alias in registry.entities[id].aliases if alias.isascii() and alias.isalpha()
    ]
    alias = data.draw(st.sampled_from(words))

    assert registry.route(f"({alias.upper()})?") == [id]
    assert registry.route(f"{letters}{alias} {alias}{letters}q") == []


def test_the_registry_holds_every_source_of_the_reference(own):
    rows = shared("reference/sources.tsv").read_text(encoding="utf-8").splitlines()[1:]

    held = {
        "\t".join([id, ",".join(entity.aliases), source.url, ",".join(source.covers)])
        for id, entity in load_registry(own).entities.items()
        for source in entity.sources
    }

    assert held >= set(rows)


@pytest.mark.parametrize("saved", [OWN, "\ufeff" + OWN.replace("\n", "\r\n\r\n")])
def test_a_user_adds_extends_and_removes_entities(own, saved):
    built_in = load_registry(own)
    own.write_bytes(saved.encode())

    registry = load_registry(own)

    assert registry.route("acme-db, CPython or Bing?") == ["acme", "python"]
    assert registry.route("C++17") == registry.route("顶点的限制") == ["acme"]
    assert registry.entities["python"].sources == built_in.entities["python"].sources
    assert registry.version != built_in.version


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[a", "end of document"),
        ("[a]\nalias = []", "unknown field `alias`"),
        ("[a]\naliases = ['b']", "neither sources nor indexes"),
        ("[a]\nindexes = ['file:///docs']", "not an http or https URL"),
        ("[python]\naliases = [' ']", "blank name"),
    ],
)
def test_a_faulty_registry_is_refused_with_its_cause(own, text, cause):
    own.write_text(text, encoding="utf-8")

    with pytest.raises(Refused, match=cause):
        load_registry(own)
