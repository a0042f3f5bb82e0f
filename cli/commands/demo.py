"""The command that creates and deletes a sample project."""

import click

from aura.cli.invocation import CommandGroup, Invocation
from aura.cli.wording import counted
from aura.schema.daemon import THROWAWAY_HOURS, MakeSignInLink

commands = CommandGroup()


def _stop(aura: Invocation, all: bool) -> None:
    from aura.cli.demo.project import demo_folders, remove_demo

    folders = demo_folders()
    # If --workspace names a demo that is already gone, no other demo is deleted.
    named = [folder for folder in folders if aura.workspace.is_relative_to(folder)]
    chosen = folders if all else named if named or aura.workspace_given else folders[-1:]
    for folder in chosen:
        remove_demo(folder)
    left = len(folders) - len(chosen)
    others = f" {left} more can go with `aura demo --stop --all`." * bool(left)
    reply = {"removed": len(chosen), "left": left}
    aura.answer(reply, f"Removed {counted(len(chosen), 'demo')}.{others}")


@commands.add("demo")
@click.option("--stop", is_flag=True, help="Delete the demo of --workspace, or else the latest.")
@click.option("--all", is_flag=True, help="With --stop, delete every demo of yours.")
def demo_command(aura: Invocation, stop: bool, all: bool) -> None:
    """Fill a throwaway home with a sample project, and print a sign-in link for it."""
    from aura.cli.demo import maps, memory, todos
    from aura.cli.demo.project import Demo
    from aura.cli.demo.sample import import_sample

    if stop:
        return _stop(aura, all)
    if all:
        raise click.UsageError("--all goes with --stop.")
    demo = Demo()
    import_sample(demo)
    for fill in (maps.fill, memory.fill, todos.fill):
        fill(demo)
    url = demo.person.call(MakeSignInLink(route="inbox")).url
    demo.close()
    aura.answer(
        {"url": url, "home": str(demo.home.root), "workspace": str(demo.project)},
        f"Open this, and sign something:\n\n  {url}\n\n"
        f"Then see what a new conversation would be told:\n\n"
        f"  AURA_HOME={demo.home.root} aura package --workspace {demo.project}\n\n"
        f"Your own data is untouched. The demo stops after {THROWAWAY_HOURS} hours, and "
        "`aura demo --stop` deletes it.",
    )
