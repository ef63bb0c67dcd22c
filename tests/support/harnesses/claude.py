"""Claude Code: past its onboarding, and asking before each command that no rule allows."""

from collections.abc import Mapping

from tests.support.harnesses.base import MODULES, PLATFORM, Harness, read_json, write_json


class Claude(Harness):
    name = "claude"
    package = "@anthropic-ai/claude-code"
    # Without its install script, the main package holds only a placeholder.
    program = MODULES / f"{package}-{PLATFORM}/claude"
    permission_dialog = "Do you want to proceed?"
    composer_under_dialog = True
    first_run = (("Trust this repository?", ["Down", "Enter"]),)
    insert_mark = "-- INSERT --"
    settings_file = ".claude/settings.json"
    # It has no status line unless one is set.
    looks: Mapping[str, dict] = {
        "custom-status-line": {"statusLine": {"type": "command", "command": "printf 'main · 3%%\\n❯ ready'"}},
        "vim": {"editorMode": "vim"},
        "theme": {"theme": "light-ansi", "prefersReducedMotion": True},
    }

    def prepare(self, url):
        # After its first turn in manual mode, it would offer to make auto mode the default.
        seen = {"hasCompletedOnboarding": True, "hasSeenAutoDefaultNudge": True}
        write_json(self.home / ".claude.json", {**seen, "projects": {}})
        # The default mode has a server judge each command, which the scripted model cannot do.
        write_json(self.home / ".claude/settings.json", {"permissions": {"defaultMode": "manual"}})
        return {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_AUTH_TOKEN": "dummy",  # ANTHROPIC_API_KEY would raise a dialog.
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_TELEMETRY": "1",
        }

    def writing(self, path, text):
        return {"use": ("Write", {"file_path": str(path), "content": text})}

    def give_up_quickly(self):
        return {"CLAUDE_CODE_MAX_RETRIES": "0"}

    def permit_everything(self):
        permissions = {"defaultMode": "bypassPermissions", "allow": ["Bash", "Edit", "Write", "WebFetch"]}
        self.configure({"permissions": permissions, "skipDangerousModePermissionPrompt": True})

    def trust(self, folder):
        path = self.home / ".claude.json"
        state = read_json(path)
        state["projects"].setdefault(str(folder), {})["hasTrustDialogAccepted"] = True
        write_json(path, state)

    def argv(self, prompt):
        return [self.name, "--", prompt]
