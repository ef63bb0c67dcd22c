"""Opening a pane, with its label and with its program as the root process.

herdr reports success for a missing folder and for a ratio that it has clamped, so both are checked before
anything opens. A pane that opened but could not be given its program is closed again.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.mux.backends.base import DOCTOR
from cyberlegion.mux.backends.herdr import records
from cyberlegion.mux.backends.herdr.client import Client, Record, encode, given
from cyberlegion.mux.backends.herdr.launcher import Launcher
from cyberlegion.mux.backends.opening_checks import check_opening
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
        encode(f"{label}{title}")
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
        # A launcher sets the variables after the shell's start-up files have had their say.
        start = {"cwd": self._cwd, "env": None if self._argv else self._env, "focus": False}
        if at == "workspace":
            return self._in_shell(
                lambda: self._client.call("workspace.create", label=self._title, **start), bool(self._argv)
            )
        if beside is None:
            raise CodedError(
                "no-mux",
                "this is not running in a pane, so only a workspace can open; use --at workspace",
                DOCTOR,
            )
        target = self._client.pane(beside)
        if at == "tab":
            return self._tab(target["workspace_id"], beside)
        if ratio is not None and not _LEAST_SHARE <= round(ratio, 6) <= _MOST_SHARE:
            message = f"herdr can't split at {ratio:.3g}; use a ratio from {_LEAST_SHARE} to {_MOST_SHARE}"
            raise CodedError("usage-error", message)
        split = {"target_pane_id": target["pane_id"], "direction": at.removeprefix("pane:"), "ratio": ratio}
        tabs = self._client.call("tab.list", beside, workspace_id=target["workspace_id"])["tabs"]
        pane = self._in_shell(
            lambda: self._client.call("pane.split", beside, **split, **start), bool(self._argv)
        )
        pane.tab_label = records.tab_labels(tabs).get(pane.tab)
        return pane

    def bind_worktree(self, main: str) -> Pane:
        """`worktree.open` takes no variables, so those need a launcher too."""
        where = {"cwd": os.path.realpath(main), "path": self._cwd, "label": self._title, "focus": False}
        return self._in_shell(
            lambda: self._client.call("worktree.open", **where), bool(self._argv or self._env)
        )

    def _tab(self, workspace: str, about: str) -> Pane:
        """The one request that can start a program without typing."""
        node = {"type": "pane", "cwd": self._cwd, "label": self._label, "env": self._env}
        root = given({**node, "command": self._argv or None})
        layout = self._client.call(
            "layout.apply", about, workspace_id=workspace, tab_label=self._title, root=root, focus=False
        )["layout"]
        id = layout["root"]["pane_id"]
        try:
            pane = records.pane_of(self._client, self._client.pane(id), self._title)
        except CodedError as error:
            if error.code != "pane-not-found":
                error.details["pane"] = id
                raise
            # A quick program has ended already. The pane did open, and no terminal will match it.
            pane = records.bare_pane(
                self._client, {**layout, "pane_id": id, "terminal_id": "ended"}, self._title
            )
        return self._as_asked(pane)

    def _in_shell(self, create: Callable[[], Record], launch: bool) -> Pane:
        launcher = Launcher(self._cwd, self._env, self._argv) if launch else None
        try:
            made = create()
            if made.get("already_open"):
                # Its root pane is someone's, and is not to be typed into.
                return self._tab(made["workspace"]["workspace_id"], made["root_pane"]["pane_id"])
            return self._furnish(made.get("root_pane") or made["pane"], "tab" in made, launcher)
        finally:
            if launcher:
                launcher.withdraw()

    def _furnish(self, record: Record, new_tab: bool, launcher: Launcher | None) -> Pane:
        client, id = self._client, record["pane_id"]
        try:
            if self._label:
                client.call("pane.rename", pane_id=id, label=self._label)
            if new_tab and self._title:
                client.call("tab.rename", id, tab_id=record["tab_id"], label=self._title)
            pane = records.pane_of(client, record, self._title)
            if launcher:
                launcher.run(client, id)
        except CodedError as error:
            if error.code == "pane-not-found":
                raise CodedError("mux-failed", "the new pane's shell ended as soon as it started") from None
            try:
                client.call("pane.close", pane_id=id)
            except CodedError as failure:
                if failure.code != "pane-not-found":
                    error.details["pane"] = id
            raise
        return self._as_asked(pane)

    def _as_asked(self, pane: Pane) -> Pane:
        """herdr described it before the new process had changed folder or started its program."""
        pane.label, pane.cwd = self._label, self._cwd
        pane.command = os.path.basename(self._argv[0]) if self._argv else None
        return pane
