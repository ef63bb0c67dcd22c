"""A view: a session that holds nothing but a link to one pane's window, for one client to attach to.

A plain attach would share its current window with every other, and like a grouped session it would
move on to the next window when the pane closed. A view ends with its pane. It is taken down by
unlinking, which tmux refuses for a window's last link, so closing one can't end a pane.

While it is open the window's size is set by hand, never below `_SMALLEST`; a smaller client sees the
part around the cursor. So however a view dies, the window stays readable. A window has one view at
most: the next replaces it, and whatever it left behind.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Sequence

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.backends.tmux.client import DONE, Client, records, row_format
from cyberlegion.mux.backends.tmux.hooks import IS_3_2
from cyberlegion.mux.backends.tmux.opening import HOME, HOME_OPTION
from cyberlegion.mux.backends.tmux.syntax import Command, line, literal, printable, when
from cyberlegion.mux.panes import PaneRef

# A standard terminal, less the status line.
_SMALLEST = (80, 23)
_TOKEN_OPTION = "@cyber_mux_view"
# On the window: its width, height and `window-size` from before the view.
_BEFORE_OPTION = "@cyber_mux_before_view"
_BEFORE = f"?{_BEFORE_OPTION},#{{{_BEFORE_OPTION}}},#{{window_width}} #{{window_height}} #{{window-size}}"
_WAS_LEFT = "#{?session_attached,0,#{session_last_attached}}"
_PANE_HOOK = "window-pane-changed"
# On the server, while a view keeps the person's `exit-unattached` off.
_HELD_OPTION = "@cyber_mux_held_for_view"


class View:
    """`token` tells this view from an earlier or later one of the same window."""

    def __init__(self, ref: PaneRef, title: str, token: str) -> None:
        client = Client(ref.socket)
        self.ref, self.title, self.token, self.program = ref, title, token, client.program
        self._client = client
        self._window, self._before = "", ""
        self._smallest = _SMALLEST

    def require_pane(self) -> None:
        self._client.ask(self.ref)

    def open(self, terminal: str, size: os.terminal_size, host: str | None) -> list[str]:
        """Make the session for a client on that terminal, and give the argv that attaches one.

        `host` is the multiplexer that opened the terminal for the view, if one did.
        """
        pane = self.ref.id
        facts = row_format("window_id", HOME, _BEFORE, "P:#{pane_tty} ")
        printed = self._client.on(self.ref, [["display-message", "-p", "-t", pane, facts], DONE])
        self._window, home, self._before, terminals = records(printed, 4)[0]
        if terminal in terminals.split():
            raise CodedError("mux-failed", "a window can't be shown inside itself")
        if len(terminals.split()) > 1:
            # Its panes have only a part each, so it gives up nothing.
            self._smallest = (int(self._before.split()[0]), int(self._before.split()[1]))

        view = self._session
        # For when the viewer was killed. tmux also runs the hook for other sessions' clients.
        if_left = line([self._if_open([when(view, _WAS_LEFT, self._closing())])])
        is_there = "#{W:#{P:#{?#{==:#{pane_id}," + pane + "},1,}}}"
        # Else the keys would go to a neighbour, or to a window that the person opened in the view.
        if_gone = line([self._if_open([when(view, is_there, [], self._closing())])])
        hold = [["set-option", "-s", _HELD_OPTION, "1"], ["set-option", "-s", "exit-unattached", "off"]]
        options = {
            "destroy-unattached": "off",
            "detach-on-destroy": "on",
            "status": "on",
            "status-format[0]": literal(printable(f" {self.title}: {self._way_out(host)}")),
            HOME_OPTION: home,
            _TOKEN_OPTION: self.token,
        }
        self._client.on(
            self.ref,
            [
                ["if-shell", "-F", _any_session("session_name", self._name), line(self._closing())],
                ["new-session", "-d", "-s", self._name, "--", "/bin/cat", "-"],
                *(["set-option", "-t", view, name, value] for name, value in options.items()),
                # By this option the server would end with the view, if all others had left by then.
                ["if-shell", "-F", "#{exit-unattached}", line(hold)],
                ["set-option", "-w", "-t", self._window, _BEFORE_OPTION, self._before],
                self._resizing(size),
                ["link-window", "-k", "-s", self._window, "-t", f"{view}^"],
                ["select-pane", "-t", pane],
                ["set-hook", "-t", view, "client-detached", if_left],
                ["set-hook", "-t", view, "window-unlinked", if_gone],
                ["set-hook", "-w", "-t", self._window, _PANE_HOOK, if_gone],
                DONE,
            ],
        )
        return [self.program, "-N", "-S", self.ref.socket, "attach-session", "-E", "-t", view]

    def fit(self, size: os.terminal_size) -> None:
        self._client.on(self.ref, [self._if_open([self._resizing(size)]), DONE])

    def is_attached(self) -> bool:
        return bool(self._clients())

    def detach(self) -> None:
        """For a view that another process opened, and can no longer close. Its hook does the rest."""
        for name in self._clients():
            with contextlib.suppress(CodedError):
                self._client.run([["detach-client", "-t", name], DONE])

    def close(self) -> bool:
        """False if its pane has gone, another view has taken its place, or its session was killed."""
        try:
            self._client.run([self._if_open(self._closing()), DONE])
            facts = row_format(f"?{_any_session('session_name', self._name)},1,", _BEFORE_OPTION, "window_id")
            printed = self._client.ask(self.ref, ["display-message", "-p", "-t", self.ref.id, facts])
            replaced, left_behind, window = records(printed, 3)[0]
            if left_behind and window == self._window:
                unless_replaced = when(
                    window, _any_session("session_name", self._name), [], self._restoring()
                )
                self._client.on(self.ref, [unless_replaced, DONE])
        except CodedError:
            return False
        return not (replaced or left_behind)

    def release_server(self) -> None:
        """After the last view's client has gone, turn `exit-unattached` back on if somebody is attached."""
        is_due = "#{?#{S:#{" + _TOKEN_OPTION + "}},0,#{" + _HELD_OPTION + "}}"
        turn_on = line([["set-option", "-s", "exit-unattached", "on"]])
        release = [
            ["set-option", "-su", _HELD_OPTION],
            ["if-shell", "-F", "#{S:#{?session_attached,1,}}", turn_on],
        ]
        with contextlib.suppress(CodedError):
            self._client.run([["if-shell", "-F", is_due, line(release)], DONE])

    def _clients(self) -> list[str]:
        listing = ["list-clients", "-F", row_format(_TOKEN_OPTION, "client_name")]
        try:
            listed = records(self._client.run([listing, DONE], only_reads=True), 2)
        except CodedError:
            return []
        return [name for token, name in listed if token == self.token]

    def _way_out(self, host: str | None) -> str:
        """A host may take tmux's prefix for itself, as zellij does, and `d` may be bound to anything."""
        if host:
            return f"close this with {host}'s own keys, which ends the view only"
        asking = [["show-options", "-gv", "prefix"], ["list-keys", "-T", "prefix"], DONE]
        with contextlib.suppress(CodedError):
            prefix, _, bindings = self._client.run(asking).partition("\n")
            key = re.search(
                r"^bind-key +(?:-r +)?-T prefix +\\?(\S+) +detach-client$", bindings, re.MULTILINE
            )
            if key and prefix != "None":
                return f"{prefix} {key[1]} closes this view only"
        return "closing this terminal ends the view only"

    @property
    def _name(self) -> str:
        return f"cyber-mux-view-{self._window.removeprefix('@')}"

    @property
    def _session(self) -> str:
        return f"={self._name}:"

    def _if_open(self, commands: Sequence[Command]) -> Command:
        return ["if-shell", "-F", _any_session(_TOKEN_OPTION, self.token), line(commands)]

    def _resizing(self, size: os.terminal_size) -> Command:
        columns, rows = max(size.columns, self._smallest[0]), max(size.lines - 1, self._smallest[1])
        return ["resize-window", "-t", self._window, "-x", str(columns), "-y", str(rows)]

    def _closing(self) -> list[Command]:
        """A session that holds some window's last link stays, as an ordinary one under another name."""
        view, window = self._session, self._window
        name = f"cyber-mux-{os.urandom(3).hex()}"
        link = f"={name}:{window}"
        restore = self._restoring(when(link, "#{window_linked}", [["unlink-window", "-t", link]]))
        return [
            when(view, "#{session_attached}", [["detach-client", "-s", view]]),
            *(["set-option", "-u", "-t", view, it] for it in (_TOKEN_OPTION, HOME_OPTION, "status-format")),
            ["rename-session", "-t", view, name],
            when(f"={name}:", "#{W:#{?#{==:#{window_id}," + window + "},1,}}", restore),
        ]

    def _restoring(self, *unlinking: Command) -> list[Command]:
        """Put the window back as it was."""
        window = self._window
        columns, rows, policy = self._before.split()
        unset = ["set-option", "-wu", "-t", window]
        return [
            ["resize-window", "-t", window, "-x", columns, "-y", rows],
            [*unset, _BEFORE_OPTION],
            ["set-hook", "-wu", "-t", window, _PANE_HOOK],
            # Only tmux 3.2 keeps this one on the window, and not on the session.
            when(window, IS_3_2, [["set-hook", "-wu", "-t", window, "window-unlinked"]]),
            # Before the size is let go, or the view's client would set it.
            *unlinking,
            *([[*unset, "window-size"]] if policy != "manual" else []),
        ]


def _any_session(field: str, value: str) -> str:
    return "#{S:#{?#{==:#{" + field + "}," + value + "},1,}}"
