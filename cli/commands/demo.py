import click

from aura.cli.invocation import Invocation, aura_command
from aura.cli.wording import counted
from aura.schema.catalog import gather
from aura.schema.daemon import THROWAWAY_HOURS, MakeSignInLink


@aura_command
@click.option("--stop", is_flag=True, help="Stop and delete every demo.")
def command(aura: Invocation, stop: bool) -> None:
    """Fill a throwaway home with a sample project, and print a sign-in link for it."""
    from aura.cli.demo.sample import import_sample
    from aura.cli.demo.stage import Demo, remove_demos

    if stop:
        removed = remove_demos()
        return aura.answer({"removed": removed}, f"Removed {counted(removed, 'demo')}.")
    demo = Demo()
    import_sample(demo)
    for fill in gather("aura.cli.demo", "fill"):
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
