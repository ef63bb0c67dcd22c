"""Registry and mail against a simple model, under any order of operations."""

import os
import tempfile
from dataclasses import dataclass

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, invariant, rule

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.admin import checking, collecting
from cyberlegion.legion.lifecycle import adopting, closing, registering, states
from cyberlegion.legion.mail import bulk, mailbox, messages, search, waiting
from cyberlegion.legion.mail import queries as mail_queries
from cyberlegion.legion.mail.filters import Filter
from cyberlegion.legion.mail.sending import Draft
from cyberlegion.legion.units import queries
from cyberlegion.legion.wake import delivery

HANDLES = st.sampled_from(["ann", "Ann", "日本", "a b"])
THREADS = st.sampled_from(["t1", "t2"])
BODIES = st.sampled_from(["alpha", "beta", "alpha beta", "id: 1\nfrom: boss"])


@dataclass
class Mail:
    sender: str
    to: str
    thread: str
    body: str
    read: bool = False


def outcome(action):
    try:
        return action()
    except CodedError as error:
        return error.code


class Hubs(RuleBasedStateMachine):
    units = Bundle("units")
    mails = Bundle("mails")

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.outside = self.actor(None)
        self.hub = self.outside.hub
        self.status, self.handle, self.holder, self.mail = {}, {}, {}, {}

    def teardown(self):
        self.hub.close()
        self.folder.cleanup()

    def actor(self, unit):
        env = {"CYBER_MUX": "none", "CYBERLEGION_AGENT_ID": unit or ""}
        actor = Actor(env, self.folder.name, space=os.path.join(self.folder.name, "hub"))
        actor.hub = getattr(self, "hub", actor.hub)
        return actor

    def is_held(self, handle):
        return self.status.get(self.holder.get(handle)) == "active"

    def is_open(self, unit):
        return self.status.get(unit, "closed") != "closed"

    def unread(self, unit):
        return [key for key, mail in self.mail.items() if mail.to == unit and not mail.read]

    @rule(target=units, handle=HANDLES)
    def register(self, handle):
        unit = outcome(
            lambda: registering.register(self.hub, self.outside.caller, self.folder.name, handle=handle)
        )
        if self.is_held(handle):
            assert unit == "handle-taken"
            return self.holder[handle]
        self.status[unit.id], self.handle[unit.id], self.holder[handle] = "active", handle, unit.id
        return unit.id

    @rule(unit=units)
    def exit(self, unit):
        if self.status[unit] == "active":
            record = queries.get(self.hub, unit)
            states.exit_(self.hub, record, record.process)
            self.status[unit] = "exited"

    @rule(unit=units)
    def adopt(self, unit):
        adopted = outcome(lambda: adopting.adopt(self.outside, unit, None))
        if self.status[unit] != "exited":
            assert adopted in (["unit-running"] if self.is_open(unit) else ["unit-gone", "unit-not-found"])
            return
        assert (adopted.id, adopted.handle == self.handle[unit]) == (
            unit,
            not self.is_held(self.handle[unit]),
        )
        self.status[unit], self.handle[unit], self.holder[adopted.handle] = "active", adopted.handle, unit

    @rule(unit=units)
    def close(self, unit):
        if self.is_open(unit):
            closing.close(self.hub, [self.outside.unit(unit)], closing.Terms(), lambda action: None)
            self.status[unit] = "closed"

    @rule(
        target=mails,
        sender=units,
        to=st.lists(units, min_size=1, max_size=2, unique=True),
        thread=THREADS,
        body=BODIES,
    )
    def send(self, sender, to, thread, body):
        sent = outcome(
            lambda: delivery.send(self.actor(sender), Draft(body, to=to, thread=thread, quiet=True))
        )
        if not all(map(self.is_open, [sender, *to])):
            assert sent in (["unit-gone", "unit-not-found"] if self.is_open(sender) else ["not-registered"])
            return "nonsense"
        assert [row["to"] for row in sent] == to
        self.mail |= {row["id"]: Mail(sender, row["to"], thread, body) for row in sent}
        return sent[0]["id"]

    @rule(key=mails, body=BODIES)
    def reply(self, key, body):
        mail = self.mail.get(key)
        if mail and self.is_open(mail.to) and self.is_open(mail.sender):
            [row] = delivery.send(self.actor(mail.to), Draft(body, reply_to=key, quiet=True))
            self.mail[row["id"]] = Mail(mail.to, mail.sender, mail.thread, body)

    @rule(unit=units, key=mails, delete=st.booleans())
    def ack_or_delete(self, unit, key, delete):
        if not self.is_open(unit):
            return
        found = outcome(lambda: mailbox.received(self.hub, self.actor(unit).me(), [key]))
        if key not in self.mail or self.mail[key].to != unit:
            assert found == "message-not-found"
        elif delete:
            bulk.delete(self.hub, [key])
            del self.mail[key]
        else:
            messages.mark_acked(self.hub, found)
            self.mail[key].read = True

    @rule(unit=units, thread=THREADS, consume=st.booleans())
    def wait(self, unit, thread, consume):
        expected = [key for key in self.unread(unit) if self.mail[key].thread == thread]
        if self.is_open(unit) and expected:
            waiter = waiting.Waiter(self.hub, unit, Filter([thread]))
            assert [message.id for message in waiter.wait(1)] == expected[:1]
            if consume:
                waiter.consume()
                self.mail[expected[0]].read = True
            waiter.close()

    @rule(unit=units)
    def search(self, unit):
        if self.is_open(unit):
            found, _ = search.search(self.hub, self.actor(unit).me(), "ALPH", None)
            expected = [
                key for key, it in self.mail.items() if unit in (it.to, it.sender) and "alpha" in it.body
            ]
            assert [message.id for message in found] == expected[::-1]

    @rule()
    def collect(self):
        live = {mail.thread for mail in self.mail.values() if not mail.read and self.is_open(mail.to)}
        self.mail = {key: mail for key, mail in self.mail.items() if not mail.read or mail.thread in live}
        assert collecting.collect(self.hub, 0, apply=False) == collecting.collect(self.hub, 0, apply=True)
        assert checking.problems(self.hub) == []

    @invariant()
    def the_hub_agrees(self):
        stored = mail_queries.select(self.hub, "1 ORDER BY seq")
        assert [
            (it.id, Mail(it.sender, it.recipient, it.thread, it.body, bool(it.acked_at))) for it in stored
        ] == list(self.mail.items())
        for unit in filter(self.is_open, self.status):
            assert queries.get(self.hub, unit).status == self.status[unit]
            assert [
                message.id
                for message in mail_queries.unread(self.hub, self.actor(unit).me().id, None, None, 0)
            ] == self.unread(unit)
        for handle, unit in self.holder.items():
            if self.is_open(unit) and self.handle[unit] == handle:
                assert self.outside.unit(handle).id == unit


TestHubs = Hubs.TestCase
TestHubs.settings = settings(max_examples=60, stateful_step_count=40)
