"""`cyberlegion land`: the arguments and payloads that its commands have in common."""

from __future__ import annotations

from cyberlegion.commands.declare import Arg
from cyberlegion.contract.shape import Payload, Shape, Table
from cyberlegion.legion.operations.landing import FIELDS

ID = Arg("ID", "The landing", required=True, offers="landings")


def _notable(row: Payload) -> Payload:
    return {"flaky": True} if row["flaky"] else {}


LANDINGS = Shape(landings=Table(FIELDS, "id source onto state why", prose="why", width=120, notable=_notable))


def brief(row: Payload) -> Payload:
    """Without what only `land show` gives."""
    return {name: row[name] for name in FIELDS.split()}
