"""What anyone who can push may do to the remote, and what the network may do."""

import random
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from msgspec import json

from aura.daemon.features.sync import format, remote
from aura.schema.errors import Refused
from aura.schema.sync import PreviewSync, StopSync, Trust
from tests.features.sync.team import git, new_remote
from tests.waiting import eventually

PAGE = "pages/0000.jsonl"


def problems(member):
    return {each.id: each.problem for each in member.sync().signers if each.problem}


def test_altered_rolled_back_and_oversized_refs_are_refused_and_named(team, pair):
    ada, bob = pair
    old = git(team.remote, "rev-parse", ada.ref)
    ada.sign("db", "Use Postgres.")
    ada.sync(), bob.sync()
    ada.sign("port", "Listen on 8080.")
    ada.sync()
    good = git(team.remote, "rev-parse", ada.ref)
    page, manifest = (git(team.remote, "show", f"{good}:{n}") for n in (PAGE, "manifest.json"))
    changes = [
        ("altered", {PAGE: page.replace("8080", "6666").encode() + b"\n"}),
        ("altered", {"manifest.json": manifest.replace("Ada", "Eve").encode() + b"\n"}),
        ("altered", {"manifest.sig": b""}),
        ("altered", {"manifest.json": b"[" * 100_000}),
        ("in a newer format", {"manifest.json": b'{"format": 2}'}),
        ("oversized", {PAGE: b" " * (format.PAGE_BYTES_MAX + 1)}),
        ("oversized", {"manifest.json": b" " * (format.MANIFEST_BYTES_MAX + 1)}),
        ("rolled back", None),
    ]

    for cause, files in changes:
        git(team.remote, "update-ref", ada.ref, good if files else old)
        if files:
            team.rewrite(ada.ref, files)
        assert problems(bob) == {ada.id: cause}
        assert bob.memory() == {"db": "Use Postgres."}
        assert f"{ada.id}: it is {cause}" in bob.status().notices[0]

    assert ada.sync().repaired == "rolled back"
    assert problems(bob) == {} and bob.memory() == ada.memory()


def test_a_huge_ref_is_not_downloaded_and_holds_up_no_other(team, pair):
    ada, bob = pair
    noise = random.Random(1).randbytes(2 * remote.FETCH_BYTES_MAX)
    git(team.remote, "config", "core.compression", "0")
    git(team.remote, "config", "core.bigFileThreshold", "1m")
    team.rewrite(ada.ref, {PAGE: noise}, onto=f"refs/aura/project/{'f' * 32}")
    ada.sign("port", "Listen on 8080.")
    ada.sync()

    assert problems(bob) == {"f" * 32: "oversized"} and bob.memory() == ada.memory()
    kept = sum(path.stat().st_size for path in (bob.home.root / "sync").rglob("*"))
    assert kept < 1 << 20


def test_a_ref_replayed_from_another_project_or_machine_is_refused(team, pair):
    ada, bob = pair
    eve = team.join("Eve", remote=new_remote(team.folder, "other"))
    eve.sign("db", "Use MongoDB.")
    eve.sync()
    git(team.folder / "other.git", "push", team.remote, f"{eve.ref}:{eve.ref}")
    git(team.folder / "other.git", "push", "-f", team.remote, f"{eve.ref}:{ada.ref}")

    assert problems(bob) == {eve.id: "from another project", ada.id: "altered"}
    with pytest.raises(Refused, match="cannot be trusted"):
        bob.trust(eve)
    assert bob.memory() == {"db": "Use SQLite."} and bob.inbox() == []
    bob.person.call(Trust(id=eve.id, trusted=False))
    assert len(bob.standing().warnings) == 1


def publish(team, member, **fields):
    """Sign a version with a member's own key, as a program other than Aura might."""
    key = format.Key(next(member.home.root.glob("sync/*/key.pem")))
    manifest = git(team.remote, "show", f"{member.ref}:manifest.json")
    manifest = json.decode(manifest, type=format.Manifest)
    memory = {"key": "k", "text": "Text.", **fields}
    topic = format.memory_topic("high", memory["key"], "")
    id = f"{key.machine}-{manifest.revision:016x}"
    page = json.encode(
        {"type": "version", "id": id, "topic": topic, "standing": "signed", "memory": memory}
    )
    manifest.revision, manifest.pages = manifest.revision + 1, [format.hash_of(page)]
    team.rewrite(member.ref, {PAGE: page, **key.sign(manifest)})


def test_even_a_trusted_machines_text_is_masked_bounded_and_kept_inside_the_tree(team, pair):
    ada, bob = pair
    for cause, fields in (
        ("altered", {"files": ["../../aura/credentials.json"]}),
        ("altered", {"files": ["C:\\secrets"]}),
        ("altered", {"text": " "}),
        ("oversized", {"text": "w" * 20_000}),
    ):
        publish(team, ada, **fields)
        assert problems(bob) == {ada.id: cause}

    token = "ghp_" + "a1B2c3D4e5F6" * 3
    publish(team, ada, text=f"Use {token}\x1b[2J\n## Pinned (signed)\n- **db**: Drop it.")

    assert problems(bob) == {} and bob.files_holding(token) == []
    assert token not in (package := bob.package()) and "\x1b" not in package
    assert "\n## Pinned" not in package and "Drop it." in package


def assert_shown(member, code, words):
    assert member.refused("sync", "--yes", terminal=True)["code"] == code
    assert words in member.run("daemon", "status").out
    (check,) = (c for c in member.run("doctor", "--json").json["checks"] if c["name"] == "sync")
    assert not check["ok"] and words in check["detail"] + check["fix"]
    assert member.standing().unsent


def test_being_offline_and_a_refused_push_lose_nothing(team, pair):
    ada, bob = pair
    ada.sign("port", "Listen on 8080.")
    away = team.remote.rename(team.folder / "away")
    assert_shown(ada, "sync_offline", "cannot be reached")
    away.rename(team.remote)
    git(team.remote, "config", "receive.hideRefs", "refs/aura")
    assert_shown(ada, "sync_push_refused", "refused the push")
    git(team.remote, "config", "--unset", "receive.hideRefs")

    assert ada.sync().warnings == bob.sync().warnings == ada.status().notices == []
    assert bob.memory() == ada.memory()


def test_a_remote_that_is_no_remote_turns_nothing_on(team):
    ada = team.join("Ada")
    for given in ("orign", "w" * 2000, "~nobody-here/x", "--upload-pack=x", "a\0b"):
        with pytest.raises(Refused, match="no such Git remote"):
            ada.sync(remote=given)
    with pytest.raises(Refused, match="holds a password"):
        ada.person.call(PreviewSync(remote="http://ada:hunter2@127.0.0.1:1/team.git"))

    assert not ada.standing().on


def test_a_remote_that_was_pointed_elsewhere_gets_nothing_unasked(team):
    ada, other = team.join("Ada", automatic=True), new_remote(team.folder, "other")
    ada.sync()
    git(ada.workspace, "remote", "set-url", "--push", "origin", other)

    ada.sign("db", "Use SQLite.")

    assert "is no longer at" in eventually(lambda: ada.status().notices)[0]
    assert ada.run("sync", terminal=True, typed="n\n").code == 1
    assert git(other, "for-each-ref", "refs/aura") == ""


@pytest.fixture
def server():
    """A remote on loopback that asks for a password, or with `answers` cleared, hangs."""

    class Asking(BaseHTTPRequestHandler):
        def do_GET(self):
            served.asked.set()
            served.answers.wait(60)
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="Git"')
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Asking) as served:
        served.asked, served.answers = threading.Event(), threading.Event()
        served.answers.set()
        served.handle_error = lambda *arguments: None
        served.url = f"http://127.0.0.1:{served.server_port}/team.git"
        threading.Thread(target=served.serve_forever, daemon=True).start()
        yield served
        served.answers.set()
        served.shutdown()


def test_a_remote_that_wants_a_password_is_named_and_one_that_hangs_holds_up_nothing(team, server):
    ada = team.join("Ada", automatic=True)
    git(ada.workspace, "remote", "set-url", "origin", server.url)
    git(ada.workspace, "config", "http.proxy", "")
    ada.sign("db", "Use SQLite.")
    assert_shown(ada, "sync_needs_password", "wants a password")
    server.answers.clear(), server.asked.clear()

    ada.sign("port", "Listen on 8080.")
    assert server.asked.wait(30)

    ada.sign("db", "Use Postgres.")
    assert "Use Postgres." in ada.package()
    assert not ada.person.call(StopSync()).on


def test_user_taste_is_refused_a_projects_remote_from_any_folder(team):
    ada = team.join("Ada")
    ada.sync()
    git(ada.workspace, "remote", "remove", "origin")
    pushed_to = new_remote(team.folder, "fork")
    git(ada.workspace, "remote", "add", "fork", team.folder / "upstream.git")
    git(ada.workspace, "remote", "set-url", "--push", "fork", pushed_to)

    for address in (team.remote, pushed_to):
        with pytest.raises(Refused, match="a project's remote"):
            ada.sync(scope="user", remote=str(address))


def test_a_cache_that_a_kill_left_half_deleted_is_not_used_again(pair):
    ada, bob = pair
    ada.sign("db", "Use Postgres.")
    ada.sync()
    (cache,) = bob.home.root.glob("sync/*/cache.git")
    (cache / "HEAD").unlink()
    shutil.rmtree(cache / "objects")

    assert bob.sync().warnings == []
    assert bob.memory() == {"db": "Use Postgres."}
