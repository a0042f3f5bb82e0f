import psutil
import pytest

from aura.daemon.hosts.echo import mixture_of, separate
from aura.schema.errors import Refused
from aura.schema.ledger import Record
from aura.schema.memory import Remember, WriteMemory
from aura.schema.search import Search
from tests import logs

BEFORE = "F.\n\nE   assert total == 41\n    raise TimeoutError\n1 failed in 0.1s"
AFTER = "warning: the cache is cold"


def propose(aura, source, key="k"):
    text = f"zebra {key}\nzebra again"
    return aura.agent.call(
        Remember(layer="high", key=key, text=text, source=source, reason="zebra")
    )


@pytest.fixture
def filled(aura):
    source = aura.agent.call(Record(text="zebra first\nzebra second")).id
    propose(aura, source, "zebra-key")
    aura.person.call(
        WriteMemory(layer="mid", key="zebra", text="zebra\n- zebra", next_step="zebra")
    )
    aura.ok("taste", "add", "zebra stripes", terminal=True)
    return source


def printed(aura, command):
    done = aura.run(*command.split())
    return done.out + done.err


def test_every_known_command_is_told_from_its_neighbours_in_every_host(aura, filled):
    commands = [
        *("inbox", "inbox --full", "state", "search zebra", "search nothing", "log", "package"),
        *("package --budget 600", "verify", "taste list", "record zebra", "why zebra --json"),
        f"remember --layer high --key zebra-2 --text zebra --reason r --source {filled}",
        "remember --layer high --key k --text t --reason r --source zebra-was-never-said",
    ]
    for command in commands:
        own = printed(aura, command)
        for host in (logs.Claude(), logs.Codex(), logs.Dsh().prompt("Go")):
            log = host.bash(f"pytest -q; aura {command} 2>&1; make", f"{BEFORE}\n{own}{AFTER}")
            *_, result, echo = logs.Reading(log).entries

            assert (result.facts.kind, result.facts.echo) == ("tool_result", False), command
            assert result.body.text.split() == f"{BEFORE}\n{AFTER}".split(), command
            assert (echo.facts.echo, echo.body.text.split()) == (True, own.split()), command


def test_the_rest_is_evidence_and_auras_words_are_not(aura, filled, tmp_path):
    own = printed(aura, "inbox")
    log = logs.Claude(cwd=aura.workspace).bash("pytest -q; aura inbox", f"{BEFORE}\n{own}")
    log.bash("make; aura inbox | tail -n 3", "\n".join([AFTER, *own.splitlines()[-3:]]))
    log.bash("ruff check && aura inbox", "Found 7 errors", code=1)
    aura.ok("session", "import", log.save(tmp_path / "s.jsonl"))

    for source in ("assert total == 41", "call_1", "the cache is cold", "Found 7 errors"):
        assert propose(aura, source, source).status == "proposed"
    assert [hit.status for hit in aura.agent.call(Search(query="TimeoutError")).hits] == [None]
    with pytest.raises(Refused, match="Nothing recorded"):
        propose(aura, "zebra again")
    assert aura.ok("session", "import", tmp_path / "s.jsonl")["events"] == 0


@pytest.mark.parametrize(
    ("command", "is_mixed"),
    [
        ("pytest -q\nuv run aura --workspace /x inbox | head -5", True),
        (["bash", "-lc", "(cd app && pytest) || aura state"], True),
        ("cat > a <<'EOF'\nit's; aura show\nEOF\npytest; aura inbox >/dev/null", True),
        ("pytest; aura remember --text='a; b' \\\n --reason \"c > d | e\"", True),
        ("cd app && aura inbox; echo ---; aura state", False),
        ("aura record 'one; two' | head", False),
        ("pytest; aura state --json | jq -r '.memories[].text'", False),
        ("pytest; aura state | grep -o 'x.*'", False),
        ("aura state > notes; cat notes", False),
        ('pytest; printf %s "$(aura state)"; aura inbox', False),
        ("pytest; aura show 12345678", False),
    ],
)
def test_a_result_is_split_only_where_auras_part_can_be_recognised(command, is_mixed):
    assert bool(mixture_of("Bash", {"command": command})) == is_mixed


def test_what_verify_says_only_at_times_is_auras_too(fresh):
    own = [printed(fresh, "verify")]
    fresh.ok("record", "first")
    (checkpoint,) = fresh.home.checkpoints.iterdir()
    behind = checkpoint.read_bytes()
    fresh.ok("record", "second")
    (daemon := psutil.Process(fresh.status().pid)).kill()
    daemon.wait(30)
    checkpoint.write_bytes(behind)
    own.append(printed(fresh, "verify"))

    assert "no ledger" in own[0] and "does not yet cover" in own[1]
    mixture = mixture_of("Bash", {"command": "aura verify; make"})
    for text in own:
        assert separate(text + AFTER, mixture) == (AFTER, text.strip())
