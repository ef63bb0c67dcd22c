"""Gemini CLI. No flag gives it hooks, and it heeds a system settings file only if root owns it.

So each launch gets a home of its own, made of links to the user's, with one extension and one
policy added. The user's and the administrator's settings apply as they would anywhere.
"""

from __future__ import annotations

import os

from cyberlegion.legion.harnesses.base import Event, Harness, as_json, option
from cyberlegion.mux import processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from cyberlegion.legion.access.model import Access, Request, Verdict
    from cyberlegion.legion.harnesses.allowance import Allowance
    from cyberlegion.legion.harnesses.base import Moment
    from cyberlegion.legion.harnesses.failures import Failure
    from cyberlegion.legion.harnesses.launching import Launch, Order
    from cyberlegion.legion.harnesses.screens import Sight
    from cyberlegion.legion.harnesses.transcripts import Transcript
    from cyberlegion.legion.harnesses.wiring import Entry, OwnFile, Site
    from cyberlegion.mux.panes import Screen

_HOME = "GEMINI_CLI_HOME"
_TRUST_FILE = "GEMINI_CLI_TRUSTED_FOLDERS_PATH"
# In a home of ours, the link to the one that it stands for.
_USERS_HOME = "cyberlegion-users-home"
# Beside a trust file of ours, the link to the one that it is a copy of.
_USERS_TRUST = "cyberlegion-users-trust"
_EXTENSION = ".gemini/extensions/cyberlegion-unit"
# Linked even if they don't exist yet, so that conversations, a login and memories outlast the launch.
_KEPT = ("tmp/", "history/", "oauth_creds.json", "google_accounts.json", "GEMINI.md")


class Gemini(Harness):
    name = "gemini"
    install = "npm install -g @google/gemini-cli"
    private_variables = (
        "GEMINI_CLI_IN_SHELL",
        "GEMINI_CLI_NESTED_SESSION",
        "GEMINI_CLI_NO_RELAUNCH",
        "GEMINI_SESSION_ID",
        "GEMINI_PROJECT_DIR",
        "GEMINI_PLANS_DIR",
        "GEMINI_CWD",
    )
    settings_variables = (
        "GOOGLE_",
        "CLOUDSDK_CONFIG",
        "GEMINI_API_KEY",
        "GEMINI_CLI_CUSTOM_HEADERS",
        "GEMINI_MODEL",
        "GEMINI_SANDBOX",
        "GEMINI_SYSTEM_MD",
        "GEMINI_CLI_SYSTEM_",
    )
    allows_comments = True
    grace = 10.0
    has_gate = True
    distrusts_printed_paths = True
    can_relay = True
    events: Mapping[str, Moment] = {
        "SessionStart": "start",
        "BeforeAgent": "prompt",
        "AfterTool": "tool",
        "Notification": "permission",
        "AfterAgent": "stop",
        "SessionEnd": "end",
    }

    def launch(self, order: Order) -> Launch:
        from cyberlegion.legion.harnesses import gemini_trust
        from cyberlegion.legion.harnesses.allowance import FOR_UNITS
        from cyberlegion.legion.harnesses.launching import Launch

        users = _users_home(order.env)
        # A new name each time, so that nothing left in the hub becomes part of a later launch.
        name = f"home-{os.urandom(4).hex()}"
        home = os.path.join(order.folder, name)
        policy_file, policy = _policy(FOR_UNITS)
        policies = {**_users_policies(users), policy_file: policy}
        hooks = self.hook_groups()
        # Policies named on the command line replace those of the home.
        names_policies = any(word.partition("=")[0] == "--policy" for word in order.args)
        flags = option("--policy", os.path.join(home, policy_file) if names_policies else None)
        if order.access:
            from cyberlegion.legion.harnesses import gemini_limits

            gemini_limits.check(order, order.access, _settings_files(order))
            stamp = f"cyberlegion-{os.urandom(6).hex()}" if order.access.is_unattended else None
            hooks["BeforeTool"] = [{"hooks": [_fitted(gemini_limits.gate_hook(stamp))]}]
            if stamp:
                policies = {policy_file: gemini_limits.policy(stamp, policies)}
                flags = ["--policy", os.path.join(home, policy_file), "--approval-mode", "default"]
        files = {
            **policies,
            f"{_EXTENSION}/gemini-extension.json": as_json({"name": "cyberlegion-unit", "version": "1.0.0"}),
            f"{_EXTENSION}/hooks/hooks.json": as_json({"hooks": hooks}),
        }
        if context := _context(order):
            files[f"{_EXTENSION}/GEMINI.md"] = context
        argv = [
            "gemini",
            *option("--resume", order.resume),
            *option("--model", order.model),
            *flags,
            *([f"--prompt-interactive={order.prompt}"] if order.prompt else []),
            *order.args,
        ]
        links = _links(users)
        # It saves this file by renaming over it, which would only replace a link.
        trust_file = _users_trust_file(order.env)
        if trusted := gemini_trust.with_worktree(order, trust_file):
            files["trustedFolders.json"] = as_json(trusted)
            links[_USERS_TRUST] = trust_file
            trust_file = os.path.join(home, "trustedFolders.json")
        return Launch(
            argv,
            env={_HOME: home, _TRUST_FILE: trust_file},
            files={f"{name}/{path}": text for path, text in files.items()},
            links={f"{name}/{path}": target for path, target in links.items()},
            session=order.resume,
        )

    def request(self, event: str, payload: Mapping[str, Any]) -> Request:
        from cyberlegion.legion.harnesses import gemini_gate

        return gemini_gate.request(payload)

    def answer(self, event: str, request: Request | None, verdict: Verdict) -> str | None:
        from cyberlegion.legion.harnesses import gemini_gate

        return gemini_gate.answer(event, request, verdict)

    def withheld(self, access: Access) -> list[str]:
        if access.level != "edit":
            return []
        return ["gemini's edit tools are denied on build files, such as package.json, since it always asks"]

    def needed_variables(self, order: Order) -> set[str]:
        from cyberlegion.legion.harnesses import variables

        users = _users_home(order.env)
        extensions = _names_in(users, ".gemini/extensions")
        files = [
            *_settings_files(order),
            *(os.path.join(users, extension, "gemini-extension.json") for extension in extensions),
            *variables.in_project(order, ".gemini/settings.json"),
        ]
        return variables.referred_to(variables.texts_of(files))

    def runs_as(self, process: processes.Process) -> bool:
        """The launcher only. Its child does the work, but is replaced when a folder becomes trusted."""
        if not super().runs_as(process):
            return False
        try:
            parent = processes.inspect(process.parent)
        except PermissionError:
            return True
        return not (parent and super().runs_as(parent) and _arguments(parent) == _arguments(process))

    def hear(self, name: str | None, payload: Mapping[str, Any]) -> Event | None:
        if payload.get("notification_type", "ToolPermission") != "ToolPermission":
            return None
        event = super().hear(name, payload)
        if event and event.moment == "start":
            # It throws this hook's context away after `/clear`, and when it loads a conversation.
            event.carries_text = False
        elif event and event.transcript and payload.get("prompt_response") == "[no response text]":
            from cyberlegion.legion.harnesses.transcripts import Transcript

            # A failed turn stops like any other. If the model had spoken first, the watcher finds it.
            event.failure = self.failure_in(Transcript.near_end(event.transcript))
        return event

    def hook_groups(self, space: str | None = None) -> dict[str, list[dict[str, Any]]]:
        return {
            name: [{"hooks": [_fitted(hook) for hook in group["hooks"]]}]
            for name, [group] in super().hook_groups(space).items()
        }

    def wiring(self, site: Site) -> list[Entry | OwnFile]:
        folder = site.project or _users_home(site.env)
        return self.hook_entries(os.path.join(folder, ".gemini", "settings.json"), site)

    def known_projects(self, site: Site) -> list[str]:
        import re

        from cyberlegion.legion.harnesses import variables

        folder = os.path.join(_users_home(site.env), ".gemini")
        files = [f"{folder}/projects.json", _users_trust_file(site.env)]
        # In both, each folder is a key.
        return [path for text in variables.texts_of(files) for path in re.findall(r'"(/[^"]*)"\s*:', text)]

    def allowance(self, site: Site, granted: Allowance) -> list[Entry | OwnFile]:
        """Always the user's: a project's policies aren't read, and naming one command in the setting
        `tools.allowed` denies all others."""
        from cyberlegion.legion.harnesses.wiring import OwnFile

        file, policy = _policy(granted)
        return [OwnFile((granted.name,), os.path.join(_users_home(site.env), file), policy, shared=True)]

    def look(self, screen: Screen) -> Sight:
        from cyberlegion.legion.harnesses import gemini_screen

        return gemini_screen.look(screen)

    def failure_in(self, transcript: Transcript) -> Failure | None:
        from cyberlegion.legion.harnesses import gemini_failures

        return gemini_failures.in_transcript(transcript)

    def failure_on(self, screen: Screen) -> Failure | None:
        from cyberlegion.legion.harnesses import gemini_failures

        return gemini_failures.on_screen(screen)


def _fitted(hook: dict[str, Any]) -> dict[str, Any]:
    # Gemini would paste a variable's value into the command, unquoted. Every `$` of ours is
    # between single quotes, where an empty pair hides it from Gemini and not from the shell.
    # The name is shown while the hook runs, in place of the command.
    return hook | {"command": hook["command"].replace("$", "$''"), "name": "cyberlegion"}


def _arguments(process: processes.Process) -> list[str]:
    """Without the options that the launcher gives to Node."""
    return [word for word in process.argv()[1:] if not word.startswith("-")]


def _users_home(env: Mapping[str, str]) -> str:
    """The folder that holds the user's `.gemini`, also for a caller that is itself a Gemini unit."""
    from cyberlegion.legion.hub.location import home

    folder = os.path.abspath(env.get(_HOME) or home(env))
    link = os.path.join(folder, _USERS_HOME)
    return os.readlink(link) if os.path.islink(link) else folder


def _users_trust_file(env: Mapping[str, str]) -> str:
    file = env.get(_TRUST_FILE) or os.path.join(_users_home(env), ".gemini", "trustedFolders.json")
    link = os.path.join(os.path.dirname(file), _USERS_TRUST)
    return os.readlink(link) if os.path.islink(link) else file


def _settings_files(order: Order) -> list[str]:
    """The weakest first."""
    return [
        order.env.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH") or "/etc/gemini-cli/system-defaults.json",
        os.path.join(_users_home(order.env), ".gemini/settings.json"),
        os.path.join(order.cwd, ".gemini/settings.json"),
        order.env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or "/etc/gemini-cli/settings.json",
    ]


def _names_in(home: str, folder: str) -> list[str]:
    try:
        return [f"{folder}/{name}" for name in sorted(os.listdir(os.path.join(home, folder)))]
    except OSError:
        return []


def _links(users: str) -> dict[str, str]:
    paths = [".agents", ".env", *_names_in(users, ".gemini"), *_names_in(users, ".gemini/extensions")]
    paths += [f".gemini/{name}" for name in _KEPT]
    ours = (".gemini/extensions", ".gemini/policies", _EXTENSION)
    links = {path.rstrip("/"): os.path.join(users, path) for path in paths if path not in ours}
    return {_USERS_HOME: users, **links}


def _users_policies(users: str) -> dict[str, str]:
    """Copies, since Gemini skips a policy that is a link."""
    from cyberlegion.contract.text import MIB, read_file

    paths = [path for path in _names_in(users, ".gemini/policies") if path.endswith(".toml")]
    files = {path: os.path.join(users, path) for path in paths}
    return {
        path: read_file(file, MIB)
        for path, file in files.items()
        if os.path.isfile(file) and not os.path.islink(file)
    }


def _policy(granted: Allowance) -> tuple[str, str]:
    """Its path in a home, and its text."""
    from cyberlegion.legion.harnesses import toml
    from cyberlegion.legion.harnesses.wiring import file_stem, heading

    return f".gemini/policies/{file_stem(granted)}.toml", (
        f"{heading(granted)} Any rule of a higher priority outranks this.\n"
        f'[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = {toml.inline(granted.starts())}\n'
        'decision = "allow"\npriority = 0\n'
    )


def _context(order: Order) -> str:
    """Effort is not a setting that one launch can have, so it is asked for in words."""
    import re

    text = order.instructions or ""
    if re.search(r"(?<!\S)@", text):
        # Outside code, `@name` would be replaced by the file of that name, or by an error.
        fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
        text = f"Your instructions:\n{fence}\n{text}\n{fence}"
    return "\n\n".join(filter(None, (text, order.effort and f"Reasoning effort to use: {order.effort}.")))


HARNESS = Gemini()
