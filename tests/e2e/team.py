"""`cyberlegion` inside a rig: a trusted repository, a scratch hub, and a lead in the first pane."""

from tests.support.cli import Cli
from tests.support.git import make_repo
from tests.support.waiting import until

PATIENCE = 90
# The model runs this command exactly as its first prompt gives it.
READ_BRIEF = r"(/\S+ --confined mail read \w+ --ack --full)"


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
        self.model.on(harness, READ_BRIEF, run=r"\1", **options)
        cli = self.lead.argv()[-1]
        self.model.on(
            harness, rf"(?s)id: (\w{{12}}).*{task}", run=rf"{cli} --confined mail reply \1 --body '{answer}'"
        )

    def until(self, predicate, what):
        return until(predicate, what, PATIENCE)
