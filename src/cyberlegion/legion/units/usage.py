"""Counting the tokens that a unit has used. The one writer of `units.usage`.

The hub keeps each request under the harness's own id for it, for the first unit that read it. So
reading anything twice changes nothing, whoever reads it and in whichever file, and the places up to
which the transcripts were read only save work. They are read without the write lock.
"""

from __future__ import annotations

import json
from itertools import islice

from cyberlegion.contract.shape import Payload
from cyberlegion.contract.times import instant
from cyberlegion.legion.harnesses.usage import READERS
from cyberlegion.legion.harnesses.usage.reading import Reader, Use
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.units import changes, queries, roster
from cyberlegion.legion.units.record import Unit

_PER_TRANSACTION = 500
# A harness may record a request before its answer is whole, and again later.
_GREATEST = ", ".join(
    f"{name} = max(coalesce({name}, excluded.{name}), coalesce(excluded.{name}, {name}))"
    for name in ("input", "cached", "output", "cost")
)
_KEEP = f"""INSERT INTO uses VALUES (?, ?, ?, ?, ?, ?)
            ON CONFLICT (key) DO UPDATE SET {_GREATEST} WHERE unit = excluded.unit"""
_SUMS = "SELECT sum(input), sum(cached), sum(output), round(sum(cost), 6) FROM uses WHERE unit = ?"


def count(hub: Hub, unit_id: str) -> Payload:
    """The unit's `tokens` and `cost` as of now. Those of a closed unit are final.

    Call it outside a transaction. It writes only if a transcript has grown.
    """
    unit = queries.get(hub, unit_id)
    if unit is None:
        return {"tokens": None, "cost": None}
    if not unit.is_closed and not unit.host:
        _read_all(hub, unit)
        queries.refresh(hub, unit)
    return roster.usage(unit)


def _read_all(hub: Hub, unit: Unit) -> None:
    rows = hub.rows("SELECT path, harness, place FROM transcripts WHERE unit = ?", unit.id)
    places = {path: place for path, _, place in rows}
    waiting = [(path, harness) for path, harness, _ in rows]
    if unit.transcript and unit.transcript not in places:
        waiting.append((unit.transcript, unit.harness))
    done = set()
    while waiting:
        path, harness = waiting.pop()
        if path in done or harness not in READERS or not path.isprintable():
            continue
        done.add(path)
        reader = READERS[harness](path, json.loads(places.get(path, "{}")))
        _read(hub, unit, harness, reader)
        waiting += [(subagent, harness) for subagent in reader.subagents()]


def _read(hub: Hub, unit: Unit, harness: str, reader: Reader) -> None:
    before = json.dumps(reader.place)
    # A conversation that a person resumed may be much older than its unit.
    born = instant(unit.created_at)
    uses = (use for use in reader.new_uses() if not use.at or use.at >= born)
    while batch := list(islice(uses, _PER_TRANSACTION)):
        _keep(hub, unit, harness, batch)
    if (place := json.dumps(reader.place)) != before:
        with hub.transaction(durable=False):
            sql = "INSERT OR REPLACE INTO transcripts SELECT id, ?, ?, ? FROM units WHERE id = ?"
            hub.change(sql, reader.path, harness, place, unit.id)


def _keep(hub: Hub, unit: Unit, harness: str, uses: list[Use]) -> None:
    with hub.transaction(durable=False):
        if not queries.refresh(hub, unit) or unit.is_closed:
            return
        for use in uses:
            hub.change(_KEEP, unit.id, f"{harness} {use.key}", use.input, use.cached, use.output, use.cost)
        [sums] = hub.rows(_SUMS, unit.id)
        changes.set_usage(hub, unit, json.dumps(list(sums)))
