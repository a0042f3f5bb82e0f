import pytest

from aura.daemon.hosts.discovery import logs_under
from tests.features.capture.transcripts import Transcript, follow, outputs
from tests.waiting import eventually


@pytest.mark.parametrize("level", ["project", "projects"])
def test_a_symlinked_folder_is_captured_from_the_connection_on(fresh, tmp_path, level):
    log = Transcript(fresh).ran("before")
    folder = next(each for each in log.path.parents if each.name == level)
    folder.symlink_to(folder.rename(tmp_path / "other disk"))
    follow(fresh)

    log.ran("after")
    Transcript(fresh).ran("another")

    eventually(lambda: len(outputs(fresh)) >= 2)
    assert sorted(outputs(fresh)) == ["after", "another"]


def test_a_linked_log_that_was_unseen_at_connecting_keeps_its_past_out(fresh, tmp_path):
    log = Transcript(fresh).ran("before")
    moved = log.path.parent.rename(tmp_path / "other disk")
    follow(fresh)
    log.path.parent.symlink_to(moved)

    log.ran("after")

    assert eventually(lambda: outputs(fresh)) == ["after"]


def test_links_that_lead_back_or_nowhere_list_no_log_twice(tmp_path):
    root, outside = tmp_path / "projects", tmp_path / "outside"
    for folder in (root / "real", outside):
        folder.mkdir(parents=True)
        (folder / "log.jsonl").touch()
        (folder / "up").symlink_to(tmp_path)
        (folder / "round").symlink_to(folder)
    for name, target in {"a": "real", "b": outside, "c": outside, "d": "gone", "e": "e"}.items():
        (root / name).symlink_to(target)

    assert list(logs_under(root)) == [root / "b" / "log.jsonl", root / "real" / "log.jsonl"]
