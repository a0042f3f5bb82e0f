"""The commands of `aura`, and the module that defines each one.

Every module has a `CommandGroup` called `commands`, and is imported only when one of its commands
is used. A command imports slow modules, such as the daemon's, inside its own function, so that the
other commands in its module do not wait for them.
"""

# Each of these modules is a group, such as `aura map`. Its docstring is the group's help.
GROUPS = {
    "daemon": "daemon",
    "export": "export",
    "file": "file",
    "import": "import_",
    "map": "map",
    "model": "model",
    "outbox": "outbox",
    "plan": "plan",
    "run": "run",
    "session": "session",
    "source": "source",
    "taste": "taste",
    "todo": "todo",
    "toolset": "toolset",
    "workspace": "workspace",
}

# Each of these modules holds commands that are typed directly after `aura`.
TOP_LEVEL = {
    "archive": ["record", "log", "show", "handoff"],
    "blame": ["blame"],
    "config": ["config"],
    "connecting": ["connect", "disconnect", "doctor", "pause", "resume", "hook", "mcp"],
    "demo": ["demo"],
    "erasing": ["forget", "prune"],
    "memory": ["remember", "extract", "state", "why", "package"],
    "reflect": ["reflect"],
    "review": ["inbox", "review", "open"],
    "search": ["search"],
    "sync": ["sync", "trust"],
    "upkeep": ["verify", "checkpoint", "reanchor", "rebuild", "backup", "restore", "stats"],
    "usage": ["usage"],
}
