import click

from aura.cli.invocation import Invocation, aura_command
from aura.schema.browser import open_or_explain
from aura.schema.daemon import MakeSignInLink, Status


@aura_command
@click.option("--no-browser", is_flag=True, help="Only print the link.")
def command(aura: Invocation, no_browser: bool) -> None:
    """Open the review page, signed in. Without a terminal, print the view-only link."""
    if not aura.client.is_person():
        url = aura.call(Status()).url
        aura.answer(
            {"url": url}, f"{url}\nView-only. To sign, run `aura open` in your own terminal."
        )
        return
    url = aura.call(MakeSignInLink()).url
    opened, advice = (False, "") if no_browser else open_or_explain(url)
    aura.answer({"url": url, "opened": opened}, f"{url}\n{advice}")
