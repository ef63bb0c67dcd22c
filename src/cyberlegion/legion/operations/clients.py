"""Who an MCP client is, and the confined actor as whom each of its calls runs.

The server outlives its harness's conversations, so a session id in its environment may be stale and
is not believed. The unit is looked up for each call, by the harness's process or by the session id
that came with that call.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion import harnesses
from cyberlegion.legion.actor import Actor, forbidden
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.location import hub_root
from cyberlegion.legion.lifecycle import registering
from cyberlegion.legion.mail.waiting import Interrupter
from cyberlegion.legion.units.caller import Caller
from cyberlegion.legion.units.record import Unit
from cyberlegion.legion.wake import watcher_start
from cyberlegion.mux import processes

_OUR_VARIABLES = ("CYBERLEGION_", "CYBER_MUX")
# The harness is the server's parent, or the parent of a launcher such as a shell.
_NEAR = 2


class Client:
    """Used from the event loop's thread only."""

    def __init__(self, cwd: str, space: str | None, owner: str | None) -> None:
        self._cwd = cwd
        self._owner = owner
        self._env = dict(os.environ)
        self._harness = None
        for process in processes.ancestors()[:_NEAR]:
            if harness := harnesses.running_as(process):
                self._harness = harness
                # Codex gives a server none of our variables, and without them this would be another hub.
                theirs = process.environ() or {}
                self._env = {
                    name: theirs[name] for name in theirs if name.startswith(_OUR_VARIABLES)
                } | self._env
                break
        if not self._harness and (agent := Caller(self._env).agent) and agent.process:
            self._harness = harnesses.load(agent.harness)
        self.root = hub_root(space, self._env, cwd)
        self._callers: dict[str | None, Caller] = {}
        self._idle: list[Hub] = []

    def actor(self, meta: Mapping[str, Any]) -> ToolActor:
        """A session with a connection of its own, until it is given back. `meta` is the call's `_meta`."""
        # Codex names the thread in each call, which tells apart the sessions of its daemon.
        thread = meta.get("threadId") if self._harness and self._harness.name == "codex" else None
        thread = thread if isinstance(thread, str) else None
        if thread not in self._callers:
            self._callers[thread] = Caller(self._env, (self._harness, thread) if self._harness else None)
        hub = self._idle.pop() if self._idle else Hub(self.root)
        return ToolActor(self._env, self._cwd, hub, self._callers[thread], self._owner)

    def give_back(self, actor: ToolActor) -> None:
        self._idle.append(actor.hub)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()


class ToolActor(Actor):
    """Confined, but to the hub and owner that the server was started with. It `manages_any_unit`, since
    the tools for that are offered only with `--allow-spawn`."""

    def __init__(self, env: Mapping[str, str], cwd: str, hub: Hub, caller: Caller, owner: str | None) -> None:
        super().__init__(env, cwd, space=hub.root, owner=owner)
        self.hub = hub
        self.interrupter = Interrupter(hub)
        self.confined = True
        self._caller = caller

    def me(self) -> Unit:
        """There is no tool to register with, so a caller that could be recognised again is registered."""
        if unit := self.find_me():
            return unit
        agent = self.caller.agent
        is_known = agent and (agent.alias or (agent.stamp and not agent.shared))
        if is_known or registering.has_pane(self.caller):
            watcher_start.ensure(self.hub, registering.register(self.hub, self.caller, self.cwd))
        return super().me()

    def readable(self, path: str) -> str:
        if path == "-":
            raise forbidden("read stdin, which carries the protocol; pass the text itself")
        try:
            path = super().readable(path)
        except CodedError as error:
            if error.code != "confined":
                raise
            raise forbidden(f"read files outside {self.me().cwd}; pass the text itself") from None
        # Reading a FIFO could not be cancelled.
        if os.path.exists(path) and not os.path.isfile(path):
            raise CodedError("path-not-found", f"can't read {path}: it is not a regular file")
        return path
