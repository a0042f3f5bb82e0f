"""Commands that exchange signed memory through Git, and say whose signatures count."""

import click

from aura.cli.invocation import CommandGroup, Invocation, yes_option
from aura.cli.memory_text import field
from aura.cli.wording import counted, indented
from aura.schema.errors import Refused
from aura.schema.ledger import Scope
from aura.schema.sync import (
    KeepLocal,
    Previewed,
    PreviewSync,
    SignerView,
    StopSync,
    Sync,
    SyncState,
    SyncStatus,
    Travelling,
    Trust,
    signer_named,
)
from aura.schema.times import local_time

commands = CommandGroup()

_KINDS = {"high": "Decision", "mid": "Progress note", "taste": "Taste"}
_LABELS = {"signer_reason": "Signer's reason"}

user_option = click.option(
    "--user",
    "scope",
    is_flag=True,
    callback=lambda ctx, option, given: "user" if given else "workspace",
    help="Your own taste, which goes only to a private remote that you name.",
)


def _versions(versions: list[Travelling]) -> list[str]:
    lines = []
    for each in versions:
        signer = f"  (signed by {each.signer})" if each.signer else ""
        lines += [
            f"{_KINDS[each.kind]} {each.key or each.id}{signer}".strip(),
            indented(each.text, 4),
        ]
        for name, value in each.details.items():
            lines.append(field(_LABELS.get(name) or name.replace("_", " ").capitalize(), value))
    return lines


def _terms(shown: Previewed, scope: Scope) -> str:
    kinds = "decisions, progress notes and" if shown.progress else "decisions and"
    what = "your own taste" if scope == "user" else f"the {kinds} project taste that you sign"
    return "\n".join(
        [
            *_versions(shown.leaving),
            *[""] * bool(shown.leaving),
            f"{counted(len(shown.leaving), 'signed version')} will go to {shown.url}, under the "
            f"name {shown.name}.",
            "Anyone who can read that repository can read them.",
            f"From then on, {what} will follow without another question.",
            "Conversations, evidence, candidates and personal notes never leave.",
            "To hold one back, first run `aura sync --keep-local KEY`.",
        ]
    )


def _signer(each: SignerView, scope: Scope) -> str:
    command = f"`aura trust {each.id}{' --user' * (scope == 'user')}`"
    standing = "trusted" if each.trusted else "not trusted"
    if each.problem:
        standing += f"; {'its ref is' if each.problem == 'missing' else 'refused:'} {each.problem}"
    elif each.waiting and not each.declined:
        standing += f"; {each.waiting} waiting for {command}"
    return f"{each.id}  {each.name or '(no name)'}  {standing}"


def _described(state: SyncState, scope: Scope) -> str:
    lines = ["Sync is off. `aura sync` shows what would leave, and asks."]
    if state.on:
        last = f"last at {local_time(state.synced)}" if state.synced else "not reached yet"
        lines = [
            f"Sync is on with {state.url}, {last}.",
            f"{state.machine}  {state.name}  this machine",
        ]
    lines += [_signer(each, scope) for each in state.signers]
    if state.local:
        lines.append(f"Kept local: {', '.join(each.name or each.id for each in state.local)}.")
    if state.repaired:
        lines.append(f"This machine's own ref was {state.repaired}, and has been published again.")
    if state.disputes:
        lines.append(f"Disputed: {state.disputes}. Settle with `aura review` or `aura open`.")
    if state.on and state.unsent:
        lines.append("Some of what you signed has not been sent yet.")
    return "\n".join([*lines, *state.warnings])


def _run(aura: Invocation, request: Sync) -> SyncState:
    try:
        return aura.call(request)
    except Refused as refusal:
        if cause := refusal.details.get("cause"):
            aura.tell(f"Git said: {cause}")
        raise


def _share(aura: Invocation, name: str, scope: Scope, yes: bool) -> SyncState:
    held = aura.call(SyncStatus(scope=scope)).local
    for each in held:
        names = (each.id, each.name.casefold(), *(version.id for version in each.leaving))
        if name.strip().casefold() in names:
            aura.tell("\n".join(_versions(each.leaving)))
            count = counted(len(each.leaving), "signed version")
            aura.confirm(f"Share {each.name}, with its {count}?", yes=yes)
            return aura.call(KeepLocal(id=each.id, local=False, scope=scope))
    raise Refused("not_found", f"{name!r} is not kept local. See `aura sync --status`.")


@commands.add("sync")
@click.argument("remote", default="", required=False)
@click.option(
    "--progress/--no-progress", default=None, help="Exchange progress notes too, or stop."
)
@click.option("--keep-local", metavar="KEY", help="Keep a key, or the id of a taste, out of sync.")
@click.option("--share", metavar="KEY", help="Take back --keep-local.")
@click.option("--status", is_flag=True, help="Only show how sync stands.")
@click.option("--dry-run", is_flag=True, help="Only show what this machine would publish.")
@click.option("--off", is_flag=True, help="Stop syncing. Nothing is removed.")
@user_option
@yes_option
def sync_command(
    aura: Invocation,
    remote: str,
    progress: bool | None,
    keep_local: str | None,
    share: str | None,
    status: bool,
    dry_run: bool,
    off: bool,
    scope: Scope,
    yes: bool,
) -> None:
    """Exchange signed memory with other machines, through a Git remote.

    REMOTE is a remote's name or address, by default origin. The first time, it shows what will
    leave and asks. After that it also runs by itself.
    """
    syncs = bool(remote) or progress is not None or dry_run
    if sum((syncs, keep_local is not None, share is not None, status, off)) > 1:
        raise click.UsageError("--keep-local, --share, --status and --off each stand alone.")
    if keep_local is not None:
        state = aura.call(KeepLocal(id=keep_local, scope=scope))
    elif share is not None:
        state = _share(aura, share, scope, yes)
    elif status or off:
        state = aura.call(StopSync(scope=scope) if off else SyncStatus(scope=scope))
    else:
        shown = aura.call(
            PreviewSync(scope=scope, remote=remote, progress=progress, in_full=dry_run)
        )
        if dry_run:
            return aura.answer(shown, _terms(shown, scope))
        if shown.terms:
            aura.tell(_terms(shown, scope) + "\n")
            aura.confirm("Turn sync on?", yes=yes)
        state = _run(aura, Sync(scope=scope, remote=remote, progress=progress, agreed=shown.terms))
        counts = f"Sent {state.sent:,} and received {state.received:,}."
        return aura.answer(state, f"{counts}\n{_described(state, scope)}")
    aura.answer(state, _described(state, scope))


@commands.add("trust")
@click.argument("id")
@click.option("--withdraw", is_flag=True, help="Stop counting what it has signed.")
@click.option("--as", "name", metavar="NAME", default="", help="Default: the name that it gives.")
@user_option
@yes_option
def trust_command(
    aura: Invocation, id: str, withdraw: bool, name: str, scope: Scope, yes: bool
) -> None:
    """Count what another machine signs as signed here. ID is its fingerprint."""
    signer = signer_named(aura.call(SyncStatus(scope=scope)).signers, id)
    question = f"Withdraw trust in {signer.name}, and take what it signed out of force?"
    if not withdraw:
        more = signer.waiting - len(signer.sample)
        about = [
            *_versions(signer.sample),
            *[f"And {more:,} more."] * (more > 0),
            f"\nFingerprint {signer.id}, which calls itself {signer.name}.",
            "Anyone who can push can claim a name. Ask its owner what `aura sync --status` shows.",
        ]
        aura.tell("\n".join(about))
        question = "Tell your agents all that it signs, now and later?"
    aura.confirm(question, yes=yes)
    done = aura.call(Trust(id=signer.id, trusted=not withdraw, name=name, scope=scope))
    said = f"{done.name} is trusted. Received {done.received:,}. {done.trouble}".rstrip()
    aura.answer(done, said if done.trusted else f"{done.name or done.id} is not trusted.")


def offer(aura: Invocation, *, is_accepted: bool) -> None:
    """Offer the memory that others publish on this repository's remote, if there is any."""
    try:
        shown = aura.call(PreviewSync(look=True))
        if not (shown.terms and shown.machines) or aura.call(SyncStatus()).url:
            return
        aura.tell(f"\n{shown.url} has signed memory from {counted(shown.machines, 'machine')}.")
        aura.tell(_terms(shown, "workspace"))
        if is_accepted or click.confirm("Turn sync on, to get the team's memory?", err=True):
            aura.tell(_described(_run(aura, Sync(agreed=shown.terms)), "workspace"))
    except Refused as refusal:
        if is_accepted:
            aura.tell(refusal.message)
