"""The errors that a newcomer can meet, and what counts as getting further from each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Case:
    """After the commands `given`, `line` fails with `code`. Its first `help` line must succeed, and then:

    - `shows`: its output matches this. It is what was missing or, if the line did the job, the sign of that.
    - `again`: `line` itself succeeds, after any `export` that the `help` line printed.

    `fill` has the values for placeholders. `fix` is another program's command that the message must give, and
    `fixed_by` is what the test runs for it, if it can't run just that. `edit` is what only the person can do,
    such as correcting their file; it comes before the `help` line, and the error must say `about` what.
    With `via`, the `help` line meets one more error, whose message has that text and whose help is followed.
    """

    code: str
    line: str
    shows: str = ""
    given: Sequence[str] = ()
    again: bool = False
    fill: Mapping[str, str] = field(default_factory=dict)
    fix: str = ""
    fixed_by: str = ""
    edit: str = ""
    about: str = ""
    via: str = ""


L, M = "cyberlegion", "cyber-mux"
SPAWN = f"{L} spawn --harness command --task count"
SPAWNED = r"status: (active|starting|idle)"
WORKER = f"{SPAWN} --handle worker -- cat"
EDITED = [f"{SPAWN} --handle worker --worktree-path ../w -- cat", "echo new > ../w/new.txt"]
COMMIT = "git -c user.name=A -c user.email=a@example.invalid commit -q"
COMMITTED = [*EDITED, f"git -C ../w add . && (cd ../w && {COMMIT} -m New)"]
BOSS = f"{L} unit register --standing --handle boss"
MAIL = [BOSS, f"{L} send --from cron --to boss --body greetings"]
NO_REPOSITORY = ["mkdir ../new", "cd ../new", "touch notes.txt"]
NO_COMMIT = [*NO_REPOSITORY, "git init -q"]
IDENTITY = ["git config --global user.name A", "git config --global user.email a@example.invalid"]
FIRST_COMMIT = "git add . && git commit --allow-empty -m 'First commit'"
INIT = {"fix": "git init", "fixed_by": f"git init && git add . && {COMMIT} -m First"}
TASK = f"{L} task add 'Paint it' --key paint --plan house --no-launch"
DEFINITION = "mkdir -p .agents/agents && printf -- '---\\n{}\\n---\\nReview.' > .agents/agents/reviewer.md"
TEMPLATE = "mkdir -p .cyber-mux/templates && echo '{}' > .cyber-mux/templates/dev.json"
DEV = TEMPLATE.format('{"name": "dev", "panes": [{}]}')
PLAN = "echo 'tasks: [{key: paint, title: Paint}]' > house.yaml"
LANDED = [
    f"git switch -qc docs && touch docs && git add . && {COMMIT} -m Docs && git switch -q main",
    f"{L} land add docs --no-check --wait",
]
FIRST_ID = r"sed -n 's/^  \([a-z0-9]*\),.*/\1/p'"
# A minute at a dialog, without the minute.
BLOCK = (
    "import os, sqlite3; hub = sqlite3.connect(os.environ['CYBERLEGION_ROOT'] + '/hub.db'); "
    "hub.execute('UPDATE units SET status = ?, status_at = 0 WHERE handle = ?', ['blocked', 'worker']); "
    "hub.commit()"
)
CLAUDE = "printf '#!/bin/sh\\nexec cat' > $TOOLS/claude && chmod +x $TOOLS/claude"


def without(module):
    """As if that package were not installed."""
    return [
        f"mkdir ../hidden && echo 'raise ImportError' > ../hidden/{module}.py",
        "export PYTHONPATH=../hidden",
    ]


# The multiplexer plays no part in these.
ANYWHERE = {
    "a mistyped command": Case("usage-error", f"{L} woh", "boss", [BOSS]),
    "a mistyped verb": Case("usage-error", f"{M} worktree lsit", "shop,main"),
    "a verb without its group": Case("usage-error", f"{L} claim --plan house", "key: paint", [TASK]),
    "a verb that is not ours": Case("usage-error", f"{L} unit ls", "boss", [BOSS]),
    "a bare group": Case("missing-argument", f"{L} unit", "boss", [BOSS]),
    "a mistyped flag": Case("unknown-flag", f"{L} inbox --onwer boss --unred", "greetings", MAIL),
    "a flag that is not ours": Case("unknown-flag", f"{L} who --verbose", "boss", [BOSS]),
    "another program's flag": Case(
        "unknown-flag",
        f"{L} send --from me --to boss --body hi --title Greetings",
        "sent",
        [BOSS],
        fill={"--FLAG": "--subject", "VALUE": "Greetings"},
    ),
    "an empty text": Case(
        "usage-error", f"{L} send --from me --to boss --body ''", "sent", [BOSS], fill={"TEXT": "hi"}
    ),
    "a subject that is too long": Case(
        "too-large",
        f"{L} send --from me --to boss --body hi --subject {'long' * 1000}",
        "sent",
        [BOSS],
        fill={"TEXT": "short"},
    ),
    "a label and an owner": Case(
        "usage-error", f"{L} send --owner boss --from me --to boss --body hi", "sent", [BOSS]
    ),
    "an unknown request": Case("approval-not-found", f"{L} approval allow 1", "approvals"),
    "a mistyped choice": Case("usage-error", f"{L} init --harness cluade --dry-run", "harness: claude"),
    "a duration with no unit": Case(
        "usage-error", f"{L} mail await --owner boss --timeout 30", "greetings", MAIL, fill={"TIME": "30s"}
    ),
    "an unquoted text": Case(
        "usage-error",
        f"{L} send --from me --to boss --body hi there",
        "sent",
        [BOSS],
        fill={"TEXT": "'hi there'"},
    ),
    "no recipient": Case(
        "missing-argument", f"{L} send --from me --body hi", "sent", [BOSS], fill={"REF": "boss"}
    ),
    "flags that clash": Case("usage-error", f"{L} task add Paint --command true --no-launch", "key: paint"),
    "an unknown field": Case("usage-error", f"{L} who --fields name", "boss", [BOSS]),
    "an unknown owner": Case("unit-not-found", f"{L} inbox --owner boss", again=True),
    "an unknown unit": Case("unit-not-found", f"{L} send --from me --to bos --body hi", "boss", [BOSS]),
    "an unknown message": Case("message-not-found", f"{L} mail read 1 --owner boss", "greetings", MAIL),
    "a reply to a label": Case(
        "no-return-address",
        f"{L} mail reply --owner boss --body hi $({L} inbox --owner boss | {FIRST_ID})",
        "boss",
        MAIL,
    ),
    "no mail yet": Case(
        "timed-out",
        f"{L} mail await --owner boss --timeout 1ms",
        "greetings",
        [BOSS],
        edit=MAIL[1],
        about="no reply",
    ),
    "no repository, for worktrees": Case(
        "not-a-repository", f"{M} worktree list", "git init", NO_REPOSITORY, again=True, **INIT
    ),
    "no repository, for a plan": Case(
        "not-a-repository", TASK, "git init", NO_REPOSITORY, again=True, **INIT
    ),
    "no commit, for a worktree": Case(
        "not-a-repository",
        f"{M} worktree add --branch docs",
        FIRST_COMMIT,
        [*NO_COMMIT, *IDENTITY],
        again=True,
        fix=FIRST_COMMIT,
    ),
    "no commit, for a plan": Case(
        "not-a-repository", TASK, FIRST_COMMIT, [*NO_COMMIT, *IDENTITY], again=True, fix=FIRST_COMMIT
    ),
    "no git": Case(
        "git-failed",
        f"{M} worktree list",
        "install git|xcode-select",
        ["mv $TOOLS/git .."],
        again=True,
        fix="install",
        fixed_by="mv ../git $TOOLS",
    ),
    "a branch that is checked out": Case(
        "worktree-conflict", f"{M} worktree add --branch main", "branch: docs", fill={"NAME": "docs"}
    ),
    "an unknown base": Case(
        "worktree-conflict",
        f"{M} worktree add --branch docs --base master",
        "branch: docs",
        fill={"REV": "main"},
    ),
    "an unknown worktree": Case(
        "path-not-found", f"{M} worktree remove docs", "worktrees/docs", [f"{M} worktree add --branch docs"]
    ),
    "a dirty worktree": Case(
        "worktree-dirty",
        f"{M} worktree remove ../w",
        "/w,docs",
        [f"{M} worktree add --branch docs --path ../w", "touch ../w/new"],
        again=True,
        edit=COMMITTED[-1],
        about="new",
    ),
    "no plan": Case(
        "plan-not-found", f"{L} task claim", given=[PLAN], again=True, fill={"FILE": "house.yaml"}
    ),
    "an unknown plan": Case("plan-not-found", f"{L} task list --plan hose", "paint", [TASK]),
    "a missing plan file": Case(
        "path-not-found", f"{L} task import plan.yaml", "plan: house", [PLAN], fill={"FILE": "house.yaml"}
    ),
    "a folder for a plan file": Case(
        "path-not-found", f"{L} task import .", "plan: house", [PLAN], fill={"FILE": "house.yaml"}
    ),
    "a faulty plan": Case(
        "invalid-plan",
        f"{L} task import house.yaml",
        "paint",
        [PLAN.replace("title", "titel")],
        again=True,
        edit=PLAN,
        about="house.yaml, line 1",
    ),
    "an unknown task": Case("task-not-found", f"{L} task show pain", "paint", [TASK]),
    "a task that is not claimed": Case(
        "task-not-ready", f"{L} task stuck paint --why rain", given=[TASK], again=True
    ),
    "a task that is parked": Case(
        "task-not-ready",
        f"{L} task claim paint",
        given=[TASK, f"{L} task claim", f"{L} task stuck paint --why rain"],
        again=True,
    ),
    "a task that is taken": Case(
        "task-taken", f"{L} task claim paint", "boss", [BOSS, TASK, f"{L} task claim --owner boss"]
    ),
    "an unknown definition": Case(
        "agent-not-found", f"{L} agent show critic", "reviewer", [DEFINITION.format("model: m")]
    ),
    "a faulty definition": Case(
        "invalid-definition",
        f"{L} agent show reviewer",
        "reviewer,null,m",
        [DEFINITION.format("harness: [")],
        again=True,
        edit=DEFINITION.format("model: m"),
        about="reviewer.md",
    ),
    "an unknown template": Case("template-not-found", f"{M} template show work", "dev", [DEV]),
    "a faulty template": Case(
        "invalid-template",
        f"{M} template show dev",
        "valid: true",
        [TEMPLATE.format("{")],
        again=True,
        edit=DEV,
        about="dev.json",
    ),
    "an unknown landing": Case("landing-not-found", f"{L} land show 1", "docs.*landed", LANDED),
    "cancelling what has landed": Case(
        "landing-closed", f"{L} land cancel $({L} land list --all | {FIRST_ID})", "landed", LANDED
    ),
    "a file that is not text": Case(
        "invalid-text",
        f"{L} send --from me --to boss --body-file note",
        "sent",
        [BOSS, "printf '\\351' > note"],
        fill={"FILE": "README.md"},
    ),
    "no harness to wire up": Case("missing-argument", f"{L} init", "harness: claude"),
    "a backup's folder is taken": Case("path-exists", f"{L} admin backup ../shop", "shop.2", [BOSS]),
    "an unwritable hub": Case(
        "hub-unwritable",
        BOSS,
        "make the folder writable",
        ["touch ../file", "export CYBERLEGION_ROOT=../file/hub"],
    ),
    "top in a pipe": Case("no-terminal", f"{L} top", "boss", [BOSS]),
    "no extra for mcp": Case("extra-missing", f"{L} mcp", "mcp,.* install .*mcp>=", without("mcp")),
    "no extra for the link": Case(
        "extra-missing",
        f"{L} admin link --url nats://127.0.0.1:1 --name laptop",
        "link,.* install .*nats-py",
        without("nats"),
    ),
}

# These run twice: from a plain terminal, and from a tmux pane.
EITHER = {
    "no task": Case(
        "missing-argument", f"{L} spawn --harness command -- cat", SPAWNED, fill={"TEXT": "count"}
    ),
    "a bare spawn": Case(
        "missing-argument", f"{L} spawn", "claude,.*npm install", fill={"TEXT": "count"}, via="--harness"
    ),
    "no harness named": Case(
        "missing-argument", f"{L} spawn --task count --no-wake", "branch: count", [CLAUDE]
    ),
    "no harness installed": Case(
        "harness-not-found", f"{L} spawn --harness codex --task count", "npm install -g @openai/codex"
    ),
    "no program": Case("missing-argument", SPAWN, SPAWNED, fill={"PROGRAM": "cat"}),
    "an access for a script": Case(
        "access-unsupported",
        f"{SPAWN} --access read --no-wake -- cat",
        "branch: count",
        [CLAUDE],
        fill={"NAME": "claude"},
    ),
    "a flag that would lift the access": Case(
        "usage-error",
        f"{L} spawn --harness claude --task count --access read --no-wake --fields access -- --bare",
        "access: read",
        [CLAUDE],
    ),
    "an allowance with no access": Case("usage-error", f"{SPAWN} --allow pytest -- cat", SPAWNED),
    "an unknown program": Case("harness-not-found", f"{SPAWN} -- kat", SPAWNED, fill={"PROGRAM": "cat"}),
    "a spawn in no repository": Case(
        "not-a-repository", f"{SPAWN} -- cat", "git init", NO_REPOSITORY, again=True, **INIT
    ),
    "a spawn with no commit": Case(
        "not-a-repository",
        f"{SPAWN} -- cat",
        FIRST_COMMIT,
        [*NO_COMMIT, *IDENTITY],
        again=True,
        fix=FIRST_COMMIT,
    ),
    "a missing folder": Case("path-not-found", f"{SPAWN} --cwd src -- cat", SPAWNED, fill={"DIR": "."}),
    "a timeout with no wait": Case(
        "usage-error",
        f"{SPAWN} --timeout 1m -- sh -c '{L} mail reply $CYBERLEGION_BRIEF --body seven'",
        "seven",
    ),
    "a taken handle": Case("handle-taken", WORKER, "handle: helper", [WORKER], fill={"NAME": "helper"}),
    "a cap": Case(
        "limit-reached", f"{SPAWN} -- cat", "worker", [WORKER, "git config cyberlegion.maxUnits 1"]
    ),
    "a bad setting": Case(
        "invalid-config",
        f"{SPAWN} -- cat",
        "whole number",
        ["git config cyberlegion.maxUnits many"],
        again=True,
        fix="git config cyberlegion.maxUnits VALUE",
        fill={"VALUE": "4"},
    ),
    "a failing set-up": Case(
        "setup-failed", f"{SPAWN} -- cat", SPAWNED, ["git config cyberlegion.setup false"]
    ),
    "a program that fails": Case(
        "spawn-failed",
        f"{SPAWN} --cwd . --wait -- sh job.sh",
        "seven",
        edit=f"echo '{L} mail reply $CYBERLEGION_BRIEF --body seven' > job.sh",
        about="job.sh",
    ),
    "a slow worker": Case(
        "timed-out", f"{SPAWN} --wait --timeout 500ms -- sh -c 'echo counting; cat'", "counting"
    ),
    "a worker that never replies": Case("unit-gone", f"{SPAWN} --wait -- sh -c true", "closed"),
    "resuming one that runs": Case("unit-running", f"{L} unit resume worker", "worker.*active", [WORKER]),
    "clearing a script": Case("not-an-agent", f"{L} unit clear worker", "worker,command", [WORKER]),
    "closing with edits": Case("worktree-dirty", f"{L} unit close worker", r"closed(.|\n)*worker", EDITED),
    "no check": Case(
        "missing-argument", f"{L} land add worker --wait", "landed", COMMITTED, fill={"COMMAND": "true"}
    ),
    "landing with edits": Case(
        "worktree-dirty", f"{L} land add worker --check true --wait", "new.txt", EDITED
    ),
    "landing on no branch": Case(
        "usage-error",
        f"{L} land add worker --onto master --no-check --wait",
        "landed",
        COMMITTED,
        fill={"BRANCH": "main"},
    ),
    "nothing to land": Case(
        "nothing-to-land",
        f"{L} land add worker --no-check",
        "counting",
        [f"{SPAWN} --handle worker -- sh -c 'echo counting; cat'"],
    ),
    "a red check": Case(
        "check-failed",
        f"{L} land add worker --check 'echo $((6*7)) failed; ! test -e new.txt' --wait",
        "42 failed",
        COMMITTED,
    ),
    "a conflict": Case(
        "land-conflict",
        f"{L} land add worker --no-check --wait",
        "new.txt",
        [*COMMITTED, f"echo old > new.txt && git add . && {COMMIT} -m Old"],
    ),
    "an edit in the way": Case(
        "land-held", f"{L} land add worker --no-check --wait", "new.txt", [*COMMITTED, "echo mine > new.txt"]
    ),
    "a task with no launch": Case("plan-incomplete", f"{L} run", "key: paint", [TASK]),
    "a plan whose harness is missing": Case(
        "plan-incomplete",
        f"{L} run",
        "paint,Paint,ready",
        [f"{L} task add Paint --harness codex --check true"],
        fix="npm install -g @openai/codex",
        fixed_by="true",
    ),
    "a second runner": Case(
        "plan-running",
        f"{L} run",
        "paint",
        [f"{L} task add Paint --command 'exec cat' --check true", f"{L} run --detach"],
    ),
    "not registered": Case("not-registered", f"{L} inbox", again=True),
}

IN_A_PANE = {
    "an unknown pane": Case("pane-not-found", f"{M} read logs", "server", [f"{M} open --label server"]),
    "two panes of one label": Case(
        "ambiguous-pane", f"{M} read logs", r"%1,logs(.|\n)*%2,logs", [f"{M} open --label logs"] * 2
    ),
    "a worker at a dialog": Case(
        "unit-blocked", f"{L} mail await --from worker", "pane.*%1", [WORKER, f'python -c "{BLOCK}"']
    ),
    "an unknown key": Case("usage-error", f"{M} send keys %0 retrun", "pane", fill={"KEY": "enter"}),
    "output that never comes": Case(
        "timed-out",
        f"{M} wait logs --match ready --timeout 500ms",
        "loading",
        [f"{M} open --label logs --launch 'echo loading'"],
    ),
    "a worktree in use": Case(
        "worktree-in-use",
        f"{M} worktree remove ../w",
        "/w,",
        [f"{M} worktree add --branch docs --path ../w --at tab"],
    ),
    "a template's name is taken": Case(
        "template-exists", f"{M} template save dev", "name: two", [DEV], fill={"NAME": "two"}
    ),
}

SCREEN = "export STY=1.main"
ZELLIJ = ["export ZELLIJ=0", "export ZELLIJ_SESSION_NAME=main", "export ZELLIJ_PANE_ID=1"]


def without_tmux(line, *given):
    given = [*given, "mv $TOOLS/tmux .."]
    fix = {"fix": "install tmux", "fixed_by": "mv ../tmux $TOOLS"}
    return Case("no-mux", line, "install tmux", given, again=True, **fix)


IN_A_PLAIN_TERMINAL = {
    "no tmux": without_tmux(f"{SPAWN} -- cat"),
    "no tmux, in screen": without_tmux(f"{SPAWN} -- cat", SCREEN),
    "no tmux, for a plan": without_tmux(
        f"{L} run", f"{L} task add Paint --command 'touch wall' --check true"
    ),
    "no tmux, for a view": without_tmux(f"{L} unit focus worker", WORKER),
    "no tmux, for a workspace": without_tmux(f"{M} open --at workspace"),
    "sending as nobody": Case(
        "not-registered",
        f"{L} send --to boss --body hi",
        "sent",
        [BOSS],
        fill={"LABEL": "me"},
    ),
    "opening a tab": Case("no-mux", f"{M} open", "pane: "),
    "opening a tab in screen": Case("backend-unsupported", f"{M} open", "pane: ", [SCREEN]),
    "splitting in zellij": Case("backend-unsupported", f"{M} open --at pane:right", "pane: ", ZELLIJ),
    "a worktree in a tab": Case("no-mux", f"{M} worktree add --branch docs --at tab", "pane: "),
    "listing panes": Case("no-mux", f"{M} list", "pane: ", again=True),
    "listing panes in zellij": Case("backend-unsupported", f"{M} list", "pane: ", ZELLIJ, again=True),
    "attaching": Case("no-mux", f"{L} attach", "greetings", MAIL),
    "attaching in screen": Case("backend-unsupported", f"{L} attach", "inbox --owner owner", [SCREEN]),
    "a view of an unknown unit": Case("unit-not-found", f"{L} unit focus wroker", "worker", [WORKER]),
    "a view of a mailbox": Case("pane-not-found", f"{L} unit focus boss", "boss", [BOSS]),
}

# Why the other codes have no case.
NOT_A_NEWCOMERS = {
    "only with a link to other machines": "unit-remote host-taken link-running",
    "only for an agent that is confined or in a sandbox": "confined sandbox-denied",
    "only once a unit with `--on-ask owner` has asked": "approval-closed person-only",
    "only on clearing an agent in the middle of a turn": "unit-busy",
    "it takes a real harness; tests/e2e/test_trouble.py applies its remedies": "unit-stalled",
    "only with a pane that is kept after its program, or a failing multiplexer": "pane-dead mux-failed",
    "only with a hub in trouble": "hub-busy hub-too-new hub-replaced hub-is-copy hub-corrupt",
    "only with a Python that is too old": "sqlite-too-old",
    "only once a branch has been given to a second unit": "ambiguous-unit",
    "there is nothing to get past": "interrupted internal-error",
}
