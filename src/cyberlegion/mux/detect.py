"""Which multiplexer and pane the caller is in.

`CYBER_MUX` and `CYBER_MUX_PANE` decide. Without them the innermost multiplexer among the caller's
ancestors does, since variables outlive the pane they describe and nested multiplexers leave several
sets. Variables alone are the last resort. No server is asked, so the pane may no longer exist.

This is on the path of every send, so it starts no program and imports nothing of weight.
"""

from __future__ import annotations

import os
from collections.abc import Mapping

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.mux import processes
from cyberlegion.mux.processes import Process

# name: (its process names in lower case, the variable naming its socket, the one naming its pane).
# Those that run inside a terminal come before those that are one, as they are likelier to be innermost.
_KNOWN: dict[str, tuple[tuple[str, ...], str, str]] = {
    "tmux": (("tmux: server", "tmux"), "TMUX", "TMUX_PANE"),
    "herdr": (("herdr",), "HERDR_SOCKET_PATH", "HERDR_PANE_ID"),
    "zellij": (("zellij",), "ZELLIJ_SESSION_NAME", "ZELLIJ_PANE_ID"),
    "screen": (("screen",), "STY", "WINDOW"),
    "cmux": (("cmux",), "CMUX_SOCKET_PATH", "CMUX_SURFACE_ID"),
    # Linux cuts a process's name to 15 bytes.
    "wezterm": (
        ("wezterm-gui", "wezterm-mux-server", "wezterm-mux-ser"),
        "WEZTERM_UNIX_SOCKET",
        "WEZTERM_PANE",
    ),
    "orca": (("orca-ide", "orca", "orca helper"), "", "ORCA_TERMINAL_HANDLE"),
}
_BY_PROCESS_NAME = {process: mux for mux, (names, _, _) in _KNOWN.items() for process in names}

# Any one of these shows the multiplexer. `WINDOW` is too common a name to, and `TMUX_PANE` stays set
# when someone unsets `TMUX` in order to be outside.
_HINTS = {
    "tmux": ("TMUX",),
    "herdr": ("HERDR_ENV", "HERDR_PANE_ID"),
    "zellij": ("ZELLIJ", "ZELLIJ_SESSION_NAME"),
    "screen": ("STY",),
    "cmux": ("CMUX_SURFACE_ID", "CMUX_WORKSPACE_ID", "CMUX_TUI_SOCKET"),
    "wezterm": ("WEZTERM_PANE",),
    "orca": ("ORCA_TERMINAL_HANDLE", "ORCA_WORKTREE_ID"),
}


class Surroundings:
    """Where the caller sits, and `via` which evidence: override, ancestry, environment or none.

    `key` equals `Pane.key` of the caller's pane. `server` is the multiplexer's own process, given
    only if the caller descends from it.
    """

    # Not a dataclass: that import would add over 5% to a send.
    __slots__ = ("mux", "via", "socket", "pane", "key", "server")

    def __init__(
        self,
        mux: str,
        via: str,
        socket: str | None = None,
        pane: str | None = None,
        key: str | None = None,
        server: Process | None = None,
    ) -> None:
        self.mux = mux
        self.via = via
        self.socket = socket
        self.pane = pane
        self.key = key
        self.server = server


def surroundings(env: Mapping[str, str], ancestors: list[Process] | None = None) -> Surroundings:
    """Where a process with that environment and those ancestors (by default the caller's) sits."""
    chosen = env.get("CYBER_MUX", "").strip().lower()
    if chosen == "none":
        return Surroundings("none", "override")
    if chosen and chosen not in _KNOWN:
        raise CodedError(
            "invalid-config",
            f"CYBER_MUX is {quoted(env['CYBER_MUX'])}; unset it, or use one of: {', '.join(_KNOWN)}, none",
        )
    if ancestors is None:
        ancestors = processes.ancestors()

    for depth, process in enumerate(ancestors):
        mux = _BY_PROCESS_NAME.get(_unversioned(process.name.lower()))
        if mux and chosen in ("", mux):
            variables = _pane_variables(mux, env, ancestors[:depth])
            return _describe(mux, "override" if chosen else "ancestry", env, variables, ancestors[depth:])
    if chosen:
        return _describe(chosen, "override", env, env, [])
    in_herdr = _herdr_is_innermost(env)
    if in_herdr and env.get("HERDR_PANE_ID"):
        return _describe("herdr", "environment", env, env, [])
    for mux, hints in _HINTS.items():
        if any(env.get(hint) for hint in hints) and (in_herdr or mux != "herdr"):
            return _describe(mux, "environment", env, env, [])
    return Surroundings("none", "none")


def pane_key(mux: str, socket: str, pane: str) -> str:
    """The name of a pane that both a listing and the pane's own variables can give."""
    return f"{mux}:{socket}:{pane}"


def tmux_key(socket: str, server_pid: str, pane: str) -> str:
    """As `pane_key`, for tmux, whose variables also name the server."""
    return f"tmux:{socket}:{server_pid}:{pane}"


def named_server_runs(here: Surroundings) -> bool:
    """Whether the tmux server whose pid is in the caller's variables can be seen running."""
    pid = here.key.split(":")[-2] if here.mux == "tmux" and here.key else ""
    try:
        server = processes.inspect(int(pid)) if pid.isdecimal() else None
    except PermissionError:
        return False
    return bool(server and not server.zombie and server.name.lower() in _KNOWN["tmux"][0])


def _unversioned(name: str) -> str:
    """macOS names a process after the file that a link leads to, and screen's is such as `screen-5.0.1`."""
    return "screen" if name.rstrip("0123456789.") == "screen-" else name


def _herdr_is_innermost(env: Mapping[str, str]) -> bool:
    """For where a sandbox hides the ancestors. In doubt it is not, as its pane may hold many others."""
    if not any(env.get(name) for name in ("TMUX", "STY", "ZELLIJ")):
        return True
    # herdr sets this TERM. zellij passes it on, and tmux can be told to use it too.
    if env.get("TERM") != "xterm-256color" or env.get("ZELLIJ"):
        return False
    if not env.get("TMUX") or env.get("TERM_PROGRAM") != "tmux":
        return True
    # The variables are the same either way round, but the inner server was started from the outer one.
    try:
        tmux = os.stat(env["TMUX"].rsplit(",", 2)[0])
        return os.stat(env.get("HERDR_SOCKET_PATH", "")).st_mtime_ns > tmux.st_mtime_ns
    except OSError:
        return False


def _pane_variables(mux: str, env: Mapping[str, str], inside: list[Process]) -> Mapping[str, str]:
    """The nearest environment that names the pane. Some programs give their children a scrubbed one."""
    needed = [name for name in _KNOWN[mux][1:] if name]
    if all(env.get(name) for name in needed):
        return env
    _, socket_variable, _ = _KNOWN[mux]
    socket = env.get(socket_variable)
    for process in inside:
        theirs = process.environ() or {}
        if all(theirs.get(name) for name in needed) and socket in (None, "", theirs.get(socket_variable)):
            return theirs
    return env


def _describe(
    mux: str, via: str, env: Mapping[str, str], variables: Mapping[str, str], outward: list[Process]
) -> Surroundings:
    """`outward` is the multiplexer's process and its ancestors, or empty if it was not found."""
    _, socket_variable, pane_variable = _KNOWN[mux]
    socket = variables.get(socket_variable) or None
    pane = env.get("CYBER_MUX_PANE") or variables.get(pane_variable) or None
    server = outward[0] if outward else None
    key = pane_key(mux, socket, pane) if socket and pane else None
    if mux == "tmux" and socket:
        # The value is "socket,server pid,session", and the path may hold commas too.
        socket, server_pid, *_ = [*socket.rsplit(",", 2), ""]
        key = tmux_key(socket, server_pid, pane) if socket and server_pid and pane else None
        if server is not None and str(server.pid) != server_pid:
            # tmux sets TMUX in every pane, so another value is someone's choice, which tmux obeys too.
            server = next((process for process in outward if str(process.pid) == server_pid), None)
            if server is None and via == "ancestry":
                via = "environment"
    return Surroundings(
        mux, "override" if env.get("CYBER_MUX_PANE") else via, socket or None, pane, key, server
    )
