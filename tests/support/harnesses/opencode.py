"""OpenCode, with the scripted model as its only provider, and asking before each command."""

from collections.abc import Mapping

from tests.support.harnesses.base import MODULES, PLATFORM, Harness, read_json, write_json


class OpenCode(Harness):
    name = "opencode"
    package = "opencode-ai"
    # Without its install script, the main package holds only a placeholder.
    program = MODULES / f"opencode-{PLATFORM}/bin/opencode"
    permission_dialog = "Permission required"
    # Esc twice, in the form that can be told from Alt+Esc when both come at once.
    interrupt = ("\x1b[27u", "\x1b[27u")
    settings_file = ".config/opencode/tui.json"
    looks: Mapping[str, dict] = {"theme": {"theme": "lucent-orng"}}  # It has no background.

    def prepare(self, url):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": url, "apiKey": "dummy"},
            "models": {
                "mock-model": {},
                "another-mock": {"variants": {"low": {"reasoningEffort": "low"}}},
                # By this name it gets `apply_patch` in place of `edit` and `write`.
                "gpt-5-mock": {},
            },
        }
        settings = {
            "model": "mock/mock-model",
            "provider": {"mock": provider},
            "enabled_providers": ["mock"],
            # A command that names a file outside the project would raise two dialogs.
            "permission": {"bash": "ask", "external_directory": "allow"},
            "autoupdate": False,
        }
        write_json(self.home / ".config/opencode/opencode.json", settings)
        # Before it loads any plugin it waits for an npm install of its own, which would retry for a minute.
        return {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"}

    def writing(self, path, text):
        return {"use": ("write", {"filePath": str(path), "content": text})}

    def permit_everything(self):
        rules = {"*": "allow", "bash": "allow", "edit": "allow", "external_directory": "allow"}
        self.set_options(permission=rules, agent={"build": {"permission": rules}})

    def set_options(self, **options):
        """Replace these keys of the user's `opencode.json`."""
        path = self.home / ".config/opencode/opencode.json"
        write_json(path, read_json(path) | options)

    def trust(self, folder):
        """OpenCode trusts every folder."""

    def argv(self, prompt):
        return [self.name, "--prompt", prompt]
