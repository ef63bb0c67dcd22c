"""Calls to one tmux server, and what their failures mean.

Commands travel on stdin, which has no 16 KiB limit and is hidden from `ps`. tmux exits 0 for much that
it did not do, and 1 when only a user's hook failed, so a call succeeds by printing a verdict instead.
The check that a pane is still the one meant runs inside the server, in the same call as the action.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.contract.text import reason
from cyberlegion.mux import programs
from cyberlegion.mux.backends.base import DOCTOR
from cyberlegion.mux.backends.opening_checks import no_room
from cyberlegion.mux.backends.tmux.hooks import without_hooks
from cyberlegion.mux.backends.tmux.syntax import Command, line, unaliased, when
from cyberlegion.mux.panes import PaneRef

# Paths, labels and screens can hold any character, so only a random word can mark a place in the output.
SEPARATOR = f"<{os.urandom(8).hex()}>"
_VERDICT = f"<{os.urandom(8).hex()}>"

DONE: Command = ("display-message", "-p", f"{_VERDICT}done")
GONE: Command = ("display-message", "-p", f"{_VERDICT}gone")
DEAF: Command = ("display-message", "-p", f"{_VERDICT}deaf")

_TIMEOUT_SECONDS = 20
_PLACE_VARIABLES = ("TMUX", "TMUX_PANE", "CYBER_MUX", "CYBER_MUX_PANE")
# A server stays in the folder that it was started from.
_FROM_HOME = ("/bin/sh", "-c", 'cd 2>/dev/null || cd /; unset OLDPWD; exec "$@"', "sh")
_DENIED = (
    "(Operation not permitted)",
    "(Permission denied)",
    "(Read-only file system)",
    "access not allowed",
)
_DOWN = ("no server running", "error connecting", "server exited", "lost server", "no current target")


class Client:
    def __init__(self, socket: str | None) -> None:
        program = programs.which("tmux")
        if program is None:
            from cyberlegion.mux.backends.tmux import installing

            message = f"tmux is not installed, or not on PATH; run `{installing.command()}`"
            raise CodedError("no-mux", message, DOCTOR)
        self.program = program
        self.is_default = socket is None
        self.socket = socket or default_socket(os.environ.get("TMUX_TMPDIR"))

    def may_start(self) -> bool:
        """Whether a call may start the server. Raises if one is needed that can't be started from here."""
        if not self.is_default:
            return False
        from cyberlegion.mux import hosting

        if not hosting.is_sandboxed(os.environ):
            return True
        try:
            self.run([DONE], only_reads=True)
        except CodedError as error:
            if error.code != "no-mux":
                raise
            message = "a tmux server started here would be held in the sandbox; run this outside the sandbox"
            raise CodedError("sandbox-denied", message, DOCTOR) from None
        return False

    def run(
        self,
        commands: Sequence[Command],
        *,
        pane: str = "",
        inside: str | None = None,
        start: bool = False,
        only_reads: bool = False,
        buffer: tuple[str, bytes] | None = None,
    ) -> str:
        """What the commands print before they reach `DONE`. Any that follow it may fail unnoticed.

        `pane` is the one to name in errors. `inside` is the pane that tmux should take the caller to
        be in. `start` lets the default server be started. `buffer` is a name and content to load first.
        The person's `after-` hooks don't run, which is cheaper to see to for a call that `only_reads`.
        """
        if buffer is None:
            command = without_hooks(commands, pane, only_reads=only_reads)
            words, stdin = [unaliased("source-file"), "-"], line([command]).encode() + b"\n"
        else:
            name, *arguments = without_hooks([["load-buffer", "-b", buffer[0], "-"], *commands])
            words, stdin = [unaliased(name), *arguments], buffer[1]
        # Without -u, and outside a UTF-8 locale, tmux prints `_` for all but plain ASCII.
        tmux = [self.program, "-u"]
        if start and self.may_start():
            from cyberlegion.mux import hosting

            # Given a name rather than a path, tmux makes the socket's folder and checks who owns it.
            argv = [*_FROM_HOME, *tmux, "-L", "default", unaliased("start-server"), ";", *words]
            env = hosting.server_environment(os.environ)
            if "TMUX_TMPDIR" in env:
                env["TMUX_TMPDIR"] = os.path.dirname(os.path.dirname(self.socket))
        else:
            argv = [*tmux, "-N", "-S", self.socket, *words]
            env = {name: value for name, value in os.environ.items() if name not in _PLACE_VARIABLES}
        if inside is not None:
            env["TMUX_PANE"] = inside

        finished = self._call(argv, stdin, env)
        output, _, verdict = finished.stdout.decode(errors="replace").partition(_VERDICT)
        if verdict.startswith("done"):
            return output
        raise self._failure(verdict[:4], finished.stderr.decode(errors="replace"), pane)

    def on(
        self,
        ref: PaneRef,
        commands: Sequence[Command],
        *,
        inside: str | None = None,
        only_reads: bool = False,
        buffer: tuple[str, bytes] | None = None,
    ) -> str:
        """Run the commands only if `ref` is still that very pane."""
        # Both go into a format, and an empty id would mean the current pane.
        if ref.mux != "tmux" or not is_pane_id(ref.id) or not is_number(ref.instance.replace("-", "")):
            raise not_found(ref.id)
        same = "#{==:#{pid}-#{start_time}#{pane_id}," + ref.instance + ref.id + "}"
        # A closed pane still answers to its id, in no session, for as long as a slow hook holds its window.
        guarded = [when(ref.id, same, [["has-session", "-t", ref.id], *commands], [GONE])]
        if buffer is not None:
            guarded.append(["delete-buffer", "-b", buffer[0]])
        return self.run(guarded, pane=ref.id, inside=inside, only_reads=only_reads, buffer=buffer)

    def ask(self, ref: PaneRef, *commands: Command) -> str:
        return self.on(ref, [*commands, DONE], only_reads=True)

    def _call(self, argv: Sequence[str], stdin: bytes, env: Mapping[str, str]) -> programs.Finished:
        try:
            return programs.run(argv, stdin, env, timeout=_TIMEOUT_SECONDS)
        except TimeoutError:
            message = f"tmux did not answer within {_TIMEOUT_SECONDS}s; it may yet do what was asked"
            raise CodedError("mux-failed", message) from None
        except OSError as error:
            code = "sandbox-denied" if isinstance(error, PermissionError) else "mux-failed"
            raise CodedError(code, f"tmux can't be run: {reason(error)}") from None

    def _failure(self, verdict: str, complaint: str, pane: str) -> CodedError:
        if verdict == "gone" or "can't find pane" in complaint or "no such pane" in complaint:
            return not_found(pane)
        if verdict == "deaf" or "pane has exited" in complaint:
            return CodedError(
                "pane-dead",
                f"pane {pane} takes no input: its program has ended, or its input is switched off",
            )
        if any(sign in complaint for sign in _DENIED):
            return CodedError(
                "sandbox-denied", f"the tmux socket {self.socket} is off limits; run this outside the sandbox"
            )
        if any(sign in complaint for sign in _DOWN):
            return CodedError("no-mux", f"no tmux server with a session is running at {self.socket}", DOCTOR)
        if "no space for" in complaint:
            return no_room(pane)
        if "protocol version" in complaint:
            return CodedError(
                "mux-failed",
                "the tmux on PATH and the running server are different versions; put the server's first",
            )
        if "usage: tmux" in complaint:
            return CodedError("backend-unsupported", "this tmux is too old; 3.2 or later is needed", DOCTOR)
        return CodedError("mux-failed", "tmux did not do what was asked")


def default_socket(tmpdir: str | None) -> str:
    """Where tmux puts its default server's socket, given the value of `TMUX_TMPDIR`."""
    folder = tmpdir if tmpdir and os.path.exists(tmpdir) else "/tmp"
    return os.path.join(os.path.realpath(folder), f"tmux-{os.getuid()}", "default")


def not_found(pane: str) -> CodedError:
    return CodedError("pane-not-found", f"pane {quoted(pane)} is gone, or never existed")


def row_format(*fields: str) -> str:
    return SEPARATOR + "".join(f"#{{{field}}}{SEPARATOR}" for field in fields)


def show(ref: PaneRef, *fields: str) -> Command:
    return ["display-message", "-p", "-t", ref.id, row_format(*fields)]


def records(printed: str, fields: int) -> list[list[str]]:
    values = printed.split(SEPARATOR)[1:]
    # Each record is followed by its line end.
    return [values[start : start + fields] for start in range(0, len(values), fields + 1)]


def is_pane_id(text: str) -> bool:
    return text.startswith("%") and is_number(text[1:])


def is_number(text: str) -> bool:
    return text.isascii() and text.isdigit()
