"""Projects: the maps of a workspace's conversations, side by side."""

from typing import Literal

from msgspec import Struct

from aura.schema.maps import TOOLSET, Aim, Named, Title
from aura.schema.operations import Name, Operation, Reply, Request


class Project(Struct):
    id: str
    title: str
    goal: str


class Branch(Struct):
    id: str
    title: str
    nodes: int  # Itself included.


class MapSummary(Struct):
    id: str
    topic: str
    goal: str
    project: str
    archived: bool
    conversation: str | None
    changed: str
    nodes: int
    depth: int
    statuses: dict[str, int]
    roots: list[Branch]
    pool: list[Named]
    unexplored: list[Named]  # The first few.
    plan: Literal["draft", "confirmed"] | None = None
    run: str | None = None  # The status of its plan's latest run.


class Overview(Reply):
    project: Project
    projects: list[Project]
    maps: list[MapSummary]  # Latest first.
    related: list[MapSummary]  # Archived, or of other projects. Their lists of nodes are empty.
    totals: dict[str, int]

    def for_model(self) -> str:
        counts = self.totals.items()
        totals = ", ".join(
            f"{n} {name.removesuffix('s') if n == 1 else name}" for name, n in counts
        )
        lines = [f"Project {self.project.id}: {self.project.title} ({totals})", self.project.goal]
        for each in self.maps:
            plan = f", plan {each.plan}" * bool(each.plan) + f", run {each.run}" * bool(each.run)
            lines.append(f"- Map {each.id}: {each.topic} ({each.nodes} nodes{plan})")
            for name, nodes in (("Roots", each.roots), ("Pool", each.pool)):
                listed = "; ".join(f"{node.id} {node.title}" for node in nodes)
                lines += [f"    {name}: {listed}"] * bool(nodes)
        for each in self.related:
            place = "archived" if each.archived else f"project {each.project}"
            lines.append(f"- Map {each.id}: {each.topic} ({place})")
        return "\n".join(filter(None, lines))


class ReadProject(Request[Overview]):
    """List the project's maps from every conversation, with their roots, pools and plans."""

    operation = Operation("map_project", Overview, toolset=TOOLSET)

    project: Name | None = None  # Default: that of this conversation's map, or of the latest.
    session: Name | None = None


class ProjectSaved(Reply):
    id: str


class WriteProject(Request[ProjectSaved]):
    """Set a project's title and goal. Without an id, make a new project."""

    operation = Operation("map_project_write", ProjectSaved, caller="person", effect="write")

    project: Name | None = None
    title: Title | None = None
    goal: Aim | None = None
