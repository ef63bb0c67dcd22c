"""Claude Code. Its settings go on the command line, where no other unit can change them."""

from __future__ import annotations

import json
import os

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.harnesses.base import Event, Harness, as_json, option

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any

    from cyberlegion.legion.access.model import Request, Verdict
    from cyberlegion.legion.harnesses.allowance import Allowance
    from cyberlegion.legion.harnesses.base import Moment
    from cyberlegion.legion.harnesses.failures import Failure
    from cyberlegion.legion.harnesses.launching import Launch, Order
    from cyberlegion.legion.harnesses.screens import Sight
    from cyberlegion.legion.harnesses.transcripts import Transcript
    from cyberlegion.legion.harnesses.wiring import Entry, OwnFile, Site
    from cyberlegion.mux.panes import Screen

# What follows CLAUDE_CODE_USE_, and whose credentials that takes.
_CLOUDS = {
    "ANTHROPIC_AWS": "aws",
    "ANTHROPIC_GOOGLE_CLOUD": "google",
    "BEDROCK": "aws",
    "FOUNDRY": "azure",
    "MANTLE": "aws",
    "VERTEX": "google",
}
# Where an administrator's settings are.
_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
_INSTRUCTIONS = "instructions.md"
_REWAKE = "Rewake"
# Esc fires no Stop, so the waiting hook is renewed at each prompt as well.
_REWAKE_ON = ("SessionStart", "UserPromptSubmit", "Stop", "StopFailure")
_DIALOG_FOOTERS = (
    "enter to confirm",
    "esc to cancel",
    "esc to reject",
    "enter to select",
    "enter to continue",
)
# A permission dialog can have a composer under it, and then only says "Send or clear your message to
# answer", cut to the pane's width.
_DIALOG_OVER_COMPOSER = "Send or clear"
_UNDER_WAY = ("pending", "running")
_SPINNERS = ("· ", "✢ ", "✳ ", "✶ ", "✻ ", "✽ ", "* ")


class Claude(Harness):
    name = "claude"
    wakes_itself = True
    install = "npm install -g @anthropic-ai/claude-code"
    skills_home = (".claude", "CLAUDE_CONFIG_DIR")
    session_variable = "CLAUDE_CODE_SESSION_ID"
    private_variables = (
        "AI_AGENT",
        "CLAUDE_PID",
        "CLAUDE_PROJECT_DIR",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_MESSAGING_SOCKET",
    )
    settings_variables = (
        "ANTHROPIC_",
        "CLAUDE_CONFIG_DIR",
        "CLAUDE_CODE_CERT_STORE",
        "CLAUDE_CODE_CLIENT_CERT",
        "CLAUDE_CODE_CLIENT_KEY",
        "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "CLAUDE_CODE_OAUTH_TOKEN",
        "CLAUDE_CODE_PLUGIN_CACHE_DIR",
        "CLAUDE_CODE_PROXY_RESOLVES_HOSTS",
        "CLAUDE_CODE_USE_",
        *(f"CLAUDE_CODE_SKIP_{cloud}_AUTH" for cloud in _CLOUDS),
    )
    most_continuations = 6
    has_gate = True
    can_relay = True
    dialog_outruns_gate = True
    events: Mapping[str, Moment] = {
        "SessionStart": "start",
        "UserPromptSubmit": "prompt",
        "PostToolUse": "tool",
        "PostToolUseFailure": "tool",
        "PermissionRequest": "permission",
        "Stop": "stop",
        "StopFailure": "stop",
        "SessionEnd": "end",
        _REWAKE: "wait",
    }

    def launch(self, order: Order) -> Launch:
        import uuid

        from cyberlegion.legion.harnesses.allowance import FOR_UNITS
        from cyberlegion.legion.harnesses.launching import Launch

        session = order.resume or str(uuid.uuid4())
        args, theirs = _take_settings(order.args)
        settings = _merged(theirs, {"permissions": {"allow": _rules(FOR_UNITS)}, "hooks": self.hook_groups()})
        env: Mapping[str, str] = {}
        if order.access:
            from cyberlegion.legion.harnesses import claude_limits

            claude_limits.check_arguments(order.access, args)
            claude_limits.check_policy(_MANAGED)
            settings = _merged(settings, claude_limits.settings(order.access))
            args = [*claude_limits.flags(order.access), *args]
            env = claude_limits.HOOKS_ON
        files = {_INSTRUCTIONS: order.instructions} if order.instructions else {}
        argv = [
            *("claude", "--resume" if order.resume else "--session-id", session),
            *(f"--name={order.handle}", "--settings", as_json(settings)),
            *option("--model", order.model),
            *option("--effort", order.effort),
            *option(
                "--append-system-prompt-file", os.path.join(order.folder, _INSTRUCTIONS) if files else None
            ),
            *args,
            # Without `--`, a flag that takes a list would swallow the prompt.
            *option("--", order.prompt),
        ]
        return Launch(argv, env=env, files=files, session=session)

    def needed_variables(self, order: Order) -> set[str]:
        from glob import escape, glob

        from cyberlegion.legion.harnesses import variables
        from cyberlegion.legion.hub.location import home

        moved = order.env.get("CLAUDE_CONFIG_DIR")
        folder = moved or os.path.join(home(order.env), ".claude")
        files = [
            os.path.join(moved or home(order.env), ".claude.json"),
            os.path.join(folder, "settings.json"),
            *glob(f"{escape(folder)}/plugins/cache/*/*/*/.mcp.json"),
            *(f"{system}/managed-{name}.json" for system in _MANAGED for name in ("settings", "mcp")),
            *variables.in_project(order, ".mcp.json", ".claude/settings.json", ".claude/settings.local.json"),
            *variables.in_arguments(order),
        ]
        texts = [*variables.texts_of(files), *order.args]
        needed = variables.referred_to(texts)
        for cloud, credentials in _CLOUDS.items():
            switch = f"CLAUDE_CODE_USE_{cloud}"
            if order.env.get(switch) or any(f'"{switch}"' in text for text in texts):
                needed |= variables.starting_with(variables.CLOUDS[credentials], order.env)
        return needed

    def hear(self, name: str | None, payload: Mapping[str, Any]) -> Event | None:
        event = super().hear(name, payload)
        if event and os.environ.get("CLAUDE_CODE_ENTRYPOINT", "cli") != "cli":
            event.headless = True
        if event and event.name == "StopFailure":
            from cyberlegion.legion.harnesses import claude_failures

            event.failure = claude_failures.of_hook(payload)
        if event and isinstance(tasks := payload.get("background_tasks"), list):
            running = [task for task in tasks if isinstance(task, dict) and task.get("status") in _UNDER_WAY]
            event.background = [str(task["id"]) for task in running if task.get("id")]
        # A headless session would wait for the waiting hook, and so never end.
        return None if event and event.headless and name == _REWAKE else event

    def ended_tasks(self, transcript: Transcript) -> set[str]:
        """Each end is queued for the model. That of a task which a person stopped may start no turn."""
        rows = transcript.new_rows(b"<task-notification>")
        texts = [str(row.get("content")) for row in rows if row.get("type") == "queue-operation"]
        return {text.partition("<task-id>")[2].partition("<")[0] for text in texts if "<status>" in text}

    def tell(self, event: Event, text: str) -> str:
        # At a stop this continues the turn too, and unlike a `block` it isn't shown as an error.
        return as_json({"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": text}})

    def request(self, event: str, payload: Mapping[str, Any]) -> Request:
        from cyberlegion.legion.harnesses import claude_gate

        return claude_gate.request(event, payload)

    def answer(self, event: str, request: Request | None, verdict: Verdict) -> str | None:
        from cyberlegion.legion.harnesses import claude_gate

        return claude_gate.answer(event, request, verdict)

    def hook_groups(self, space: str | None = None) -> dict[str, list[dict[str, Any]]]:
        from cyberlegion.legion.harnesses.wiring import hook_command

        groups = super().hook_groups(space)
        command = hook_command(self.name, _REWAKE, space=space)
        for name in _REWAKE_ON:
            waiting = {"type": "command", "command": command, "asyncRewake": True, "timeout": 86400}
            groups[name][0]["hooks"].append(waiting)
        return groups

    def wiring(self, site: Site) -> list[Entry | OwnFile]:
        return self.hook_entries(_settings_file(site), site)

    def allowance(self, site: Site, granted: Allowance) -> list[Entry | OwnFile]:
        from cyberlegion.legion.harnesses.wiring import Entry

        file = _settings_file(site)
        return [Entry(granted.name, file, ("permissions", "allow"), rule) for rule in _rules(granted)]

    def failure_in(self, transcript: Transcript) -> Failure | None:
        from cyberlegion.legion.harnesses import claude_failures

        return claude_failures.in_transcript(transcript)

    def failure_on(self, screen: Screen) -> Failure | None:
        from cyberlegion.legion.harnesses import claude_failures

        return claude_failures.in_dialog(screen) if self.look(screen).state == "blocked" else None

    def look(self, screen: Screen) -> Sight:
        from cyberlegion.legion.harnesses import screens

        rows = screens.rows_of(screen)
        box = screens.between_rules(rows, "❯\xa0", screen)
        if box is None:
            last = screens.words([row for row in rows if row.text.strip()][-4:]).lower()
            return screens.BLOCKED if any(footer in last for footer in _DIALOG_FOOTERS) else screens.UNKNOWN
        above = rows[: box.start - 1]
        if any(row.text.lstrip().startswith(_DIALOG_OVER_COMPOSER) for row in above[-5:]):
            return screens.BLOCKED
        # A draft, a status line, vim mode and a narrow pane each hide the footer's hint, but not the spinner.
        spinning = any(
            row.text[:2] in _SPINNERS and "…" in row.text for row in (*above[-5:], *screens.last_entry(above))
        )
        busy = spinning or "esc to interrupt" in screens.words(rows[box.stop :])
        return screens.Sight("working" if busy else "idle", screens.typed([rows[index][2:] for index in box]))


def _rules(granted: Allowance) -> list[str]:
    return [f"Bash({start} *)" for start in granted.starts()]


def _settings_file(site: Site) -> str:
    # The commands hold this machine's paths, so in a project they go in the file that isn't shared.
    name = "settings.local.json" if site.project else "settings.json"
    return os.path.join(site.folder(".claude", "CLAUDE_CONFIG_DIR"), name)


def _take_settings(args: Sequence[str]) -> tuple[list[str], Any]:
    """Claude Code heeds only the last `--settings`, so the spawner's must be merged with ours."""
    from cyberlegion.contract.text import MIB, read_file

    rest = [
        part for word in args for part in (word.split("=", 1) if word.startswith("--settings=") else [word])
    ]
    if "--settings" not in rest[:-1]:
        return rest, {}
    index = rest.index("--settings")
    value = rest[index + 1]
    try:
        theirs = json.loads(value if value.lstrip().startswith("{") else read_file(value, MIB))
    except (ValueError, RecursionError):
        raise CodedError("invalid-config", "the --settings given for claude are not valid JSON") from None
    return rest[:index] + rest[index + 2 :], theirs


def _merged(theirs: Any, ours: Any) -> Any:
    if isinstance(theirs, dict) and isinstance(ours, dict):
        return theirs | {key: _merged(theirs.get(key), value) for key, value in ours.items()}
    return theirs + ours if isinstance(theirs, list) and isinstance(ours, list) else ours


HARNESS = Claude()
