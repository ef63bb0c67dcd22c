"""`cyberlegion approval`: the arguments and payloads that its commands have in common."""

from __future__ import annotations

from cyberlegion.commands.declare import Arg
from cyberlegion.contract.shape import record
from cyberlegion.legion.operations.approving import FIELDS

ID = Arg("ID", "The request", required=True)
ANSWERED = record(FIELDS, "id unit tool state")
