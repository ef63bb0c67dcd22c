"""Running a command line in a pane without typing it."""

from __future__ import annotations

from collections.abc import Sequence

# With job control the command is the pane's foreground job, so it is what a listing shows and
# what Ctrl-C ends. Afterwards the user's shell takes over, and the output can still be read.
_THEN_A_SHELL = (
    # bash 5.2 exits after that Ctrl-C whatever is trapped. On a hang-up it runs this too, with status 0.
    """trap '[ $? = 0 ] || exec "${SHELL:-/bin/sh}"' EXIT; """
    'trap : INT; "${SHELL:-/bin/sh}" -c "$1"; exec "${SHELL:-/bin/sh}"'
)


def running(command: str | None) -> list[str]:
    """The argv for a pane that runs `command` in the user's shell. Empty, for just the shell, if
    there is none."""
    return ["/bin/sh", "-m", "-c", _THEN_A_SHELL, "sh", command] if command else []


def starting_in(folder: str, argv: Sequence[str]) -> list[str]:
    """`argv`, or the user's shell, for a pane whose folder the multiplexer chooses."""
    return [
        "/bin/sh",
        "-c",
        'cd "$0" && exec "$@"' if argv else 'cd "$0" && exec "${SHELL:-/bin/sh}"',
        folder,
        *argv,
    ]
