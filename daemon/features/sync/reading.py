"""Fetches the refs that have changed, and checks each one before any of it is used."""

from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from msgspec import to_builtins

from aura.daemon.features.sync import format, remote, rules
from aura.daemon.features.sync.format import Manifest, Record, Unacceptable
from aura.daemon.features.sync.queries import Position, Words
from aura.daemon.features.sync.state import Link, Seen
from aura.schema.errors import Refused
from aura.schema.sync import Travelling
from aura.schema.times import iso

STRANGERS_MAX = 200
SAMPLE_SIZE = 20
SAMPLE_CHARS_MAX = 500
NAME_CHARS_MAX = 80


class Arrival(NamedTuple):
    position: Position
    records: list[Record]


def travelling(topic: str, words: Words, signer: str, id: str = "", **more: str) -> Travelling:
    fields = {**to_builtins(words), **more}
    for name in ("valid_from", "valid_to"):
        fields[name] = iso(ms) if (ms := fields.pop(f"{name}_ms", None)) is not None else ""
    fields["files"] = ", ".join(fields.get("files", ()))
    key, text = fields.pop("key", ""), fields.pop("text", "") or fields.pop("attitude", "")
    details = {k: each for k, each in fields.items() if each and k not in ("proposer", "track")}
    kind = format.kind_of(topic)
    return Travelling(id=id, kind=kind, key=key, text=text, signer=signer, details=details)


def _describe(seen: Seen, records: Sequence[Record]) -> None:
    """Keep enough of what an unknown machine signed for the person to judge it by."""
    versions = [each for each in records if isinstance(each, format.Version)]
    named = {parent for each in versions for parent in each.parents}
    live = [(each, each.words) for each in versions if each.words and each.id not in named]
    seen.waiting, seen.sample = len(live), []
    for version, words in live[-SAMPLE_SIZE:]:
        shown = travelling(version.topic, words, "")
        shown.text, shown.details = shown.text[:SAMPLE_CHARS_MAX], {}
        seen.sample.append(shown)


class Reading:
    def __init__(self, link: Link, git: remote.Remote, trusted: Container[str]) -> None:
        self._link, self._git, self._trusted = link, git, trusted
        self._seen = link.stored.machines

    def wanted(self, tips: Mapping[str, str], read: Mapping[str, Position]) -> list[str]:
        """Return the machines whose refs have something that was not looked at."""
        strangers = sorted(tips, key=lambda machine: (machine not in self._seen, machine))
        strangers = [each for each in strangers if each not in self._trusted][:STRANGERS_MAX]
        for machine in [*self._seen]:
            if machine in self._trusted and machine not in tips:
                self._seen[machine].tip, self._seen[machine].refused = "", "missing"
            elif machine not in self._trusted and machine not in strangers:
                del self._seen[machine]
        found = []
        for machine in (*(each for each in tips if each in self._trusted), *strangers):
            seen = self._seen.get(machine, Seen())
            is_unread = read.get(machine, Position()).tip != tips[machine] and not seen.refused
            if seen.tip != tips[machine] or (is_unread and machine in self._trusted):
                found.append(machine)
        return found

    def _refuse(self, machine: str, tip: str, refusal: Unacceptable) -> None:
        seen = self._seen.setdefault(machine, Seen())
        seen.tip, seen.refused, seen.waiting, seen.sample = tip, refusal.cause, 0, []

    def fetch(self, tips: Mapping[str, str], machines: Sequence[str]) -> list[str]:
        """Return the machines that were fetched. One bad ref does not hold up the others."""
        try:
            self._git.fetch(machines)
            return list(machines)
        except (Refused, Unacceptable) as failure:
            if isinstance(failure, Refused):
                self._git.tips()  # This raises if it is the connection that failed.
            if len(machines) > 1:
                half = len(machines) // 2
                return self.fetch(tips, machines[:half]) + self.fetch(tips, machines[half:])
            if isinstance(failure, Unacceptable):
                self._refuse(machines[0], tips[machines[0]], failure)
            elif machines[0] == self._link.stored.machine:
                raise  # To publish now might overwrite what only that ref holds.
            else:
                self._seen.setdefault(machines[0], Seen()).refused = "unreadable"
            return []

    def _check(self, machine: str, manifest: Manifest, digest: str) -> None:
        link, seen, theirs = self._link, self._seen.get(machine, Seen()), manifest.project
        is_ours = theirs.place == link.stored.project.place or (
            bool(theirs.root) and theirs.root == link.stored.project.root
        )
        if manifest.scope != link.scope or not (
            is_ours or link.scope == "user" or remote.has_commit(self._git.folder, theirs.root)
        ):
            raise Unacceptable("from another project")
        if manifest.revision < seen.revision or (
            manifest.revision == seen.revision and digest != seen.manifest
        ):
            raise Unacceptable("rolled back")

    def _records(self, machine: str, tip: str, manifest: Manifest, had: list[str]) -> list[Record]:
        changed = {n: page for n, page in enumerate(manifest.pages) if had[n : n + 1] != [page]}
        names = [f"{tip}:{format.page_path(number)}" for number in range(len(manifest.pages))]
        sizes = self._git.sizes(names)
        known = [size for size in sizes if size is not None]
        if max(known, default=0) > format.PAGE_BYTES_MAX or sum(known) > format.MACHINE_BYTES_MAX:
            raise Unacceptable("oversized")
        if len(known) < len(sizes):
            raise Unacceptable("altered")
        pages = self._git.files([names[number] for number in changed])
        if list(map(format.hash_of, pages)) != list(changed.values()):
            raise Unacceptable("altered")
        return [record for page in pages for record in format.read_page(machine, page)]

    def read(self, machines: Sequence[str], read: Mapping[str, Position]) -> dict[str, Arrival]:
        """Return what is new from the trusted machines, and note the rest."""
        fetched = self._git.fetched() if machines else {}
        tips = {machine: fetched[machine] for machine in machines if machine in fetched}
        names = [f"{tip}:manifest.{end}" for tip in tips.values() for end in ("json", "sig")]
        sizes = dict(zip(names, self._git.sizes(names), strict=True))
        fitting = [n for n, size in sizes.items() if size and size <= format.MANIFEST_BYTES_MAX]
        files = dict(zip(fitting, self._git.files(fitting), strict=True))
        arrivals = {}
        for machine, tip in tips.items():
            pair = (f"{tip}:manifest.json", f"{tip}:manifest.sig")
            try:
                if any(sizes[name] and name not in files for name in pair):
                    raise Unacceptable("oversized")
                data, signature = (files.get(name, b"") for name in pair)
                manifest = format.read_manifest(machine, data, signature)
                self._check(machine, manifest, digest := format.hash_of(data))
                had = read.get(machine, Position()).pages if machine in self._trusted else []
                # Only a new revision may differ, so a changed ref of an old one is read whole.
                is_old = manifest.revision == self._seen.get(machine, Seen()).revision
                records = self._records(machine, tip, manifest, [] if is_old else had)
                self._check_scope(records)
            except Unacceptable as refusal:
                self._refuse(machine, tip, refusal)
                continue
            name = format.one_line(manifest.name)[:NAME_CHARS_MAX]
            seen = self._seen[machine] = Seen(tip, name, manifest.revision, digest)
            if machine in self._trusted:
                seen.seen = manifest.seen
                arrivals[machine] = Arrival(Position(tip, manifest.pages), records)
            else:
                _describe(seen, records)
        for machine in self._behind():
            self._refuse(machine, self._seen[machine].tip, Unacceptable("rolled back"))
            arrivals.pop(machine, None)
        return arrivals

    def _behind(self) -> set[str]:
        """Return the machines of which a trusted one has seen more than their refs now hold."""
        witnesses = (each.seen for id, each in self._seen.items() if id in self._trusted)
        return {
            id
            for revisions in witnesses
            for id, revision in revisions.items()
            if (ref := self._seen.get(id)) and not ref.refused and ref.revision < revision
        } - {self._link.stored.machine}

    def _check_scope(self, records: Sequence[Record]) -> None:
        kinds = {format.kind_of(r.topic) for r in records if isinstance(r, format.Version)}
        if self._link.scope == "user" and kinds - {"taste"}:
            raise Unacceptable("altered")


def by_topic(versions: Sequence[format.Version]) -> dict[str, list[format.Version]]:
    grouped: dict[str, dict[str, format.Version]] = {}
    for version in {each.id: each for each in versions}.values():
        grouped.setdefault(version.topic, {})[version.id] = version
    return {
        topic: [found[id] for id in rules.parents_first({i: v.parents for i, v in found.items()})]
        for topic, found in grouped.items()
    }
