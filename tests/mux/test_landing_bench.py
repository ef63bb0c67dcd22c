"""The bench's files: exactly a commit's, whatever was left there, in every kind of repository."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.landing.bench import Bench, benches
from cyberlegion.mux.worktrees.survey import Survey
from tests.support import repositories
from tests.support.git import git
from tests.support.repositories import commit, every_repository

lengthy = pytest.mark.lengthy
FILES = {".gitignore": ".env\ncache/\nconf/\n", ".worktreeinclude": ".env\nconf/\n", "src/a": "a\n"}
GIT = "git -c user.name=Check -c user.email=check@example.invalid"
PRIVATE = '"$(git rev-parse --absolute-git-dir)"'

# These leave the bench in use, and its caches with it.
MESSES = [
    "echo x > src/a; rm README.md; echo x > left; echo x > .env; chmod +x .gitignore; mkdir empty",
    f"git switch -qc other; echo x > new; git add new; {GIT} commit -qm Mine",
    "git checkout -q --orphan unborn",
    "git update-index --skip-worktree src/a; git update-index --assume-unchanged README.md; "
    "echo x > src/a; echo x > README.md",
    "git init -q nested; git init -q src; rm .git; git init -q",
    f"cd {PRIVATE}; touch index.lock HEAD.lock; mkdir rebase-merge; cp HEAD MERGE_HEAD; rm locked",
    "mkdir out; echo hidden > out/.gitignore; touch out/hidden; echo left >> .gitignore; touch left",
    "rm -r src conf; ln -s $OUTSIDE src; ln -s $OUTSIDE conf; ln -sf $OUTSIDE/a .env",
    "git sparse-checkout set nothing",
]
WRECKS = [
    'rm -rf "$PWD"',
    f"rm -rf {PRIVATE}",
    f"echo junk > {PRIVATE}/index",
    f"echo junk > {PRIVATE}/HEAD",
    f": > {PRIVATE}/commondir",
    f": > {PRIVATE}/gitdir",
    'rm -rf "$PWD"; ln -s $OUTSIDE "$PWD"',
    "mkdir -p ro/deep shut; touch ro/deep/f shut/f src/left; chmod 555 ro/deep ro src .; chmod 0 shut",
]


def files(root):
    """Every name but the top `.git`, with what it holds."""
    found = {}
    for path in Path(root).rglob("*"):
        if path != Path(root, ".git"):
            content = path.read_bytes() if path.is_file() else None
            found[str(path.relative_to(root))] = (path.lstat().st_mode, content)
    return found


def sh(bench, script, **env):
    subprocess.run(["sh", "-ec", script], cwd=bench.path, env=os.environ | env, check=True)


@pytest.fixture
def bench(repo):
    with Bench(str(repo), "main") as bench:
        yield bench


@pytest.mark.parametrize("scripts", [MESSES, pytest.param(WRECKS, marks=lengthy)], ids=["messes", "wrecks"])
def test_whatever_a_check_left_is_gone(repo, bench, tmp_path, scripts):
    tip = commit(repo, FILES)
    (repo / "conf").mkdir()
    outside = tmp_path / "outside"
    outside.mkdir()
    for path in (repo / ".env", repo / "conf/a", outside / "a"):
        path.write_text(f"{path}\n")
    untouched = files(outside), files(repo / "conf")
    bench.prepare(tip)
    expected = files(bench.path)
    assert {".env", "conf/a", "src/a"} <= set(expected)
    for script in scripts:
        sh(bench, f"mkdir cache; {script}", OUTSIDE=str(outside))
        branches = git(repo, "for-each-ref", check=False)
        bench.prepare(tip)
        if scripts is MESSES or os.path.exists(f"{bench.path}/cache"):
            os.rmdir(f"{bench.path}/cache")
        assert files(bench.path) == expected, script
        assert git(bench.path, "status", "--porcelain", "--branch") == "## HEAD (no branch)", script
        assert git(bench.path, "rev-parse", "HEAD") == tip
        assert git(repo, "for-each-ref") == branches
        assert [each.path for each in benches(str(repo))] == [bench.path]
        assert len(os.listdir(repo / ".git/worktrees")) == 1
    assert (files(outside), files(repo / "conf")) == untouched


def test_includes_follow_their_originals_and_never_cover_a_tracked_file(repo, bench):
    tip, copy = commit(repo, FILES), Path(bench.path, ".env")
    tracked = work_commit(repo, {".env": "tracked\n"})
    for text in ("one\n", "two\n"):
        (repo / ".env").write_text(text)
        bench.prepare(tip)
        assert copy.read_text() == text
    bench.prepare(tracked)
    assert copy.read_text() == "tracked\n"
    bench.prepare(tip)
    (repo / ".env").unlink()
    bench.prepare(tip)
    assert not copy.exists()


def work_commit(repo, contents):
    """A commit on top of `main`, which stays where it is."""
    git(repo, "checkout", "--quiet", "--detach")
    for name, text in contents.items():
        (repo / name).write_text(text)
    git(repo, "add", "--force", *contents)
    git(repo, "commit", "--quiet", "--message", "Work")
    made = git(repo, "rev-parse", "HEAD")
    git(repo, "checkout", "--quiet", "main")
    return made


def test_new_rules_hide_no_leftover_and_apply_to_every_file(repo, bench):
    tip = commit(repo, FILES)
    ignoring = work_commit(repo, {".gitignore": "left\n"})
    for first, second in ((tip, ignoring), (ignoring, tip)):
        bench.prepare(first)
        sh(bench, "touch left")
        bench.prepare(second)
        assert not os.path.exists(f"{bench.path}/left")
    # As in a bench of some age: git rereads a file that is as new as its index.
    sh(bench, "touch -t 200001010000 src/a")
    git(bench.path, "update-index", "--refresh")
    os.unlink(repo / ".git/worktrees" / os.path.basename(bench.path) / "cyber-mux-index")
    bench.prepare(work_commit(repo, {".gitattributes": "a text eol=crlf\n"}))
    assert Path(bench.path, "src/a").read_bytes() == b"a\r\n"


def test_python_does_not_run_the_last_candidates_bytecode(repo, bench):
    commit(repo, {".gitignore": "__pycache__\n"})
    for value in "12":
        bench.prepare(commit(repo, {"answer.py": f"print({value})\n"}))
        os.utime(f"{bench.path}/answer.py", (1e9, 1e9))
        ran = subprocess.check_output([sys.executable, "-ESc", "import answer"], cwd=bench.path, text=True)
        assert ran == f"{value}\n" and os.listdir(f"{bench.path}/__pycache__")


@lengthy
def test_a_kill_at_any_instant_spoils_nothing(repo):
    fork = commit(repo, FILES)
    (repo / ".env").write_text("included\n")
    work, base = work_commit(repo, {"work": "work\n"}), commit(repo, {"base": "base\n"})
    script = (
        "import sys; from cyberlegion.mux.landing.bench import Bench\n"
        "repo, base, work, fork = sys.argv[1:]; bench = Bench(repo, 'main'); print(flush=True)\n"
        "while True: bench.prepare(bench.merge(base, work, 'x').commit); bench.prepare(fork); bench.remove()"
    )
    argv, chance = [sys.executable, "-c", script, repo, base, work, fork], random.Random(1)
    for number in range(200 if os.environ.get("THOROUGH") else 20):
        with subprocess.Popen(argv, stdout=subprocess.PIPE, start_new_session=True) as user:
            assert user.stdout.readline()
            time.sleep(chance.uniform(0, 0.2))
            # With its git, or without.
            (os.killpg if number % 3 else os.kill)(user.pid, signal.SIGKILL)
        assert user.returncode == -signal.SIGKILL
        with Bench(str(repo), "main") as bench:
            bench.prepare(bench.merge(base, work, "Land").commit)
            assert set(files(bench.path)) == {*FILES, "README.md", ".env", "src", "base", "work"}
            assert git(bench.path, "status", "--porcelain") == ""
            assert len(os.listdir(repo / ".git/worktrees")) == 1
            assert os.listdir(os.path.dirname(bench.path)) == [os.path.basename(bench.path)]
            assert not list(repo.glob(".git/.cyber-mux-*"))


@every_repository
def test_every_kind_of_repository(repo):
    work = work_commit(repo, {"work": "work\n"})
    base = commit(repo, {"base": "base\n"})
    before = git(repo, "status", "--porcelain"), git(repo, "for-each-ref"), git(repo, "worktree", "list")
    bench = Bench(str(repo), "main")
    merged = bench.merge(base, work, "Land").commit
    bench.prepare(merged)
    assert Bench(Survey(str(repo)).main, "main").path == bench.path
    assert not Path(bench.path).is_relative_to(repo)
    found = files(bench.path)
    assert set(git(repo, "ls-tree", "-r", "--name-only", merged).split()) <= set(found)
    for name in git(repo, "ls-files", "--recurse-submodules").split():
        if (repo / name).is_file():
            assert found[name][1] == (repo / name).read_bytes()
    sh(bench, "find . -type f ! -name .git | while read f; do echo x >> $f; touch $f.left; done")
    bench.prepare(merged)
    assert files(bench.path) == found
    assert git(bench.path, "status", "--porcelain", "--untracked-files=all") == ""
    assert bench.remove() and not os.path.exists(os.path.dirname(bench.path))
    assert before == (
        git(repo, "status", "--porcelain"),
        git(repo, "for-each-ref"),
        git(repo, "worktree", "list"),
    )


@lengthy
def test_submodules_follow_the_commit(tmp_path):
    repo = repositories.build("submodules", tmp_path / "shop")
    old, without = git(repo, "rev-parse", "main", "main^").split()
    bench = Bench(str(repo), "main")
    bench.prepare(old)
    expected = files(bench.path)
    commit(repo / "lib", {"new": "new\n"})
    git(repo, "commit", "--all", "--message", "Move lib")
    bench.prepare(git(repo, "rev-parse", "main"))
    assert Path(bench.path, "lib/new").exists()
    for script in (f"cd lib; {GIT} commit -qm x --allow-empty", "rm -rf lib", "rm lib/inner/.git"):
        sh(bench, script)
        bench.prepare(old)
        assert files(bench.path) == expected
    bench.prepare(without)
    assert os.listdir(bench.path).count("lib") == 0
    bench.prepare(old)
    assert files(bench.path) == expected


@lengthy
def test_a_copied_or_moved_repository_gets_a_bench_of_its_own(repo, bench, tmp_path):
    tip = commit(repo, FILES)
    bench.prepare(tip)
    copy = shutil.copytree(repo, tmp_path / "copy")
    other = Bench(str(copy), "main")
    other.prepare(tip)
    assert other.remove() and benches(str(copy)) == []
    assert git(bench.path, "rev-parse", "HEAD") == tip


def test_nothing_takes_a_bench_from_its_holder_until_that_dies(repo):
    script = (
        "import sys; from cyberlegion.mux.landing.bench import Bench\n"
        "bench = Bench(sys.argv[1], 'main'); bench.prepare(sys.argv[2]); print(flush=True); input()"
    )
    argv = [sys.executable, "-c", script, repo, git(repo, "rev-parse", "main")]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        [bench] = benches(str(repo))
        assert not bench.hold() and not bench.remove()
        assert Bench(str(repo), "Main").hold()
        survey = Survey(str(repo))
        assert [row["root"] for row in survey.rows()] == [str(repo)]
        assert survey.prune(apply=True) == ([], [])
        with pytest.raises(CodedError, match="kept for landing work on main"):
            survey.at(bench.path)
        assert os.path.exists(f"{bench.path}/README.md")
        holder.kill()
    assert bench.remove() and benches(str(repo)) == [] and not os.path.exists(bench.path)
