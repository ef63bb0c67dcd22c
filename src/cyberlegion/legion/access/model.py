"""An access, a request and a verdict. A hook loads these at each tool call, so they are no dataclasses."""

from __future__ import annotations

from collections.abc import Sequence

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

    # `inert` changes nothing outside the session: a to-do list, or a subagent whose own calls are judged.
    Kind = Literal["read", "edit", "shell", "inert", "question", "plan", "other"]
    # `ask` is for the owner to decide. `pass` leaves it to the harness and its user's settings.
    Outcome = Literal["allow", "deny", "ask", "pass"]

ASK, READ, EDIT = "ask", "read", "edit"
LEVELS = (ASK, READ, EDIT)
ON_ASK = ("deny", "owner")
DEFAULT_ASK_TIMEOUT = 1800.0


class Access:
    """All that limits a unit, fixed at its spawn.

    `allow` holds command prefixes, and `check` the repository's check; both count only for `edit`.
    With `relays`, what would be denied or raise a dialog goes to the owner, for `ask_timeout` seconds.
    `tools`, unless None, and `denied_tools` are a definition's rules; see `tool_rules`.
    """

    def __init__(
        self,
        level: str = ASK,
        *,
        allow: Sequence[str] = (),
        check: str | None = None,
        relays: bool = False,
        ask_timeout: float = DEFAULT_ASK_TIMEOUT,
        tools: Sequence[str] | None = None,
        denied_tools: Sequence[str] = (),
    ) -> None:
        self.level = level
        self.allow = list(allow)
        self.check = check
        self.relays = relays
        self.ask_timeout = ask_timeout
        self.tools = None if tools is None else list(tools)
        self.denied_tools = list(denied_tools)

    @property
    def is_unattended(self) -> bool:
        return self.level != ASK

    @property
    def narrows_tools(self) -> bool:
        return self.tools is not None or bool(self.denied_tools)

    @property
    def needs_gate(self) -> bool:
        """False for a unit that just has its user's own settings."""
        return self.is_unattended or self.narrows_tools or self.relays


class Request:
    """One tool call, in terms that are the same for every harness.

    `tool` and `input` are the harness's own, and are what a person is shown. `names` are the tools that
    it amounts to in a definition, by default just `tool`. A `shell` request has its `command`, and an
    `edit` all the `paths` that it would change; both may be relative to `cwd`.
    """

    # The harness would raise a dialog now, unless we answer.
    is_dialog = False
    # This run of the hook may wait for the owner. If not, the harness is handed the verdict `ask`.
    can_wait = True
    # The harness has no tools for reading but its shell.
    reads_by_shell = False
    # Why a `read` or `edit` unit can't have it, even if its owner agrees.
    obstacle: str | None = None
    # Allowing it would let it out of the harness's sandbox, which no access covers.
    leaves_sandbox = False

    def __init__(
        self,
        kind: Kind,
        tool: str,
        input: Any,
        *,
        names: Sequence[str] = (),
        command: str = "",
        paths: Sequence[str] = (),
        cwd: str | None = None,
    ) -> None:
        self.kind = kind
        self.tool = tool
        self.input = input
        self.names = list(names or [tool])
        self.command = command
        self.paths = list(paths)
        self.cwd = cwd


class Verdict:
    """`reason` is for the model: why not, and what to do instead. `by_owner` marks an owner's `allow`."""

    def __init__(self, outcome: Outcome, reason: str = "", *, by_owner: bool = False) -> None:
        self.outcome = outcome
        self.reason = reason
        self.by_owner = by_owner

    def __repr__(self) -> str:
        return f"Verdict({self.outcome!r}, {self.reason!r})"
