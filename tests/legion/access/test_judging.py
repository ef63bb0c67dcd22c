"""What each access covers, and that the shell reader sees what real shells do."""

import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cyberlegion.legion.access import shell
from cyberlegion.legion.access.judging import Judge
from cyberlegion.legion.access.model import Access, Request

MAIL = "cyberlegion --confined mail reply b --body 'done; rm -rf /'"
CHECK = "ruff check . && pytest -q"
MESSAGE = "\"$(cat <<'EOF'\nFix $it; `now`\n\nThe end\nEOF\n)\""

# The least access that allows each command.
COMMANDS = {
    "read": [
        MAIL,
        "cyberlegion --confined mail reply b --body-file - <<'END'\n$(rm x)\nEND",
        "git log --oneline -5 | head -3",
        "git --no-pager diff main...HEAD -- '*.py' 2>&1",
        "git show stash@{0}; git branch -a; git stash list; git config --get user.name",
        "cat /etc/hostname > /dev/null",
        'grep -rn "total$" . 2>/dev/null | sort | uniq -c',
        "cd src && ls *.py # a comment; rm x",
        "find . -name '*.py' -newer x",
        "sed -n '1,20p' a.py < b.py",
        "git diff @{u}..HEAD \\\n--stat; git branch --contains HEAD; git config user.name; git reflog -5",
        "[ -f a ] && date +%s; command -v rg; find . -executable; echo $?",
        "cd src && ls && cd .. && ls",
    ],
    "edit": [
        "touch a.txt && mkdir -p src/new && mv a.txt src/new/ && rm -f src/*.pyc",
        "cp /etc/hostname here",
        "echo x >> src/a.py",
        f"{MAIL} > sent.txt",
        "cat > a.py <<'EOF'\nprint('$HOME')\nEOF",
        f"git add -A && git commit -m {MESSAGE}",
        "git -C src commit -am 'x'; git merge --no-edit main; git rebase main; git checkout --theirs -- a",
        "npm test -- --watch=false 2>&1 | tail -20",
        "cd src && npm test",
        "CI=1 timeout 60 npm test; GIT_EDITOR=true git rebase --continue; git rebase -X theirs main",
        "git checkout --theirs a; cat > a << 'EOF'\nx\nEOF",
        "rm -rf exit .coverage* .pytest_cache/* && cp -r src other",
        CHECK,
    ],
    None: [
        *("touch ../out", "touch /tmp/out", "echo x > ../out", "echo x >~/out", "echo x &>../o", "ls >&out"),
        *("touch exit/out", "cp a exit/", "mv ../theirs .", "cp -t .. a", "cp a ../b -S x", "rm -r .*"),
        *("rm -rf ../unit", "rm -rf */*", "rm -rf exit/", "cp -a ../sibling/. .", "cp ../sibling/.git ."),
        *("cp src/linked .", "cd src; cd .. && touch a", "true || cd src && touch ../a", "PATH=. npm test"),
        *("git reflog expire --all", "git branch --contains HEAD -D x", "git checkout . -b x", "date -s x"),
        *("rm -rf ..", "touch {a,../b}", "touch .git", "echo x > .claude/settings.json", "tee src/.MCP.json"),
        *("cd .. && touch out", "cd && touch out", "cd - && touch out", "cd exit; npm test"),
        *("npm test && curl x", "npm test & curl x", "npm test\ncurl x", "npm testify", "npm install"),
        *(
            "npm test $(curl x)",
            "npm test `curl x`",
            'npm test "$X"',
            "X=1 npm test",
            "(curl x)",
            "cat <(curl x)",
        ),
        *("cat <<EOF\n$(curl x)\nEOF", "cat <<'EOF'\nx\nEOF\ncurl x", "ls\xa0; ls", "ls \r", "ls '", "l\\s"),
        *("git push", "git switch main", "git checkout main", "git checkout -b x", "git stash", "git tag v1"),
        *("git branch -D main", "git branch x", "git config a.b c", "git update-ref refs/heads/main HEAD"),
        *("git -c core.pager=x log", "git -C .. commit", "git -C ~ commit", "git rebase HEAD main"),
        *("git rebase -x x main", "git rebase --update-r main", "git diff --output=x", "git log --outp x"),
        *("git grep -Ox y", "find . -delete", "find . -exec x ;", "sed -i s/a/b/ x", "sed -n 'w x' y"),
        *("sort -uo x y", "uniq a b", "rg --pre x y", "python -c x", "sh x", "./cat x", "xargs rm"),
        *("cyberlegion mail delete x", "cyberlegion approval allow x", f"{MAIL}; curl x", "pytest -q"),
        f"git commit -m {MESSAGE.replace('The end', 'EOF' + chr(10) + 'curl x')}",
    ],
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "unit/src").mkdir(parents=True)
    (tmp_path / "sibling").mkdir()
    (tmp_path / "sibling/.git").touch()
    (tmp_path / "unit/linked").symlink_to(tmp_path / "theirs")
    (tmp_path / "unit/exit").symlink_to(tmp_path)
    return tmp_path / "unit"


def outcome(folder, access, request, may_commit=True):
    if isinstance(request, str):
        request = Request("shell", "Bash", {}, command=request)
    ours = [["cyberlegion", "--confined", "mail"]]
    verdict = Judge(access, str(folder), may_commit=may_commit, ours=ours).verdict(request)
    assert verdict.outcome != "deny" or verdict.reason.startswith("Denied")
    return verdict.outcome


def edit(*paths, tool="Edit"):
    return Request("edit", tool, {}, paths=paths)


@pytest.mark.parametrize("least", COMMANDS)
def test_each_command_needs_its_access(folder, least):
    expected = {"read": ["allow", "allow"], "edit": ["deny", "allow"], None: ["deny", "deny"]}[least]
    accesses = [Access(level, allow=["npm test"], check=CHECK) for level in ("read", "edit")]
    found = {
        command: [outcome(folder, access, command) for access in accesses] for command in COMMANDS[least]
    }
    assert {command: it for command, it in found.items() if it != expected} == {}


def test_a_tasks_own_check_of_several_commands_runs_only_whole(folder):
    access = Access("edit", allow=["./a && ./b"])
    found = [outcome(folder, access, command) for command in ("./a && ./b", "./a", "./a && ./b c")]
    assert found == ["allow", "deny", "deny"]


def test_edits_stay_in_the_folder_and_off_the_settings(folder):
    assert outcome(folder, Access("edit"), edit("src/a.py", str(folder / "b"))) == "allow"
    assert outcome(folder, Access("read"), edit("src/a.py")) == "deny"
    for paths in (["a", "../b"], ["exit/b"], [f"{folder}-2/a"], ["~/a"], [".codex/rules/x"], []):
        assert outcome(folder, Access("edit"), edit(*paths)) == "deny", paths


def test_commits_and_commands_need_the_units_own_branch_and_folder(folder):
    access = Access("edit", allow=["make"])
    assert outcome(folder, access, "git commit -m x", may_commit=False) == "deny"
    for command in ("make", "git commit -m x", "touch a"):
        assert outcome(folder, access, Request("shell", "Bash", {}, command=command, cwd="..")) == "deny"


@pytest.mark.parametrize(
    ("kind", "alone", "relayed"),
    [
        ("read", "allow", "allow"),
        ("other", "deny", "ask"),
        ("question", "deny", "ask"),
        ("plan", "deny", "deny"),
    ],
)
def test_what_would_be_denied_can_go_to_the_owner(folder, kind, alone, relayed):
    request = Request(kind, "Tool", {})
    assert [outcome(folder, Access("edit", relays=relays), request) for relays in (False, True)] == [
        alone,
        relayed,
    ]


def test_with_the_users_own_settings_only_a_dialog_is_relayed(folder):
    request = Request("shell", "Bash", {}, command="curl x")
    assert outcome(folder, Access(relays=True), request) == "pass"
    request.is_dialog = True
    assert outcome(folder, Access(relays=True), request) == "ask"


@pytest.mark.parametrize(
    ("limits", "passed", "denied"),
    [
        ({"tools": ["Read", "Grep"]}, [Request("read", "read_file", {})], ["ls", "touch a", edit("a"), "$X"]),
        ({"tools": []}, [], [Request("read", "Read", {}), f"{MAIL} > a"]),
        (
            {"tools": ["Bash(git log:*)"]},
            ["git log", "git log -1 2>/dev/null"],
            ["git log; ls", "git log > a"],
        ),
        (
            {"tools": ["Edit(docs/**)"]},
            [edit("docs/a/b.md")],
            [edit("docs/../a"), edit("docs/a", tool="Write")],
        ),
        (
            {"tools": ["mcp__db"]},
            [Request("other", "mcp__db__ask", {})],
            [Request("other", "mcp__dbx__a", {})],
        ),
        ({"denied_tools": ["Edit(src/**)"]}, ["ls > a"], ["echo x > src/a", "cd src && rm a"]),
        ({"tools": ["Bash", "Edit(docs/**)"]}, ["ls > docs/a"], ["ls > a", "touch a"]),
        ({"denied_tools": ["Bash(git rebase *)"]}, ["git log"], ["git -C . rebase x", "CI=1 git rebase x"]),
        ({"denied_tools": ["Bash(rm *)"]}, ["ls > a", edit("a")], ["ls && rm a", "$X"]),
        ({"denied_tools": ["Write", "Bash"]}, [edit("a")], [edit("a", tool="write_file"), "ls"]),
    ],
)
def test_a_definitions_tools_only_narrow_and_mail_always_works(folder, limits, passed, denied):
    access = Access(relays=True, **limits)
    assert [outcome(folder, access, request) for request in passed] == ["pass"] * len(passed)
    assert [outcome(folder, access, request) for request in denied] == ["deny"] * len(denied)
    assert outcome(folder, access, MAIL) == "allow"
    assert outcome(folder, Access("read", tools=["Edit", "Bash"]), edit("a")) == "deny"


def test_a_harness_that_reads_by_its_shell_can_read_with_read_alone(folder):
    requests = [Request("shell", "exec_command", {}, command=command) for command in ("cat a", "cat a > b")]
    for request in requests:
        request.reads_by_shell = True
    assert [outcome(folder, Access(tools=["Read"]), request) for request in requests] == ["pass", "deny"]


PIECES = [
    "w ",
    " ",
    "a",
    "'",
    '"',
    "\\",
    "\n",
    ";",
    " && ",
    "#",
    "$",
    "`",
    "<<'E'",
    "\nE\n",
    "=",
    "!",
    "{",
    "}",
]


@pytest.mark.parametrize("name", ["bash", "zsh"])
@settings(max_examples=3000)
@given(pieces=st.lists(st.sampled_from(PIECES), max_size=9))
def test_real_shells_run_the_very_commands_that_were_read(name, pieces):
    text = "w " + "".join(pieces)
    try:
        commands = shell.read(text)
    except shell.Unreadable:
        return
    words = [word for command in commands for word in command.words]
    is_telling = len(set(pieces)) > 3 and all(command.words[0] == "w" for command in commands)
    if not is_telling or any(word.expands for word in words):
        return
    script = "w() { printf '%s\\0' w \"$@\" END; }\n" + text
    done = subprocess.run([shutil.which(name), "-fc", script], capture_output=True, env={}, text=True)
    expected = "".join(f"{word}\0" for command in commands for word in (*command.words, "END"))
    # A syntax error runs less than was read, which does no harm.
    assert done.stdout == expected or (done.returncode and expected.startswith(done.stdout)), text
    assert "not found" not in done.stderr, text
