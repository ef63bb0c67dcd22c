"""Codex. It stays in its own sandbox, with the hub added as a writable folder."""

from __future__ import annotations

from cyberlegion.legion.harnesses.base import Harness, Launch, Order, option

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cyberlegion.mux.processes import Process


class Codex(Harness):
    name = "codex"
    install = "npm install -g @openai/codex"
    session_variable = "CODEX_THREAD_ID"
    private_variables = ("CODEX_SESSION_ID", "CODEX_CI", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED")
    settings_variables = ("OPENAI_", "CODEX_HOME", "CODEX_API_KEY")

    def launch(self, order: Order) -> Launch:
        argv = [
            # The daemon would give this session the environment of the first, and outlive the pane.
            *("codex", "--no-daemon", "--add-dir", order.hub),
            *option("-m", order.model),
            *_setting("model_reasoning_effort", order.effort),
            *_setting("developer_instructions", order.instructions),
            *order.args,
            *option("--", order.prompt),
        ]
        return Launch(argv)

    def is_shared(self, process: Process) -> bool:
        return "app-server" in process.argv()[1:]


def _setting(name: str, value: str | None) -> list[str]:
    import tomlkit

    return option("-c", value and f"{name}={tomlkit.string(value).as_string()}")


HARNESS = Codex()
