"""`cyberlegion task`: the arguments and payloads that its commands have in common."""

from __future__ import annotations

from cyberlegion.commands.declare import Arg
from cyberlegion.contract.shape import Shape, Table
from cyberlegion.legion.operations.tasks import FIELDS

PLAN = Arg(
    "--plan NAME", "The plan (default: the repository's only unfinished one, else its latest)", offers="plans"
)
OWN_KEY = Arg("KEY", "The task (default: your own)", offers="tasks")
KEYS = Arg("KEY", "A task", required=True, repeats=True, offers="tasks")

TASKS = Shape(tasks=Table(FIELDS, "key title state attempts why", prose="title why", width=120))
