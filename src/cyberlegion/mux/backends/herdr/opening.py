"""Opening a pane, with its label and with its program as the root process.

Nothing is typed, since a shell that is starting may be asking a question. Only a tab can be given a
program, so a program always starts in a new tab. For a split, its pane is then moved into place; for a
workspace, the tab replaces the one that herdr opened with it. Neither changes the id that the program got.

herdr reports success for a missing folder and for a ratio that it has clamped, so both are checked before
anything opens. A pane that opened but could not be finished is closed again.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.mux.backends.herdr import records
from cyberlegion.mux.backends.herdr.client import Client, Record, encode, given
from cyberlegion.mux.backends.opening_checks import check_opening, only_a_workspace
from cyberlegion.mux.panes import PLACEMENTS, Pane
from cyberlegion.mux.programs import which

_LEAST_SHARE, _MOST_SHARE = 0.1, 0.9


class Opening:
    """One pane to be, checked."""

    def __init__(
        self,
        client: Client,
        cwd: str,
        label: str | None,
        title: str | None,
        env: Mapping[str, str],
        argv: Sequence[str],
    ) -> None:
        check_opening(cwd, label, env, argv)
        encode("".join([f"{label}{title}", *argv, *env, *env.values()]))
        self._client = client
        self._cwd = os.path.realpath(cwd)
        self._label = (label or "").strip() or None
        self._title = (
            "".join(char if char.isprintable() else " " for char in title or label or "").strip() or None
        )
        self._env = dict(env)
        # The server's PATH may not be ours, and the program that was checked is the one to run.
        self._argv = [which(argv[0], env.get("PATH"), self._cwd) or argv[0], *argv[1:]] if argv else []

    def place(self, at: str, beside: str | None, ratio: float | None) -> Pane:
        if at not in PLACEMENTS:
            raise CodedError("usage-error", f"{quoted(at)} is not one of: {', '.join(PLACEMENTS)}")
        start = {"cwd": self._cwd, "env": None if self._argv else self._env, "focus": False}
        if at == "workspace":
            made = self._client.call("workspace.create", label=self._title, **start)
            return self._first_in_workspace(made["root_pane"], replace=bool(self._argv))
        if beside is None:
            raise only_a_workspace()
        target = self._client.pane(beside)
        if at == "tab":
            return self._tab(beside, workspace_id=target["workspace_id"])
        if ratio is not None and not _LEAST_SHARE <= round(ratio, 6) <= _MOST_SHARE:
            message = f"herdr can't split at {ratio:.3g}; use a ratio from {_LEAST_SHARE} to {_MOST_SHARE}"
            raise CodedError("usage-error", message)
        direction = at.removeprefix("pane:")
        tabs = self._client.call("tab.list", beside, workspace_id=target["workspace_id"])["tabs"]
        if self._argv:
            pane = self._split_with_program(target, direction, ratio)
        else:
            split = {"target_pane_id": target["pane_id"], "direction": direction, "ratio": ratio}
            record = self._client.call("pane.split", beside, **split, **start)["pane"]
            with self._finishing(record["pane_id"]):
                pane = self._shell(record)
        pane.tab_label = records.tab_labels(tabs).get(pane.tab)
        return pane

    def bind_worktree(self, main: str) -> Pane:
        """A workspace that was there before is someone's: it keeps its name and its panes."""
        client = self._client
        before = {workspace["workspace_id"] for workspace in client.call("workspace.list")["workspaces"]}
        made = client.call("worktree.open", cwd=os.path.realpath(main), path=self._cwd, focus=False)
        root, workspace = made["root_pane"], made["workspace"]["workspace_id"]
        if made["already_open"] or workspace in before:
            return self._tab(root["pane_id"], workspace_id=workspace)
        if self._title:
            with self._finishing(root["pane_id"]):
                client.call("workspace.rename", root["pane_id"], workspace_id=workspace, label=self._title)
        # `worktree.open` takes no variables either.
        return self._first_in_workspace(root, replace=bool(self._argv or self._env))

    def _first_in_workspace(self, root: Record, *, replace: bool) -> Pane:
        """`root` is the shell that herdr has just opened the workspace with."""
        id, tab = root["pane_id"], root["tab_id"]
        with self._finishing(id):
            if replace:
                return self._tab(id, tab_id=tab)
            if self._title:
                self._client.call("tab.rename", id, tab_id=tab, label=self._title)
            return self._shell(root)

    def _split_with_program(self, target: Record, direction: str, ratio: float | None) -> Pane:
        self._unzoom(target["pane_id"])
        pane = self._tab(target["pane_id"], workspace_id=target["workspace_id"])
        place = {"tab_id": target["tab_id"], "target_pane_id": target["pane_id"]}
        destination = given({"type": "tab", **place, "split": direction, "ratio": ratio})
        try:
            moved = self._client.call(
                "pane.move", target["pane_id"], pane_id=pane.ref.id, destination=destination, focus=False
            )
            if not moved["move_result"]["changed"]:
                raise CodedError("mux-failed", "the tab was zoomed while it was being split; try again")
        except CodedError as error:
            # A quick program has ended already, and taken its pane with it.
            if self._withdraw(pane.ref.id, error) or error.code != "pane-not-found":
                raise
        pane.tab = target["tab_id"]
        return pane

    def _unzoom(self, pane: str) -> None:
        """herdr moves nothing into a zoomed tab, and zooming out takes the person there."""
        client = self._client
        layout = client.call("pane.layout", pane_id=pane)["layout"]
        if not layout["zoomed"]:
            return
        focused = client.call("session.snapshot")["snapshot"].get("focused_pane_id")
        zoom = client.call("pane.zoom", pane_id=layout["focused_pane_id"], mode="off")["zoom"]
        if zoom["focus_changed"] and focused:
            client.call("pane.focus", pane_id=focused)

    def _tab(self, about: str, *, workspace_id: str | None = None, tab_id: str | None = None) -> Pane:
        """A new tab in that workspace, or in place of that tab, whose processes herdr ends."""
        node = {"type": "pane", "cwd": self._cwd, "label": self._label, "env": self._env}
        root = given({**node, "command": self._argv or None})
        where = {"workspace_id": workspace_id, "tab_id": tab_id, "focus": False}
        layout = self._client.call("layout.apply", about, tab_label=self._title, root=root, **where)["layout"]
        id = layout["root"]["pane_id"]
        try:
            pane = records.pane_of(self._client, self._client.pane(id), self._title)
        except CodedError as error:
            if error.code != "pane-not-found":
                self._withdraw(id, error)
                raise
            # A quick program has ended already. The pane did open, and no terminal will match it.
            pane = records.bare_pane(
                self._client, {**layout, "pane_id": id, "terminal_id": "ended"}, self._title
            )
        return self._as_asked(pane)

    def _shell(self, record: Record) -> Pane:
        if self._label:
            self._client.call("pane.rename", pane_id=record["pane_id"], label=self._label)
        return self._as_asked(records.pane_of(self._client, record, self._title))

    @contextmanager
    def _finishing(self, shell: str) -> Iterator[None]:
        try:
            yield
        except CodedError as error:
            if error.code == "pane-not-found":
                raise CodedError("mux-failed", "the new pane's shell ended as soon as it started") from None
            self._withdraw(shell, error)
            raise

    def _withdraw(self, pane: str, error: CodedError) -> bool:
        """Close a new pane, or else name it in the error. False if it had gone by itself."""
        try:
            self._client.call("pane.close", pane_id=pane)
        except CodedError as failure:
            if failure.code == "pane-not-found":
                return False
            error.details["pane"] = pane
        return True

    def _as_asked(self, pane: Pane) -> Pane:
        """herdr described it before the new process had changed folder or started its program."""
        pane.label, pane.cwd = self._label, self._cwd
        pane.command = os.path.basename(self._argv[0]) if self._argv else None
        return pane
