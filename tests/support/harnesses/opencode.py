"""OpenCode, with the scripted model as its only provider."""

from tests.support.harnesses.base import MODULES, PLATFORM, Harness, write_json


class OpenCode(Harness):
    name = "opencode"
    package = "opencode-ai"
    # Without its install script, the main package holds only a placeholder.
    program = MODULES / f"opencode-{PLATFORM}/bin/opencode"

    def prepare(self, url):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": url, "apiKey": "dummy"},
            "models": {"mock-model": {}},
        }
        settings = {
            "model": "mock/mock-model",
            "provider": {"mock": provider},
            "enabled_providers": ["mock"],
            "autoupdate": False,
        }
        write_json(self.home / ".config/opencode/opencode.json", settings)
        return {"OPENCODE_DISABLE_MODELS_FETCH": "1"}

    def trust(self, folder):
        """OpenCode trusts every folder."""

    def argv(self, prompt):
        return [self.name, "--prompt", prompt]
