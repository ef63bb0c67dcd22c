"""The requests that the stand-in answers: `pane.get` is `Methods.pane_get`, and its params are the arguments.

It recognises no agent by itself. A test gives a pane one with `pane.report_agent`.
`person.scroll` is not herdr's: it plays the person's mouse wheel.
"""

import os
import subprocess

from tests.support.herdr.keys import encode
from tests.support.herdr.launch import Refused
from tests.support.herdr.layouts import exported, geometry, heading
from tests.support.herdr.session import Split, folder, present, replaced
from tests.support.herdr.settings import setting

_OK = {"type": "ok"}
_WHEEL_UP = b"\x1b[<64;1;1M"


class Methods:
    def __init__(self, session):
        self._session = session
        self.stopping = False
        self._version = {"version": "0.8.2", "protocol": int(os.environ.get("STAND_IN_PROTOCOL", "20"))}

    def ping(self):
        return {"type": "pong", **self._version}

    def server_stop(self):
        self.stopping = True
        return _OK

    def session_snapshot(self):
        session = self._session
        snapshot = {
            **self._version,
            "workspaces": self.workspace_list()["workspaces"],
            "tabs": self.tab_list()["tabs"],
            "panes": self.pane_list()["panes"],
            "layouts": [geometry(tab) for tab in session.tabs],
            "agents": [],
            "focused_pane_id": session.focused and session.focused.id,
        }
        return {"type": "session_snapshot", "snapshot": present(snapshot)}

    def notification_show(self, title, body=None, position=None, sound=None):
        """`STAND_IN_NOTICES` names a file that plays the person's display. A toast stays until it goes."""
        delivery = setting("ui.toast.delivery", "off")
        display = os.environ.get("STAND_IN_NOTICES")
        if delivery == "off":
            reason = "disabled"
        elif not display:
            reason = "no_foreground_client"
        elif delivery == "herdr" and os.path.exists(display):
            reason = "busy"
        else:
            reason = "shown"
            _display(title, body)
        return {"type": "notification_show", "shown": reason == "shown", "reason": reason}

    def person_scroll(self, pane_id, rows):
        pane = self._session.pane(pane_id)
        pane.scrolled = min(rows, len(pane.terminal.screen.scrollback()))
        return _OK

    def workspace_list(self):
        session = self._session
        return {"type": "workspace_list", "workspaces": [*map(session.workspace_record, session.workspaces)]}

    def workspace_create(self, cwd=None, label=None, env=None, focus=False):
        _check(env)
        pane = self._open_tab(self._session.add_workspace(folder(cwd), label), cwd, None, env, focus)
        return {"type": "workspace_created", **self._whereabouts(pane)}

    def workspace_rename(self, workspace_id, label):
        workspace = self._session.workspace(workspace_id)
        workspace.label = label
        return {"type": "workspace_info", "workspace": self._session.workspace_record(workspace)}

    def tab_list(self, workspace_id=None):
        tabs = (self._session.workspace(workspace_id) if workspace_id else self._session).tabs
        return {"type": "tab_list", "tabs": [*map(self._session.tab_record, tabs)]}

    def tab_create(self, workspace_id=None, cwd=None, label=None, env=None, focus=False):
        _check(env)
        made = self._whereabouts(
            self._open_tab(self._session.workspace(workspace_id), cwd, label, env, focus)
        )
        return {"type": "tab_created", "tab": made["tab"], "root_pane": made["root_pane"]}

    def tab_rename(self, tab_id, label):
        tab = self._session.tab(tab_id)
        tab.label = label
        return {"type": "tab_info", "tab": self._session.tab_record(tab)}

    def pane_list(self, workspace_id=None):
        panes = (self._session.workspace(workspace_id) if workspace_id else self._session).panes
        return {"type": "pane_list", "panes": [*map(self._session.pane_record, panes)]}

    def pane_get(self, pane_id):
        return {"type": "pane_info", "pane": self._session.pane_record(self._session.pane(pane_id))}

    def pane_split(self, direction, target_pane_id=None, ratio=None, cwd=None, env=None, focus=False):
        _check(env)
        target = self._session.pane(target_pane_id)
        tab = target.tab
        pane = self._session.add_pane(tab, cwd or target.cwd)
        tab.tree = replaced(tab.tree, target, Split(direction, 0.5 if ratio is None else ratio, target, pane))
        self._session.start(pane, env)
        return self.pane_focus(pane.id) if focus else self.pane_get(pane.id)

    def pane_focus(self, pane_id):
        self._session.focus(self._session.pane(pane_id))
        return self.pane_get(pane_id)

    def pane_rename(self, pane_id, label=None):
        self._session.pane(pane_id).label = (label or "").strip() or None
        return self.pane_get(pane_id)

    def pane_zoom(self, pane_id, mode):
        """Zooming in or out also takes the person to that pane."""
        pane = self._session.pane(pane_id)
        zoom = {"zoom_changed": pane.tab.zoomed != (mode == "on"), "zoomed": mode == "on"}
        zoom["focus_changed"] = pane is not self._session.focused
        self._session.focus(pane)
        pane.tab.zoomed = zoom["zoomed"]
        zoom |= {"changed": zoom["zoom_changed"] or zoom["focus_changed"], "layout": geometry(pane.tab)}
        return {"type": "pane_zoom", "zoom": {**zoom, "pane_id": pane.id, "focused_pane_id": pane.id}}

    def pane_move(self, pane_id, destination, focus=False):
        """A zoomed tab gives a success in which nothing has changed."""
        assert not focus and destination["type"] != "new_tab", "the stand-in makes no such move"
        session = self._session
        pane = session.pane(pane_id)
        before = {"pane_id": pane.id, "tab_id": pane.tab.id, "workspace_id": pane.tab.workspace.id}
        moved = {f"previous_{name}": id for name, id in before.items()} | {"changed": True}
        tab = session.tab(destination["tab_id"]) if destination["type"] == "tab" else None
        if pane.tab.zoomed or (tab and tab.zoomed):
            moved |= {"changed": False, "reason": "zoomed_tab"}
        elif tab:
            target = next((each for each in tab.panes if each.id == destination["target_pane_id"]), None)
            if target is None:
                raise Refused("target_pane_not_found")
            session.move(pane, tab, Split(destination["split"], destination.get("ratio", 0.5), target, pane))
        else:
            session.move(pane, session.add_tab(session.add_workspace(pane.cwd, None), None))
        moved |= {"pane": session.pane_record(pane), "target_layout": geometry(pane.tab)}
        return {"type": "pane_move", "move_result": {**moved, "focused_pane_id": pane.tab.active.id}}

    def pane_close(self, pane_id):
        pane = self._session.pane(pane_id)
        workspace = pane.tab.workspace
        if workspace.worktree and not workspace.worktree["is_linked_worktree"] and workspace.panes == [pane]:
            keys = [(other.worktree or {}).get("repo_key") for other in self._session.workspaces]
            if keys.count(workspace.worktree["repo_key"]) > 1:
                _display("Close this worktree group?")
                raise Refused("confirmation_required")
        self._session.close(pane)
        return _OK

    def pane_process_info(self, pane_id=None):
        pane = self._session.pane(pane_id)
        info = {
            "pane_id": pane.id,
            "shell_pid": pane.terminal.process.pid,
            "foreground_process_group_id": pane.terminal.foreground_group(),
            "foreground_processes": pane.terminal.foreground() or None,
        }
        return {"type": "pane_process_info", "process_info": present(info)}

    def pane_report_agent(self, pane_id, source, agent, state):
        pane = self._session.pane(pane_id)
        unseen = state == "idle" and pane.status == "working" and pane.tab is not self._session.focused.tab
        pane.agent, pane.status = agent, "done" if unseen else state
        return _OK

    def pane_report_agent_session(self, pane_id, source, agent, agent_session_id):
        known = {"source": source, "agent": agent, "kind": "id", "value": agent_session_id}
        self._session.pane(pane_id).conversation = known
        return _OK

    def pane_read(self, pane_id, source, lines=None, format="text", strip_ansi=True):
        pane = self._session.pane(pane_id)
        screen = pane.terminal.screen
        recent = source.startswith("recent")
        limit = min(lines if lines is not None else 80 if recent else 1000, 1000)
        at_rest = pane.status in ("idle", "done")
        if recent and format == "text" and at_rest and screen.full_screen and limit > screen.lines:
            pane.terminal.queue.append(_WHEEL_UP)
        rows = [*screen.scrollback(), *screen.visible()]
        if not recent:
            rows = rows[max(len(rows) - screen.lines - pane.scrolled, 0) :][: screen.lines]
        # A recent read counts the blank rows under the output, so a short one can come back empty.
        while not recent and rows and not rows[-1].ansi:
            rows.pop()
        end = "\r\n" if format == "ansi" else "\n"
        text = "".join(
            getattr(row, format) + ("" if row.wrapped and source == "recent_unwrapped" else end)
            for row in rows[max(len(rows) - limit, 0) :]
        ).rstrip("\r\n")
        read = {"pane_id": pane.id, "workspace_id": pane.tab.workspace.id, "tab_id": pane.tab.id}
        read |= {"source": source, "format": format, "text": text and text + end}
        return {"type": "pane_read", "read": {**read, "revision": 0, "truncated": len(rows) > limit}}

    def pane_send_text(self, pane_id, text):
        queue = self._session.pane(pane_id).terminal.queue
        if len(queue) >= 1024:
            raise Refused("pane_send_failed")
        queue.append(text.encode())
        return _OK

    def pane_send_keys(self, pane_id, keys):
        return self.pane_send_input(pane_id, keys=keys)

    def pane_send_input(self, pane_id, text="", keys=()):
        screen = self._session.pane(pane_id).terminal.screen
        pressed = [encode(key, screen.application_keys) for key in keys]
        if None in pressed:
            raise Refused("invalid_key")
        pasted = f"\x1b[200~{text}\x1b[201~" if text and screen.bracketed else text
        return self.pane_send_text(pane_id, pasted + "".join(pressed))

    def pane_layout(self, pane_id=None):
        return {"type": "pane_layout", "layout": geometry(self._session.pane(pane_id).tab)}

    def layout_export(self, tab_id=None, pane_id=None):
        tab = self._session.pane(pane_id).tab if pane_id else self._session.tab(tab_id)
        return {"type": "layout_export", "layout": {**heading(tab), "root": exported(tab.tree)}}

    def layout_apply(self, root, workspace_id=None, tab_id=None, tab_label=None, focus=False):
        assert root["type"] == "pane", "the stand-in applies single panes only"
        if root.keys() - {"type", "cwd", "label", "env", "command"}:
            raise Refused("invalid_request")
        _check(root.get("env"))
        if tab_id and workspace_id:
            raise Refused("invalid_target")
        old = self._session.tab(tab_id) if tab_id else None
        workspace = old.workspace if old else self._session.workspace(workspace_id)
        tab_label = tab_label or (old and old.label)
        pane = self._open_tab(
            workspace, root.get("cwd"), tab_label, root.get("env"), focus, root.get("command")
        )
        self.pane_rename(pane.id, root.get("label"))
        for each in old.panes if old else []:
            self._session.close(each)
        return {**self.layout_export(pane.tab.id), "type": "layout_apply"}

    def worktree_open(self, cwd, path, label=None, focus=False):
        if not (os.path.isabs(cwd) and os.path.isabs(path)):
            raise Refused("invalid_request")
        top = _git(cwd, "rev-parse", "--show-toplevel").removesuffix("\n")
        entries = _git(cwd, "worktree", "list", "--porcelain", "-z").split("\0\0")[:-1]
        listed = [dict(line.partition(" ")[::2] for line in entry.split("\0")) for entry in entries]
        main, path = listed[0]["worktree"], os.path.realpath(path)
        if top != main:
            raise Refused("linked_worktree_source")
        entry = next((entry for entry in listed if entry["worktree"] == path), None)
        if entry is None or not os.path.isdir(path):
            raise Refused("worktree_not_found")

        already_open = self._workspace_at(path) is not None
        for checkout in (main, path):
            if self._workspace_at(checkout) is None:
                self.workspace_create(checkout)
            repo = {"repo_key": f"{main}/.git", "repo_name": os.path.basename(main), "repo_root": main}
            workspace = self._workspace_at(checkout)
            workspace.worktree = {**repo, "checkout_path": checkout, "is_linked_worktree": checkout != main}
        workspace.label = label or workspace.label
        pane = workspace.active.panes[0]
        if focus:
            self._session.focus(pane)
        worktree = {"path": path, "branch": entry.get("branch", "").removeprefix("refs/heads/") or None}
        worktree |= {f"is_{fact}": fact in entry for fact in ("bare", "detached", "prunable")}
        worktree |= {"is_linked_worktree": path != main, "open_workspace_id": workspace.id}
        opened = {"worktree": present({**worktree, "label": repo["repo_name"]}), "already_open": already_open}
        return {"type": "worktree_opened", **self._whereabouts(pane), **opened}

    def _workspace_at(self, path):
        return next((each for each in self._session.workspaces if os.path.realpath(each.cwd) == path), None)

    def _open_tab(self, workspace, cwd, label, env, focus, command=None):
        tab = self._session.add_tab(workspace, label)
        pane = tab.tree = self._session.add_pane(tab, cwd or workspace.cwd, command)
        try:
            self._session.start(pane, env)
        except OSError:
            self._session.close(pane)
            raise Refused("layout_apply_failed" if command else "tab_create_failed") from None
        if focus:
            self._session.focus(pane)
        return pane

    def _whereabouts(self, pane):
        return {
            "workspace": self._session.workspace_record(pane.tab.workspace),
            "tab": self._session.tab_record(pane.tab),
            "root_pane": self._session.pane_record(pane),
        }


def _display(*lines):
    if file := os.environ.get("STAND_IN_NOTICES"):
        with open(file, "a") as display:
            print(*lines, sep="\n", file=display)


def _check(env):
    if any(not name or "=" in name or "\0" in name + value for name, value in (env or {}).items()):
        raise Refused("invalid_env")


def _git(cwd, *args):
    done = subprocess.run(["git", "-C", cwd, *args], capture_output=True, text=True)
    if done.returncode:
        raise Refused("not_git_worktree")
    return done.stdout
