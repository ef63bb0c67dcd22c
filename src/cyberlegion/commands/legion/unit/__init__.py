"""`cyberlegion unit`: the arguments and payloads that its commands have in common."""

from __future__ import annotations

from cyberlegion.commands.declare import Arg
from cyberlegion.contract.shape import Table
from cyberlegion.legion.operations import team

REF = Arg("REF", "A unit's id, handle or worktree branch", required=True)
FIELDS = team.FIELDS
ROWS = Table(FIELDS, "id handle harness status unread", notable=team.trouble_columns)
