"""Gemini CLI, signed in with a dummy key and held to one model."""

import subprocess
from collections.abc import Mapping

from tests.support.harnesses.base import MODULES, Harness, read_json, write_json

OLDEST_NODE = 20


class Gemini(Harness):
    name = "gemini"
    package = "@google/gemini-cli"
    program = MODULES / package / "bundle/gemini.js"
    permission_dialog = "Allow execution of"
    interrupts_twice_in_vim = True
    first_run = (("Do you trust the files", ["Enter"]),)
    settings_file = ".gemini/settings.json"
    looks: Mapping[str, dict] = {
        "no-status-line": {"ui": {"hideFooter": True, "hideWindowTitle": True}},
        "custom-status-line": {"ui": {"footer": {"items": ["git-branch"], "showLabels": False}}},
        "vim": {"general": {"vimMode": True}},
        # With the second, the composer stays on the screen under a dialog.
        "theme": {"ui": {"theme": "ANSI Light", "collapseDrawerDuringApproval": False}},
    }

    @classmethod
    def why_missing(cls):
        version = subprocess.check_output(["node", "--version"], text=True).strip()
        if int(version.removeprefix("v").partition(".")[0]) < OLDEST_NODE:
            return f"Gemini CLI needs Node {OLDEST_NODE} or later, and PATH has {version}"
        return super().why_missing()

    def prepare(self, url):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "mock-model"},  # Left to choose, it first asks a model which model to use.
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            # On a busy machine, its pseudo-terminal can lose all that a quick command printed.
            "tools": {"shell": {"enableInteractiveShell": False}},
            "privacy": {"usageStatisticsEnabled": False},
        }
        write_json(self.home / ".gemini/settings.json", settings)
        return {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": url}

    def writing(self, path, text):
        return {"use": ("write_file", {"file_path": str(path), "content": text})}

    def permit_everything(self):
        tools = ["run_shell_command", "write_file", "replace"]
        self.configure({"general": {"defaultApprovalMode": "auto_edit"}, "tools": {"allowed": tools}})
        policy = self.home / ".gemini/policies/everything.toml"
        policy.parent.mkdir(exist_ok=True)
        policy.write_text(
            '[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 999\nallowRedirection = true\n'
        )

    def trust(self, folder):
        path = self.home / ".gemini/trustedFolders.json"
        write_json(path, read_json(path) | {str(folder): "TRUST_FOLDER"})

    def argv(self, prompt):
        return [self.name, "-i", prompt]
