"""Installing a model, embedding in the background, and searching by meaning."""

import sqlite3
import threading
from contextlib import closing, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aura.daemon.features.meaning import texts
from aura.daemon.features.meaning.model import Embed, copy_model
from aura.daemon.features.meaning.process import ModelProcess
from aura.schema import extras
from aura.schema.errors import Refused
from aura.schema.ledger import Forget, Record
from aura.schema.maps import CreateMap, NodeChange, SaveNote, UpdateMap
from aura.schema.memory import WriteMemory
from aura.schema.model import require_runtime
from aura.schema.search import Search
from aura.schema.taste import TasteAdd
from tests.features.meaning.models import embedded, install, real_model, tiny_model
from tests.logs import Claude


@pytest.fixture
def tiny(tmp_path):
    return tiny_model(tmp_path / "tiny")


def record(aura, *said, **fields):
    return [aura.agent.call(Record(text=text, **fields)).id for text in said]


def found(aura, query, **filters):
    return [hit.id for hit in aura.agent.call(Search(query=query, **filters)).hits]


def ledger_of(aura):
    return aura.ok("verify")["path"]


def vectors(aura):
    with closing(sqlite3.connect(f"file:{ledger_of(aura)}?mode=ro", uri=True)) as db:
        return [data for (data,) in db.execute("SELECT vectors FROM meaning_vectors ORDER BY seq")]


def test_a_model_finds_other_words_for_the_same_thing_until_it_is_removed(fresh, tiny):
    postgres, _ = record(fresh, "We chose Postgres", "The button is blue")
    assert found(fresh, "which database") == []
    assert fresh.ok("model", "status")["ready"] is False

    assert fresh.ok("model", "install", tiny, terminal=True)["ready"] is True
    (later,) = record(fresh, "It is sluggish")
    embedded(fresh)

    assert (found(fresh, "which database"), found(fresh, "slow")) == ([postgres], [later])
    assert found(fresh, "zebra crossing") == found(fresh, '"which database"') == []
    assert fresh.ok("verify")["events"] == 3
    assert fresh.ok("model", "remove", "--yes", terminal=True)["ready"] is False
    assert found(fresh, "which database") == vectors(fresh) == []
    assert found(fresh, "postgres") == [postgres]


def test_filters_standings_and_the_users_taste_hold_for_hits_by_meaning(fresh, tiny, tmp_path):
    log = Claude(cwd=str(fresh.workspace))
    log.prompt("Use Postgres")
    log.bash("psql", "postgres is up")
    fresh.ok("session", "import", log.save(tmp_path / "log.jsonl"))
    (note,) = record(fresh, "Postgres it is", session="other")
    write = partial(WriteMemory, layer="high", key="engine")
    old = fresh.person.call(write(text="Postgres 15")).id
    fresh.person.call(write(text="Postgres 16", replaces=old))
    fresh.person.call(TasteAdd(attitude="Ship small changes", scope="user"))
    install(fresh, tiny)

    def kinds(query="database", **filters):
        return [(h.kind, h.status) for h in fresh.agent.call(Search(query=query, **filters)).hits]

    assert kinds(kind="memory") == [("memory", "current"), ("memory", "superseded")]
    assert kinds(host="claude-code") == kinds(kind="prompt") == [("prompt", None)]
    assert found(fresh, "database", session="other") == [note]
    assert kinds(until="2001-01-01") == kinds(failed=True) == kinds(kind="tool") == []
    assert kinds("deploy") == [("taste", "current")]


def test_a_personal_note_gets_no_vector(fresh, tiny):
    fresh.ok("toolset", "enable", "maps", terminal=True)
    map = fresh.person.call(CreateMap(topic="Plans")).map
    fresh.agent.call(UpdateMap(map, nodes=[NodeChange(title="First")]))
    fresh.person.call(SaveNote("n1", "A tusker", map=map))

    install(fresh, tiny)

    assert vectors(fresh) == found(fresh, "walrus") == []


def test_forgetting_a_text_erases_its_vector_from_every_file(fresh, tiny):
    gone, kept = record(fresh, "tusker tusker tusker slow slow password ship", "A tusker")
    install(fresh, tiny)
    vector, _ = vectors(fresh)
    assert set(found(fresh, "walrus")) == {gone, kept}

    fresh.person.call(Forget(id=gone))
    embedded(fresh)

    assert found(fresh, "walrus") == [kept]
    assert any(vector) and not any(vectors(fresh)[0])
    files = fresh.home.ledgers.glob("*.db*")
    assert [path for path in files if vector in path.read_bytes()] == []


def test_work_goes_on_after_a_restart_and_starts_again_for_another_model(fresh, tiny, tmp_path):
    first, second = record(fresh, "Postgres", "Walrus")
    install(fresh, tiny)
    fresh.stop()
    (third,) = record(fresh, "Storage")
    assert first in found(fresh, "postgres")  # By words, whether or not the model has loaded.
    embedded(fresh)
    assert (set(found(fresh, "database")), len(vectors(fresh))) == ({first, third}, 3)

    install(fresh, tiny_model(tmp_path / "other", width=16, synonyms=["database walrus"]))

    assert found(fresh, "database") == [second]
    assert [len(each) for each in vectors(fresh)] == [16] * 3


def test_search_survives_the_death_of_the_model_whose_background_work_is_unhurried(fresh, tiny):
    (id,) = record(fresh, "Postgres")
    install(fresh, tiny)
    children = psutil.Process(fresh.status().pid).children()
    workers = [child for child in children if "meaning.worker" in " ".join(child.cmdline())]
    assert getattr(psutil, "IDLE_PRIORITY_CLASS", 19) in [each.nice() for each in workers]
    assert {each.environ()["ORT_DISABLE_TELEMETRY"] for each in workers} == {"1"}

    for each in workers:
        each.kill()

    assert found(fresh, "postgres") == [id]
    embedded(fresh)
    assert found(fresh, "database") == [id]


def test_an_idle_process_ends_and_the_next_request_starts_another(tiny, tmp_path):
    (folder := tmp_path / "installed").mkdir()
    copy_model(tiny, folder, "tiny")
    process, before = ModelProcess(folder), set(psutil.Process().children())
    first = process.ask(Embed(["walrus"])).result()
    started = set(psutil.Process().children()) - before

    process.stop_if_idle()

    assert process.ask(Embed(["tusker"])).result() == first
    assert started and not any(each.is_running() for each in started)
    process.stop().result()


def test_an_english_model_leaves_chinese_results_where_they_were(fresh, tiny):
    record(fresh, "We use Postgres, the database", "Storage", "数据库用 Postgres", "按钮是蓝色的")
    (chinese,) = record(fresh, "我们决定继续使用 postgres 作为主库")
    queries = ("数据库", "postgres 主库", "为什么用 postgres")
    before, place = [found(fresh, q) for q in queries], found(fresh, "postgres").index(chinese)

    assert install(fresh, tiny).reads_chinese is False

    assert [found(fresh, query) for query in queries] == before
    assert found(fresh, "postgres").index(chinese) <= place


def test_a_model_that_matches_translations_is_used_for_chinese(fresh, tmp_path):
    (id,) = record(fresh, "We chose Postgres")

    assert install(fresh, tiny_model(tmp_path / "both", chinese=True)).reads_chinese is True

    assert found(fresh, "数据库") == [id]


def test_a_model_that_does_not_run_is_refused_and_the_last_one_stays(fresh, tiny, tmp_path):
    (id,) = record(fresh, "Postgres")
    (tiny / "tokenizer.json").write_bytes(b"\xef\xbb\xbf" + (tiny / "tokenizer.json").read_bytes())
    install(fresh, tiny)
    folders = [tmp_path / "absent", tmp_path]
    for name in ("model.onnx", "tokenizer.json", "config_sentence_transformers.json"):
        folders.append(tiny_model(tmp_path / "broken" / name))
        (folders[-1] / name).write_text("nonsense", encoding="utf-8")

    errors = [fresh.refused("model", "install", each, terminal=True) for each in folders]

    assert {error["code"] for error in errors} == {"bad_model"}
    assert "installed: config_sentence_transformers.json: JSON" in errors[-1]["message"]
    assert found(fresh, "database") == [id]


@contextmanager
def hub(folder):
    """Serve one model as Hugging Face does. Yield its address and the paths that were asked for."""
    asked = []

    class Files(SimpleHTTPRequestHandler):
        def translate_path(self, path):
            asked.append(path)
            return super().translate_path(path.removeprefix("/acme/tiny/resolve/main"))

        def end_headers(self):
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", f'"{abs(hash(self.path))}"')
            super().end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=folder)) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}, asked
        finally:
            server.shutdown()


def test_a_download_needs_a_person_who_agrees(fresh, tiny):
    with hub(tiny) as (env, asked):
        run = partial(fresh.run, "model", "install", "--json", env=env)
        assert run("acme/tiny", "--yes").code == 1
        assert run("acme/tiny", terminal=True, typed="n\n").code == 1
        assert asked == []

        missing = run("acme/absent", "--yes", terminal=True)
        agreed = run("acme/tiny", terminal=True, typed="y\n")

    assert missing.json["error"]["code"] == "download_failed"
    assert (agreed.json["name"], agreed.json["ready"]) == ("acme/tiny", True)


def test_a_missing_runtime_gets_the_command_that_installs_it(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: name != "onnxruntime")

    with pytest.raises(Refused, match=r'pip install ".\[all,model\]"'):
        require_runtime()


@given(st.lists(st.sampled_from(["word ", "\n", "\n\n", "x" * 90, "长"]), max_size=400))
def test_passages_are_short_and_leave_out_nothing_but_the_end_of_a_very_long_text(pieces):
    text = "".join(pieces)
    cut = list(texts.passages(text))
    whole, kept = "".join(text.split()), "".join("".join(cut).split())

    assert all(len(each) <= texts.PASSAGE_CHARS for each in cut)
    assert kept == whole if len(text) < 5000 else whole.startswith(kept)


def test_the_real_model_finds_a_paraphrase(fresh):
    try:
        folder = real_model()
    except OSError as error:
        pytest.skip(str(error))
    said = ("Login failed because the session token had expired.", "Buttons get rounded corners.")
    login, _ = record(fresh, *said)

    assert install(fresh, folder).reads_chinese is False

    assert found(fresh, "why couldn't users sign in") == [login]
    assert found(fresh, "banana bread recipe") == []
