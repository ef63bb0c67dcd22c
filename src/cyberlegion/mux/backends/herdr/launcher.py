"""Making a program the root process of a pane in which herdr would start only a shell.

Which shell is unknown, so the one line typed at it holds nothing that needs quoting: it runs a private
file. That file removes itself, which proves that it ran, and which it can't do once we have given up.
"""

from __future__ import annotations

import os
import shlex
import time
from collections.abc import Callable, Mapping, Sequence

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.text import reason
from cyberlegion.mux.backends.herdr.client import Client

_PROMPT_WITHIN = 5.0
_START_WITHIN = 30.0
# herdr lets no request change these, and neither do we.
_HERDRS_OWN = {
    f"HERDR_{name}" for name in ("ENV", "SOCKET_PATH", "BIN_PATH", "WORKSPACE_ID", "TAB_ID", "PANE_ID")
}


class Launcher:
    """Written before the pane opens, so that a failure to write opens nothing. No `argv` means a shell."""

    def __init__(self, cwd: str, env: Mapping[str, str], argv: Sequence[str]) -> None:
        self._file = os.path.join(_folder(), f"cyber-mux-{os.urandom(8).hex()}")
        variables = [f"{name}={value}" for name, value in env.items() if name not in _HERDRS_OWN]
        # `env` takes `a=b` for a variable.
        shield = ["/bin/sh", "-c", 'exec "$0" "$@"'] if argv and "=" in argv[0] else []
        program = shlex.join([*shield, *argv]) or '"${SHELL:-/bin/sh}"'
        lines = [
            # The shell's own start-up files may have changed folder.
            f"cd {shlex.quote(cwd)} || exit",
            r"printf '\033[H\033[2J\033[3J'",
            f"command -p rm {self._file} || exit",
            f"exec /usr/bin/env -- {shlex.join(variables)} {program}\n",
        ]
        try:
            with open(os.open(self._file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.write(os.fsencode("\n".join(lines)))
        except OSError as error:
            self.withdraw()
            code = "sandbox-denied" if isinstance(error, PermissionError) else "mux-failed"
            message = f"the pane's launcher can't be written to {_folder()}: {reason(error)}"
            raise CodedError(code, message) from None

    def run(self, client: Client, pane: str) -> None:
        """Returns once the new pane's shell has given way. Raises if it has not, and now never will."""

        def prompts() -> bool:
            if not client.call("pane.read", pane_id=pane, source="visible")["read"]["text"].strip():
                return False
            info = client.call("pane.process_info", pane_id=pane)["process_info"]
            return info.get("foreground_process_group_id") in (None, info.get("shell_pid"))

        def has_run() -> bool:
            if os.path.exists(self._file):
                client.pane(pane)
            return not os.path.exists(self._file)

        # A shell may discard what is typed while it starts. One with an empty prompt is typed at anyway.
        _wait(prompts, _PROMPT_WITHIN)
        # The space keeps the line out of most shells' history.
        client.call("pane.send_input", pane_id=pane, text=f" exec /bin/sh {self._file}", keys=["enter"])
        try:
            _wait(has_run, _START_WITHIN)
        except CodedError as error:
            # A quick program takes its pane with it.
            if error.code != "pane-not-found":
                raise
        if self.withdraw():
            message = (
                "the new pane's shell did not run the command; see that it starts without asking anything"
            )
            raise CodedError("mux-failed", message)

    def withdraw(self) -> bool:
        """Whether it had yet to run."""
        try:
            os.unlink(self._file)
        except OSError:
            return False
        return True


def _folder() -> str:
    chosen = os.environ.get("TMPDIR", "")
    plain = chosen.isascii() and all(char.isalnum() or char in "/._-" for char in chosen)
    return chosen if plain and os.path.isabs(chosen) and os.path.isdir(chosen) else "/tmp"


def _wait(done: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    pause = 0.005
    while not done() and time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(pause * 2, 0.1)
