"""Maps of ideas: explore, focus and decide."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from aura.cli.invocation import (
    LAYER,
    CommandGroup,
    Invocation,
    export_option,
    idempotency_option,
    to_option,
)
from aura.cli.wording import counted, indented
from aura.schema.maps import (
    Ask,
    AskAgent,
    CreateMap,
    EndExploration,
    Exported,
    ExportMap,
    FileMap,
    MapChanged,
    NodeChange,
    PlaceNode,
    PoolNodes,
    ReadMap,
    SaveNote,
    UndoChange,
    UpdateMap,
)
from aura.schema.projects import ReadProject, WriteProject

if TYPE_CHECKING:
    from aura.schema.runs import Promoted

commands = CommandGroup(__doc__)

map_option = click.option("--map", metavar="ID", help="Default: the map that changed last.")
layer_option = click.option(
    "--layer", type=LAYER, help="For a memory. Default: mid for a task's result, and else high."
)


def node_options(command: Callable[..., None]) -> Callable[..., None]:
    marks = click.Choice(["unexplored", "exploring", "expanded", "parked"], case_sensitive=False)
    for option in (
        click.option("--status", type=marks, help="How far it is explored."),
        click.option("--next-step", help="What to do next about it."),
        click.option("--open-questions", help="What is still unknown."),
        click.option("--understanding", help="What is known so far."),
        click.option("--parent", metavar="NODE", help="A node's id, or `root`."),
    ):
        command = option(command)
    return command


def answer_change(aura: Invocation, reply: MapChanged) -> None:
    lines = [f"Added {each.id}: {each.title}" for each in reply.created]
    lines += [f"Already there as {each.id}: {each.title}" for each in reply.matched]
    lines += [f"Queued {reply.message}. See `aura outbox list`."] if reply.message else []
    done = f"Map {reply.map}: {'changed' if reply.events else 'nothing to change'}."
    aura.answer(reply, "\n".join(lines or [done]))


def answer_export(aura: Invocation, reply: Exported, output: Path | None) -> None:
    if reply.notes:
        aura.tell(
            f"This holds {counted(reply.notes, 'personal note')}. --no-notes leaves them out."
        )
    if output:
        aura.save(output, reply.text)
    else:
        aura.answer(reply, reply.text)


def answer_promoted(aura: Invocation, reply: Promoted) -> None:
    advice = " Sign it with `aura review`." * (reply.status in ("proposed", "already_pending"))
    aura.answer(reply, f"{reply.status} {reply.id}.{advice}")


@commands.add("add")
@click.argument("titles", nargs=-1, required=True)
@node_options
@map_option
def add_command(aura: Invocation, titles: tuple[str, ...], map: str | None, **fields: Any) -> None:
    """Add a node for each title."""
    nodes = [NodeChange(title=title, **fields) for title in titles]
    answer_change(aura, aura.call(UpdateMap(map, nodes=nodes)))


@commands.add("ask")
@click.argument("action", type=click.Choice(get_args(Ask), case_sensitive=False), metavar="ACTION")
@click.argument("node", required=False)
@click.option("--text", default="", help="Words of your own to add.")
@to_option
@map_option
@idempotency_option
def ask_command(aura: Invocation, **fields: Any) -> None:
    """Ask the agent, through the outbox, to work on a map.

    With a NODE: continue, explore, tidy, compare, converge, or note, which brings your personal
    note into the turn. Without one: seed, organise, evaluate or plan.
    """
    answer_change(aura, aura.call(AskAgent(**fields)))


@commands.add("edit")
@click.argument("id", metavar="NODE")
@click.option("--title", help="Its new title.")
@node_options
@map_option
def edit_command(aura: Invocation, map: str | None, **fields: Any) -> None:
    """Reword, move, park or restore a node."""
    answer_change(aura, aura.call(UpdateMap(map, nodes=[NodeChange(**fields)])))


@commands.add("end-exploration")
@map_option
def end_exploration_command(aura: Invocation, map: str | None) -> None:
    """End a small exploration, so that the agent may add nodes anywhere again."""
    answer_change(aura, aura.call(EndExploration(map=map)))


@commands.add("export")
@click.option(
    "--format",
    type=click.Choice(["markdown", "canvas"], case_sensitive=False),
    help="Default: by the file's name, or else markdown.",
)
@click.option(
    "--notes/--no-notes", default=True, help="Your personal notes. Agents never get them."
)
@export_option
@map_option
def export_command(aura: Invocation, output: Path | None, format: Any, **fields: Any) -> None:
    """Write a map as Markdown, or as JSON Canvas for Obsidian."""
    format = format or ("canvas" if output and output.suffix.lower() == ".canvas" else "markdown")
    answer_export(aura, aura.call(ExportMap(format=format, **fields)), output)


@commands.add("file")
@click.option("--project", metavar="ID", help="The project to move it to.")
@click.option(
    "--archive/--restore", "archived", default=None, help="Put it into the archive, or take it out."
)
@map_option
def file_command(aura: Invocation, **fields: Any) -> None:
    """Move a map to another project, or into or out of the archive."""
    answer_change(aura, aura.call(FileMap(**fields)))


@commands.add("frame")
@click.option("--topic", help="What the map is about.")
@click.option("--goal", help="What it should lead to.")
@click.option("--principle", help="What the root directions are divided by.")
@map_option
def frame_command(aura: Invocation, map: str | None, **fields: Any) -> None:
    """Change a map's topic, goal or organising principle."""
    answer_change(aura, aura.call(UpdateMap(map or aura.call(ReadMap()).id, **fields)))


@commands.add("list")
@click.option("--project", metavar="ID", help="Default: that of the latest map.")
def list_command(aura: Invocation, project: str | None) -> None:
    """Show a project's maps from every conversation."""
    reply = aura.call(ReadProject(project))
    is_empty = not (reply.maps or reply.related)
    aura.answer(
        reply, "No maps yet. Begin one: `aura map new TOPIC`." if is_empty else reply.for_model()
    )


@commands.add("new")
@click.argument("topic")
@click.option("--goal", default="", help="What it should lead to.")
@click.option("--principle", default="", help="What the root directions are divided by.")
@click.option(
    "--project", default="main", metavar="ID", help="From `aura map list`. Default: main."
)
@click.option("--ask", "seed", is_flag=True, help="Ask the agent for the first directions.")
@click.option("--from", "source", metavar="ID", help="Ask it to organise this conversation.")
@to_option
@idempotency_option
def new_command(aura: Invocation, **fields: Any) -> None:
    """Begin a map, from an idea or from a conversation."""
    request = CreateMap(**fields)
    if aura.client.is_person() or request.seed or request.source or request.project != "main":
        reply = aura.call(request)
    else:
        frame = {name: fields[name] for name in ("topic", "goal", "principle", "idempotency_key")}
        reply = aura.call(UpdateMap("new", **frame))
    asked = " The request waits in `aura outbox list`." if reply.message else ""
    aura.answer(reply, f"Began map {reply.map}.{asked}")


@commands.add("note")
@click.argument("node")
@click.argument("text")
@map_option
def note_command(aura: Invocation, **fields: Any) -> None:
    """Save your personal note on a node. No agent can read it. An empty TEXT clears it."""
    answer_change(aura, aura.call(SaveNote(**fields)))


@commands.add("place")
@click.argument("node", required=False)
@click.option("--dx", type=int, default=0, help="Right of its usual place.")
@click.option("--dy", type=int, default=0, help="Below its usual place.")
@click.option("--width", type=int, help="160 to 360. Default: the usual.")
@click.option("--height", type=int, help="64 to 240. Default: the usual.")
@map_option
def place_command(aura: Invocation, **fields: Any) -> None:
    """Set a card's offset and size in pixels. Without NODE, put every card back."""
    answer_change(aura, aura.call(PlaceNode(**fields)))


@commands.add("pool")
@click.argument("nodes", nargs=-1, required=True)
@click.option("--remove", is_flag=True, help="Take them out instead.")
@map_option
def pool_command(aura: Invocation, nodes: tuple[str, ...], remove: bool, map: str | None) -> None:
    """Put nodes into the decision pool, which a plan must cover."""
    answer_change(aura, aura.call(PoolNodes(list(nodes), not remove, map=map)))


@commands.add("project")
@click.argument("project", required=False)
@click.option("--title", help="Its name.")
@click.option("--goal", help="What its maps should lead to.")
def project_command(aura: Invocation, **fields: Any) -> None:
    """Set a project's title and goal. Without PROJECT, make a new one."""
    reply = aura.call(WriteProject(**fields))
    aura.answer(reply, f"Saved project {reply.id}.")


@commands.add("remember")
@click.argument("node")
@layer_option
@map_option
def remember_command(aura: Invocation, **fields: Any) -> None:
    """Make a memory candidate of a node."""
    from aura.schema.runs import Promote

    answer_promoted(aura, aura.call(Promote("memory", **fields)))


@commands.add("remove")
@click.argument("nodes", nargs=-1, required=True)
@map_option
def remove_command(aura: Invocation, nodes: tuple[str, ...], map: str | None) -> None:
    """Remove nodes. Their children move up, and `aura map undo` brings them back."""
    answer_change(aura, aura.call(UpdateMap(map, remove=list(nodes))))


@commands.add("show")
@click.argument("node", required=False)
@click.option("--query", "-q", default="", help="Only nodes that hold this text.")
@map_option
def show_command(aura: Invocation, **fields: Any) -> None:
    """Show a map, or one node's branch. Your personal notes follow it."""
    reply = aura.call(ReadMap(**fields))
    notes = [f"Your note on {node.id}:\n{indented(node.note)}" for node in reply.nodes if node.note]
    aura.answer(reply, "\n\n".join([reply.outline(), *notes]))


@commands.add("undo")
@click.option("--redo", is_flag=True, help="Make the last undone change again.")
@map_option
def undo_command(aura: Invocation, **fields: Any) -> None:
    """Take back a map's last change, yours or an agent's."""
    answer_change(aura, aura.call(UndoChange(**fields)))
