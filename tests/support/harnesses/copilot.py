"""Copilot CLI, through its npm launcher, offline and with no GitHub login."""

from tests.support.harnesses.base import MODULES, Harness, read_json, write_json


class Copilot(Harness):
    name = "copilot"
    package = "@github/copilot"
    program = MODULES / package / "npm-loader.js"
    bulk = (".cache/copilot",)
    unattended = ("--allow-all-paths",)  # A path outside the folder would get a dialog of its own first.
    permission_dialog = "Do you want to run this command?"
    interrupt = ("C-c",)
    first_run = (("Do you trust the files in this folder?", ["Enter"]),)

    def prepare(self, url):
        return {"COPILOT_OFFLINE": "true", "COPILOT_PROVIDER_BASE_URL": url, "COPILOT_MODEL": "mock-model"}

    def trust(self, folder):
        path = self.home / ".copilot/config.json"
        state = read_json(path)
        state.setdefault("trustedFolders", []).append(str(folder))
        write_json(path, state)

    def argv(self, prompt):
        return [self.name, "-i", prompt]
