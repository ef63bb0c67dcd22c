"""Codex, through its npm launcher, in its default sandbox.

The system's temp folder is not writable from that sandbox. Scratch hubs live there, and would otherwise
be within reach in a way that no user's hub is.
"""

import tomllib
from collections.abc import Mapping

from cyberlegion.legion.harnesses import toml
from tests.support.harnesses.base import MODULES, Harness, merged


class Codex(Harness):
    name = "codex"
    package = "@openai/codex"
    program = MODULES / package / "bin/codex.js"
    unattended = hook_trust = ("--dangerously-bypass-hook-trust",)
    permission_dialog = "Would you like to run"
    first_run = (("Trust this folder?", ["Enter"]), ("Hooks need review", ["Down", "Enter"]))
    bulk = (".codex/packages",)
    looks: Mapping[str, dict] = {
        "no-status-line": {"tui": {"status_line": [], "terminal_title": []}},
        "custom-status-line": {"tui": {"status_line": ["git-branch"], "status_line_use_colors": False}},
        "vim": {"tui": {"vim_mode_default": True}},
        "theme": {"tui": {"theme": "ansi", "animations": False}},
    }

    @property
    def config(self):
        return self.home / ".codex/config.toml"

    def settings(self):
        return tomllib.loads(self.config.read_text())

    def save(self, settings):
        self.config.write_text("".join(_lines(settings)))

    def configure(self, settings):
        self.save(merged(self.settings(), settings))

    def prepare(self, url):
        provider = {"name": "mock", "base_url": url, "env_key": "MOCK_API_KEY", "wire_api": "responses"}
        online_features = ("plugins", "remote_plugin", "daemon_updates", "in_app_updates", "apps")
        settings = {
            "model": "mock-model",  # A model that Codex knows is offered its tools in another form.
            "model_provider": "mock",
            "check_for_update_on_startup": False,
            "model_providers": {"mock": provider},
            "analytics": {"enabled": False},
            "feedback": {"enabled": False},
            "features": dict.fromkeys(online_features, False),
            "sandbox_workspace_write": {"exclude_slash_tmp": True},
        }
        self.config.parent.mkdir()
        self.save(settings)
        return {"MOCK_API_KEY": "dummy"}

    def writing(self, path, text):
        lines = "".join(f"+{line}\n" for line in text.splitlines())
        return self.patching(f"*** Add File: {path}\n{lines}")

    def patching(self, changes):
        """A model that it does not know has no tool for patches, and gives them to the shell."""
        command = f"apply_patch <<'EOF'\n*** Begin Patch\n{changes}*** End Patch\nEOF"
        return {"use": ("exec_command", {"cmd": command})}

    def give_up_quickly(self):
        self.configure({"model_providers": {"mock": {"request_max_retries": 0, "stream_max_retries": 0}}})
        return {}

    def permit_everything(self):
        self.configure({"sandbox_mode": "danger-full-access", "approval_policy": "never"})
        rules = self.config.with_name("rules") / "default.rules"
        rules.parent.mkdir(exist_ok=True)
        rules.write_text('prefix_rule(pattern=[["git", "sh", "touch"]], decision="allow")\n')

    def trust(self, folder):
        settings = self.settings()
        settings.setdefault("projects", {})[str(folder)] = {"trust_level": "trusted"}
        self.save(settings)

    def argv(self, prompt):
        return [self.name, "--no-daemon", "--", prompt]


def _lines(table, path=()):
    """Each table gets a header, as in a file that Codex wrote."""
    tables = {name: value for name, value in table.items() if isinstance(value, dict)}
    if path:
        yield f"[{'.'.join(map(toml.key, path))}]\n"
    for name, value in table.items():
        if name not in tables:
            yield f"{toml.key(name)} = {toml.inline(value)}\n"
    for name, value in tables.items():
        yield from _lines(value, (*path, name))
