"""Connect DSH by adding a line to its patch file, which loads the plugin in every profile."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from aura.daemon.hosts.records import obj, objects, parsed, string
from aura.daemon.hosts.settings_edits import Plan, read_text, unreadable
from aura.daemon.hosts.setup import VENDOR, Headless, PluginSetup
from aura.schema.errors import Refused

_MARK = "# added by `aura connect dsh`"
_OWN = re.compile(
    rf'(?:[ ]*- |\r?\n )(?P<row>\{{"insert": [^\r\n]*\}}),? {re.escape(_MARK)}(?:\r?\n)?'
)
# What may stand before the list, and then how the list opens: in block style or in flow style.
_LIST = re.compile(
    r"(?P<top>\ufeff?(?:(?:[ \t]*(?:#.*|%.*)?\r?\n)*+---[ \t]*(?:#.*)?\r?\n)?)"
    r"(?:[ \t]*(?:#.*)?\r?\n)*+(?:(?P<indent>[ ]*)-\s|[ ]*(?P<flow>\[)|\s*(?:#.*)?\Z)"
)


class DshSetup(PluginSetup):
    host = "dsh"
    program = "dsh"
    next_step = "Restart DSH."

    @property
    def _patch(self) -> Path:
        return self.folder / "cordis.patch.yml"

    def install(self, plan: Plan, allow_tools: bool) -> None:
        """The row goes first, so that the person's own rows can override it."""
        config = self.plugin_config()
        plugin = {"id": "aura", "name": (VENDOR / "dsh" / "index.js").as_posix(), "config": config}
        row = json.dumps({"insert": [plugin]}, ensure_ascii=False)
        old = read_text(self._patch)
        text = old or ""
        newline = "\r\n" if "\r\n" in text else "\n"
        if own := _OWN.search(text):
            text = text[: own.start("row")] + row + text[own.end("row") :]
        elif not (found := _LIST.match(text)):
            raise unreadable(self._patch, "it is not a YAML list")
        else:
            flow = f"{newline} {row}, {_MARK}{newline}"
            block = f"{found['indent'] or ''}- {row} {_MARK}{newline}"
            at, line = (found.end(), flow) if found["flow"] else (found.end("top"), block)
            text = text[:at] + line + text[at:]
        plan.change(self._patch, old, text)

    def uninstall(self, plan: Plan) -> None:
        old = read_text(self._patch)
        plan.change(self._patch, old, _OWN.sub("", old or ""))

    def _plugin(self) -> dict[str, Any]:
        own = _OWN.search(read_text(self._patch) or "")
        inserted = objects(obj(parsed(own["row"])).get("insert")) if own else []
        return inserted[0] if inserted else {}

    def installed_config(self) -> dict[str, Any]:
        return obj(self._plugin().get("config"))

    def headless(self, program: str, tools: Sequence[str], folder: Path, scratch: Path) -> Headless:
        if obstacle := self.obstacle():  # It is the plugin that takes the other tools away.
            raise Refused("bad_host_settings", " ".join(obstacle))
        return Headless(["--profile", "headless", "-"], {"AURA_ONLY_TOOLS": ",".join(tools)})

    def obstacle(self) -> tuple[str, str] | None:
        if (plugin := self._plugin()) and not Path(name := string(plugin.get("name"))).is_file():
            return f"The plugin {name} is gone.", "Run `aura connect dsh` again."
        return None
