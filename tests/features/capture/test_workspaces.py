"""A workspace is its repository: what belongs to it follows it, and reaches no other."""

import json
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from aura.schema.archive import Log
from aura.schema.capture import ImportSession
from aura.schema.hosts import ConnectHost, Exclude, HostStarted, HostStatus
from aura.schema.ledger import Record
from aura.schema.terminals import SaveQuickCommand
from aura.schema.toolsets import ListToolsets, SwitchToolset
from tests.features.capture.transcripts import Transcript, follow, outputs


def git(folder, *arguments):
    options = ["user.name=Ada", "user.email=ada@example.com", "protocol.file.allow=always"]
    command = ["git", *(word for each in options for word in ("-c", each)), *map(str, arguments)]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def repository(folder, *options):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-b", "main", *options)
    git(folder, "commit", "--allow-empty", "-m", "First")
    return folder


def note(aura, folder, text="kept"):
    aura.agent.call(Record(text=text, workspace=str(folder)))


def texts(aura, folder):
    return [each.excerpt for each in aura.agent.call(Log(workspace=str(folder))).events]


def state(aura, folder):
    return aura.agent.call(HostStatus(workspace=str(folder)))


def is_connected(aura, folder):
    return any(host.scope for host in state(aura, folder).hosts)


def connect(aura, folder):
    logs = str(aura.user_home / ".claude")
    aura.person.call(ConnectHost(host="claude-code", folder=logs, workspace=str(folder)))


def exclude(aura, folder):
    aura.person.call(Exclude(workspace=str(folder)))


def captured(aura):
    """Return the tool outputs of every ledger."""
    aura.agent.call(HostStatus(look=True))
    folders = [each["folder"] for each in aura.ok("workspace", "list")["workspaces"]]
    return sorted(text for folder in folders for text in outputs(aura, workspace=folder))


def has_files(aura, folder):
    toolsets = aura.agent.call(ListToolsets(workspace=str(folder))).toolsets
    return next(each.enabled for each in toolsets if each.name == "files")


def rename(old, new):
    old.rename(new)


def leave_a_symlink(old, new):
    old.rename(new)
    old.symlink_to(new)


def move_across_disks(old, new):
    shutil.copytree(old, new)
    shutil.rmtree(old)


@pytest.mark.parametrize("move", [rename, leave_a_symlink, move_across_disks])
def test_everything_follows_a_move_and_nothing_is_written_in_the_folder(fresh, tmp_path, move):
    old, new = tmp_path / "shop", tmp_path / "store"
    old.mkdir()
    git(old, "init")  # It has no commit yet.
    files = sorted(path.relative_to(old) for path in old.rglob("*"))
    connect(fresh, old)
    fresh.person.call(SwitchToolset(name="files", enabled=True, workspace=str(old)))
    running = Transcript(fresh, old).ran("before")
    assert outputs(fresh, workspace=str(old)) == ["before"]

    move(old, new)

    assert is_connected(fresh, new) and has_files(fresh, new)
    running.ran("during")
    assert outputs(fresh, workspace=str(new)) == ["before", "during"]
    fresh.stop()
    Transcript(fresh, new).ran("after")
    assert outputs(fresh, workspace=str(new)) == ["before", "during", "after"]
    assert [each["folder"] for each in fresh.ok("workspace", "list")["workspaces"]] == [str(new)]
    assert sorted(path.relative_to(new) for path in new.rglob("*")) == files
    fresh.ok("workspace", "link", old, cwd=new, terminal=True)
    assert outputs(fresh, workspace=str(new)) == ["before", "during", "after"]


def test_a_plain_folder_keeps_its_ledger_through_a_rename_and_git_init(aura, tmp_path):
    note(aura, aura.workspace)
    renamed = aura.workspace.rename(tmp_path / "renamed")
    assert texts(aura, renamed) == ["kept"]
    assert texts(aura, repository(renamed)) == ["kept"]
    aura.workspace.mkdir()
    assert texts(aura, aura.workspace) == []


@pytest.mark.parametrize("removed", [".", ".git"])
def test_another_repository_at_the_same_path_gets_nothing(fresh, tmp_path, removed):
    shop = repository(tmp_path / "shop")
    connect(fresh, shop)
    fresh.person.call(SwitchToolset(name="files", enabled=True, workspace=str(shop)))
    Transcript(fresh, shop).ran("old")
    assert captured(fresh) == ["old"]
    shutil.rmtree(shop / removed)
    repository(shop)

    assert fresh.ok("verify", cwd=shop)["events"] == 0
    assert texts(fresh, shop) == []
    assert not is_connected(fresh, shop) and not has_files(fresh, shop)
    connect(fresh, shop)
    Transcript(fresh, shop).ran("new")
    fresh.ok("session", "import", "--yes", cwd=shop, terminal=True)
    fresh.ok("session", "import", fresh.user_home / ".claude", terminal=True)

    assert outputs(fresh, workspace=str(shop)) == ["new"]
    assert outputs(fresh, workspace=f"{shop}@former-1") == ["old"]
    assert fresh.ok("verify", "--workspace", f"{shop}@former-1")["events"] > 0


def test_two_repositories_that_trade_places_keep_their_own(aura, tmp_path):
    one, two = repository(tmp_path / "one"), repository(tmp_path / "two")
    note(aura, one, "first")
    note(aura, two, "second")
    exclude(aura, one)
    one.rename(tmp_path / "aside")
    two.rename(one)
    (tmp_path / "aside").rename(two)

    assert (texts(aura, one), texts(aura, two)) == (["second"], ["first"])
    assert (state(aura, one).excluded, state(aura, two).excluded) == (False, True)


def test_a_repository_moved_into_a_vacated_folder_gets_none_of_its_history(fresh, tmp_path):
    other, shop = repository(tmp_path / "other"), repository(tmp_path / "shop")
    note(fresh, shop)
    Transcript(fresh, shop).ran("old")
    assert texts(fresh, store := shop.rename(tmp_path / "store")) == ["kept"]

    for folder in (other.rename(shop), store):
        fresh.ok("session", "import", "--yes", cwd=folder, terminal=True)

    assert (texts(fresh, shop), outputs(fresh, workspace=str(store))) == ([], ["old"])


def test_quick_commands_follow_their_workspace(aura, tmp_path):
    def save(folder, name):
        request = SaveQuickCommand(name=name, command="make", workspace=str(folder))
        return [each.name for each in aura.person.call(request).commands]

    save(shop := repository(tmp_path / "shop"), "build")
    store = shop.rename(tmp_path / "store")

    assert save(repository(shop), "other") == ["other"]
    assert save(store, "test") == ["build", "test"]


@pytest.mark.parametrize("seed", range(4))
def test_any_sequence_of_moves_leaves_each_repository_its_own(aura, tmp_path, seed):
    chance, held = random.Random(seed), {}
    folders = [tmp_path / name for name in "abcd"]
    for step in range(40):
        folder, other = chance.sample(folders, 2)
        if folder not in held:
            held[repository(folder)] = f"note {step}", step % 2 == 0
            note(aura, folder, f"note {step}")
            aura.person.call(Exclude(excluded=step % 2 == 0, workspace=str(folder)))
        elif other not in held:
            chance.choice([rename, move_across_disks])(folder, other)
            held[other] = held.pop(folder)
        elif chance.random() < 0.6:
            shutil.rmtree(folder)
            del held[folder]
        for seen in chance.sample(sorted(held), chance.randint(0, len(held))):
            text, is_excluded = held[seen]
            assert (texts(aura, seen), state(aura, seen).excluded) == ([text], is_excluded)


def test_a_clone_or_a_copy_beside_the_first_has_its_own_ledger(aura, tmp_path):
    shop = repository(tmp_path / "shop")
    note(aura, shop)
    git(tmp_path, "clone", shop, "clone")
    shutil.copytree(shop, tmp_path / "copy")
    assert texts(aura, tmp_path / "clone") == texts(aura, tmp_path / "copy") == []

    shop.rename(tmp_path / "renamed")

    assert texts(aura, tmp_path / "copy") == []
    assert texts(aura, tmp_path / "renamed") == ["kept"]


def test_a_fresh_clone_is_told_how_to_get_the_ledger(fresh, tmp_path):
    remote, shop = repository(tmp_path / "remote"), tmp_path / "shop"
    git(tmp_path, "clone", remote, shop)
    connect(fresh, shop)
    note(fresh, shop)
    shutil.rmtree(shop)
    git(tmp_path, "clone", remote, shop)

    start = HostStarted(host="claude-code", session="s", if_connected=True, workspace=str(shop))
    handover = fresh.agent.call(start)
    assert not handover.context and "aura workspace link" in handover.notice
    assert "aura workspace link" in fresh.run("doctor", cwd=shop).out
    linked = fresh.run("workspace", "link", ".", cwd=shop, terminal=True)
    assert f"the ledger of {shop}@former-1." in linked.out

    assert texts(fresh, shop) == ["kept"] and is_connected(fresh, shop)
    assert state(fresh, shop).doubt == ""


def test_an_exclusion_outlasts_a_fresh_clone_but_spares_a_stranger(aura, tmp_path):
    remote, shop = repository(tmp_path / "remote"), tmp_path / "shop"
    git(tmp_path, "clone", remote, shop)
    exclude(aura, shop)
    shutil.rmtree(shop)
    git(tmp_path, "clone", remote, shop)
    assert state(aura, shop).excluded
    shutil.rmtree(shop)
    assert not state(aura, repository(shop)).excluded


def sibling(base):
    return repository(base / "main")


def bare(base):
    (main := base / "main").mkdir()
    git(main, "clone", "--bare", repository(base / "remote"), ".bare")
    (main / ".git").write_text("gitdir: ./.bare\n", encoding="utf-8")
    return main


def submodule(base):
    git(repository(base / "outer"), "submodule", "add", repository(base / "remote"), "main")
    return base / "outer" / "main"


def separate(base):
    return repository(base / "main", "--separate-git-dir", base / "store.git")


LAYOUTS = [sibling, bare, submodule, separate]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("is_main_first", [True, False])
def test_worktrees_share_the_main_folders_ledger(aura, tmp_path, layout, is_main_first):
    main, tree = layout(tmp_path), tmp_path / "tree"
    git(main, "worktree", "add", tree)
    for folder in (main, tree) if is_main_first else (tree, main):
        note(aura, folder)

    assert texts(aura, tree) == texts(aura, main) == ["kept", "kept"]
    assert texts(aura, main.parent) == []


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_removed_worktree_stays_excluded_across_a_restart(fresh, tmp_path, layout):
    main, tree = layout(tmp_path), tmp_path / "tree"
    follow(fresh, everywhere=True)
    exclude(fresh, main)
    git(main, "worktree", "add", tree)
    log = Transcript(fresh, tree).ran("private")
    assert captured(fresh) == []
    fresh.stop()
    log.ran("later")
    git(main, "worktree", "remove", tree)
    Transcript(fresh).ran("public")

    assert captured(fresh) == ["public"]


def test_a_worktree_that_came_and_went_unseen_stays_out(fresh, tmp_path):
    main, tree = repository(tmp_path / "main"), tmp_path / "tree"
    follow(fresh, everywhere=True)
    exclude(fresh, main)
    note(fresh, scratch := repository(tmp_path / "scratch"))
    fresh.stop()
    git(main, "worktree", "add", "--detach", tree)
    Transcript(fresh, tree).ran("private")
    Transcript(fresh, scratch).ran("public")
    git(main, "worktree", "remove", tree)
    shutil.rmtree(scratch)

    assert captured(fresh) == ["public"]


def test_git_init_above_a_workspace_says_where_its_ledger_is(aura):
    (inner := aura.workspace / "src").mkdir()
    note(aura, inner)
    repository(aura.workspace)

    assert f'aura workspace link "{inner}"' in state(aura, aura.workspace).doubt
    aura.ok("workspace", "link", inner, terminal=True)
    assert texts(aura, inner) == ["kept"]


def test_history_includes_a_worktree_that_was_removed_before_aura_saw_it(fresh, tmp_path):
    main = repository(fresh.workspace)
    git(main, "worktree", "add", tmp_path / "tree", "-b", "new-checkout")
    for folder, branch in (("tree", "new-checkout"), ("gone", "main"), ("lost", "other")):
        log = Transcript(fresh, tmp_path / folder)
        log.write(log.line("user", gitBranch=branch, message={"role": "user", "content": "Go"}))
        log.ran(folder)
    git(main, "worktree", "remove", tmp_path / "tree")

    fresh.ok("session", "import", "--yes", terminal=True)

    assert captured(fresh) == ["tree"]


@pytest.mark.parametrize("is_repository", [True, False])
def test_an_exclusion_follows_a_rename_into_every_subfolder(fresh, tmp_path, is_repository):
    clients = tmp_path / "clients"
    repository(clients / "bank")
    if is_repository:
        repository(clients)
    follow(fresh, everywhere=True)
    exclude(fresh, clients)
    early = Transcript(fresh, clients / "bank").ran("early")
    renamed = clients.rename(tmp_path / "customers")

    Transcript(fresh, renamed / "bank").ran("private")
    assert captured(fresh) == []
    early.ran("late")
    Transcript(fresh, repository(clients)).ran("stranger")
    assert captured(fresh) == ["stranger"]


def wander(aura, secret):
    log = Transcript(aura).ran("before")
    log.cwd = str(secret)
    log.ran("private")
    log.cwd = str(aura.workspace)
    read = {"type": "tool_use", "id": "r", "name": "Read", "input": {"file_path": f"{secret}/a"}}
    log.write(log.line("assistant", message={"id": "r", "role": "assistant", "content": [read]}))
    log.write(log.result("r", "private file") + log.line("ai-title", aiTitle="Private matters"))
    return log.ran("return")


def test_a_conversation_that_enters_an_excluded_folder_is_not_captured_there(fresh, tmp_path):
    follow(fresh, everywhere=True)
    exclude(fresh, repository(tmp_path / "secret"))
    wander(fresh, (tmp_path / "secret").rename(tmp_path / "renamed"))

    assert captured(fresh) == ["before", "return"]
    assert fresh.ok("search", "private")["hits"] == []


def test_a_command_or_a_pattern_that_reaches_an_excluded_folder_is_left_out(fresh, tmp_path):
    follow(fresh, everywhere=True)
    exclude(fresh, secret := repository(tmp_path / "secret"))
    exclude(fresh, spaced := repository(fresh.user_home / "my clients"))
    (fresh.workspace / "alias").symlink_to(secret)
    private = [
        f"cd {secret} && cat f.txt",
        f"git -C {secret} diff",
        f"git --git-dir={secret}/.git log",
        "cat ../secret/f.txt",
        "cd ..; ls secret",
        "bash -lc 'cd .. && cat secret/f.txt'",
        "cat alias/f.txt",
        "ls alias",
        f"python -c \"open('{secret}/f.txt')\"",
        f'cat "{spaced}/f.txt"',
        r"cat ~/my\ clients/f.txt",
        'cd "$HOME/my clients"',
    ]
    public = ["cat ../secrets/f.txt", "cd .. && ls", "grep -r secret .", "echo ~nobody \0"]
    calls = [{"command": command} for command in private + public]
    calls += [{"pattern": f"{secret}/**/*.py"}, {"command": "ls secret", "workdir": ".."}]
    log = Transcript(fresh)
    for number, arguments in enumerate(calls):
        log.write(log.call(f"c{number}", arguments) + log.result(f"c{number}", str(number)))

    kept = [calls[int(number)] for number in captured(fresh)]

    assert kept == [{"command": command} for command in public]


def test_a_removed_worktree_far_from_its_excluded_repository_stays_out(fresh, tmp_path):
    follow(fresh, everywhere=True)
    exclude(fresh, main := repository(tmp_path / "code" / "main"))
    (far := tmp_path / "elsewhere").mkdir()
    fresh.stop()
    git(main, "worktree", "add", far / "z", "-b", "featz")
    for folder, branch in (("z", "featz"), ("y", "unrelated")):
        log = Transcript(fresh, far / folder)
        log.write(log.line("user", gitBranch=branch, message={"role": "user", "content": "Go"}))
        log.ran(folder)
    git(main, "worktree", "remove", far / "z")

    assert captured(fresh) == ["y"]


def test_a_codex_turn_in_an_excluded_folder_is_left_out(fresh, tmp_path):
    exclude(fresh, secret := repository(tmp_path / "secret"))
    records = [("session_meta", {"id": "0" * 32, "cwd": str(fresh.workspace)})]
    for folder, text in ((fresh.workspace, "public"), (secret, "private")):
        said = {"role": "assistant", "content": [{"type": "output_text", "text": text}]}
        records += [("turn_context", {"cwd": str(folder)})]
        records += [("response_item", {"type": "message", **said})]
    lines = [{"timestamp": "2026-01-01T00:00:00Z", "type": t, "payload": p} for t, p in records]
    log = tmp_path / "rollout-1.jsonl"
    log.write_text("".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8")

    fresh.person.call(ImportSession(path=str(log)))

    assert {"public", "private"} & {*texts(fresh, fresh.workspace)} == {"public"}


def test_importing_a_folder_of_logs_leaves_out_what_is_excluded(fresh, tmp_path):
    secret = repository(tmp_path / "secret")
    own = Transcript(fresh, secret).ran("private")
    wander(fresh, secret)
    exclude(fresh, secret)

    ran = fresh.run("session", "import", fresh.user_home / ".claude", terminal=True)

    assert ran.code == 0 and "Skipped 1 log of excluded" in ran.out
    assert fresh.run("session", "import", own.path, terminal=True).code == 1
    assert captured(fresh) == ["before", "return"]


def test_a_home_folder_under_git_is_not_one_project(fresh):
    project, taxes = repository(fresh.user_home) / "proj", fresh.user_home / "taxes"
    (project / "src").mkdir(parents=True)
    (taxes / "2026").mkdir(parents=True)
    connect(fresh, project)
    note(fresh, taxes)
    Transcript(fresh, project / "src").ran("deeper")
    Transcript(fresh, project).ran("code")
    Transcript(fresh, taxes).ran("income")

    assert captured(fresh) == ["code", "deeper"]
    assert texts(fresh, taxes / "2026") == []
    assert "deeper" in texts(fresh, project.rename(fresh.user_home / "renamed") / "src")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_home_that_filed_workspaces_by_path_keeps_them(fresh, tmp_path, layout):
    main, tree, secret = layout(tmp_path), tmp_path / "tree", repository(tmp_path / "secret")
    git(main, "worktree", "add", tree)
    connect(fresh, main)
    note(fresh, main)
    exclude(fresh, secret)
    fresh.stop()
    # Such a home has no registry. It filed a worktree under its Git folder unless that was `.git`.
    (fresh.home.root / "places.json").unlink()
    pointer = (tree / ".git").read_text(encoding="utf-8").removeprefix("gitdir:").strip()
    common = Path(pointer).parents[1]
    for file in (fresh.home.links, fresh.home.root / "hosts.json") if layout != sibling else ():
        text = file.read_text(encoding="utf-8")
        file.write_text(text.replace(json.dumps(str(main)), json.dumps(str(common))), "utf-8")

    assert texts(fresh, main) == texts(fresh, tree) == ["kept"]
    assert is_connected(fresh, main)
    assert state(fresh, secret.rename(tmp_path / "renamed")).excluded


def test_such_a_home_follows_a_move_that_came_before_the_upgrade(fresh, tmp_path):
    connect(fresh, shop := repository(tmp_path / "shop"))
    note(fresh, shop)
    fresh.stop()
    (fresh.home.root / "places.json").unlink()

    moved = shop.rename(tmp_path / "store")

    assert texts(fresh, moved) == ["kept"] and is_connected(fresh, moved)
