"""Plans with real agents. Once one runs nobody presses a key, so a dialog would stop it for good."""

import pytest

from tests.e2e.night import TARGET, Night
from tests.e2e.test_install import installed
from tests.e2e.test_leads import start
from tests.plugin.recipes import fill, recipe
from tests.support.cli import BIN
from tests.support.git import git

pytestmark = [pytest.mark.lengthy, pytest.mark.timeout(600)]

SKILL = "run-a-plan-of-tasks"


class HardNight(Night):
    """Eight tasks, with all that commonly goes wrong."""

    def __init__(self, rig, **options):
        super().__init__(rig, "claude", "codex", **options)
        self.task("left", "claude")
        self._left = self.will_finish("left", "echo left > shared.txt", hold=True)
        self.task("right", "codex")
        self._right = self.will_finish("right", "echo right > shared.txt", hold=True)
        self.will("right", r"shared\.txt", run=f"git merge {TARGET}")
        self.will_finish("right", "echo left and right > shared.txt && git commit -am Both", "CONFLICT")

        self.task("throttled", "codex")
        self._outage = self.will_be_throttled("throttled")
        self.will_finish("throttled", "echo throttled > throttled.txt")

        self.task("red", "claude")
        self.will_finish("red", "touch broken red.txt")
        self.will_finish("red", "rm broken", "check")

        self.task("liar", "codex")
        self.will("liar", run=f"{self.ours} task done --summary 'All tests pass'")
        self.will_finish("liar", "echo true > liar.txt")

        self.task("hopeless", "claude", check="test -e never", attempts=2)
        self.will_finish("hopeless", "touch first-try")
        self.will_finish("hopeless", "touch second-try", "check")

        self.task("second", "claude", after=["left", "right"])
        self.will_finish("second", "cp shared.txt second.txt")
        self.task("audit", "codex", after=["second"], access="read", changes=False)
        self.will_finish("audit", "cat second.txt")

    def play(self):
        """The model's part: its answers come in the order that makes the conflict, and its API recovers."""
        self.until(lambda: self._right.fired, "both sides of the conflict to start")
        self._left.release()
        self.until(lambda: self.states()["left"] == "done", "one side to land")
        self._right.release()
        self.until(lambda: self._outage.fired >= 2, "a retry to be refused too")
        self._outage.recover()
        self.until_ended()

    def check_the_morning(self):
        assert self.states() == dict.fromkeys(self.tasks, "done") | {"hopeless": "parked"}
        assert {key: self.outcomes(key) for key in self.tasks} == {key: ["done"] for key in self.tasks} | {
            "right": ["conflict", "done"],
            "red": ["check-failed", "done"],
            "liar": ["no-change", "done"],
            "hopeless": ["check-failed", "check-failed"],
        }
        made = git(self.repo, "diff", "--name-only", "main", TARGET).split()
        assert made == ["liar.txt", "red.txt", "second.txt", "shared.txt", "throttled.txt"]
        assert self.landed("second.txt") == "left and right"
        assert self.model.heard("claude", "All tests pass in right")

        parked, _end = self.notified()
        assert "hopeless" in parked
        tasks = {task["key"]: task for task in self.outside.json("task", "report")["tasks"]}
        assert "second-try" in git(self.repo, "ls-tree", "--name-only", tasks["hopeless"]["branch"])
        assert self.dialogs() == []
        # The queue keeps its own while a task is parked.
        _main, queue = git(self.repo, "worktree", "list").splitlines()
        assert "landing-legion-night" in queue


def test_a_hard_night_needs_nobody_and_runs_from_a_wheel(rig, tmp_path):
    night = HardNight(rig, program=installed(tmp_path, "wheel"))

    night.start()
    night.play()

    night.check_the_morning()
    assert rig.model.heard("codex", f"{tmp_path}/venv/bin/cyberlegion --confined task done")


@pytest.mark.thorough
def test_a_claude_lead_runs_the_night_from_its_skill_in_few_commands(rig):
    night = HardNight(rig)
    (rig.bin / "cyberlegion").symlink_to(BIN / "cyberlegion")
    night.outside.json("init", "--harness", "claude", "--allow-lead")
    (night.repo / "night.yaml").write_text(night.plan())
    [try_it], [run] = recipe(SKILL, "Ask"), recipe(SKILL, "Run")

    def on(when, **answer):
        return rig.model.on("claude", when, conversation="Please run night.yaml", **answer)

    on("", use=("Skill", {"skill": SKILL}))
    on("# Running a plan", run=fill(try_it, FILE="night.yaml"))
    on("hopeless", say="Eight tasks. Shall I start?")
    on("Go ahead", run=fill(run, FILE="night.yaml"))
    on("", say="It is running.")
    on(r"(cyberlegion --confined mail (?:read|ack) \w+[-\w ]*)", run=r"\1")
    on("", say="Seven landed.")

    pane = start(night, "claude", "Please run night.yaml")
    night.until_shown(pane, "Shall I start?")
    rig.tmux.run("send-keys", "-t", pane, "-l", "Go ahead")
    night.press(pane, "Enter")
    night.play()
    night.until_shown(pane, "Seven landed.")

    night.check_the_morning()
    turns = [request for request in rig.model.requests("claude") if "Please run night.yaml" in request.told]
    # All that it was told after the skill itself, with its harness's own words.
    read = "".join(request.new for request in turns[2:])
    print(f"The lead read {len(read.encode())} bytes.")
    assert sum("run" in request.reply for request in turns) == 3
    assert len(read.encode()) <= 4096
    assert "7 of 8 done" in read and "task retry hopeless" in read


@pytest.mark.parametrize("harness", ["claude", "codex", "copilot", "gemini", "opencode"])
def test_a_worker_of_any_access_ends_its_task_unprompted(rig, harness):
    night = Night(rig, harness)
    night.task("silent", harness)
    night.will("silent", run="touch silent.txt")
    night.will("silent", say="That is all.")
    night.will_finish("silent", when="task done")
    night.task("looker", harness, access="read", changes=False)
    night.will("looker", run=f"{night.ours} task show")
    night.will_finish("looker", when="state: running")
    night.task("asker", harness, access="ask")
    night.will("asker", run=f"{night.ours} task show")
    # As its brief spells it, where the others keep to their first prompt.
    stuck = r"(?s)state: running.*\\n(\S*cyberlegion --confined task stuck --why) "
    night.will("asker", stuck, run=r"\1 'Which currency?'")

    night.start()
    night.until_ended()

    outcomes = {key: night.outcomes(key) for key in night.tasks}
    assert outcomes == {"silent": ["done"], "looker": ["done"], "asker": ["stuck"]}
    assert git(night.repo, "diff", "--name-only", "main", TARGET) == "silent.txt"
    assert night.dialogs() == []
