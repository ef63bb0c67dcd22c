"""Every command of both programs, by name. Only the one that is asked for is imported.

`mail send` of `cyberlegion` is declared as `COMMAND` in `commands/legion/mail/send.py`.
"""

from __future__ import annotations

from cyberlegion.commands.declare import OUTPUT_FLAGS, Arg, Command


class Program:
    """One executable. The empty path is its home view. `carried` flags go into every `help` line."""

    def __init__(
        self,
        name: str,
        summary: str,
        package: str,
        verbs: dict[str, str],
        *,
        aliases: dict[str, str] | None = None,
        carried: tuple[Arg, ...] = (),
    ) -> None:
        self.name = name
        self.summary = summary
        self._package = package
        self.groups = {group: leaves.split() for group, leaves in verbs.items() if group}
        self.paths = [f"{group} {leaf}".strip() for group, leaves in verbs.items() for leaf in leaves.split()]
        self.aliases = aliases or {}
        self.carried = carried
        self.flags = (*OUTPUT_FLAGS, *carried)

    def load(self, path: str) -> Command:
        module = f"cyberlegion.commands.{self._package}.{path.replace(' ', '.') or 'home'}"
        command: Command = __import__(module, fromlist=["COMMAND"]).COMMAND
        return command


LEGION = Program(
    "cyberlegion",
    "Run a team of coding agents: spawn them into panes and worktrees, and talk to them by mail.",
    "legion",
    {
        "unit": "spawn who whoami register read diff focus nudge clear resume close prune",
        "mail": "send reply inbox read ack await watch thread sent search mint delete hook",
        "task": "import add run stop list show claim done stuck retry cancel report",
        "land": "add list show cancel",
        "approval": "list show allow deny",
        "agent": "list show resolve path",
        "mux": "doctor mode",
        "admin": "check backup gc migrate link",
        "": "init attach top mcp completion",
    },
    aliases={
        "who": "unit who",
        "send": "mail send",
        "inbox": "mail inbox",
        "spawn": "unit spawn",
        "run": "task run",
    },
    carried=(
        Arg(
            "--space DIR", "The hub's folder (else CYBERLEGION_ROOT, else ~/.local/state/cyberlegion)", "path"
        ),
        Arg("--owner HANDLE", "Act as that standing unit", offers="owners"),
        Arg(
            "--confined",
            "Keep to your own mail, hub, folder and agents, so that a harness need not ask",
        ),
    ),
)

MUX = Program(
    "cyber-mux",
    "Drive terminal panes: open, read and type into them, in folders or git worktrees.",
    "mux",
    {
        "": "open list read submit wait exists focus close doctor mode completion",
        "send": "text keys",
        "worktree": "add open list remove prune",
        "template": "list show validate save edit",
    },
)

PROGRAMS = {program.name: program for program in (LEGION, MUX)}
