"""What we need to know about a harness: how to start, recognise, hear from, read and wake it.

The defaults are the conventions that Claude Code set and others follow. This module and each
harness's are on the path of every send, so they import what only some methods need in place.
"""

from __future__ import annotations

import json
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any, Literal

    from cyberlegion.legion.access.model import Access, Request, Verdict
    from cyberlegion.legion.harnesses.allowance import Allowance
    from cyberlegion.legion.harnesses.failures import Failure
    from cyberlegion.legion.harnesses.launching import Launch, Order
    from cyberlegion.legion.harnesses.screens import Sight
    from cyberlegion.legion.harnesses.transcripts import Transcript
    from cyberlegion.legion.harnesses.wiring import Entry, OwnFile, Site
    from cyberlegion.mux.panes import Screen
    from cyberlegion.mux.processes import Process

    # `wait` is the waiting hook, which sleeps in the background and starts a turn by the way that it ends.
    Moment = Literal["start", "prompt", "tool", "permission", "stop", "interrupt", "end", "wait"]


_INTERPRETERS = ("sh", "bash", "zsh", "python", "Python")


class Event:
    """One run of a hook. `name` is the harness's word for it, and `source` says why a session started."""

    # False where the hook's output is not known to reach the model. It then only tracks the state.
    carries_text = True
    # True for a session with no terminal interface, which does not take over the pane that it was run from.
    headless = False
    # At a stop: the ids of the agent's own commands and subagents that still run.
    background: Sequence[str] = ()
    # True for a stop that follows a turn which a stop hook, ours or the user's, prolonged.
    continued = False
    # The path of the session's transcript.
    transcript: str | None = None
    # On a stop: the model API failure that ended the turn. Such a stop shows no mail and prolongs nothing.
    # With no cause, the transcript or the screen may still give one. A stop without it ends any trouble.
    failure: Failure | None = None

    def __init__(
        self, name: str, moment: Moment, session: str | None, cwd: str | None, source: str | None = None
    ) -> None:
        self.name = name
        self.moment = moment
        self.session = session
        self.cwd = cwd
        self.source = source
        # A harness whose sessions begin with their first prompt sets this on that prompt.
        self.starts = moment == "start"

    @property
    def replaces_context(self) -> bool:
        return self.starts and self.source in ("clear", "compact")


class Harness:
    name: str
    # How its users install it.
    install = ""
    # The variable in which its shell commands find their session id.
    session_variable: str | None = None
    # Other variables that it sets for one session.
    private_variables: tuple[str, ...] = ()
    # The starts of the names of its settings and keys, which a unit gets from its spawner.
    settings_variables: tuple[str, ...] = ()
    # Whether it reads past comments in the settings file that `init` adds to.
    allows_comments = False
    # The longest that a spawn waits to see it come up. An exit before then is a failure to start.
    grace = 4.0
    # The hook events that we install, by its names for them.
    events: Mapping[str, Moment] = {}
    # The folder that holds its `skills`, and the variable with which a user moves their own.
    skills_home: tuple[str, str | None] = (".agents", None)
    # It ends a turn that stop hooks keep prolonging, and drops what the last one said.
    # This many times in a row are safe.
    most_continuations: int | None = None
    # It asks a person before it runs any path that a command has printed, whatever is allowed.
    distrusts_printed_paths = False
    # Whether it can be made to ask the gate before each tool call, and to wait there for the owner.
    has_gate = False
    can_relay = False
    # Whether its dialog is up while the gate waits, and a person who answers there leaves the gate running.
    dialog_outruns_gate = False
    # What to type for a fresh context.
    clear_command = "/clear"
    # Whether its composer takes a paste only in vim's insert mode.
    vim_drops_paste = False
    # Whether mail can start a turn with no typing, through a waiting hook or `start_turn`.
    wakes_itself = False
    # Whether its screen is known well enough to be typed into.
    takes_doorbell = True
    # How long a turn that `start_turn` asked for may take to begin.
    turn_patience = 5.0

    @property
    def program(self) -> str:
        """Its command."""
        return self.name

    def launch(self, order: Order) -> Launch:
        raise NotImplementedError

    def needed_variables(self, order: Order) -> set[str]:
        """Beyond `settings_variables`: those that its settings name, and the credentials of its cloud."""
        return set()

    def runs_as(self, process: Process) -> bool:
        """Whether that process is this harness, or the script that starts it."""
        if process.name == self.name:
            return True
        # A native binary may be named for its version, and a script for its interpreter.
        argv = process.argv()[:8]
        words = [word for word in argv if not word.startswith("-")]
        names = [os.path.splitext(os.path.basename(word))[0] for word in words[:2]]
        if names and names[0].rstrip("0123456789") in _INTERPRETERS:
            # Linux names a process after the script that it was started as. macOS does not.
            is_script = len(words) > 1 and words[1].endswith(f"/{self.name}")
            return is_script and not any("c" in option for option in argv[1 : argv.index(words[1])])
        return self.name in (names if names[:1] in (["node"], ["bun"]) else names[:1])

    def is_shared(self, process: Process) -> bool:
        """Whether that process of this harness serves several sessions."""
        return False

    def hear(self, name: str | None, payload: Mapping[str, Any]) -> Event | None:
        """What a hook's payload means. None for what is no concern of ours, as a subagent's doings
        are not."""
        name = name or text_at(payload, "hook_event_name") or ""
        if name not in self.events or payload.get("agent_id"):
            return None
        # Some harnesses run the hooks in another's settings too, under their own names for the events.
        if (text_at(payload, "hook_event_name") or name) not in self.events:
            return None
        source = text_at(payload, "source") or text_at(payload, "reason")
        event = Event(
            name, self.events[name], text_at(payload, "session_id"), text_at(payload, "cwd"), source
        )
        event.transcript = text_at(payload, "transcript_path")
        return event

    def tell(self, event: Event, text: str) -> str:
        """A hook's output that brings `text` to the model, and at a stop continues the turn."""
        if event.moment == "stop":
            return as_json({"decision": "block", "reason": text})
        return as_json({"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": text}})

    def consent(self, name: str | None, payload: Mapping[str, Any]) -> str | None:
        """A hook's output that lets an allowed command run, where no rule of the harness can say that."""
        return None

    def request(self, event: str, payload: Mapping[str, Any]) -> Request:
        """The tool call that the gate is asked about. `event` is the hook's, without `GATE`."""
        raise NotImplementedError

    def answer(self, event: str, request: Request | None, verdict: Verdict) -> str | None:
        """The gate's output. There is no `request` if the payload could not be read."""
        raise NotImplementedError

    def unenforced(self, access: Access) -> list[str]:
        """A warning for each part of this access that it does not hold."""
        return []

    def withheld(self, access: Access) -> list[str]:
        """A warning for each thing that this access covers, and that it can't do without a dialog."""
        return []

    def untrusted(self, args: Sequence[str], env: Mapping[str, str]) -> list[str]:
        """A warning if it runs only hooks that its user has reviewed, and the gate is not among them."""
        return []

    def hook_commands(self, space: str | None = None) -> dict[str, str]:
        """The shell command for each of its `events`."""
        from cyberlegion.legion.harnesses.wiring import hook_command

        return {
            name: hook_command(self.name, name, after_tool=moment == "tool", space=space)
            for name, moment in self.events.items()
        }

    def hook_groups(self, space: str | None = None) -> dict[str, list[dict[str, Any]]]:
        """Our hooks in the common layout of a settings file's `hooks`."""
        return {
            name: [{"hooks": [{"type": "command", "command": command}]}]
            for name, command in self.hook_commands(space).items()
            if self.events[name] != "wait"
        }

    def hook_entries(self, file: str, site: Site) -> list[Entry | OwnFile]:
        from cyberlegion.legion.harnesses.wiring import Entry

        groups = self.hook_groups(site.space)
        return [Entry(name, file, ("hooks", name), group) for name in groups for group in groups[name]]

    def wiring(self, site: Site) -> list[Entry | OwnFile]:
        """What `init` adds for our hooks."""
        return []

    def known_projects(self, site: Site) -> list[str]:
        """The folders that it remembers being run in, for a harness with a `shared` file."""
        return []

    def allowance(self, site: Site, granted: Allowance) -> list[Entry | OwnFile]:
        """What `init` adds so that those commands run unprompted, in the order of their verbs."""
        return []

    def look(self, screen: Screen) -> Sight:
        from cyberlegion.legion.harnesses.screens import UNKNOWN

        return UNKNOWN

    def failure_in(self, transcript: Transcript) -> Failure | None:
        """The API failure that ended the last turn, if the transcript's new rows end with one.

        None if a later row shows that another turn has begun. The watcher asks at each look that shows
        no turn, and takes a failure to mean that the turn is over. The path is `Event.transcript`.
        """
        return None

    def failure_on(self, screen: Screen) -> Failure | None:
        """The API failure that the screen shows as the last turn's end, or as a dialog.

        The watcher asks once the unit has been idle or blocked for two seconds, once each time.
        """
        return None

    def ended_tasks(self, transcript: Transcript) -> set[str]:
        """The ids, as in `Event.background`, of the work whose end the transcript's new rows tell of."""
        return set()

    def follow_subagents(self, transcript: Transcript, running: set[str], since: int) -> None:
        """Where no hook lists them: bring `running` up to date. One begun before `since` died with an
        earlier process."""

    def start_turn(self, session: str, text: str, process: Process, env: Mapping[str, str]) -> bool:
        """Ask an idle session, without typing, to take `text` as a prompt. True if that was accepted."""
        return False


def option(flag: str, value: str | None) -> list[str]:
    return [flag, value] if value else []


def text_at(payload: Mapping[str, Any], key: str) -> str | None:
    value = payload.get(key)
    return value if value and isinstance(value, str) else None


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
