"""Copilot CLI, through its npm launcher, offline and with no GitHub login."""

from collections.abc import Mapping

from tests.support.harnesses.base import MODULES, Harness, read_json, write_json

FOOTER_ITEMS = ("Directory", "Branch", "PullRequest", "AiUsed", "Agent", "Sandbox", "Schedules", "Custom")


class Copilot(Harness):
    name = "copilot"
    package = "@github/copilot"
    program = MODULES / package / "npm-loader.js"
    bulk = (".cache/copilot",)
    unattended = ("--allow-all-paths",)  # A path outside the folder would get a dialog of its own first.
    permission_dialog = "Do you want to run this command?"
    interrupt = ("C-c",)
    interrupts_twice_in_vim = True
    first_run = (("Do you trust the files in this folder?", ["Enter"]),)
    settings_file = ".copilot/settings.json"
    looks: Mapping[str, dict] = {
        # The row that names the mode can't be turned off.
        "no-status-line": {
            "footer": {f"show{item}": False for item in FOOTER_ITEMS},
            "updateTerminalTitle": False,
        },
        "custom-status-line": {
            "statusLine": {"type": "command", "command": "printf '● main · 3%%\\n❯ ready'"}
        },
        "vim": {"editorMode": "vim"},
        "theme": {"theme": "high-contrast"},
    }

    def prepare(self, url):
        return {"COPILOT_OFFLINE": "true", "COPILOT_PROVIDER_BASE_URL": url, "COPILOT_MODEL": "mock-model"}

    def writing(self, path, text):
        return {"use": ("create", {"path": str(path), "file_text": text})}

    def permit_everything(self):
        self.configure({"defaultPermissionMode": "allow-all", "defaultMode": "autopilot"})

    def trust(self, folder):
        path = self.home / ".copilot/config.json"
        state = read_json(path)
        state.setdefault("trustedFolders", []).append(str(folder))
        write_json(path, state)

    def argv(self, prompt):
        return [self.name, "-i", prompt]
