"""One run of the `notify` command. What a message says reaches it as data, never as part of the command."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Callable, Mapping

from cyberlegion.contract.shape import Payload
from cyberlegion.contract.text import reason
from cyberlegion.contract.times import duration
from cyberlegion.legion import harnesses
from cyberlegion.legion.units.caller import ID_VARIABLE
from cyberlegion.mux import shell_command
from cyberlegion.mux.repository import REDIRECTING

TIMEOUT = 30.0
_SUMMARY_CHARACTERS = 400
_OUTPUT_CHARACTERS = 300


def run(
    command: str,
    folder: str,
    message: Payload,
    root: str,
    env: Mapping[str, str],
    *,
    on_start: Callable[[int], object] = lambda pid: None,
    is_cancelled: Callable[[], bool] = lambda: False,
) -> str | None:
    """Returns what went wrong, if anything did. `root` is the hub's."""
    # The command must not pass for whichever unit happened to start the notifier.
    withheld = {ID_VARIABLE, "TMUX_PANE", "HERDR_PANE_ID", *REDIRECTING, *harnesses.session_variables()}
    env = {name: value for name, value in env.items() if name not in withheld}
    env |= {"CYBERLEGION_ROOT": root, "CYBERLEGION_SUMMARY": summary(message), "PWD": os.path.abspath(folder)}
    try:
        # A file, so that a command which reads none of it is not in our way.
        with tempfile.TemporaryFile() as stdin:
            stdin.write(json.dumps(message, ensure_ascii=False).encode() + b"\n")
            stdin.seek(0)
            outcome = shell_command.run(
                command, folder, env, TIMEOUT, stdin=stdin, on_start=on_start, is_cancelled=is_cancelled
            )
    except OSError as error:
        return f"it could not start: {reason(error)}"
    if outcome.status == 0:
        return None
    ended = f"it was ended after {duration(TIMEOUT)}"
    how = ended if outcome.status is None else f"it exited with status {outcome.status}"
    output = " ".join(outcome.tail.split())[-_OUTPUT_CHARACTERS:]
    return f"{how}: {output}" if output else how


def summary(message: Payload) -> str:
    """One short line. It starts with a word of ours, so no program takes it for an option or a file."""
    sender = None if message["kind"] == "notice" else message["sender"]
    parts = ["cyberlegion", sender, message["subject"], message["body"][: 4 * _SUMMARY_CHARACTERS]]
    text = "".join(each if each.isprintable() else " " for each in ": ".join(filter(None, parts)))
    return " ".join(text.split())[:_SUMMARY_CHARACTERS]
