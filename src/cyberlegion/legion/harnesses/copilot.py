"""Copilot CLI. A unit's hooks are a plugin in its own folder, and it is woken by the doorbell.

Copilot's allow rules match a program and not its arguments, so the allowance is a hook, which says yes
to a command that it covers and nothing about any other. The hook's `--event` names the allowance.
"""

from __future__ import annotations

import json
import os

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.legion.harnesses.base import Event, Harness, as_json, option, text_at

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from cyberlegion.legion.access.model import Request, Verdict
    from cyberlegion.legion.harnesses.allowance import Allowance
    from cyberlegion.legion.harnesses.base import Moment
    from cyberlegion.legion.harnesses.failures import Failure
    from cyberlegion.legion.harnesses.launching import Launch, Order
    from cyberlegion.legion.harnesses.screens import Row, Sight
    from cyberlegion.legion.harnesses.transcripts import Transcript
    from cyberlegion.legion.harnesses.wiring import Entry, OwnFile, Site
    from cyberlegion.mux.panes import Screen

_CONSENT = "permissionRequest"
# In place of an allowance's name, for a unit whose every call the gate has already allowed.
_JUDGED = "judged"
_INSTRUCTION_FOLDERS = "COPILOT_CUSTOM_INSTRUCTIONS_DIRS"
_DIALOG_NOTIFICATIONS = ("permission_prompt", "elicitation_dialog")
_DIALOG_FOOTERS = ("enter to select", "enter to confirm", "esc to cancel")
# The composer's mode, which the footer names only between turns.
_MODES = ("Interactive", "Plan", "Autopilot")
_VIM_MODES = ("-- INSERT", "-- NORMAL")
_SPINNER = ("○", "◎", "◉", "●")


class Copilot(Harness):
    name = "copilot"
    install = "npm install -g @github/copilot"
    session_variable = "COPILOT_AGENT_SESSION_ID"
    private_variables = (
        "COPILOT_CLI_BINARY_VERSION",
        "COPILOT_CLI_RESOLVED_DIST_DIR",
        "COPILOT_HOOK_DIR",
        "COPILOT_LOADER_PID",
        "COPILOT_PLUGIN_DATA",
        "COPILOT_PLUGIN_ROOT",
        "COPILOT_PROJECT_DIR",
        _INSTRUCTION_FOLDERS,
    )
    # Not all of COPILOT_, which would hand on COPILOT_ALLOW_ALL.
    settings_variables = (
        "COPILOT_AUTO_",
        "COPILOT_GH_HOST",
        "COPILOT_GITHUB_TOKEN",
        "COPILOT_HOME",
        "COPILOT_MODEL",
        "COPILOT_OFFLINE",
        "COPILOT_PROVIDER_",
        "GH_HOST",
        "GH_TOKEN",
        "GITHUB_TOKEN",
    )
    # Each new version unpacks itself before it reads its arguments.
    grace = 10.0
    most_continuations = 6
    has_gate = True
    can_relay = True
    vim_drops_paste = True
    events: Mapping[str, Moment] = {
        "sessionStart": "start",
        "userPromptSubmitted": "prompt",
        "postToolUse": "tool",
        "postToolUseFailure": "tool",
        # Unlike permissionRequest, this fires only when a dialog is really shown.
        "notification": "permission",
        "agentStop": "stop",
        "sessionEnd": "end",
    }

    def launch(self, order: Order) -> Launch:
        import uuid

        from cyberlegion.legion.harnesses.allowance import FOR_UNITS
        from cyberlegion.legion.harnesses.launching import Launch
        from cyberlegion.legion.harnesses.wiring import hook_command

        session = order.resume or str(uuid.uuid4())
        hooks = _hooks(self.hook_commands() | _consent_command(FOR_UNITS))
        flags: tuple[str, ...] = ()
        env: dict[str, str] = {}
        if order.access:
            from cyberlegion.legion.harnesses import copilot_limits

            copilot_limits.check(order, order.access)
            hooks |= copilot_limits.gate_hooks()
            if order.access.is_unattended:
                hooks |= _hooks({_CONSENT: hook_command(self.name, _JUDGED)})
                flags = copilot_limits.UNATTENDED_FLAGS
                env |= copilot_limits.UNATTENDED_VARIABLES
        files = {
            "plugin/plugin.json": as_json({"name": "cyberlegion-unit", "hooks": "hooks.json"}),
            "plugin/hooks.json": _hooks_file(hooks),
        }
        if order.instructions:
            # The heading keeps a leading `---` from being read as front matter.
            files["instructions/unit.instructions.md"] = f"# Your role\n\n{order.instructions}\n"
        argv = [
            "copilot",
            *(
                [f"--resume={session}"]
                if order.resume
                else ["--session-id", session, f"--name={order.handle}"]
            ),
            *("--plugin-dir", os.path.join(order.folder, "plugin")),
            *flags,
            *option("--model", order.model),
            *option("--reasoning-effort", order.effort),
            *([f"--interactive={order.prompt}"] if order.prompt else []),
            *order.args,
        ]
        if folders := _instruction_folders(order):
            env[_INSTRUCTION_FOLDERS] = ",".join(folders)
        launch = Launch(argv, env=env, files=files, session=session)
        if order.access:
            # Its branch may have settings that the main checkout lacks.
            launch.with_own_worktree = lambda: copilot_limits.check_hooks(order.workplace)
        return launch

    def needed_variables(self, order: Order) -> set[str]:
        from cyberlegion.legion.harnesses import variables
        from cyberlegion.legion.harnesses.wiring import Site

        files = [
            os.path.join(Site(None, order.env).folder(".copilot", "COPILOT_HOME"), "mcp-config.json"),
            *variables.in_project(order, ".mcp.json", ".github/mcp.json"),
            *variables.in_arguments(order),
        ]
        return variables.referred_to([*variables.texts_of(files), *order.args])

    def hear(self, name: str | None, payload: Mapping[str, Any]) -> Event | None:
        # A subagent is named last, so a tool's payload that was too long to keep may be a subagent's.
        is_cut = "toolName" in payload and "toolArgs" not in payload
        if not name or name not in self.events or payload.get("agentId") or is_cut:
            return None
        if name == "notification" and payload.get("notification_type") not in _DIALOG_NOTIFICATIONS:
            return None
        source = text_at(payload, "source") or text_at(payload, "reason")
        event = Event(name, self.events[name], text_at(payload, "sessionId"), text_at(payload, "cwd"), source)
        event.transcript = text_at(payload, "transcriptPath")
        # Only a stop names it, and the first turn may be long.
        if event.starts and event.session and not event.transcript:
            home = os.environ.get("COPILOT_HOME") or os.path.expanduser("~/.copilot")
            event.transcript = os.path.join(home, "session-state", event.session, "events.jsonl")
        return event

    def tell(self, event: Event, text: str) -> str:
        return super().tell(event, text) if event.moment == "stop" else as_json({"additionalContext": text})

    def consent(self, name: str | None, payload: Mapping[str, Any]) -> str | None:
        asked = payload.get("toolInput")
        if name == _JUDGED:
            # Of a payload that was too long to keep, only an edit's is known to ask for no more.
            is_in_doubt = not isinstance(asked, dict) and payload.get("toolName") != "edit"
            if is_in_doubt or (isinstance(asked, dict) and asked.get("requestSandboxBypass")):
                return as_json({"behavior": "deny", "message": "Denied: it may run outside your sandbox."})
            return as_json({"behavior": "allow"})
        # Any other key would be asking for more than to run the command.
        if payload.get("toolName") != "bash" or not isinstance(asked, dict) or list(asked) != ["command"]:
            return None
        from cyberlegion.legion.harnesses import allowance

        # The hooks that 0.1.0 installed give Copilot's name for the event.
        others = {_CONSENT: allowance.MAIL, allowance.FOR_UNITS.name: allowance.FOR_UNITS}
        granted = (allowance.BY_NAME | others).get(name or "")
        if granted and granted.covers(text_at(asked, "command") or ""):
            return as_json({"behavior": "allow"})
        return None

    def request(self, event: str, payload: Mapping[str, Any]) -> Request:
        from cyberlegion.legion.harnesses import copilot_gate

        return copilot_gate.request(payload)

    def answer(self, event: str, request: Request | None, verdict: Verdict) -> str | None:
        from cyberlegion.legion.harnesses import copilot_gate

        return copilot_gate.answer(verdict)

    def wiring(self, site: Site) -> list[Entry | OwnFile]:
        from cyberlegion.legion.harnesses.wiring import OwnFile

        text = _hooks_file(_hooks(self.hook_commands(site.space)))
        return [OwnFile(tuple(self.events), _hooks_path(site, "cyberlegion.json"), text)]

    def allowance(self, site: Site, granted: Allowance) -> list[Entry | OwnFile]:
        from cyberlegion.legion.harnesses.wiring import OwnFile

        text = _hooks_file(_hooks(_consent_command(granted, site.space)))
        return [OwnFile((granted.name,), _hooks_path(site, f"cyberlegion-{granted.name}.json"), text)]

    def look(self, screen: Screen) -> Sight:
        from cyberlegion.legion.harnesses import screens
        from cyberlegion.mux.panes import Screen

        rows = screens.rows_of(screen)
        # Without the terminal's focus the cursor is hidden, and left wherever it last was.
        cursor = screen.cursor if screen.cursor_visible else (0, _composer_row(rows))
        # In shell mode the glyph is `!`, and Enter runs the text as a command.
        box = screens.between_rules(rows, "❯", Screen(screen.rows, cursor, None, screen.title))
        # A person's own status line comes below the footer.
        footer = screens.words(rows[box.stop + 1 : box.stop + 2]) if box else ""
        state = _state(footer)
        # Claude Code in vim mode looks the same, but for a no-break space after the glyph.
        if box is None or state is None or rows[box.start].text.startswith("❯\xa0"):
            return screens.BLOCKED if _ends_in_dialog(rows) else screens.UNKNOWN
        # Style doesn't tell a hint from a draft, so all text counts but the hint after our own command.
        text = screens.words([rows[index][2:] for index in box])
        if text == f"{self.clear_command} [prompt]":
            text = self.clear_command
        return screens.Sight(state, text, vim_normal=footer.startswith("-- NORMAL"))

    def failure_in(self, transcript: Transcript) -> Failure | None:
        from cyberlegion.legion.harnesses import copilot_failures

        return copilot_failures.in_transcript(transcript)


def _composer_row(rows: list[Row]) -> int:
    """The last prompt under a rule, or -1. A person's own status line may start with the same glyph."""
    under_rules = [index for index in range(1, len(rows)) if rows[index - 1].text.startswith("──")]
    return max((index for index in under_rules if rows[index].text.startswith(("❯", "!"))), default=-1)


def _ends_in_dialog(rows: list[Row]) -> bool:
    """Whether the last edge has a dialog's hints above it. A person's own status line may follow."""
    from cyberlegion.legion.harnesses import screens

    drawn = [row for row in rows if row.text.strip()]
    edge = max((index for index, row in enumerate(drawn) if row.text.startswith(("╰", "─"))), default=0)
    hints = screens.words([row[1:-1] for row in drawn[:edge][-3:]]).lower()
    return any(hint in hints for hint in _DIALOG_FOOTERS)


def _state(footer: str) -> str | None:
    """A narrow pane cuts the footer short, and the model's name follows whatever is left."""
    parts = footer.split(" · ")
    if any(part.startswith(_SPINNER) for part in parts[:2]) or "esc esc" in footer:
        return "working"
    if any(part.partition(" ")[0] in _MODES for part in parts):
        return "idle"
    # Vim's mode comes first, and can crowd out the other.
    return "idle" if footer.startswith(_VIM_MODES) and len(parts) <= 2 and "help" not in footer else None


def _consent_command(granted: Allowance, space: str | None = None) -> dict[str, str]:
    from cyberlegion.legion.harnesses.wiring import hook_command

    return {_CONSENT: hook_command(Copilot.name, granted.name, space=space)}


def _hooks(commands: Mapping[str, str]) -> dict[str, list[dict[str, object]]]:
    return {name: [{"type": "command", "bash": command}] for name, command in commands.items()}


def _hooks_file(hooks: Mapping[str, object]) -> str:
    return json.dumps({"version": 1, "hooks": hooks}, ensure_ascii=False, indent=2) + "\n"


def _hooks_path(site: Site, name: str) -> str:
    return os.path.join(site.folder(".github" if site.project else ".copilot", "COPILOT_HOME"), "hooks", name)


def _instruction_folders(order: Order) -> list[str]:
    """The user's and this unit's, but not those of a unit that is spawning it."""
    units = os.path.dirname(order.folder) + os.sep
    inherited = order.env.get(_INSTRUCTION_FOLDERS, "").split(",")
    folders = [folder for folder in inherited if folder and not folder.startswith(units)]
    if not order.instructions:
        return folders
    if "--no-custom-instructions" in order.args:
        message = "with --no-custom-instructions, copilot would ignore the agent's instructions; leave it out"
        raise CodedError("usage-error", message)
    if "," in order.folder:
        message = f"copilot can't read instructions under {quoted(order.hub)}; use a hub with no comma in it"
        raise CodedError("usage-error", message)
    return [*folders, os.path.join(order.folder, "instructions")]


HARNESS = Copilot()
