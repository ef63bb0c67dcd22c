"""What we need to know about a harness: how to start it, and how to recognise it."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from cyberlegion.mux.processes import Process

# Linux refuses a single argument of 128 KiB.
LONGEST_ARGUMENT = 128 * 1024 - 1


class Order:
    """What a unit is to be started with. `folder` is where its `Launch.files` will be."""

    def __init__(
        self,
        *,
        hub: str,
        folder: str,
        handle: str,
        prompt: str | None,
        model: str | None,
        effort: str | None,
        instructions: str | None,
        args: Sequence[str],
    ) -> None:
        self.hub = hub
        self.folder = folder
        self.handle = handle
        self.prompt = prompt
        self.model = model
        self.effort = effort
        self.instructions = instructions
        self.args = args


class Launch:
    """A program and its arguments, the files that they name, and the session id if we chose one."""

    def __init__(
        self,
        argv: Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        files: Mapping[str, str] | None = None,
        session: str | None = None,
    ) -> None:
        self.argv = list(argv)
        self.env = dict(env or {})
        self.files = dict(files or {})
        self.session = session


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
    # Seconds within which an exit counts as a failure to start, for a spawn that does not wait.
    grace = 1.5

    def launch(self, order: Order) -> Launch:
        raise NotImplementedError

    def runs_as(self, process: Process) -> bool:
        """Whether that process is this harness, or the script that starts it."""
        if process.name == self.name:
            return True
        # A native binary may be named for its version, and a script for its interpreter.
        words = [word for word in process.argv()[:8] if not word.startswith("-")]
        names = [os.path.splitext(os.path.basename(word))[0] for word in words[:2]]
        return self.name in (names if names[:1] in (["node"], ["bun"]) else names[:1])

    def is_shared(self, process: Process) -> bool:
        """Whether that process of this harness serves several sessions."""
        return False


def option(flag: str, value: str | None) -> list[str]:
    return [flag, value] if value else []
