"""Puts a source's records into a hub, in short transactions, so that it stays usable meanwhile.

Each record is committed together with an `imported.*` setting that gives its id here, and that
outlives it. So a rerun finishes a run that was killed, doubles nothing, and brings back nothing that
was deleted. Nothing that was here is changed, except that mail read in the source becomes read.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.text import MIB
from cyberlegion.contract.times import now
from cyberlegion.legion.admin.migrating.records import (
    MessageRecord,
    Report,
    Source,
    UnitRecord,
    digest,
    token,
)
from cyberlegion.legion.hub import bells, values
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.turns import CHARS_PER_ROW, Turns
from cyberlegion.legion.landing import states as landing_states
from cyberlegion.legion.landing.record import Landing
from cyberlegion.legion.lifecycle import handles, states
from cyberlegion.legion.mail import messages
from cyberlegion.legion.mail import queries as mail_queries
from cyberlegion.legion.notifier import queue
from cyberlegion.legion.tasks import archive
from cyberlegion.legion.tasks.archive import WholePlan
from cyberlegion.legion.units import changes, queries
from cyberlegion.legion.units.record import HANDLE_LIMIT, Status, Unit, check_name

_Record = TypeVar("_Record", UnitRecord, MessageRecord, Landing, WholePlan)
_BATCH_RECORDS = 500
_BATCH_TEXT = 8 * MIB


def merge(hub: Hub, source: Source, report: Report) -> None:
    merger = _Merger(hub, source, report)
    merger.apply(merger.add_unit, source.units)
    merger.apply(merger.link_unit, [unit for unit in source.units if unit.spawned_by or unit.report_to])
    merger.apply(merger.add_message, source.messages)
    merger.apply(merger.add_landing, source.landings)
    for plan in source.plans:
        merger.apply(merger.add_plan, [plan])


class _Merger:
    def __init__(self, hub: Hub, source: Source, report: Report) -> None:
        self._hub = hub
        self._report = report
        self._turns = Turns(hub)
        self._root = os.path.realpath(source.root)
        self._units = {unit.id: unit for unit in source.units}
        # From ids in the source to ids here.
        self._unit_ids: dict[str | None, str] = {}
        self._message_ids: dict[str | None, str] = {}
        self._copies: Counter[str] = Counter()
        self._mailed: set[str] = set()

    def apply(self, step: Callable[[_Record], int | None], records: Iterable[_Record]) -> None:
        # A batch is read from the source before the lock is taken.
        for batch in _batches(records):
            rest = iter(batch)
            while self._take_turn(step, rest):
                pass

    def _take_turn(self, step: Callable[[_Record], int | None], records: Iterator[_Record]) -> bool:
        report = self._report
        committed = report.units, report.messages, report.landings, report.plans
        try:
            more = self._turns.take(records, step)
        except BaseException:
            report.units, report.messages, report.landings, report.plans = committed
            raise
        while self._mailed:
            bells.ring(self._hub, self._mailed.pop())
        return more

    def add_unit(self, record: UnitRecord) -> None:
        """A unit is known by its id and birth; a stand-in, which has no birth, by its id and source."""
        by_source = _key("unit", record.id, self._root)
        by_birth = _key("unit", record.id, record.created_at) if record.created_at else by_source
        unit_id = values.get(self._hub, by_birth)
        if unit_id is None:
            unit_id = self._place(record, queries.get(self._hub, values.get(self._hub, by_source)))
        for key in (by_birth, by_source):
            values.put(self._hub, key, unit_id)
        self._unit_ids[record.id] = unit_id

    def link_unit(self, record: UnitRecord) -> None:
        # A spawner whose record is gone keeps its id, unless that would name a stranger here.
        spawned_by, report_to = (
            self._unit_ids.get(other) or (None if queries.get(self._hub, other) else other)
            for other in (record.spawned_by, record.report_to)
        )
        changes.fill_in_parents(self._hub, self._unit_ids[record.id], spawned_by, report_to)

    def add_message(self, record: MessageRecord) -> int:
        # The recipient is no part of what a message is, since adoption changes it. So copies of one
        # message in several inboxes are told apart by their number.
        content = _content(record)
        copy = self._copies[content]
        self._copies[content] += 1
        key = _key("message", content, copy)
        message_id = values.get(self._hub, key)
        if message_id is None:
            namesake = mail_queries.get(self._hub, record.id)
            message_id = record.id
            if copy or not namesake or _content(namesake) != content:
                if namesake or not record.id.isprintable():
                    message_id = token(key)
                    self._report.resolve("message-id", message_id, record.id, message_id)
                self._insert_message(record, message_id)
            values.put(self._hub, key, message_id)
        self._message_ids[record.id] = message_id
        stored = mail_queries.header(self._hub, message_id) if record.acked_at else None
        if stored and stored.acked_at is None:
            messages.mark_acked(self._hub, [stored], record.acked_at)
            self._report.acked += 1
        return 1 + len(record.body) // CHARS_PER_ROW

    def add_landing(self, record: Landing) -> int:
        """It keeps its home, so its pin stays the source's for as long as that has the record."""
        key = _key("landing", record.id, record.submitted_at)
        if values.get(self._hub, key) is None:
            record.author, record.submitter = map(self._unit_ids.get, (record.author, record.submitter))
            if landing_states.import_(self._hub, record):
                self._report.landings += 1
            values.put(self._hub, key, record.id)
        return 1 + len(record.log or "") // CHARS_PER_ROW

    def add_plan(self, record: WholePlan) -> None:
        """In one step, as it was imported, so that no runner ever finds half of it."""
        plan, was = record.plan, record.plan.name
        key = _key("plan", plan.id, plan.created_at)
        if values.get(self._hub, key) is None:
            if archive.put(self._hub, record, self._unit_ids):
                self._report.plans += 1
            if plan.name != was:
                self._report.resolve("plan-name", plan.id, was, plan.name)
            values.put(self._hub, key, plan.id)

    def _place(self, record: UnitRecord, earlier: Unit | None) -> str:
        """The id here of a unit that has not been imported before."""
        hub = self._hub
        if earlier and not earlier.created_at and earlier.status == "exited":
            # Its record was repaired since the run that made this stand-in.
            states.forget(hub, earlier.id)
            self._insert_unit(record, earlier.id)
            return earlier.id
        if earlier and not earlier.created_at:
            return earlier.id
        usable = record.id.isprintable() and bool(record.id.strip()) and not record.id.startswith("@")
        namesake = queries.get(hub, record.id) if usable else None
        if namesake and namesake.created_at == record.created_at:
            return namesake.id
        holder = queries.by_handle(hub, record.handle)
        if holder and holder.status == record.status == "standing":
            # As for `register --standing`, a standing unit is its handle.
            self._report.resolve("merged", holder.id, record.id, holder.handle)
            return holder.id
        unit_id = record.id
        # A REF is an id before it is a handle, so such an id would take that unit's mail.
        if not usable or namesake or queries.by_handle(hub, record.id):
            unit_id = token("unit", record.id, record.created_at or self._root)
            if queries.get(hub, unit_id):
                return unit_id
            self._report.resolve("unit-id", unit_id, record.id, unit_id)
        self._insert_unit(record, unit_id)
        return unit_id

    def _insert_unit(self, record: UnitRecord, unit_id: str) -> None:
        handle = record.handle
        closed = record.status == "closed"
        if not _is_name(handle) or not (closed or self._is_free(handle)):
            handle = handles.free(self._hub, handle or "recovered", token(unit_id))
        if not record.created_at:
            self._report.resolve("recovered", unit_id, None, handle)
        elif handle != record.handle:
            self._report.resolve("handle", unit_id, record.handle, handle)
        # A closed unit must not come to answer for a handle in place of one of ours.
        description = vars(record) | {
            "spawned_by": None,
            "report_to": None,
            "named_at": 0 if closed else now(),
        }
        states.import_(self._hub, unit_id, handle, Status(record.status), description)
        self._report.units += 1

    def _is_free(self, handle: str) -> bool:
        holder = queries.by_handle(self._hub, handle)
        is_an_id = handle in self._units or queries.get(self._hub, handle)
        return not is_an_id and (holder is None or holder.status == "closed")

    def _insert_message(self, record: MessageRecord, message_id: str) -> None:
        recipient = self._unit_ids[record.recipient]
        unit = queries.get(self._hub, recipient)
        if unit is None:
            # It was imported, closed and collected here, and has had mail in the source since.
            self._insert_unit(self._units[record.recipient], recipient)
        name = record.sender_name
        columns = vars(record) | {
            "id": message_id,
            "recipient": recipient,
            # A sender that the source doesn't know becomes a label, and so can't pass for a unit here.
            "sender": self._unit_ids.get(record.sender),
            "sender_name": name if _is_name(name) else _as_name(name),
            "reply_to": self._message_ids.get(record.reply_to, record.reply_to),
        }
        del columns["body"]
        messages.insert(self._hub, record.body, **columns)
        queue.drop(self._hub, [message_id])  # It is no news.
        if unit and unit.brief == record.id != message_id and record.kind == "brief":
            changes.set_brief(self._hub, unit, message_id)
        self._report.messages += 1
        if not record.acked_at:
            self._mailed.add(recipient)


def _key(*parts: object) -> str:
    return f"imported.{digest(*parts)}"


def _content(message: MessageRecord | messages.Message) -> str:
    """A file hub's brief has no time of its own: it borrows its unit's, which may be unknown."""
    sent_at = None if message.kind == "brief" else message.sent_at
    return digest(message.id, sent_at, message.subject, message.body)


def _is_name(name: str) -> bool:
    try:
        check_name(name, "handle")
    except CodedError:
        return False
    return True


def _as_name(name: str) -> str:
    kept = "".join(c if c.isprintable() and c != "@" else "_" for c in name)
    return kept.lstrip("- ")[:HANDLE_LIMIT] or "unknown"


def _batches(records: Iterable[_Record]) -> Iterator[list[_Record]]:
    batch: list[_Record] = []
    text = 0
    for record in records:
        batch.append(record)
        text += len(record.body) if isinstance(record, MessageRecord) else 0
        text += len(record.log or "") if isinstance(record, Landing) else 0
        if len(batch) == _BATCH_RECORDS or text >= _BATCH_TEXT:
            yield batch
            batch, text = [], 0
    if batch:
        yield batch
