"""Codex. It stays in its own sandbox, with the hub added as a writable folder."""

from __future__ import annotations

import os

from cyberlegion.legion.harnesses.base import Harness, as_json, option

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any

    from cyberlegion.legion.access.model import Access, Request, Verdict
    from cyberlegion.legion.harnesses.allowance import Allowance
    from cyberlegion.legion.harnesses.base import Moment
    from cyberlegion.legion.harnesses.failures import Failure
    from cyberlegion.legion.harnesses.launching import Launch, Order
    from cyberlegion.legion.harnesses.screens import Row, Sight
    from cyberlegion.legion.harnesses.transcripts import Transcript
    from cyberlegion.legion.harnesses.wiring import Entry, OwnFile, Site
    from cyberlegion.mux.panes import Screen
    from cyberlegion.mux.processes import Process

# The settings of a model provider or an MCP server whose values are the names of variables.
_NAMING_KEYS = ("env_key", "env_http_headers", "env_vars", "bearer_token_env_var")
_DIALOG_FOOTERS = (
    "enter to confirm",
    "enter continue",
    "enter confirm",
    "enter to continue",
    "enter to submit",
)


class Codex(Harness):
    name = "codex"
    wakes_itself = True
    install = "npm install -g @openai/codex"
    session_variable = "CODEX_THREAD_ID"
    private_variables = ("CODEX_SESSION_ID", "CODEX_CI", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED")
    settings_variables = ("OPENAI_", "CODEX_HOME", "CODEX_API_KEY", "CODEX_CA_CERTIFICATE", "CODEX_OSS_")
    events: Mapping[str, Moment] = {
        "SessionStart": "start",
        "UserPromptSubmit": "prompt",
        "PostToolUse": "tool",
        "PermissionRequest": "permission",
        "Stop": "stop",
        "Interrupt": "interrupt",
        "SessionEnd": "end",
    }
    # Without the daemon, a session looks at its queue every ten seconds.
    turn_patience = 12.0
    # This version takes a paste in normal mode too, but we don't lean on that where the mode shows.
    vim_drops_paste = True
    has_gate = True
    can_relay = True

    def launch(self, order: Order) -> Launch:
        from cyberlegion.legion.harnesses.launching import Launch

        access, groups = order.access, self.hook_groups()
        limits = []
        if access:
            from cyberlegion.legion.harnesses import codex_access

            limits = codex_access.arguments(order, access)
            # They go last, since Codex knows a reviewed hook by its place.
            for name, hook in codex_access.gate_hooks().items():
                groups.setdefault(name, []).append({"hooks": [hook]})
        argv = [
            *(["codex", "resume"] if order.resume else ["codex"]),
            # The daemon would give this session the environment of the first, and outlive the pane.
            "--no-daemon",
            *([] if access and access.is_unattended else _writable_hub(order)),
            *limits,
            *option("-m", order.model),
            *_setting("model_reasoning_effort", order.effort),
            *_setting("developer_instructions", order.instructions),
            *(word for name in groups for word in _setting(f"hooks.{name}", groups[name])),
            *order.args,
            *("--", *filter(None, (order.resume, order.prompt))),
        ]
        launch = Launch(argv, session=order.resume)
        if access:
            codex_access.equip(launch, order, access)
        return launch

    def request(self, event: str, payload: Mapping[str, Any]) -> Request:
        from cyberlegion.legion.harnesses import codex_gate

        return codex_gate.request(event, payload)

    def answer(self, event: str, request: Request | None, verdict: Verdict) -> str | None:
        from cyberlegion.legion.harnesses import codex_gate

        return codex_gate.answer(event, request, verdict)

    def unenforced(self, access: Access) -> list[str]:
        from cyberlegion.legion.harnesses import codex_access

        return codex_access.unenforced(access)

    def untrusted(self, args: Sequence[str], env: Mapping[str, str]) -> list[str]:
        from cyberlegion.legion.harnesses import codex_access

        return [] if codex_access.is_trusted(self.hook_groups(), args, env) else [codex_access.UNTRUSTED]

    def needed_variables(self, order: Order) -> set[str]:
        import tomllib
        from glob import escape, glob

        from cyberlegion.legion.harnesses import variables
        from cyberlegion.legion.harnesses.wiring import Site

        folder = Site(None, order.env).folder(".codex", "CODEX_HOME")
        files = [
            # Each profile has a file of its own.
            *glob(f"{escape(folder)}/*config.toml"),
            *glob("/etc/codex/*config.toml"),
            *variables.in_project(order, ".codex/config.toml"),
        ]
        texts = [*variables.texts_of(files), *(word.removeprefix("--config=") for word in order.args)]
        needed = set()
        for text in texts:
            try:
                needed |= _named_variables(tomllib.loads(text))
            except (ValueError, RecursionError):
                # After `-c`, a value that is not TOML is taken as it stands.
                key, _, value = text.partition("=")
                if set(key.split(".")) & set(_NAMING_KEYS):
                    needed.add(value)
        if any("amazon-bedrock" in text for text in texts):
            needed |= variables.starting_with(variables.CLOUDS["aws"], order.env)
        return needed

    def is_shared(self, process: Process) -> bool:
        return "app-server" in process.argv()[1:]

    def wiring(self, site: Site) -> list[Entry | OwnFile]:
        return self.hook_entries(os.path.join(site.folder(".codex", "CODEX_HOME"), "hooks.json"), site)

    def allowance(self, site: Site, granted: Allowance) -> list[Entry | OwnFile]:
        from cyberlegion.legion.harnesses.wiring import OwnFile, file_stem, heading

        lines = [f"{heading(granted)} They run outside the sandbox, to reach their hub."]
        lines += [f'prefix_rule(pattern={as_json(words)}, decision="allow")' for words in granted.prefixes()]
        file = os.path.join(site.folder(".codex", "CODEX_HOME"), "rules", f"{file_stem(granted)}.rules")
        return [OwnFile((granted.name,), file, "\n".join(lines) + "\n")]

    def failure_in(self, transcript: Transcript) -> Failure | None:
        from cyberlegion.legion.harnesses import codex_failures

        return codex_failures.in_transcript(transcript)

    def look(self, screen: Screen) -> Sight:
        from cyberlegion.legion.harnesses import screens

        rows = screens.rows_of(screen)
        box = _composer(rows, screen)
        if box is None or screen.cursor_visible is False:
            last = screens.words([row for row in rows if row.text.strip()][-3:]).lower()
            asks = "Action Required" in screen.title or any(footer in last for footer in _DIALOG_FOOTERS)
            return screens.BLOCKED if asks else screens.UNKNOWN
        entry = [rows[index][2:] for index in box]
        footer = screens.words([row for row in rows[box.stop :] if not row.text.startswith("──")])
        # An empty composer shows a placeholder. At a cold start one is drawn before the trust dialog.
        if not screens.words(entry) or "reverse-i-search:" in footer or footer == "? for shortcuts":
            return screens.UNKNOWN
        above = [row for row in rows[: box.start] if not row.text.startswith("──")]
        # The title begins with a braille spinner, unless the person has set another.
        busy = "\u2800" <= screen.title[:1] <= "\u28ff" or _shows_a_turn(above)
        return screens.Sight(
            "working" if busy else "idle",
            screens.typed(entry),
            vim_normal="NORMAL" in footer.split(),
            background=_shows_terminals(above),
        )

    def follow_subagents(self, transcript: Transcript, running: set[str], since: int) -> None:
        from cyberlegion.legion.harnesses import codex_subagents

        codex_subagents.follow(transcript, running, since)

    def start_turn(self, session: str, text: str, process: Process, env: Mapping[str, str]) -> bool:
        from cyberlegion.mux import programs

        # The session's own binary, since another version might not share its queue.
        argv = [*process.argv()[:1], "queue", "--thread", session, "--message", text]
        try:
            return programs.run(argv, env=env, timeout=10).status == 0
        except OSError:
            return False


def _shows_terminals(above: Sequence[Row]) -> bool:
    """The last row over the composer is then "2 background terminals running · /ps to view", cut to fit."""
    words = next((row.text.split() for row in reversed(above) if row.text.strip()), [])
    return len(words) > 2 and words[0].isdecimal() and words[1] == "background" and words[2][:4] == "term"


def _named_variables(value: object, *, is_name: bool = False) -> set[str]:
    if isinstance(value, dict):
        found = [_named_variables(it, is_name=is_name or key in _NAMING_KEYS) for key, it in value.items()]
    elif isinstance(value, list):
        found = [_named_variables(it, is_name=is_name) for it in value]
    else:
        return {value} if is_name and isinstance(value, str) else set()
    return set().union(*found)


def _composer(rows: Sequence[Row], screen: Screen) -> range | None:
    """The last entry on the screen. A rule parts it from the footer, or in some colours only a blank row."""
    import re

    starts = [index for index, row in enumerate(rows) if row.text[:1] not in ("", " ", "─")]
    if not starts:
        return None
    top = starts[-1]
    first = rows[top]
    # Past prompts have the same glyph, but dim, and so has a menu's choice, with a number or inverted.
    if first.text[0] != "›" or "bold" not in first.styles[0] or first.styles[0] & {"dim", "inverse"}:
        return None
    if not screen.cursor_visible and re.match(r"› \d+\. ", first.text):
        return None
    end = max(index for index, row in enumerate(rows) if row.text.strip()) + 1
    rules = [index for index in range(top, end) if rows[index].text.startswith("──")]
    blanks = [index for index in range(top, end) if not rows[index].text.strip()]
    box = range(top, (rules or blanks or [end])[-1])
    return box if screen.cursor is None or screen.cursor[1] in box else None


def _shows_a_turn(above: Sequence[Row]) -> bool:
    """A turn's line is `• Working (3s • esc to interrupt)`, with any heading, cut to the pane's width."""
    from cyberlegion.legion.harnesses import screens

    if "esc to interrupt" in screens.words(above[-8:]):
        return True
    entry = screens.last_entry(above)
    is_cut = bool(entry) and entry[0].text.rstrip().endswith("…") and not entry[0].text.startswith("›")
    return is_cut and "Worked for" not in screens.words(entry)


def _writable_hub(order: Order) -> list[str]:
    """In a folder that is not yet trusted, `--add-dir` makes Codex exit before it asks. There the hub is
    added through a setting, which replaces the user's own list and so must repeat it."""
    from cyberlegion.legion.harnesses.codex_config import read, table
    from cyberlegion.mux.repository import locate

    checkout, config = locate(order.cwd), read(order.env)
    projects = table(config, "projects")
    trusted = {name for name in projects if table(projects, name).get("trust_level") == "trusted"}
    listed = table(config, "sandbox_workspace_write").get("writable_roots")
    roots = list(map(str, listed)) if isinstance(listed, list) else []
    if trusted & {order.cwd, checkout and checkout.main}:
        return ["--add-dir", order.hub]
    return _setting("sandbox_workspace_write.writable_roots", [*roots, order.hub])


def _setting(name: str, value: object) -> list[str]:
    from cyberlegion.legion.harnesses import toml

    return ["-c", f"{name}={toml.inline(value)}"] if value else []


HARNESS = Codex()
