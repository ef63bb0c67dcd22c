"""The facts about the calling process from which its identity is decided. Reads no hub.

A variable that a multiplexer's server also has was inherited from whoever started that server,
and says nothing about the caller.
"""

from __future__ import annotations

from cyberlegion.legion import harnesses
from cyberlegion.legion.units.liveness import is_same, stamp
from cyberlegion.mux import processes
from cyberlegion.mux.detect import surroundings
from cyberlegion.mux.processes import Process

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from cyberlegion.legion.harnesses.base import Harness

ID_VARIABLE = "CYBERLEGION_AGENT_ID"


class Agent:
    """The innermost harness session around the caller.

    `process` is None where a sandbox hides it. A `shared` process serves several sessions and has
    the environment of the first. A `nested` one runs inside another harness.
    """

    def __init__(self, harness: Harness, session: str | None, lineage: list[Process]) -> None:
        self.harness = harness.name
        self.session = session
        self.process = next((process for process in lineage if harness.runs_as(process)), None)
        self.shared = bool(self.process and harness.is_shared(self.process))
        self.stamp = stamp(self.process) if self.process else None
        self._harness = harness
        self._above = lineage[lineage.index(self.process) + 1 :] if self.process else []

    @property
    def alias(self) -> str | None:
        return session_alias(self.harness, self.session) if self.session else None

    def is_nested_below(self, top: str | None) -> bool:
        """Whether another harness stands between this one and the process with that stamp."""
        own_launcher = True
        for process in self._above:
            own_launcher = own_launcher and self._harness.runs_as(process)
            if not own_launcher and harnesses.running_as(process):
                return True
            if is_same(stamp(process), top):
                break
        return False


class Caller:
    """`hook` is the harness and session id from a hook's payload, which outrank the environment."""

    def __init__(self, env: Mapping[str, str], hook: tuple[Harness, str | None] | None = None) -> None:
        ancestors = processes.ancestors()
        self.here = surroundings(env, ancestors)
        server = self.here.server
        self.lineage = ancestors[: ancestors.index(server)] if server else ancestors
        self._env = env
        self._server_env = (server and server.environ()) or {}
        self.agent = Agent(*hook, self.lineage) if hook else self._find_agent()
        trusted = not (self.agent and self.agent.shared)
        self.claimed_id = (env.get(ID_VARIABLE) or None) if trusted else None
        self.claim_is_inherited = self._is_inherited(ID_VARIABLE)
        self.pane_key = self.here.key if trusted else None

    def descends_from(self, ancestor: str | None) -> bool:
        return any(is_same(stamp(process), ancestor) for process in self.lineage)

    def _is_inherited(self, variable: str) -> bool:
        return variable in self._server_env and self._server_env[variable] == self._env.get(variable)

    def _find_agent(self) -> Agent | None:
        agents = []
        for harness in harnesses.marked_in(self._env):
            variable = harness.session_variable
            session = self._env.get(variable) if variable and not self._is_inherited(variable) else None
            agent = Agent(harness, session or None, self.lineage)
            if agent.process or agent.session:
                agents.append(agent)
        # The nearest process wins. Where none is visible, the order of registration decides.
        return min(agents, key=self._distance, default=None)

    def _distance(self, agent: Agent) -> int:
        return self.lineage.index(agent.process) if agent.process else len(self.lineage)


def session_alias(harness: str, session: str) -> str:
    return f"{harness}:{session}"


def id_alias(claimed_id: str) -> str:
    """For a caller that made up its own CYBERLEGION_AGENT_ID before registering."""
    return f"id:{claimed_id}"
