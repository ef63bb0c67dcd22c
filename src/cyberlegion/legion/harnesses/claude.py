"""Claude Code. Its settings go on the command line, where no other unit can change them."""

from __future__ import annotations

import json
import os

from cyberlegion.contract import installation
from cyberlegion.legion.harnesses.base import Harness, Launch, Order, option

_INSTRUCTIONS = "instructions.md"


class Claude(Harness):
    name = "claude"
    install = "npm install -g @anthropic-ai/claude-code"
    session_variable = "CLAUDE_CODE_SESSION_ID"
    private_variables = (
        "AI_AGENT",
        "CLAUDE_PID",
        "CLAUDE_PROJECT_DIR",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_MESSAGING_SOCKET",
    )
    settings_variables = ("ANTHROPIC_", "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_USE_", "CLAUDE_CODE_OAUTH_TOKEN")

    def launch(self, order: Order) -> Launch:
        import uuid

        session = str(uuid.uuid4())
        settings = {"permissions": {"allow": mail_allowance()}}
        files = {_INSTRUCTIONS: order.instructions} if order.instructions else {}
        argv = [
            *(
                "claude",
                "--session-id",
                session,
                f"--name={order.handle}",
                "--settings",
                json.dumps(settings),
            ),
            *option("--model", order.model),
            *option("--effort", order.effort),
            *option(
                "--append-system-prompt-file", os.path.join(order.folder, _INSTRUCTIONS) if files else None
            ),
            *order.args,
            # Without `--`, a flag that takes a list would swallow the prompt.
            *option("--", order.prompt),
        ]
        return Launch(argv, files=files, session=session)


def mail_allowance() -> list[str]:
    return [f"Bash({program} --confined mail *)" for program in (installation.absolute(), "cyberlegion")]


HARNESS = Claude()
