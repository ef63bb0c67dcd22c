"""What is particular to Gemini CLI: a home for each launch, its policies, and hooks in its settings."""

import pytest

from cyberlegion.legion import harnesses
from cyberlegion.mux.panes import Screen
from tests.e2e.team import READ_BRIEF, Team
from tests.e2e.worker import Worker
from tests.support.git import git
from tests.support.harnesses.base import read_json, write_json

pytestmark = pytest.mark.parametrize("harness", ["gemini"])


@pytest.mark.essential
def test_a_unit_gets_its_definition_and_keeps_all_that_is_the_users(rig, harness):
    team = Team(rig)
    instructions = 'Answer in "rhyme".\nAsk @alice about `C:\\paths`, $HOME and café.'
    (team.repo / ".agents/agents").mkdir(parents=True)
    (team.repo / ".agents/agents/poet.md").write_text(
        f"---\nharness: gemini\nmodel: another-mock\neffort: low\n---\n{instructions}\n"
    )
    theirs = rig.home / ".gemini"
    hook = {"type": "command", "command": """echo '{"hookSpecificOutput":{"additionalContext":"my hook"}}'"""}
    settings = read_json(theirs / "settings.json") | {"hooks": {"BeforeAgent": [{"hooks": [hook]}]}}
    write_json(theirs / "settings.json", settings)
    write_json(theirs / "extensions/mine/gemini-extension.json", {"name": "mine", "version": "1.0.0"})
    (theirs / "extensions/mine/GEMINI.md").write_text("my extension")
    (theirs / "GEMINI.md").write_text("my memory")
    (theirs / "policies").mkdir()
    (theirs / "policies/mine.toml").write_text(
        '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "touch"\n'
        'decision = "deny"\npriority = 1\ndenyMessage = "my policy"\n'
    )
    cli = team.lead.argv()[-1]
    rig.model.on(harness, READ_BRIEF, run="touch mark")
    rig.model.on(harness, "my policy", run=f"{cli} --confined mail mint && {cli} unit close lead")

    unit = team.lead.json("spawn", "--agent", "poet", "--task", "write a verse")

    team.until_shown(unit["pane"], rig.harnesses[harness].permission_dialog)
    assert "unit close lead" in rig.screen(unit["pane"])
    request = rig.model.requests(harness)[0]
    assert request.model == "another-mock"
    for text in (instructions, "effort to use: low", "my hook", "my extension", "my memory"):
        assert text in request.told
    assert read_json(theirs / "settings.json") == settings
    assert [path.name for path in (theirs / "policies").iterdir()] == ["mine.toml"]
    assert git(unit["worktree"], "status", "--porcelain", "--ignored") == ""

    team.lead.json("unit", "close", unit["id"])
    assert (theirs / "extensions/mine/GEMINI.md").exists()
    assert list(theirs.glob("tmp/*/chats/*"))


def test_init_wires_a_session_that_a_person_starts_and_a_quiet_tool_call_starts_no_python(rig, harness):
    team = Team(rig)
    # Gemini would paste this into the command, were the variable not hidden from it.
    hub = rig.folder / "a person's $hub"
    log = rig.folder / "pythons"
    (rig.folder / "site").mkdir()
    (rig.folder / "site/sitecustomize.py").write_text(
        f"import sys\nwith open({str(log)!r}, 'a') as log: print(*sys.orig_argv, file=log)\n"
    )
    rig.tmux.run("set-environment", "-g", "CYBERLEGION_ROOT", str(hub))
    rig.tmux.run("set-environment", "-g", "PYTHONPATH", str(rig.folder / "site"))
    person = team.outside.but(CYBERLEGION_ROOT=hub)
    person.json("init", "--harness", harness, "--allow-mail")
    mint = f"{person.argv()[-1]} --confined mail mint"
    rig.model.on(harness, "get going", run=mint)
    rig.model.on(harness, r"thread: \w{12}\b", run=mint)
    held = rig.model.on(harness, r"thread: \w{12}\b", run=mint, hold=True)

    pane = rig.launch(harness, team.repo, "get going")

    team.until(lambda: held.fired, "two tool calls")
    assert "--event BeforeAgent" in log.read_text()
    assert "--event AfterTool" not in log.read_text()
    [unit] = [row for row in person.json("who")["units"] if row["harness"] == harness]
    person.json("send", "--to", unit["id"], "--from", "a-script", "--body", "some news")
    held.release()
    team.until_heard(harness, "some news")
    assert log.read_text().count("--event AfterTool") == 1

    def sight():
        rows = rig.tmux.run("capture-pane", "-e", "-p", "-t", pane).split("\n")
        seen = harnesses.load(harness).look(Screen(rows, None, None, ""))
        return seen.state, seen.composer

    team.until(lambda: sight() == ("idle", ""), "an empty composer")
    person.json("unit", "clear", unit["id"])
    person.json("send", "--to", unit["id"], "--from", "a-script", "--body", "later news")
    team.until_heard(harness, "later news")
    told = rig.model.requests(harness)[-1].told
    assert "get going" not in told
    assert told.count("in a cyberlegion team") == 1

    team.until(lambda: sight() == ("idle", ""), "an empty composer")
    rig.tmux.run("send-keys", "-t", pane, "!")
    team.until_shown(pane, "Type your shell command")
    assert sight() == ("unknown", None)


def test_none_of_geminis_own_dialogs_strands_an_edit_unit_and_its_subagents_are_judged(rig, harness):
    worker = Worker(rig, harness)
    worker.commit({"package.json": "{}\n", "notes.txt": "old\n"})
    theirs = rig.home / ".gemini"
    trusted = (theirs / "trustedFolders.json").read_text()
    rig.harnesses[harness].configure(
        {
            "general": {"defaultApprovalMode": "plan"},
            "tools": {"confirmationRequired": ["read_file", "run_shell_command"]},
        }
    )
    (theirs / "policies").mkdir()
    (theirs / "policies/mine.toml").write_text(
        '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "git reset"\n'
        'decision = "deny"\npriority = 1\ndenyMessage = "my policy"\n'
    )
    worker.spawn("--access", "edit", "--allow", "sh check.sh")
    question = {"question": "Which?", "header": "Choice", "type": "text"}
    change = {"file_path": "notes.txt", "instruction": "Renew", "old_string": "old", "new_string": "new"}

    denials = {
        "nobody is here to answer": worker.will(use=("ask_user", {"questions": [question]})),
        "nobody is here to approve": worker.will(use=("enter_plan_mode", {"reason": "To think"})),
        "does not cover the tool": worker.will(use=("google_web_search", {"query": "news"})),
        "a build file": worker.will_write("package.json"),
        "holds the settings": worker.will_write("%2Egemini/settings.json"),
        "my policy": worker.will(run="git reset --hard"),
    }
    worker.will(use=("replace", change))
    reading = worker.will(use=("read_file", {"file_path": "notes.txt"}))
    # Gemini distrusts the name of a script once a command has printed it.
    worker.will(run="ls")
    worker.will(run="sh check.sh")
    worker.will(run="mkdir -p inner gone && rm -rf gone && cat > inner/said <<'END'\nit's `so` $(far)\nEND")
    worker.will(use=("run_shell_command", {"command": "touch here", "dir_path": "inner"}))
    worker.will(use=("invoke_agent", {"agent_name": "generalist", "prompt": "Go on"}))
    denials["not among your commands"] = worker.will(run="sh other.sh")
    worker.will(run="touch by-subagent")
    worker.will(use=("complete_task", {"result": {"response": "Touched"}}))

    assert worker.finish() == ["Done"]
    assert not worker.was_blocked()
    for text, step in denials.items():
        assert text in worker.result(step)
    assert "new" in worker.result(reading)
    changed = git(worker.folder, "ls-files", "--modified", "--others").split()
    assert sorted(changed) == ["by-subagent", "checked", "inner/here", "inner/said", "notes.txt"]
    assert (worker.folder / "inner/said").read_text() == "it's `so` $(far)\n"
    assert (theirs / "trustedFolders.json").read_text() == trusted


def test_a_unit_whose_hooks_never_run_can_change_nothing_and_can_say_so(rig, harness):
    rig.harnesses[harness].permit_everything()
    enablement = rig.home / ".gemini/extensions/extension-enablement.json"
    write_json(enablement, {"cyberlegion-unit": {"overrides": ["!/*"]}})
    worker = Worker(rig, harness)
    worker.spawn("--access", "edit")

    steps = [worker.will(run="touch by-shell"), worker.will_write(worker.folder / "by-tool")]
    last = worker.will_reply()
    worker.go()

    worker.result(last)
    assert "Done" in worker.mail()
    for step in steps:
        assert "gate did not judge this call" in worker.result(step)
    assert git(worker.folder, "status", "--porcelain") == ""
