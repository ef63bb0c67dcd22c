"""Coding agents as a team: panes, worktrees and mail.

The names in `__all__` are the public API, and are kept for good. Every submodule is private.
"""

__version__ = "0.2.0"
__all__ = [
    "AddedTask",
    "Approval",
    "Claim",
    "Closed",
    "CodedError",
    "Detached",
    "Diff",
    "FileChange",
    "Imported",
    "Landing",
    "Legion",
    "Message",
    "Mux",
    "Need",
    "Pane",
    "PlannedTask",
    "Report",
    "ReportedTask",
    "Sent",
    "Task",
    "TaskEvent",
    "Tokens",
    "Trouble",
    "Unit",
]

# The commands import this package too, and must not pay for the API.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from cyberlegion.contract.errors import CodedError
    from cyberlegion.frontends.api.legion import Legion
    from cyberlegion.frontends.api.mux import Mux
    from cyberlegion.frontends.api.records import (
        AddedTask,
        Approval,
        Claim,
        Closed,
        Detached,
        Diff,
        FileChange,
        Imported,
        Landing,
        Message,
        Need,
        Pane,
        PlannedTask,
        Report,
        ReportedTask,
        Sent,
        Task,
        TaskEvent,
        Tokens,
        Trouble,
        Unit,
    )
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        special = {
            "CodedError": "contract.errors",
            "Legion": "frontends.api.legion",
            "Mux": "frontends.api.mux",
        }
        return getattr(
            __import__(f"{__name__}.{special.get(name, 'frontends.api.records')}", fromlist=[name]), name
        )
