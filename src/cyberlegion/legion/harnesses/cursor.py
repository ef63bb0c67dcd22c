"""Cursor CLI, as its documentation describes it. None of this has been run against the real one.

So it errs on the safe side: it is never typed into, and is shown mail only at a session's start
and a turn's end, where a hook's output is known to reach the model.
"""

from __future__ import annotations

import os

from cyberlegion.legion.harnesses.base import Event, Harness, as_json, option, text_at

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from cyberlegion.legion.harnesses.allowance import Allowance
    from cyberlegion.legion.harnesses.base import Moment
    from cyberlegion.legion.harnesses.launching import Launch, Order
    from cyberlegion.legion.harnesses.screens import Sight
    from cyberlegion.legion.harnesses.wiring import Entry, OwnFile, Site
    from cyberlegion.mux.panes import Screen
    from cyberlegion.mux.processes import Process

# It is also installed as `agent`, which could be anyone's program.
_PROGRAM = "cursor-agent"
_PLUGIN = "plugin"
_VERSION = {"version": 1}
_MCP_FILE = ".cursor/mcp.json"
# A dialog shows one of these questions, and below it the key that says yes.
_QUESTIONS = (
    "do you trust the contents of this directory?",
    "workspace trust required",
    "run this command",
    "run this mcp tool?",
    "write to this file?",
    "delete this file?",
    "read this file?",
    "proceed with this edit?",
    "allow this web",
    "waiting for approval",
)
_ANSWERS = ("(y)", "(y/n", "[a] trust")


class Cursor(Harness):
    name = "cursor"
    takes_doorbell = False
    install = "curl https://cursor.com/install -fsS | bash"
    skills_home = (".cursor", None)
    session_variable = "CURSOR_CONVERSATION_ID"
    private_variables = ("CURSOR_PROJECT_DIR", "CURSOR_REQUEST_ID", "CURSOR_VERSION")
    settings_variables = ("CURSOR_API_", "CURSOR_CONFIG_DIR", "XDG_CONFIG_HOME")
    # One event that it doesn't know is said to void the whole file.
    events: Mapping[str, Moment] = {
        "sessionStart": "start",
        "beforeSubmitPrompt": "prompt",
        "postToolUse": "tool",
        "stop": "stop",
        "sessionEnd": "end",
    }

    @property
    def program(self) -> str:
        return _PROGRAM

    def launch(self, order: Order) -> Launch:
        from cyberlegion.legion.harnesses.launching import Launch

        # It has no flag for either.
        effort = order.effort and f"Reasoning effort to use: {order.effort}."
        role = "\n\n".join(filter(None, (order.instructions, effort)))
        files = {
            f"{_PLUGIN}/.cursor-plugin/plugin.json": as_json({"name": "cyberlegion-unit"}),
            f"{_PLUGIN}/hooks/hooks.json": as_json({**_VERSION, "hooks": self.hook_groups()}),
        }
        prompt = order.prompt
        if role and prompt:
            prompt = f"{role}\n\n{prompt}"
        elif role:
            # As a prompt of their own they would start a turn that nobody asked for.
            files[f"{_PLUGIN}/rules/unit.mdc"] = f"---\nalwaysApply: true\n---\n{role}\n"
        argv = [
            *(_PROGRAM, "--plugin-dir", os.path.join(order.folder, _PLUGIN)),
            *option("--resume", order.resume),
            *option("--model", order.model),
            *order.args,
            *option("--", prompt),
        ]
        return Launch(argv, files=files, session=order.resume)

    def needed_variables(self, order: Order) -> set[str]:
        from cyberlegion.legion.harnesses import variables
        from cyberlegion.legion.hub.location import home

        files = [os.path.join(home(order.env), _MCP_FILE), *variables.in_project(order, _MCP_FILE)]
        return variables.referred_to(variables.texts_of(files))

    def runs_as(self, process: Process) -> bool:
        """Its launcher hands over to a Node of its own. A process named `cursor` is the editor."""
        words = [word for word in process.argv()[:8] if not word.startswith("-")]
        program = os.path.basename(words[0]) if words else process.name
        in_its_folder = any(f"/{_PROGRAM}/versions/" in word for word in words[:2])
        return program == _PROGRAM or (program in ("agent", "node") and in_its_folder)

    def hear(self, name: str | None, payload: Mapping[str, Any]) -> Event | None:
        if (event := super().hear(name, payload)) is None:
            return None
        event.session = text_at(payload, "conversation_id") or event.session
        # Hooks from the user's settings run in the settings folder, and `cwd` is only a tool's.
        roots = payload.get("workspace_roots")
        event.cwd = roots[0] if isinstance(roots, list) and roots and isinstance(roots[0], str) else None
        if event.moment == "stop" and payload.get("status") in ("aborted", "error"):
            event.moment = "interrupt"
        event.carries_text = event.moment in ("start", "stop")
        return event

    def tell(self, event: Event, text: str) -> str:
        return as_json({"followup_message" if event.moment == "stop" else "additional_context": text})

    def hook_groups(self, space: str | None = None) -> dict[str, list[dict[str, Any]]]:
        """Its layout has no groups: each event lists its commands."""
        hooks = {
            name: [{"command": hook["command"]} for group in groups for hook in group["hooks"]]
            for name, groups in super().hook_groups(space).items()
        }
        # Past its default limit, a follow-up would be dropped with its mail marked as shown.
        hooks["stop"][0]["loop_limit"] = None
        return hooks

    def wiring(self, site: Site) -> list[Entry | OwnFile]:
        from cyberlegion.legion.harnesses.wiring import Entry

        file = os.path.join(site.folder(".cursor"), "hooks.json")
        hooks = self.hook_groups(site.space)
        return [Entry(name, file, ("hooks", name), hook, _VERSION) for name in hooks for hook in hooks[name]]

    def allowance(self, site: Site, granted: Allowance) -> list[Entry | OwnFile]:
        from cyberlegion.legion.harnesses.wiring import Entry

        folder = site.folder(".cursor", "CURSOR_CONFIG_DIR")
        if not (site.project or site.env.get("CURSOR_CONFIG_DIR")) and site.env.get("XDG_CONFIG_HOME"):
            folder = os.path.join(site.env["XDG_CONFIG_HOME"], "cursor")
        file = os.path.join(folder, "cli.json" if site.project else "cli-config.json")
        # A `deny` list is required, and a project's file may hold only permissions.
        required = {"permissions": {"deny": []}, **({} if site.project else _VERSION)}
        rules = [f"Shell({program}:{' '.join(arguments)} *)" for program, *arguments in granted.prefixes()]
        return [Entry(granted.name, file, ("permissions", "allow"), rule, required) for rule in rules]

    def look(self, screen: Screen) -> Sight:
        from cyberlegion.legion.harnesses import screens

        rows = [row for row in screens.rows_of(screen) if row.text.strip()]
        # A frame's sides would otherwise stand in the middle of a phrase that was wrapped.
        shown, last = (
            " ".join(screens.words(part).replace("│", " ").lower().split()) for part in (rows, rows[-12:])
        )
        asks = any(question in shown for question in _QUESTIONS) and any(key in last for key in _ANSWERS)
        return screens.BLOCKED if asks else screens.UNKNOWN


HARNESS = Cursor()
