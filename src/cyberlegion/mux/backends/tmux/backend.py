"""The backend for one tmux server: it opens, reads and closes panes, and hands the rest on."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.mux.backends.base import Backend
from cyberlegion.mux.backends.opening_checks import check_opening, only_a_workspace
from cyberlegion.mux.backends.tmux import geometry, keyboard, listing, opening, people
from cyberlegion.mux.backends.tmux.client import (
    DONE,
    SEPARATOR,
    Client,
    default_socket,
    is_pane_id,
    not_found,
    records,
    row_format,
    show,
)
from cyberlegion.mux.backends.tmux.syntax import Command, when
from cyberlegion.mux.panes import PLACEMENTS, Layout, Pane, PaneRef, Screen

_SPLIT_ATTEMPTS = 20
_HOST_RETRIES, _HOST_RETRY_SECONDS = 40, 0.05


class Tmux(Backend):
    name = "tmux"

    def __init__(self, client: Client) -> None:
        self._client = client
        # The socket of a caller's server that has gone. A workspace that opens then has this server note it.
        self.visitor: str | None = None

    def version(self) -> str:
        return self._client.run([["display-message", "-p", "#{version}"], DONE], only_reads=True).strip()

    def panes(self) -> list[Pane]:
        asking = ["list-panes", "-a", "-F", row_format(*listing.FIELDS)]
        listed = self._parse(self._client.run([asking, DONE], only_reads=True))
        # A window that is linked into several sessions is listed once for each.
        return list({pane.ref.id: pane for pane in listed}.values())

    def pane(self, ref: PaneRef) -> Pane:
        return self._parse(self._client.ask(ref, show(ref, *listing.FIELDS)))[0]

    def open(
        self,
        at: str,
        *,
        beside: str | None,
        cwd: str,
        label: str | None = None,
        env: Mapping[str, str] | None = None,
        argv: Sequence[str] = (),
        ratio: float | None = None,
        title: str | None = None,
    ) -> Pane:
        if at not in PLACEMENTS:
            raise CodedError("usage-error", f"{quoted(at)} is not one of: {', '.join(PLACEMENTS)}")
        env = env or {}
        check_opening(cwd, label, env, argv)
        cwd = os.path.realpath(cwd)
        words = ["-P", "-F", row_format(*listing.FIELDS), *opening.launch(cwd, env, argv)]
        if at == "workspace":
            note = [["set-option", "-s", _visitor_option(self.visitor), "1"]] if self.visitor else []
            printed = self._start([*note, *opening.workspace(title or label, env, words)])
        elif beside is None:
            raise only_a_workspace()
        elif not is_pane_id(beside):
            raise not_found(beside)
        elif at == "tab":
            printed = self._tab(beside, title or label, words)
        else:
            printed = self._split(at, beside, ratio, words)
        return self._opened(printed, cwd, label, argv)

    def check_can_host(self) -> None:
        """Raise now what would keep `open_hosted` from starting the server."""
        self._client.may_start()

    def open_hosted(self, session: str, *, cwd: str, label: str | None, argv: Sequence[str]) -> Pane:
        """Open a tab in the session of that name. The session is made, and the server started, if need be."""
        check_opening(cwd, label, {}, argv)
        cwd = os.path.realpath(cwd)
        words = ["-P", "-F", row_format(*listing.FIELDS), *opening.launch(cwd, {}, argv)]
        return self._opened(self._start(opening.hosted(session, label, {}, words)), cwd, label, argv)

    def knows_visitor(self, socket: str) -> bool:
        asking = ["display-message", "-p", "#{" + _visitor_option(socket) + "}"]
        return self._client.run([asking, DONE], only_reads=True).strip() == "1"

    def _start(self, commands: Sequence[Command]) -> str:
        for _ in range(_HOST_RETRIES if self._client.is_default else 0):
            try:
                return self._client.run(commands, start=True)
            except CodedError as error:
                # A server whose last pane has just closed drops whoever connects as it leaves.
                if error.code != "no-mux":
                    raise
                time.sleep(_HOST_RETRY_SECONDS)
        return self._client.run(commands, start=True)

    def _opened(self, printed: str, cwd: str, label: str | None, argv: Sequence[str]) -> Pane:
        pane = self._parse(printed)[0]
        # tmux printed these before the new process had changed folder or started its program.
        pane.cwd, pane.command = cwd, os.path.basename(argv[0]) if argv else None
        pane.label = label or None
        if label:
            self._label(pane.ref, label)
        return pane

    def layout(self, ref: PaneRef) -> Layout:
        return geometry.tree(self._client.ask(ref, show(ref, "window_layout")).split(SEPARATOR)[1])

    def read(self, ref: PaneRef, lines: int | None) -> tuple[str, bool]:
        if lines is None:
            return "\n".join(self._capture(ref, None)[0]), False
        # History can be huge, so try its end first. One line more than asked proves that none is cut.
        rows, whole = self._capture(ref, min(4 * lines + 100, 1_000_000))
        if len(rows) <= lines and not whole:
            rows, _ = self._capture(ref, None)
        return "\n".join(rows[max(len(rows) - lines, 0) :]), len(rows) > lines

    def screen(self, ref: PaneRef) -> Screen:
        facts = show(ref, "cursor_x", "cursor_y", "cursor_flag", "pane_title")
        printed = self._client.ask(ref, facts, ["capture-pane", "-p", "-e", "-t", ref.id])
        _, column, row, visible, title, rows = printed.split(SEPARATOR)
        return Screen(rows.split("\n")[1:-1], (int(column), int(row)), visible == "1", title)

    def send_text(self, ref: PaneRef, text: str) -> None:
        keyboard.send_text(self._client, ref, text)

    def paste(self, ref: PaneRef, text: str) -> None:
        keyboard.paste(self._client, ref, text)

    def send_keys(self, ref: PaneRef, keys: Sequence[str]) -> None:
        keyboard.send_keys(self._client, ref, keys)

    def focus(self, ref: PaneRef) -> bool:
        same_server = os.environ.get("TMUX", "").startswith(f"{self._client.socket},")
        return self.bring(ref, os.environ.get("TMUX_PANE") if same_server else None)

    def bring(self, ref: PaneRef, caller: str | None) -> bool:
        """As `focus`, for a caller in the pane `caller` of this server, or in none."""
        return people.bring(self._client, ref, caller)

    def close(self, ref: PaneRef) -> None:
        # A view's hook would see to this, but a user's slow hook can hold that up while keys go next door.
        on_view = "#{?" + opening.HOME_OPTION + ",#{&&:#{pane_active},#{session_attached}},0}"
        leave = when(ref.id, on_view, [["detach-client", "-s", ref.id]])
        self._client.on(ref, [leave, ["kill-pane", "-t", ref.id], DONE])

    def notify(self, ref: PaneRef, text: str) -> bool:
        return people.notify(self._client, ref, text)

    def attach_command(self, pane: Pane) -> str:
        socket = [] if pane.ref.socket == default_socket(None) else ["-S", pane.ref.socket]
        return command_line("tmux", *socket, "attach", "-t", pane.ref.id)

    def _tab(self, beside: str, label: str | None, words: Sequence[str]) -> str:
        printed = self._client.run(opening.tab(beside, label, words), pane=beside, inside=beside)
        if printed.startswith("$"):
            return self._client.run(opening.tab_in(printed.strip(), label, words), pane=beside)
        return printed

    def _split(self, at: str, beside: str, ratio: float | None, words: Sequence[str]) -> str:
        asking = ["list-panes", "-t", beside, "-F", row_format(*opening.WINDOW_FIELDS)]
        for _ in range(_SPLIT_ATTEMPTS):
            listed = self._client.run([asking, DONE], pane=beside, only_reads=True)
            window = records(listed, len(opening.WINDOW_FIELDS))
            if ratio is None:
                commands = opening.shared_split(at, beside, window, words)
            else:
                cells = geometry.new_pane_cells(window[0][-1], beside, at.removeprefix("pane:"), ratio)
                commands = opening.split(at, beside, cells, words)
            if printed := self._client.run(commands, pane=beside, inside=beside):
                return printed
        raise CodedError("mux-failed", f"the panes around {beside} keep changing size; run this again")

    def _label(self, ref: PaneRef, label: str) -> None:
        try:
            labelling = ["set-option", "-p", "-t", ref.id, "--", opening.LABEL_OPTION, label]
            self._client.on(ref, [labelling, opening.unshrinking(ref.id), DONE])
        except CodedError as error:
            # A quick program may have ended already, and the server with it. The pane did open.
            if error.code not in ("pane-not-found", "no-mux"):
                error.details["pane"] = ref.id
                raise

    def _capture(self, ref: PaneRef, depth: int | None) -> tuple[list[str], bool]:
        """The lines from `depth` rows back in history, and whether that is all of them."""
        capture = ["capture-pane", "-p", "-J", "-S", f"-{depth or ''}", "-t", ref.id]
        _, history, text = self._client.ask(ref, show(ref, "history_size"), capture).split(SEPARATOR)
        rows = [row.rstrip(" ") for row in text.split("\n")[1:]]
        while rows and not rows[-1]:
            rows.pop()
        return rows, depth is None or depth >= int(history)

    def _parse(self, printed: str) -> list[Pane]:
        return listing.parse(printed, self._client.socket)


def _visitor_option(socket: str) -> str:
    return f"@cyber_mux_visitor_{os.fsencode(socket).hex()}"
