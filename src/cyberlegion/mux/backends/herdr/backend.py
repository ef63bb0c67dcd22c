"""Pane operations on one herdr server.

Ids come back after a restart, so a pane is known by its terminal too. herdr has no conditional request:
the check comes just before the action, and only a restart between the two could defeat it.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from cyberlegion.contract.errors import CodedError, command_line
from cyberlegion.mux.backends.base import Backend
from cyberlegion.mux.backends.herdr import records
from cyberlegion.mux.backends.herdr.client import Client, Record, encode, not_found
from cyberlegion.mux.backends.herdr.keyboard import strokes
from cyberlegion.mux.detect import pane_key
from cyberlegion.mux.panes import Layout, Pane, PaneRef, Screen

# herdr gives no more rows than this, whatever is asked.
_MOST_ROWS = 1000
# A character takes at most six bytes in JSON, so this many always fit in a request.
_CHARACTERS_PER_REQUEST = 170_000
_PASTE_END = "\x1b[201~"
_STATUSES = {"idle": "idle", "done": "idle", "working": "working", "blocked": "blocked"}
_NOT_SHOWN = {
    "disabled": "herdr's notifications are off; set ui.toast.delivery in its config.toml",
    "busy": "herdr is showing another notification",
    "rate_limited": "herdr has only just shown another notification",
}


class Herdr(Backend):
    name = records.NAME
    groups_worktrees = True

    def __init__(self, client: Client) -> None:
        self._client = client

    def version(self) -> str:
        return self._client.version()

    def panes(self) -> list[Pane]:
        snapshot = self._client.call("session.snapshot")["snapshot"]
        labels = records.tab_labels(snapshot["tabs"])
        panes = []
        for record in snapshot["panes"]:
            try:
                panes.append(records.pane_of(self._client, record, labels.get(record["tab_id"])))
            except CodedError as error:
                if error.code != "pane-not-found":
                    raise
        self._find_moved_caller(panes)
        return panes

    def pane(self, ref: PaneRef) -> Pane:
        record = self._record(ref)
        tabs = self._client.call("tab.list", ref.id, workspace_id=record["workspace_id"])["tabs"]
        return records.pane_of(self._client, record, records.tab_labels(tabs).get(record["tab_id"]))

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
        from cyberlegion.mux.backends.herdr.opening import Opening

        return Opening(self._client, cwd, label, title, env or {}, argv).place(at, beside, ratio)

    def open_worktree(
        self,
        main: str,
        path: str,
        *,
        label: str | None = None,
        env: Mapping[str, str] | None = None,
        argv: Sequence[str] = (),
    ) -> Pane:
        from cyberlegion.mux.backends.herdr.opening import Opening

        return Opening(self._client, path, label, None, env or {}, argv).bind_worktree(main)

    def layout(self, ref: PaneRef) -> Layout:
        return records.tree(self._on(ref, "layout.export")["layout"]["root"])

    def read(self, ref: PaneRef, lines: int | None) -> tuple[str, bool]:
        record = self._record(ref)
        scroll = record.get("scroll") or {}
        history = scroll.get("max_offset_from_bottom", 0)
        # To read more than a screen of a full-screen agent, which has no history, herdr would scroll it.
        rows, cut = self._rows(ref, "recent_unwrapped") if history or not record.get("agent") else ([], False)
        if not rows and not cut:
            # Before 0.9, a recent read can be empty while the output fits on the screen.
            rows, cut = self._rows(ref, "visible")
        elif cut or history + scroll.get("viewport_rows", 0) > _MOST_ROWS:
            # The limit counts rows, so it may have fallen inside a wrapped line.
            rows, cut = rows[1:] or rows, True
        kept = rows if lines is None else rows[max(len(rows) - lines, 0) :]
        return "\n".join(kept), cut or len(kept) < len(rows)

    def screen(self, ref: PaneRef) -> Screen:
        before = self._record(ref)
        read = {"pane_id": before["pane_id"], "format": "ansi"}
        text = self._client.call("pane.read", ref.id, source="visible", **read)["read"]["text"]
        # Asked last, so that a veto is as fresh as can be.
        record = self._record(ref)
        # `visible` follows the person's scrolling. `recent` does not, but can reach above a short screen.
        if _is_scrolled(before) or _is_scrolled(record):
            height = record["scroll"]["viewport_rows"]
            text = self._client.call("pane.read", ref.id, source="recent", lines=height, **read)["read"][
                "text"
            ]
        rows = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
        rows += [""] * ((record.get("scroll") or {}).get("viewport_rows", 0) - len(rows))
        return Screen(
            rows, None, None, record.get("terminal_title") or "", _STATUSES.get(record["agent_status"])
        )

    def send_text(self, ref: PaneRef, text: str) -> None:
        self._deliver(ref, "pane.send_text", text)

    def paste(self, ref: PaneRef, text: str) -> None:
        # Whatever followed this sequence would count as typed. Taking one out can form another.
        while _PASTE_END in text:
            text = text.replace(_PASTE_END, "")
        # A terminal pastes each line end as CR.
        self._deliver(ref, "pane.send_input", text.replace("\r\n", "\r").replace("\n", "\r"))

    def send_keys(self, ref: PaneRef, keys: Sequence[str]) -> None:
        for run in strokes(keys) or [""]:
            if isinstance(run, str):
                self.send_text(ref, run)
            else:
                self._on(ref, "pane.send_keys", keys=run)

    def focus(self, ref: PaneRef) -> bool:
        self._on(ref, "pane.focus")
        return True

    def close(self, ref: PaneRef) -> None:
        workspace = self._record(ref)["workspace_id"]
        # herdr would put a dialog in front of the person or, if set not to ask, close the whole group.
        if records.heads_a_group(workspace, self._client.call("workspace.list")["workspaces"]):
            message = (
                f"closing pane {ref.id} would close its repository's worktree workspaces; close those first"
            )
            raise CodedError("mux-failed", message, ["cyber-mux list"])
        self._on(ref, "pane.close")

    def notify(self, ref: PaneRef, text: str) -> bool:
        self._record(ref)
        body = "".join(char if char.isprintable() else " " for char in text)
        result = self._client.call("notification.show", title="cyberlegion", body=body)
        if result["shown"] or result["reason"] == "no_foreground_client":
            return bool(result["shown"])
        raise CodedError("mux-failed", _NOT_SHOWN.get(result["reason"], "herdr showed no notification"))

    def resumed_in(self, ref: PaneRef, conversation: str) -> tuple[str, str] | None:
        for record in self._client.call("pane.list")["panes"]:
            known = record.get("agent_session") or {}
            # A pane that herdr will resume has its `agent` from the start. A bare shell has none.
            if (
                known.get("value") == conversation
                and record.get("agent")
                and record["terminal_id"] != ref.instance
            ):
                server = ("CYBER_MUX=herdr", f"HERDR_SOCKET_PATH={ref.socket}")
                return record["pane_id"], command_line(
                    "env", *server, "cyber-mux", "close", record["pane_id"]
                )
        return None

    def attach_command(self, pane: Pane) -> str:
        """herdr's command line can't name a pane to show, so this attaches to its server."""
        return command_line("env", f"HERDR_SOCKET_PATH={pane.ref.socket}", "herdr")

    def _record(self, ref: PaneRef) -> Record:
        record = self._client.pane(ref.id)
        if ref.mux != self.name or record["terminal_id"] != ref.instance:
            raise not_found(ref.id)
        return record

    def _on(self, ref: PaneRef, method: str, **params: object) -> Record:
        """Make the request only if `ref` is still that very pane."""
        return self._client.call(method, ref.id, pane_id=self._record(ref)["pane_id"], **params)

    def _deliver(self, ref: PaneRef, method: str, text: str) -> None:
        encode(text)
        if not text:
            self._record(ref)
        for start in range(0, len(text), _CHARACTERS_PER_REQUEST):
            try:
                self._on(ref, method, text=text[start : start + _CHARACTERS_PER_REQUEST])
            except CodedError as error:
                if start:
                    error.details["characters_sent"] = start
                raise

    def _rows(self, ref: PaneRef, source: str) -> tuple[list[str], bool]:
        read = self._client.call("pane.read", pane_id=ref.id, source=source, lines=_MOST_ROWS)["read"]
        rows = [row.rstrip(" ") for row in read["text"].split("\n")]
        while rows and not rows[-1]:
            rows.pop()
        return rows, read["truncated"]

    def _find_moved_caller(self, panes: list[Pane]) -> None:
        """A pane gets a new id in another workspace, while its processes go on using the old one."""
        own = os.environ.get("HERDR_PANE_ID")
        if not own or os.environ.get("HERDR_SOCKET_PATH") != self._client.socket:
            return
        by_id = {pane.ref.id: pane for pane in panes}
        try:
            if own not in by_id and (moved := by_id.get(self._client.pane(own)["pane_id"])):
                moved.key = pane_key(self.name, self._client.socket, own)
        except CodedError as error:
            if error.code != "pane-not-found":
                raise


def _is_scrolled(record: Record) -> bool:
    return bool((record.get("scroll") or {}).get("offset_from_bottom"))
