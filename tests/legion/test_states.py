"""The table of a unit's moves, driven in any order by witnesses whose knowledge may be out of date."""

import itertools
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, initialize, invariant, rule

import cyberlegion
from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.lifecycle import adopting, handles, pruning, states
from cyberlegion.legion.mail import messages
from cyberlegion.legion.units import liveness, queries
from cyberlegion.legion.units.record import Status

TURNS = st.sampled_from([Status.IDLE, Status.WORKING, Status.BLOCKED])
LOGS = (
    "CREATE TABLE moves (unit, before, after)",
    "CREATE TABLE told (body)",
    """CREATE TRIGGER moved AFTER UPDATE OF status ON units WHEN old.status != new.status
       BEGIN INSERT INTO moves VALUES (new.id, old.status, new.status); END""",
    """CREATE TRIGGER noticed AFTER INSERT ON texts BEGIN
       INSERT INTO told SELECT new.body FROM messages WHERE seq = new.seq AND kind = 'notice'; END""",
)


@dataclass
class Model:
    id: str
    program: subprocess.Popen | None = None
    stamp: str | None = None
    owes: bool = True
    # Whether its last exit has been recorded, and how many of its exits are worth telling.
    recorded: bool = False
    to_tell: int = 0


class Lives(RuleBasedStateMachine):
    units = Bundle("units")
    # A record as someone read it earlier, and the stamp of the program that they were watching.
    sightings = Bundle("sightings")

    @initialize()
    def begin(self):
        self.folder = tempfile.TemporaryDirectory()
        self.actor = Actor({"CYBER_MUX": "none"}, self.folder.name, space="hub")
        self.hub = self.actor.hub
        self.lead = states.register(self.hub, mint(), "lead", standing=True).id
        for statement in LOGS:
            self.hub.change(statement)
        self.models = []

    def teardown(self):
        if hasattr(self, "hub"):
            for model in self.models:
                self.die(model)
            self.hub.close()
            self.folder.cleanup()

    def record(self, model):
        return queries.get(self.hub, model.id)

    def start(self, model):
        unit = self.record(model)
        assert states.take_over(self.hub, unit)
        model.program = subprocess.Popen(["sleep", "600"])
        model.stamp, model.recorded = liveness.stamp_of(model.program.pid), False
        states.run(self.hub, unit, model.stamp)

    def found_dead(self, model, status=None):
        if model.stamp and not model.program and not model.recorded:
            model.recorded = True
            model.to_tell += bool(model.owes or status)

    def write(self, sender, recipient, kind="mail", thread=None):
        columns = {"sender": sender, "sender_name": "x", "recipient": recipient, "thread": thread or mint()}
        messages.insert(self.hub, "text", kind=kind, **columns)

    def take_handle(self, handle):
        holder = queries.by_handle(self.hub, handle)
        handles.release(self.hub, handle)
        for model in self.models:
            if holder and model.id == holder.id:
                self.found_dead(model)

    @rule(target=units, handle=st.sampled_from(["a", "b", "c"]), harness=st.sampled_from(["command", None]))
    def spawn(self, handle, harness):
        model, thread = Model(mint()), mint()
        with self.hub.transaction(durable=False):
            try:
                self.take_handle(handle)
            except CodedError:
                handle = f"other-{model.id}"
            description = {"harness": harness, "report_to": self.lead, "thread": thread, "recipe": "{}"}
            states.spawn(self.hub, model.id, handle, description)
            self.write(self.lead, model.id, "brief", thread)
        self.models.append(model)
        self.start(model)
        return model

    @rule(model=units)
    def die(self, model):
        if model.program:
            model.program.kill()
            model.program.wait()
            model.program = None

    @rule(target=sightings, model=units)
    def look(self, model):
        return model, self.record(model), model.stamp

    @rule(sighting=sightings, status=st.sampled_from([None, 0, 3]))
    def watcher_sees_the_exit(self, sighting, status):
        model, unit, stamp = sighting
        if stamp and liveness.is_gone(stamp):
            states.exit_(self.hub, unit, stamp, status)
            if stamp == model.stamp:
                self.found_dead(model, status)

    @rule(sighting=sightings, status=TURNS, by_hook=st.booleans())
    def hook_or_screen_speaks(self, sighting, status, by_hook):
        model, unit, _ = sighting
        before = self.record(model)
        is_current = by_hook or (unit.status, unit.status_at) == (before.status, before.status_at)
        (states.report if by_hook else states.observe)(self.hub, unit, status)
        assert self.record(model).status is (
            status if is_current and before.status.is_running else before.status
        )

    @rule(model=units)
    def a_dialog_lasts(self, model):
        if self.record(model).status is Status.BLOCKED:
            states.lasted(self.hub, self.record(model))
            assert not states.lasted(self.hub, self.record(model))

    @rule()
    def prune(self):
        pruning.prune(self.hub)
        for model in self.models:
            self.found_dead(model)

    @rule(model=units)
    def resume(self, model):
        unit = self.record(model)
        if liveness.status(unit) is Status.EXITED:
            with self.hub.transaction(durable=False):
                states.note_if_dead(self.hub, unit)
                self.found_dead(model)
                handle = handles.on_return(self.hub, unit)
                self.take_handle(handle)
                states.resume(self.hub, unit, handle, {"recipe": "{}"})
            self.start(model)

    @rule(model=units)
    def adopt(self, model):
        unit = self.record(model)
        if liveness.status(unit) is Status.EXITED and queries.by_handle(self.hub, unit.handle).id == unit.id:
            assert adopting.adopt(self.actor, model.id, None).status is Status.ACTIVE
            self.found_dead(model)
            model.stamp = None

    @rule(model=units, succeeds=st.booleans())
    def close(self, model, succeeds):
        unit = self.record(model)
        if not model.stamp or not states.begin(self.hub, unit, states.CLOSE):
            return
        self.die(model)
        states.exit_(self.hub, unit, unit.process)
        if succeeds:
            states.close(self.hub, unit)
            model.recorded = True
        else:
            states.give_up(self.hub, unit)
            self.found_dead(model)

    @rule(model=units, is_reply=st.booleans())
    def mail(self, model, is_reply):
        self.write(*((model.id, self.lead) if is_reply else (self.lead, model.id)))
        model.owes = not is_reply

    @rule()
    def delete_all_mail(self):
        messages.erase(self.hub, [seq for (seq,) in self.hub.rows("SELECT seq FROM messages")])

    @invariant()
    def every_exit_is_told_exactly_once(self):
        for model in self.models:
            told = self.hub.rows("SELECT body FROM told WHERE body LIKE ?", f"Unit {model.id} exited%")
            assert len(told) == model.to_tell
            assert bool(self.record(model).owed_thread) == model.owes
            assert self.record(model).status.has_ended == bool(model.recorded and model.stamp)

    @invariant()
    def nothing_moves_but_by_the_table(self):
        moves = {tuple(row) for row in self.hub.rows("SELECT before, after FROM moves")}
        assert moves <= LOCAL_MOVES


LOCAL_MOVES = {
    pair
    for event, (sources, targets) in states.MOVES.items()
    if event != "mirror"
    for pair in itertools.product(sources, targets)
}
TestLives = Lives.TestCase
TestLives.settings = settings(max_examples=300 if os.environ.get("THOROUGH") else 40, stateful_step_count=40)


@pytest.fixture
def hub(tmp_path):
    hub = Hub(str(tmp_path / "hub"))
    yield hub
    hub.close()


def test_a_move_that_the_table_lacks_raises_and_changes_nothing(hub):
    unit = states.register(hub, "u", "u")
    for illegal in (
        lambda: states.report(hub, unit, Status.EXITED),
        lambda: states.revive(hub, unit, "renamed"),
        lambda: states.mirror(hub, "u", "u", Status.CLOSED, {}),
        lambda: states.import_(hub, "v", "v", Status.IDLE, {}),
    ):
        with pytest.raises(states.IllegalMove), hub.transaction():
            illegal()
    assert [(it.handle, it.status) for it in queries.not_closed(hub)] == [("u", "active")]


def test_nothing_brings_back_a_closed_unit():
    assert not {after for before, after in LOCAL_MOVES if before is Status.CLOSED}


def test_only_two_modules_write_a_unit_and_only_one_its_status():
    root = Path(cyberlegion.__file__).parent
    texts = {str(path.relative_to(root)): path.read_text() for path in root.rglob("*.py")}
    writers = {name for name, text in texts.items() if re.search("(UPDATE|INTO|DELETE FROM) units", text)}
    assert writers == {"legion/lifecycle/states.py", "legion/units/changes.py", "legion/hub/additions.py"}
    assert not re.search(r"status(_at)? ?=|pending", texts["legion/units/changes.py"])
