"""Talks to the remote from a bare repository of Aura's own, never from the person's."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from aura.daemon.core import git
from aura.daemon.features.sync.format import Project, Unacceptable, hash_of
from aura.daemon.ledger.redact import mask
from aura.schema.errors import Refused
from aura.schema.fences import visible
from aura.schema.ledger import Scope

NETWORK_SECONDS_MAX = 120
FETCH_BYTES_MAX = 64 << 20
LISTING_BYTES_MAX = 4 << 20
PACKS_MAX = 100
REFS_PER_FETCH = 100  # Windows limits the length of a command line.
POLL_SECONDS = 0.05
CAUSE_CHARS_MAX = 200

PREFIXES: dict[Scope, str] = {"workspace": "refs/aura/project/", "user": "refs/aura/user/"}

_NEVER_ASK = {
    "GIT_ASKPASS": "",
    "SSH_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "LC_ALL": "C",
}
_OWN_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.bigFileThreshold": "8m",
    "fetch.unpackLimit": "1",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "protocol.ext.allow": "never",
    "push.gpgSign": "false",
    "push.followTags": "false",
}
# What the person's repository says about reaching its remotes.
_BORROWED = r"^(credential|http|ssh)\.|^core\.sshcommand$"
_WANTS_PASSWORD = re.compile(
    r"could not read (Username|Password)|Authentication failed|Permission denied \(|"
    r"Host key verification failed|unable to get password"
)
_USER_AND_PASSWORD = re.compile(r"(?<=://)[^/@\s]*:[^/\s]*@|(?:(?<=http://)|(?<=https://))[^/\s]*@")
_HOST = re.compile(r"\A(\w[\w+.-]*://[^/]*|[^/\\]{2,}:)")


def shown(text: str) -> str:
    return visible(mask(_USER_AND_PASSWORD.sub("", text)))


def _asked(folder: Path, *arguments: str) -> str:
    """Return what Git says about the person's repository, or nothing if it cannot."""
    try:
        return git.text(git.read(folder, *arguments, may_fetch=False)).strip()
    except Refused as refusal:
        if refusal.code == "git_missing":
            raise
        return ""


class Address(NamedTuple):
    fetch: str
    push: str

    @property
    def shown(self) -> str:
        return shown(self.push)

    @property
    def place(self) -> str:
        """A hash of the repository's path, which is the same over SSH and HTTPS."""
        path = _HOST.sub("", self.fetch).replace("\\", "/").strip("/").removesuffix(".git")
        return hash_of(path.casefold().encode(errors="replace"))[:32]


def remotes_of(folder: Path) -> list[str]:
    return _asked(folder, "remote").split()


def absolute(folder: Path, url: str) -> str:
    path = folder / os.path.expanduser(url)  # noqa: PTH111 - Path raises for an unknown user.
    return url if _HOST.match(url) else os.path.realpath(path)


def address_of(folder: Path, remote: str) -> Address | None:
    """Return where the remote of this name is, if the repository has one."""
    urls = [_asked(folder, "remote", "get-url", *kind, "--", remote) for kind in ([], ["--push"])]
    return Address(*(absolute(folder, url) for url in urls)) if all(urls) else None


def project_of(folder: Path, address: Address) -> Project:
    roots = _asked(folder, "rev-list", "--max-parents=0", "--first-parent", "HEAD", "--")
    return Project(roots.partition("\n")[0], address.place)


def has_commit(folder: Path, commit: str) -> bool:
    is_whole = len(commit) in (40, 64)
    return is_whole and _asked(folder, "cat-file", "-t", commit) == "commit"


def drop(cache: Path) -> None:
    with suppress(OSError):  # First, so that what a kill leaves is not taken for a whole cache.
        (cache / "HEAD").unlink()
    for path in cache.rglob("*") if os.name == "nt" else ():
        path.chmod(0o700)  # Windows deletes no file that is read-only, as Git's objects are.
    shutil.rmtree(cache, ignore_errors=True)


class Remote:
    def __init__(
        self,
        cache: Path,
        folder: Path,
        address: Address,
        scope: Scope,
        is_stopping: Callable[[], bool],
    ) -> None:
        self.cache, self.folder, self.address = cache, folder, address
        self._prefix, self._is_stopping = PREFIXES[scope], is_stopping
        borrowed = _asked(folder, "config", "-z", "--get-regexp", _BORROWED).split("\0")
        settings = [each.partition("\n")[::2] for each in borrowed if "\n" in each]
        settings += _OWN_SETTINGS.items()
        self._env = {**_NEVER_ASK, "GIT_CONFIG_COUNT": str(len(settings)), "GIT_DIR": str(cache)}
        for number, (name, value) in enumerate(settings):
            self._env |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}

    def _prepare(self) -> None:
        if not all((self.cache / name).exists() for name in ("HEAD", "config", "objects")):
            drop(self.cache)
            kind = _asked(self.folder, "rev-parse", "--show-object-format") or "sha1"
            self.cache.mkdir(parents=True, exist_ok=True)
            git.read(self.cache, "init", "--bare", "--template=", f"--object-format={kind}", ".")

    def tidy(self) -> None:
        if len(list(self.cache.glob("objects/pack/*.pack"))) > PACKS_MAX:
            drop(self.cache)

    def _incoming_bytes(self) -> int:
        with suppress(OSError):
            return sum(path.stat().st_size for path in self.cache.glob("objects/pack/tmp_*"))
        return 0

    def _run(
        self, *arguments: str, given: bytes = b"", seconds: int = NETWORK_SECONDS_MAX
    ) -> bytes:
        self._prepare()
        deadline, is_network = time.monotonic() + seconds, not given
        with (
            tempfile.TemporaryFile() as source,
            tempfile.TemporaryFile() as output,
            tempfile.TemporaryFile() as errors,
        ):
            source.write(given)
            source.seek(0)
            streams: dict[str, Any] = {"stdin": source, "stdout": output, "stderr": errors}
            process = git.start(self.cache, *arguments, more_env=self._env, **streams)
            while process.poll() is None:
                said = os.fstat(output.fileno()).st_size + os.fstat(errors.fileno()).st_size
                is_large = self._incoming_bytes() > FETCH_BYTES_MAX
                is_large |= is_network and said > LISTING_BYTES_MAX
                if is_large or self._is_stopping() or time.monotonic() > deadline:
                    git.end(process)
                    process.wait()
                    drop(self.cache)  # It may hold half a download, or a lock.
                    if is_large and arguments[0] == "fetch":
                        raise Unacceptable("oversized")
                    if self._is_stopping():
                        raise Refused("interrupted", "Sync gave way to other work. Run it again.")
                    raise self._trouble(arguments[0], f"no full answer in {seconds} s")
                with suppress(subprocess.TimeoutExpired):
                    process.wait(POLL_SECONDS)
            output.seek(0)
            errors.seek(0)
            if process.returncode:
                raise self._trouble(arguments[0], git.text(errors.read(20_000)))
            return output.read()

    def _trouble(self, command: str, said: str) -> Refused:
        url, cause = self.address.shown, shown(" ".join(said.split()))
        cause = cause[:CAUSE_CHARS_MAX] + "…" * (len(cause) > CAUSE_CHARS_MAX)
        if _WANTS_PASSWORD.search(said):
            return Refused(
                "sync_needs_password",
                f"The remote {url} wants a password, and sync never asks for one. Make `git fetch` "
                "work without a question, with a credential helper or an SSH agent. Nothing is "
                "lost.",
            )
        # Agents read notices, so none repeats what the remote's owner may have chosen to say.
        if command == "push" and re.search(r"rejected\]|error: 403|denied", said):
            return Refused(
                "sync_push_refused",
                f"The remote {url} refused the push. Ask for the right to push to refs/aura/ "
                "there. What you signed stays here until then.",
                cause=cause,
            )
        return Refused(
            "sync_offline",
            f"The remote {url} cannot be reached. Check the network and the address. Nothing is "
            "lost, and sync tries again.",
            cause=cause,
        )

    def tips(self, seconds: int = NETWORK_SECONDS_MAX) -> dict[str, str]:
        """Return the commit that each machine publishes."""
        listed = self._run(
            "ls-remote", "--", self.address.fetch, f"{self._prefix}*", seconds=seconds
        )
        found = re.findall(rf"^(\w+)\t{self._prefix}([0-9a-f]{{32}})$", git.text(listed), re.M)
        return {machine: tip for tip, machine in found}

    def fetch(self, machines: Sequence[str]) -> None:
        for start in range(0, len(machines), REFS_PER_FETCH):
            refs = [self._prefix + each for each in machines[start : start + REFS_PER_FETCH]]
            options = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
            self._run("fetch", *options, "--", self.address.fetch, *(f"+{r}:{r}" for r in refs))

    def fetched(self) -> dict[str, str]:
        listed = self._run(
            "for-each-ref", "--format=%(refname:lstrip=3) %(objectname)", given=b"\n"
        )
        return dict(line.split() for line in git.text(listed).splitlines())

    def sizes(self, names: Sequence[str]) -> list[int | None]:
        """Return the size of each file named `COMMIT:PATH`, or None where there is no such file."""
        given = "".join(f"{name}\n" for name in names).encode()
        lines = self._run("cat-file", "--batch-check", given=given).splitlines() if names else []
        return [int(line.split()[2]) if line.split()[1] == b"blob" else None for line in lines]

    def files(self, names: Sequence[str]) -> list[bytes]:
        """Return files whose sizes the caller has checked."""
        given = "".join(f"{name}\n" for name in names).encode()
        data, found, at = self._run("cat-file", "--batch", given=given) if names else b"", [], 0
        for _ in names:
            start = data.index(b"\n", at) + 1
            at = start + int(data[at:start].split()[2]) + 1
            found.append(data[start : at - 1])
        return found

    def commit(self, machine: str, parent: str | None, files: Mapping[str, bytes]) -> str:
        """Write files over those of `parent`. Without one, the commit has no history."""
        head = f"commit {self._prefix}{machine}\nmark :1\n"
        head += f"committer Aura <aura@invalid> {int(time.time())} +0000\n"
        head += "data 14\nSigned memory\n" + f"from {parent}\n" * bool(parent)
        parts = [f"M 100644 inline {p}\ndata {len(d)}\n".encode() + d for p, d in files.items()]
        stream = b"".join([head.encode(), *parts, b"\nget-mark :1\n"])
        return git.text(self._run("fast-import", "--quiet", "--force", given=stream)).strip()

    def push(self, machine: str, commit: str, expected: str) -> None:
        ref = self._prefix + machine
        lease = f"--force-with-lease={ref}:{expected}"
        self._run(
            "push", "--quiet", "--no-verify", lease, "--", self.address.push, f"{commit}:{ref}"
        )
