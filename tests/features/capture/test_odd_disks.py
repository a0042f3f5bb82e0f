"""A workspace keeps its ledger on file systems whose inodes and times cannot be relied on."""

import os
import shutil

import pytest
from msgspec.structs import replace

from aura.daemon.core import workspace_identity
from aura.daemon.core.workspace_identity import Mark, Node, place_at
from aura.daemon.core.workspace_registry import KnownWorkspace, WorkspaceRegistry
from aura.schema.home import Home
from tests.features.capture.test_workspaces import repository


def knowing(folder, mark):
    (home := Home(folder.parent / "home")).create()
    registry = WorkspaceRegistry(home)
    registry.save({folder: KnownWorkspace(mark, 0)})
    return registry


@pytest.mark.parametrize("reported", ["st_mtime_ns", "st_ctime_ns"][: 1 if os.name == "nt" else 2])
def test_a_last_change_is_not_taken_for_the_time_of_creation(tmp_path, monkeypatch, reported):
    monkeypatch.setattr(
        workspace_identity, "_reported_birth_ns", lambda _, status: getattr(status, reported)
    )
    (shop := tmp_path / "shop").mkdir()
    os.utime(shop, (1, 1))
    registry = knowing(shop, plain := place_at(shop).mark)

    (shop / "README").touch()
    assert place_at(shop).mark.fingerprints() == plain.fingerprints()
    assert not registry.is_taken_over(shop)
    assert not registry.is_taken_over(repository(shop))

    registry = knowing(shop, place_at(shop).mark)
    (shop / ".git" / "ORIG_HEAD").touch()
    assert not registry.is_taken_over(shop)
    shutil.rmtree(shop)
    assert registry.is_taken_over(repository(shop))


@pytest.mark.parametrize(
    ("then", "stays"),
    [
        ({"inode": "7"}, True),  # A share, before it was mounted again.
        ({"inode": "7", "born_ns": 0}, True),
        ({"inode": "7", "born_ns": 7}, False),
    ],
)
def test_a_plain_folder_stays_the_same_when_a_mount_changes_its_inode(tmp_path, then, stays):
    (shop := tmp_path / "shop").mkdir()
    if not (node := place_at(shop).mark.folder).born_ns:
        pytest.skip("This file system keeps no times of creation")

    assert knowing(shop, Mark(replace(node, **then))).is_taken_over(shop) != stays


@pytest.mark.parametrize(("born_ns", "stays"), [(100, True), (300, False)])
def test_a_folder_with_an_old_inode_is_new_unless_it_came_with_an_image(
    tmp_path, monkeypatch, born_ns, stays
):
    def reported(path, status):
        return 200 if os.path.ismount(path) else 400

    monkeypatch.setattr(workspace_identity, "_reported_birth_ns", reported)
    (shop := tmp_path / "shop").mkdir()
    before = Mark(replace(place_at(shop).mark.folder, born_ns=born_ns))

    assert knowing(shop, before).is_taken_over(shop) != stays


def test_a_repository_that_reuses_a_plain_folders_inode_is_another():
    assert not Mark(Node("1", 5)).may_stay(Mark(Node("1", 9), Node("2", 9), 9))


def test_a_folder_made_in_the_same_tick_does_not_take_its_twins_place(tmp_path, monkeypatch):
    monkeypatch.setattr(workspace_identity, "_reported_birth_ns", lambda *_: 7)
    (shop := tmp_path / "shop").mkdir()
    registry = knowing(shop, place_at(shop).mark)
    shop.rename(tmp_path / "store")
    shop.mkdir()

    assert registry.is_taken_over(shop)
    assert registry.filed_under(tmp_path / "store") == shop
