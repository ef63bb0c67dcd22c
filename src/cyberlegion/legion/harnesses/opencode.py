"""OpenCode. It has plugins in place of command hooks, so `opencode.js` runs ours for it.

The plugin also answers for the allowance, which leaves the user's permission rules as they are.
A unit whose access is limited gets a second plugin; see `opencode_gate`.
"""

from __future__ import annotations

import json
import os

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.legion.harnesses.base import Event, Harness, as_json, option

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any

    from cyberlegion.legion.access.model import Access, Request, Verdict
    from cyberlegion.legion.harnesses.allowance import Allowance
    from cyberlegion.legion.harnesses.base import Moment
    from cyberlegion.legion.harnesses.launching import Launch, Order
    from cyberlegion.legion.harnesses.screens import Row, Sight
    from cyberlegion.legion.harnesses.wiring import Entry, OwnFile, Site
    from cyberlegion.mux.panes import Screen

# Settings that OpenCode lays over those in its files.
_CONFIG = "OPENCODE_CONFIG_CONTENT"
_PLUGIN = "cyberlegion-unit.js"
_GATE_PLUGIN = "cyberlegion-gate.js"
_INSTRUCTIONS = "cyberlegion-instructions.md"
_DIALOG_FOOTERS = ("enter confirm", "esc dismiss", "Allow once")
# How the footer starts during a turn: a moving bar, or its stand-in when animations are off.
_PROGRESS = ("⬝", "■", "[⋯]")
# With a box that ends before this column, its home screen can crash it, and `/new` leads there.
# It did so in panes of 24, 29 and 34 columns, in worktrees with long names, and never at 40.
_NARROWEST = 37


class OpenCode(Harness):
    name = "opencode"
    wakes_itself = True
    install = "npm install -g opencode-ai"
    private_variables = ("OPENCODE_PID", _CONFIG)
    settings_variables = (
        *(f"OPENCODE_{name}" for name in ("API_KEY", "CONFIG", "DISABLE_", "ENABLE_", "PERMISSION")),
        *("ANTHROPIC_", "OPENAI_", "OPENROUTER_", "GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_"),
        # Where its settings and its logins are.
        *("XDG_CONFIG_HOME", "XDG_DATA_HOME"),
    )
    grace = 10.0
    # The plugin's names. A session begins with its first prompt, so `start` is a prompt too.
    events: Mapping[str, Moment] = {
        "start": "prompt",
        "prompt": "prompt",
        "tool": "tool",
        "permission": "permission",
        "stop": "stop",
        "interrupt": "interrupt",
        "wait": "wait",
    }
    clear_command = "/new"
    has_gate = True
    can_relay = True

    def launch(self, order: Order) -> Launch:
        from pathlib import Path

        from cyberlegion.legion.harnesses.allowance import FOR_UNITS
        from cyberlegion.legion.harnesses.launching import Launch

        if order.model and not all(order.model.partition("/")):
            message = f"opencode names a model as PROVIDER/MODEL, not {quoted(order.model)}"
            raise CodedError("usage-error", f"{message}; `opencode models` lists them")
        plugin = _plugin(
            hooks=self.hook_commands(), granted=FOR_UNITS.starts(), model=order.model, effort=order.effort
        )
        files = {_PLUGIN: plugin}
        config = _spawners_config(order.env)
        config["plugin"].append(Path(order.folder, _PLUGIN).as_uri())
        if order.instructions:
            files[_INSTRUCTIONS] = order.instructions
            config["instructions"].append(os.path.join(order.folder, _INSTRUCTIONS))
        argv = [
            "opencode",
            *option("--session", order.resume),
            *option("--model", order.model),
            *option("--prompt", order.prompt),
            *order.args,
        ]
        launch = Launch(argv, env={_CONFIG: as_json(config)}, files=files, session=order.resume)
        if order.access:
            _add_gate(launch, config, order, order.access)
        return launch

    def needed_variables(self, order: Order) -> set[str]:
        from cyberlegion.legion.harnesses import variables
        from cyberlegion.legion.harnesses.wiring import Site

        env = order.env
        names = ("opencode.json", "opencode.jsonc", "config.json")
        users = os.path.join(Site(None, env).folder(".config", "XDG_CONFIG_HOME"), "opencode")
        folders = filter(None, (users, env.get("OPENCODE_CONFIG_DIR"), "/etc/opencode"))
        files = [
            *(os.path.join(folder, name) for folder in folders for name in names),
            *variables.in_project(order, *names[:2], *(f".opencode/{name}" for name in names[:2])),
            env.get("OPENCODE_CONFIG", ""),
        ]
        texts = [*variables.texts_of(files), env.get(_CONFIG, ""), order.model or "", *order.args]
        # It offers each provider whose key it finds, with no setting.
        needed = variables.referred_to(texts) | {name for name in env if name.endswith("_API_KEY")}
        for provider, credentials in (
            ("amazon-bedrock", variables.CLOUDS["aws"]),
            ("google-vertex", variables.CLOUDS["google"]),
            ("azure", variables.CLOUDS["azure"]),
            ("cloudflare", ("CLOUDFLARE_",)),
            ("github-", ("GITHUB_TOKEN",)),
            ("huggingface", ("HF_TOKEN",)),
        ):
            if any(provider in text for text in texts):
                needed |= variables.starting_with(credentials, env)
        return needed

    def hear(self, name: str | None, payload: Mapping[str, Any]) -> Event | None:
        # The plugins that 0.1.0 installed call the waiting hook `doorbell`.
        event = super().hear("wait" if name == "doorbell" else name, payload)
        if event:
            event.starts = event.name == "start"
            event.transcript = event.session and f"{_database(os.environ)}#{event.session}"
        if event and event.moment == "interrupt" and isinstance(payload.get("error"), dict):
            from cyberlegion.legion.harnesses import opencode_failures

            event.failure = opencode_failures.of_error(payload["error"])
            if event.failure:
                event.moment = "stop"
        return event

    def tell(self, event: Event, text: str) -> str:
        return text

    def request(self, event: str, payload: Mapping[str, Any]) -> Request:
        from cyberlegion.legion.harnesses import opencode_gate

        return opencode_gate.request(payload)

    def answer(self, event: str, request: Request | None, verdict: Verdict) -> str:
        from cyberlegion.legion.harnesses import opencode_gate

        return opencode_gate.answer(request, verdict)

    def wiring(self, site: Site) -> list[Entry | OwnFile]:
        from cyberlegion.legion.harnesses.wiring import OwnFile

        text = _plugin(hooks=self.hook_commands(site.space))
        return [OwnFile(tuple(self.events), _plugin_file(site, "cyberlegion.js"), text)]

    def allowance(self, site: Site, granted: Allowance) -> list[Entry | OwnFile]:
        from cyberlegion.legion.harnesses.wiring import OwnFile

        file = _plugin_file(site, f"cyberlegion-{granted.name}.js")
        return [OwnFile((granted.name,), file, _plugin(granted=granted.starts()))]

    def look(self, screen: Screen) -> Sight:
        from cyberlegion.legion.harnesses import screens

        rows = screens.rows_of(screen)
        box = _composer(rows)
        if box is None:
            last = screens.words([row for row in rows if row.text.lstrip().startswith("┃")][-7:])
            return screens.BLOCKED if any(footer in last for footer in _DIALOG_FOOTERS) else screens.UNKNOWN
        lines, columns = box
        inside = [rows[index][columns] for index in lines]
        # A blank row parts the text from the agent and model, which a narrow pane wraps.
        # In shell mode, where Enter runs the text, it says `Shell` in their place.
        gap = max((index for index, row in enumerate(inside) if not row.text.strip()), default=0)
        text, label = screens.words(inside[:gap]), screens.words(inside[gap:])
        below = [row[: columns.stop] for row in rows[lines.stop + 1 :]]
        footer = screens.words(below)
        has_keys = screen.cursor_visible is not False and (not screen.cursor or screen.cursor[1] in lines)
        if not has_keys or gap < 2 or "·" not in label or "exit shell" in footer or any(map(_is_title, rows)):
            return screens.UNKNOWN
        is_hint = text.startswith('Ask anything… "') and text.endswith('"')
        busy = footer.startswith(_PROGRESS) or "esc interrupt" in footer or "again to interrupt" in footer
        # In a conversation the footer ends the screen. The home screen has more below it, after a space.
        at_home = "\n\n" in "\n".join(row.text.strip() for row in below).strip() or columns.start > 3
        state = "working" if busy else "idle"
        if columns.stop < _NARROWEST:
            return screens.Sight(state, sessionless=at_home)
        return screens.Sight(state, "" if is_hint else text, sessionless=at_home)


def _composer(rows: Sequence[Row]) -> tuple[range, slice] | None:
    """The rows and columns inside the box, which has a bar on its left and may have a sidebar beside it."""
    barred = [index for index, row in enumerate(rows[:-2]) if row.text.lstrip().startswith("┃")]
    if not barred:
        return None
    top = bottom = barred[-1] + 1
    left = rows[bottom - 1].text.index("┃")
    edge, footer = rows[bottom].text, rows[bottom + 1].text
    if edge[left:].startswith("╹▀▀▀"):
        right = left + len(edge.split()[0])
    elif "commands" in footer:
        # A theme with no background draws no lower edge. The footer ends where the box does.
        right = footer.rindex("commands") + len("commands")
    elif any("comma" in row.text for row in rows[bottom + 1 : bottom + 3]):
        # The pane is so narrow that the word is wrapped, so there is no sidebar.
        right = max(len(row.text) for row in rows)
    else:
        return None
    # The list of slash commands stands on the box, and has a bar on each side.
    for row in reversed(rows[:bottom]):
        if row.text[left : left + 1] != "┃" or row.text[left + 1 : right].rstrip().endswith("┃"):
            break
        top -= 1
    return (range(top, bottom), slice(left + 1, right)) if bottom - top >= 4 else None


def _is_title(row: Row) -> bool:
    """A menu takes the keys and leaves the composer in view. Its bold title has `esc` at the far end."""
    title, found, _ = row.text.partition("  esc")
    return bool(found and title.strip()) and "bold" in row.styles[len(title.rstrip()) - 1]


def _plugin(**settings: object) -> str:
    from cyberlegion.legion.harnesses.allowance import PLAIN_ARGUMENTS

    return _filled("opencode.js", {**settings, "plainArguments": PLAIN_ARGUMENTS})


def _filled(name: str, settings: Mapping[str, object]) -> str:
    with open(os.path.join(os.path.dirname(__file__), name), encoding="utf-8") as file:
        return file.read().replace("SETTINGS = {}", f"SETTINGS = {json.dumps(settings, indent=2)}", 1)


def _database(env: Mapping[str, str]) -> str:
    """Where it keeps its sessions."""
    data = env.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    return os.path.join(data, "opencode", env.get("OPENCODE_DB") or "opencode.db")


def _add_gate(launch: Launch, config: Mapping[str, Any], order: Order, access: Access) -> None:
    from pathlib import Path

    from cyberlegion.legion.harnesses import opencode_gate

    opencode_gate.refuse_lifting(order.args, access)
    try:
        locked = opencode_gate.locked(config, access)
    except (AttributeError, TypeError):
        raise _not_settings() from None
    # Last, so that it judges a call as the other plugins leave it. Its options keep the settings
    # without the lock, for the units that this one spawns.
    plugin = [Path(order.folder, _GATE_PLUGIN).as_uri(), {"unlocked": config}]
    locked["plugin"] = [*config["plugin"], plugin]
    launch.files[_GATE_PLUGIN] = _filled("opencode_gate.js", opencode_gate.settings(access))
    launch.env |= {_CONFIG: as_json(locked), "OPENCODE_PURE": "false"}


def _plugin_file(site: Site, name: str) -> str:
    folder = (
        site.folder(".opencode")
        if site.project
        else os.path.join(site.folder(".config", "XDG_CONFIG_HOME"), "opencode")
    )
    return os.path.join(folder, "plugins", name)


def _spawners_config(env: Mapping[str, str]) -> dict[str, Any]:
    """What the spawner has in the variable, less what is there because the spawner is a unit itself."""
    from cyberlegion.contract import jsonc

    text = jsonc.without_trailing_commas(jsonc.without_comments(env.get(_CONFIG) or "{}"))
    try:
        config: dict[str, Any] = json.loads(text)
        for item in config.get("plugin", []):
            if isinstance(item, list) and item[0].endswith(f"/{_GATE_PLUGIN}"):
                config = item[1]["unlocked"]
        for key, ours in (("plugin", _PLUGIN), ("instructions", _INSTRUCTIONS)):
            config[key] = [item for item in config.get(key, []) if not str(item).endswith(f"/{ours}")]
    except (ValueError, RecursionError, AttributeError, TypeError, LookupError):
        raise _not_settings() from None
    return config


def _not_settings() -> CodedError:
    message = f"can't add to {_CONFIG}; make it a JSON object of OpenCode's settings"
    return CodedError("invalid-config", message)


HARNESS = OpenCode()
