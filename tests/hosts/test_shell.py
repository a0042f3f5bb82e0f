import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aura.daemon.hosts.shell import UNKNOWN, effects_of


@pytest.mark.parametrize(
    ("script", "changed"),
    [
        ("cd lib && sed -i 's|a|b|' x.py", "lib/x.py"),
        ("sed -i '' -e s/a/b/ a b; sed -n 1p c", "a b"),
        ("cd lib && make 2>&1 >/tmp/log | tee -a out", "/tmp/log lib/out"),
        ("(cd a; touch x); touch y; cd b & touch z", "a/x y z"),
        ("cat <<'E' > a && rm b\nrm c > d\nE", "a b"),
        ("echo 'rm a > b' # > c\ngit commit -m \"touch d\"", ""),
        ('D=src; for f in a "b"; do rm -f "$D/${f}.py" $OTHER/c; done', "src/a.py src/b.py"),
        ("cp a b", "b b/a"),
        ("cp a.py b.py; cp c d/; cp e f g; cp h .", "b.py d/c g/e g/f h"),
        ("make >/dev/null 2>/dev/stderr | tee /dev/tty a; dd of=/dev/null", "a"),
        ("chmod +x a; chmod -R 755 b; chmod u+r,go-w c; chmod -x d", "a b c d"),
        (
            "git checkout main; git checkout -b a.b v1.2; git checkout x -- c; git checkout d.go",
            "c d.go",
        ),
        ("rm *.pyc a; gofmt -w . b/; go fmt ./...", "a"),
        ("git -C lib mv a b", "lib/b lib/a lib/b/a"),
        ("pushd a; pushd b; popd; touch x; cd /y; cd -; touch z", "a/x a/z"),
        ('cd "$(mktemp -d)"; touch a /b', "/b"),
        ("sudo -E bash -lc 'cd a && gofmt -w x.go; gofmt -l y.go'", "a/x.go"),
        ("uv run ruff format a; ruff format --check b; git restore --staged c", "a"),
        ("cd a && apply_patch <<'E'\n*** Begin Patch\n*** Update File: x\n*** End Patch\nE", "a/x"),
        ("f() { rm a; }; cat < b", ""),
    ],
)
def test_a_script_changes_the_files_that_a_shell_would(script, changed):
    assert effects_of(script).changed == list(map(os.path.normpath, changed.split()))


def test_a_script_ends_in_the_folder_of_its_own_shell():
    assert effects_of("cd a && (cd b) && x=$(cd c) && cd ../d").folder == "d"
    assert effects_of("cd $SOMEWHERE").folder == UNKNOWN


def test_deep_nesting_and_loops_end():
    assert effects_of("true && " * 3000 + "rm a").changed == ["a"]
    assert effects_of("for a in 1 2 3 4; do " * 30 + "A=$A$A;" + " done;" * 30).folder == UNKNOWN


_PIECES = "cd popd sed -i cp -t git -C sh -c for in do done a= $a ' \" ( ) { } ; & | > <<E E 中 \\"


@given(st.lists(st.sampled_from([*_PIECES.split(), "\n"]), max_size=25))
def test_any_text_gives_only_known_paths(pieces):
    assert not any(UNKNOWN in path for path in effects_of(" ".join(pieces)).changed)
