"""Driving each real host, with its telemetry off, against the scripted model."""

import itertools
import json
import subprocess
import uuid
from urllib.request import Request, urlopen

import tomlkit

from tests.real_hosts.model import Step

RUN_WAIT_SECONDS = 120


class Rpc:
    """JSON-RPC with a program, over its standard streams."""

    def __init__(self, command, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(["timeout", "200", *command], **pipes, **options)
        self._ids = itertools.count(1)

    def send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def until(self, is_wanted):
        for message in map(json.loads, self.process.stdout):
            assert "error" not in message, message
            if is_wanted(message):
                return message
        raise AssertionError("The host ended early")

    def call(self, method, **params):
        self.send(id=(id := next(self._ids)), method=method, params=params)
        return self.until(lambda message: message.get("id") == id).get("result")

    def close(self):
        self.process.communicate()


class Host:
    extras = ()

    def __init__(self, program, aura, model):
        self.program, self.aura, self.model = program, aura, model
        # No AURA_HOME: what `aura connect` installs has to find the daemon by itself.
        self.env = {"HOME": str(aura.user_home), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
        self.env |= {"SHELL": "/bin/bash", "TERM": "dumb"}
        self.folder = aura.workspace

    @property
    def options(self):
        return {"env": self.env, "cwd": self.folder}

    def connect(self):
        self.aura.ok("connect", self.name, "--yes", *self.extras, terminal=True)

    def converse(self, prompt, *script, resume=None):
        """Run one turn to its end, and return the session and the model's requests."""
        self.model.script, self.model.requests = list(script), []
        session = self.turn(prompt, resume)
        assert not self.model.script
        return session, self.model.requests

    def run(self, *arguments):
        done = subprocess.run(
            [self.program, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=RUN_WAIT_SECONDS,
            **self.options,
        )
        assert done.returncode == 0, done
        return done.stdout

    def close(self):
        pass


class ClaudeCode(Host):
    name = "claude-code"
    extras = ("--with", "allow-tools")

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.env |= {"ANTHROPIC_BASE_URL": self.model.url, "ANTHROPIC_API_KEY": "scripted"}
        off = ("DISABLE_TELEMETRY", "DISABLE_ERROR_REPORTING", "DISABLE_AUTOUPDATER")
        self.env |= dict.fromkeys((*off, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"), "1")

    def shell(self, command):
        return Step("Bash", {"command": command})

    def tool(self, name, **arguments):
        return Step(f"mcp__aura__{name}", arguments)

    def turn(self, prompt, resume):
        session = resume or str(uuid.uuid4())
        which = ["--resume" if resume else "--session-id", session]
        model = ["--model", "claude-sonnet-4-5", "--permission-mode", "default"]
        self.run("-p", prompt, *which, *model, "--allowedTools", "Bash")
        return session


class Codex(Host):
    name = "codex"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.env["SCRIPTED_KEY"] = "scripted"
        self.config = self.aura.user_home / ".codex" / "config.toml"
        self.config.parent.mkdir()
        provider = {
            "name": "scripted",
            "base_url": f"{self.model.url}/v1",
            "env_key": "SCRIPTED_KEY",
        }
        features = ("apps", "plugins", "remote_plugin", "daemon_auto_start", "daemon_updates")
        features += ("api_key_model_discovery", "unbounded_connection_retries")
        config = {
            "model": "gpt-5.5",
            "model_provider": "scripted",
            "check_for_update_on_startup": False,
            "web_search": "disabled",
            "analytics": {"enabled": False},
            "feedback": {"enabled": False},
            "otel": {"metrics_exporter": "none"},
            "features": dict.fromkeys(features, False),
            "model_providers": {"scripted": {**provider, "wire_api": "responses"}},
        }
        self.config.write_text(tomlkit.dumps(config), encoding="utf-8")

    def connect(self):
        """Also trust the hooks in this scratch home, as a person does with /hooks."""
        super().connect()
        server = Rpc([self.program, "app-server"], **self.options)
        server.call("initialize", clientInfo={"name": "tests", "version": "1"})
        server.send(method="initialized")
        hooks = server.call("hooks/list", cwds=[str(self.folder)])["data"][0]["hooks"]
        server.close()
        state = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in hooks}
        with self.config.open("a", encoding="utf-8") as file:
            file.write(tomlkit.dumps({"hooks": {"state": state}}))

    def shell(self, command):
        return Step("exec_command", {"cmd": command})

    def tool(self, name, **arguments):
        return Step(name, arguments, "mcp__aura")

    def turn(self, prompt, resume):
        which = ["resume", resume] if resume else []
        output = self.run("exec", "--json", "-s", "workspace-write", *which, prompt)
        return json.loads(output.partition(b"\n")[0])["thread_id"]


class Dsh(Host):
    name = "dsh"
    # Every row that could talk to anything but the scripted model.
    _OFF = """session-log-deepseek plugin-package-inventory-deepseek session-telemetry-otel
    session-title-llm deepseek-account llm-deepseek-account remote-access typert-gateway
    web-search-deepseek web-deepseek-api web-fetch-http tool-web skill-office"""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.env |= {"DEEPSEEK_BASE_URL": self.model.url, "DEEPSEEK_API_KEY": "scripted"}
        self.env["DSH_TELEMETRY_DISABLED"] = "1"
        self.rows = [{"id": id, "disabled": True} for id in self._OFF.split()]
        self._rpc = None

    def profile(self, name):
        patch = self.aura.user_home / "offline.yml"
        patch.write_text(json.dumps(self.rows), encoding="utf-8")
        return ["--profile", name, "--patch", patch]

    @property
    def rpc(self):
        if not self._rpc:
            self._rpc = Rpc([self.program, *self.profile("sdk")], **self.options)
            model = {"provider": "deepseek-official", "model": "deepseek-flash"}
            self._rpc.call("initialize", cwd=str(self.folder), **model)
        return self._rpc

    def shell(self, command):
        return Step("bash", {"command": command, "description": "Run it"})

    def tool(self, name, **arguments):
        return Step(name, arguments)

    def prompt(self, session, text):
        params = {"sessionId": session, "contentBlocks": [{"type": "text", "text": text}]}
        self.rpc.send(id=str(uuid.uuid4()), method="session/prompt", params=params)

    def end_of_turn(self):
        self.rpc.until(lambda m: m.get("params", {}).get("event", {}).get("type") == "turn/end")

    def turn(self, prompt, resume):
        self.prompt(session := resume or str(uuid.uuid4()), prompt)
        self.end_of_turn()
        return session

    def close(self):
        if self._rpc:
            self._rpc.call("shutdown")
            self._rpc.close()
            self._rpc = None


class OpenCode(Host):
    """One turn is `opencode run`. After `serve`, turns go to a server, as those of its TUI do."""

    name = "opencode"
    _OFF = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")

    def __init__(self, *arguments):
        super().__init__(*arguments)
        provider = {
            "npm": "@ai-sdk/anthropic",
            "options": {"baseURL": f"{self.model.url}/v1", "apiKey": "scripted"},
            "models": {"model": {"limit": {"context": 15_000, "output": 1000}}},
        }
        config = {
            "model": "scripted/model",
            "provider": {"scripted": provider},
            "enabled_providers": ["scripted"],
            "share": "disabled",
            "agent": {"title": {"disable": True}},
            "command": {"check": {"template": "Always lint first. Then check $ARGUMENTS"}},
        }
        self.env["OPENCODE_CONFIG_CONTENT"] = json.dumps(config)
        self.env |= {f"OPENCODE_DISABLE_{name}": "1" for name in self._OFF}
        self.env["npm_config_offline"] = "true"  # It installs a package for authors of plugins.
        self._server = None

    def shell(self, command):
        return Step("bash", {"command": command, "description": "Run it"})

    def tool(self, name, **arguments):
        return Step(name, arguments)

    def serve(self):
        command = [self.program, "serve", "--hostname", "127.0.0.1"]
        self._server = subprocess.Popen(command, stdout=subprocess.PIPE, **self.options)
        self._url = next(line for line in self._server.stdout if b"http:" in line).split()[-1]

    def post(self, path, **fields):
        headers = {"Content-Type": "application/json"}
        request = Request(self._url.decode() + path, json.dumps(fields).encode(), headers)
        with urlopen(request, timeout=RUN_WAIT_SECONDS) as reply:
            return json.load(reply)

    def turn(self, prompt, resume):
        if self._server:
            session = resume or self.post("/session")["id"]
            parts = [{"type": "text", "text": prompt}]
            self.last_reply = self.post(f"/session/{session}/message", parts=parts)["info"]
            return session
        output = self.run("run", "--format", "json", *(["-s", resume] if resume else []), prompt)
        return json.loads(output.partition(b"\n")[0])["sessionID"]

    def close(self):
        if self._server:
            self._server.kill()
            self._server.communicate()


HOSTS = {host.name: host for host in (Dsh, ClaudeCode, Codex, OpenCode)}
