"""Pane operations on one tmux server.

The check that a pane is still the one meant runs inside the server, in the same call as the action.
So does the check that it takes input: a paste into a dead pane crashes tmux 3.3a, with every session.
"""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.mux.backends.base import Backend
from cyberlegion.mux.backends.opening_checks import check_opening, only_a_workspace
from cyberlegion.mux.backends.tmux import geometry, hooks, opening
from cyberlegion.mux.backends.tmux.client import (
    DEAF,
    DONE,
    GONE,
    SEPARATOR,
    Client,
    default_socket,
    not_found,
    records,
    row_format,
)
from cyberlegion.mux.backends.tmux.syntax import Command, literal, printable, when
from cyberlegion.mux.detect import tmux_key
from cyberlegion.mux.keys import Key, parse
from cyberlegion.mux.panes import PLACEMENTS, Layout, Pane, PaneRef, Screen

_FIELDS = (
    "socket_path",
    "pid",
    "start_time",
    "pane_id",
    opening.LABEL_OPTION,
    "pane_current_path",
    "pane_current_command",
    "window_id",
    opening.HOME,
    "pane_pid",
    "pane_dead",
    "?automatic-rename,,#{window_name}",
)
# tmux knows every other portable name as it is.
_KEY_NAMES = {"backspace": "BSpace", "shift+tab": "BTab", "delete": "DC", "insert": "IC"}
_TAKES_NO_INPUT = "#{||:#{pane_dead},#{pane_input_off}}"
_PASTE_END = "\x1b[201~"
_NOTICE_MILLISECONDS = "5000"
# tmux 3.7 brought floating panes, and a paste that spells out control bytes unless given -S.
_ESCAPES_PASTES = "#{!=:#{pane_floating_flag},}"
# In tmux 3.2, `display-message -c` takes no argument.
_NAMES_NO_CLIENT = f"?{hooks.IS_3_2},1,0"
# Whether moving its client away would end a session's panes. Those of a group live on in the others.
_ENDS_WHEN_LEFT = (
    "?#{m/r:^(1|on|keep-group)$,#{destroy-unattached}},#{?session_grouped,#{==:#{session_group_size},1},1},0"
)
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
        listing = ["list-panes", "-a", "-F", row_format(*_FIELDS)]
        listed = self._parse(self._client.run([listing, DONE], only_reads=True))
        # A window that is linked into several sessions is listed once for each.
        return list({pane.ref.id: pane for pane in listed}.values())

    def pane(self, ref: PaneRef) -> Pane:
        return self._parse(self._ask(ref, _show(ref, *_FIELDS)))[0]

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
        words = ["-P", "-F", row_format(*_FIELDS), *opening.launch(cwd, env, argv)]
        if at == "workspace":
            note = [["set-option", "-s", _visitor_option(self.visitor), "1"]] if self.visitor else []
            printed = self._start([*note, *opening.workspace(title or label, env, words)])
        elif beside is None:
            raise only_a_workspace()
        elif not _is_pane_id(beside):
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
        words = ["-P", "-F", row_format(*_FIELDS), *opening.launch(cwd, {}, argv)]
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
        return geometry.tree(self._ask(ref, _show(ref, "window_layout")).split(SEPARATOR)[1])

    def read(self, ref: PaneRef, lines: int | None) -> tuple[str, bool]:
        if lines is None:
            return "\n".join(self._capture(ref, None)[0]), False
        # History can be huge, so try its end first. One line more than asked proves that none is cut.
        rows, whole = self._capture(ref, min(4 * lines + 100, 1_000_000))
        if len(rows) <= lines and not whole:
            rows, _ = self._capture(ref, None)
        return "\n".join(rows[max(len(rows) - lines, 0) :]), len(rows) > lines

    def screen(self, ref: PaneRef) -> Screen:
        facts = _show(ref, "cursor_x", "cursor_y", "cursor_flag", "pane_title")
        printed = self._ask(ref, facts, ["capture-pane", "-p", "-e", "-t", ref.id])
        _, column, row, visible, title, rows = printed.split(SEPARATOR)
        return Screen(rows.split("\n")[1:-1], (int(column), int(row)), visible == "1", title)

    def send_text(self, ref: PaneRef, text: str) -> None:
        # -r keeps LF, which tmux would turn into CR.
        self._deliver(ref, text, "-r")

    def paste(self, ref: PaneRef, text: str) -> None:
        # Whatever followed this sequence would count as typed. Taking one out can form another.
        while _PASTE_END in text:
            text = text.replace(_PASTE_END, "")
        self._deliver(ref, text.replace("\r\n", "\n"), "-p")

    def send_keys(self, ref: PaneRef, keys: Sequence[str]) -> None:
        names = [_key_name(key) for key in parse(keys)]
        if not names:
            self._deliver(ref, "", "-r")
            return
        press = [["send-keys", "-t", ref.id, "--", *names], DONE]
        option = ["set-option", "-p", "-t", ref.id]
        off, on = [*option, "synchronize-panes", "off"], [*option, "synchronize-panes", "on"]
        unset = [*option, "-u", "synchronize-panes"]
        press_alone = [
            # With -o this changes nothing if the setting is the pane's own, which tells what to put back.
            [*option, "-qo", "synchronize-panes", "off"],
            when(ref.id, "#{pane_synchronized}", [off, *press, on], [*press, unset]),
        ]
        self.on(ref, [_typing(ref, [when(ref.id, "#{pane_synchronized}", press_alone, press)])])

    def focus(self, ref: PaneRef) -> bool:
        same_server = os.environ.get("TMUX", "").startswith(f"{self._client.socket},")
        return self.bring(ref, os.environ.get("TMUX_PANE") if same_server else None)

    def bring(self, ref: PaneRef, caller: str | None) -> bool:
        """Select the pane, and move the person who last used a session that holds the pane `caller`.

        With no `caller` that is whoever last used any. Nobody is moved out of a view.
        """
        panes = "W:#{P:#{pane_id} }"
        fields = ("client_activity", "client_name", "session_id", _ENDS_WHEN_LEFT, opening.HOME_OPTION, panes)
        target, printed = self.select(ref, ["list-clients", "-F", row_format(*fields)])
        people = [
            (int(used), name, session, ends)
            for used, name, session, ends, is_view, held in records(printed, len(fields))
            if not is_view and (caller is None or caller in held.split())
        ]
        # Whoever attaches next finds the pane selected.
        if not people:
            return False
        _, name, session, ends = max(people)
        commands: list[Command] = [["switch-client", "-c", name, "-t", target], DONE]
        if ends == "1" and not target.startswith(f"{session}:"):
            commands.insert(0, ["set-option", "-t", session, "destroy-unattached", "off"])
        self.on(ref, commands)
        return True

    def select(self, ref: PaneRef, *then: Command) -> tuple[str, str]:
        """Make the pane current in its own session. Gives it as a target there, and what `then` prints."""
        place = ["display-message", "-p", "-t", ref.id, f"#{{session_id}} #{{{opening.HOME}}} #{{window_id}}"]
        select = [["select-window", "-t", ref.id], ["select-pane", "-t", ref.id]]
        first, _, printed = self.on(ref, [*select, place, *then, DONE]).partition("\n")
        session, home, window = first.split()
        if session != home:
            self.on(ref, [["select-window", "-t", f"{home}:{window}"], DONE])
        return f"{home}:{window}.{ref.id}", printed

    def close(self, ref: PaneRef) -> None:
        # A view's hook would see to this, but a user's slow hook can hold that up while keys go next door.
        on_view = "#{?" + opening.HOME_OPTION + ",#{&&:#{pane_active},#{session_attached}},0}"
        leave = when(ref.id, on_view, [["detach-client", "-s", ref.id]])
        self.on(ref, [leave, ["kill-pane", "-t", ref.id], DONE])

    def notify(self, ref: PaneRef, text: str) -> bool:
        # A client in control mode is a program, and has no status line.
        fields = row_format("client_control_mode", "client_name", "pane_id", _NAMES_NO_CLIENT)
        listed = records(self._ask(ref, ["list-clients", "-F", fields]), 4)
        people = [client for control_mode, *client in listed if control_mode != "1"]
        # A message goes through strftime as well.
        show = ["-d", _NOTICE_MILLISECONDS, "--", literal(printable(text)).replace("%", "%%")]
        for name, pane, unnamed in people:
            # Given no client, tmux picks the one that last looked at the pane that the call comes from.
            client = [] if unnamed == "1" else ["-c", name]
            self.on(ref, [["display-message", *client, *show], DONE], inside=pane)
        return bool(people)

    def attach_command(self, pane: Pane) -> str:
        socket = [] if pane.ref.socket == default_socket(None) else ["-S", pane.ref.socket]
        return command_line("tmux", *socket, "attach", "-t", pane.ref.id)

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
        if ref.mux != self.name or not _is_pane_id(ref.id) or not _is_number(ref.instance.replace("-", "")):
            raise not_found(ref.id)
        same = "#{==:#{pid}-#{start_time}#{pane_id}," + ref.instance + ref.id + "}"
        guarded = [when(ref.id, same, commands, [GONE])]
        if buffer is not None:
            guarded.append(["delete-buffer", "-b", buffer[0]])
        return self._client.run(guarded, pane=ref.id, inside=inside, only_reads=only_reads, buffer=buffer)

    def _ask(self, ref: PaneRef, *commands: Command) -> str:
        return self.on(ref, [*commands, DONE], only_reads=True)

    def _deliver(self, ref: PaneRef, text: str, flag: str) -> None:
        """Send text through a buffer, which has no size limit and is not copied to synchronised panes."""
        if not text:
            self.on(ref, [when(ref.id, _TAKES_NO_INPUT, [DEAF], [DONE])], only_reads=True)
            return
        name = f"cyber-mux-{os.urandom(8).hex()}"
        paste = ["paste-buffer", flag, "-b", name, "-t", ref.id]
        exactly = when(ref.id, _ESCAPES_PASTES, [[*paste, "-S"], DONE], [paste, DONE])
        self.on(ref, [_typing(ref, [exactly])], buffer=(name, text.encode("utf-8", "surrogateescape")))

    def _tab(self, beside: str, label: str | None, words: Sequence[str]) -> str:
        printed = self._client.run(opening.tab(beside, label, words), pane=beside, inside=beside)
        if printed.startswith("$"):
            return self._client.run(opening.tab_in(printed.strip(), label, words), pane=beside)
        return printed

    def _split(self, at: str, beside: str, ratio: float | None, words: Sequence[str]) -> str:
        listing = ["list-panes", "-t", beside, "-F", row_format(*opening.WINDOW_FIELDS)]
        for _ in range(_SPLIT_ATTEMPTS):
            listed = self._client.run([listing, DONE], pane=beside, only_reads=True)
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
            self.on(ref, [labelling, opening.unshrinking(ref.id), DONE])
        except CodedError as error:
            # A quick program may have ended already, and the server with it. The pane did open.
            if error.code not in ("pane-not-found", "no-mux"):
                error.details["pane"] = ref.id
                raise

    def _capture(self, ref: PaneRef, depth: int | None) -> tuple[list[str], bool]:
        """The lines from `depth` rows back in history, and whether that is all of them."""
        capture = ["capture-pane", "-p", "-J", "-S", f"-{depth or ''}", "-t", ref.id]
        _, history, text = self._ask(ref, _show(ref, "history_size"), capture).split(SEPARATOR)
        rows = [row.rstrip(" ") for row in text.split("\n")[1:]]
        while rows and not rows[-1]:
            rows.pop()
        return rows, depth is None or depth >= int(history)

    def _parse(self, printed: str) -> list[Pane]:
        return [self._pane(*values) for values in records(printed, len(_FIELDS))]

    def _pane(self, *values: str) -> Pane:
        socket, server, started, id, label, cwd, command, tab, workspace, pid, dead, tab_label = values
        return Pane(
            PaneRef(self.name, self._client.socket, f"{server}-{started}", id),
            key=tmux_key(socket, server, id),
            label=label or None,
            cwd=cwd or None,
            command=command or None,
            tab=tab,
            workspace=workspace,
            # A dead pane still shows its old pid, which may be a stranger's by now.
            pid=int(pid) if _is_number(pid) and int(pid) and dead != "1" else None,
            dead=dead == "1",
            tab_label=tab_label or None,
        )


def _visitor_option(socket: str) -> str:
    return f"@cyber_mux_visitor_{os.fsencode(socket).hex()}"


def _typing(ref: PaneRef, commands: Sequence[Command]) -> Command:
    """The commands, if the pane takes input. Copy mode would swallow keys and a paste's brackets."""
    return when(ref.id, _TAKES_NO_INPUT, [DEAF], [["copy-mode", "-q", "-t", ref.id], *commands])


def _show(ref: PaneRef, *fields: str) -> Command:
    return ["display-message", "-p", "-t", ref.id, row_format(*fields)]


def _key_name(key: Key) -> str:
    name = _KEY_NAMES.get(key.name, key.name)
    if key.alt:
        name = f"M-{name}"
    if key.ctrl:
        name = f"C-{name}"
    return name


def _is_pane_id(text: str) -> bool:
    return text.startswith("%") and _is_number(text[1:])


def _is_number(text: str) -> bool:
    return text.isascii() and text.isdigit()
