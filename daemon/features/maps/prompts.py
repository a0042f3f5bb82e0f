"""What the agent is told when the person asks for work on a map."""

from aura.schema.errors import Refused
from aura.schema.fences import fenced
from aura.schema.map_events import FrameText
from aura.schema.maps import EXPLORATION_CHILDREN_MAX, Ask, Node

_ADVICE = (
    "Give advice only, and do not change the map. Answer in five parts: keep, merge, park, still "
    "to verify, next step."
)
_TASKS: dict[Ask, str] = {
    "seed": "Open up this idea. With aura_map_update, set the goal and the organising principle "
    "if they are missing, and add 4 to 7 root directions on one level, each with its "
    "understanding. Then stop, so that I can choose where to look.",
    "organise": "Organise what was discussed in {source} into this map with aura_map_update: a "
    "goal, an organising principle and a tree of directions. Add nothing that was not said.",
    "continue": "Continue the discussion of this direction with me. Keep its understanding, open "
    "questions and next step up to date with aura_map_update.",
    "explore": f"Make a small exploration of this direction. With aura_map_update, add at most "
    f"{EXPLORATION_CHILDREN_MAX} direct children, and nothing deeper or elsewhere. Then stop.",
    "tidy": "Tidy this direction's understanding, open questions and next step with "
    "aura_map_update. Keep every fact, add none, and change no other node.",
    "compare": f"Compare this direction with its siblings. {_ADVICE}",
    "converge": f"Say what this direction's children come to. {_ADVICE}",
    "evaluate": f"Evaluate the map's root directions against its goal. {_ADVICE}",
    "note": "I am bringing my personal note on this direction into this turn. Take it into "
    "account, and do not copy it into the map unless I ask.",
    "plan": "Turn the decision pool into a plan with aura_plan_write; if there is one already, "
    "read it with aura_plan_read and revise it. Use 5 to 20 nodes (30 at most), each with a "
    "title, an instruction and completionCriteria that can be checked. A task has at most one "
    "success and one failure edge. A decision has two or more route edges with distinct "
    "routeKeys. A checkpoint, where I approve, has at most one success edge. No cycles. Cite "
    "each pooled node in sourceNodeIds, or in `uncovered` with a reason. Do not carry it out.",
}
_ABOUT_A_NODE = ("continue", "explore", "tidy", "compare", "converge", "note")


def request_text(
    map: str, frame: FrameText, action: Ask, node: Node | None, words: str, source: str | None
) -> str:
    """Write the request. `source` names the conversation to organise, if not the recipient."""
    if (action in _ABOUT_A_NODE) != (node is not None):
        need = "is about the whole map. Name no node" if node else "needs a node. Name one"
        raise Refused("bad_request", f"`{action}` {need}.")
    where = f"conversation {source} (read it with aura_search, session={source})"
    lines = [f"About Aura map {map}: {frame.topic}"]
    lines += [f"Goal: {frame.goal}"] * bool(frame.goal)
    lines += [f"Direction {node.id}: {node.title}"] if node else []
    lines.append(_TASKS[action].format(source=where if source else "this conversation"))
    if node and action == "note":
        if not node.note:
            raise Refused("empty_text", f"{node.id} has no personal note. Save one first.")
        lines.append(fenced(node.note))
    lines += [words.strip()] * bool(words.strip())
    lines.append(f'Read the map first, with aura_map_read (map "{map}").')
    return "\n".join(lines)
