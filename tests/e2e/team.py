"""`cyberlegion` inside a rig: a trusted repository, a scratch hub, and a lead in the first pane."""

from cyberlegion.legion import harnesses
from cyberlegion.mux.panes import Screen
from tests.support.cli import Cli
from tests.support.git import make_repo
from tests.support.harnesses import HARNESSES
from tests.support.waiting import until

PATIENCE = 80
# Every harness that the product knows and the rig can run.
REAL = [name for name in HARNESSES if name in harnesses.NAMES]
# The model runs this command exactly as its first prompt gives it.
READ_BRIEF = r"(/\S+ --confined mail read \w+ --ack --full)"


def happens(predicate, seconds):
    try:
        return until(predicate, "", seconds)
    except AssertionError:
        return False


class Team:
    def __init__(self, rig, *, trusted=True, program="cyberlegion"):
        self.rig = rig
        self.model = rig.model
        self.repo = make_repo(rig.folder / "repo")
        if trusted:
            rig.trust(self.repo)
        env = {**rig.env, "CYBERLEGION_ROOT": str(rig.folder / "hub"), "CYBERLEGION_DEBUG": "1"}
        self.outside = Cli(program, {**env, "CYBER_MUX": "none"}, self.repo, rig.prefix)
        self.lead = self.outside.but(**rig.tmux.env_of(rig.tmux.first_pane))

    def will_answer(self, harness, task, answer, **options):
        """Script the model to follow its first prompt: read the brief and, once it has seen `task`, reply."""
        first = self.model.on(harness, READ_BRIEF, run=r"\1", **options)
        cli = self.lead.argv()[-1]
        self.model.on(
            harness, rf"(?s)id: (\w{{12}}).*{task}", run=rf"{cli} --confined mail reply \1 --body '{answer}'"
        )
        return first

    def spawn(self, harness, *flags, task="fix the flaky test", by=None):
        """Spawn with whatever spares this harness its first-run dialogs."""
        unattended = self.rig.harnesses[harness].unattended
        return (by or self.lead).json(
            "spawn", "--harness", harness, "--task", task, *flags, "--", *unattended
        )

    def idle_worker(self, harness):
        """A unit that has answered its brief and ended its turn."""
        self.will_answer(harness, "fix the flaky test", "Done")
        unit = self.spawn(harness, "--wait", "--timeout", f"{PATIENCE}s")
        # On a busy machine the screen can be seconds behind the hooks.
        self.until(lambda: self.status(unit) == self.seen(harness, unit) == "idle", "the unit to be idle")
        return unit

    def seen(self, harness, unit):
        rows = self.rig.tmux.run("capture-pane", "-e", "-p", "-t", unit["pane"]).split("\n")
        title = self.rig.tmux.run("display-message", "-p", "-t", unit["pane"], "#{pane_title}")
        return harnesses.load(harness).look(Screen(rows, None, None, title)).state

    def send(self, unit, body, *flags):
        return self.lead.json("send", "--to", unit["id"], "--body", body, *flags)["sent"][0]

    def status(self, unit):
        return next(
            row["status"] for row in self.outside.json("who", "--all")["units"] if row["id"] == unit["id"]
        )

    def until_status(self, unit, status):
        self.until(lambda: self.status(unit) == status, f"the unit to be {status}")

    def until_heard(self, harness, text):
        self.until(lambda: self.model.heard(harness, text), f"{text!r} to reach the model")

    def until_shown(self, pane, text):
        self.until(lambda: text in self.rig.screen(pane), f"{text!r} to be on the screen")

    def press(self, pane, *keys):
        """As a person would. Some dialogs ignore keys for their first moments, so it waits for an effect."""
        for key in keys:
            before = self.rig.screen(pane)
            for _ in range(10):
                self.rig.tmux.run("send-keys", "-t", pane, key)
                if happens(lambda: self.rig.screen(pane) != before, 3):  # noqa: B023
                    break

    def until(self, predicate, what):
        return until(predicate, what, PATIENCE)
