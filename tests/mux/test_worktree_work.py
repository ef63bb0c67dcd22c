"""What counts as work, wherever in a worktree it was left. All on real git, git-lfs and git-crypt."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.worktrees import check_committable, commit_edits, create, if_kept, plan, remove
from cyberlegion.mux.worktrees.survey import Survey
from tests.mux.test_worktree_removal import LOCAL_CLONES, SAVED, commit, refusal
from tests.support.confinement import UNPRIVILEGED
from tests.support.git import git, make_repo


def spawn(repo):
    (repo / ".git/info").mkdir(exist_ok=True)
    (repo / ".git/info/exclude").write_text("build/\n")
    worktree = plan(str(repo), "job")
    create(worktree)
    return worktree


@pytest.fixture
def job(repo):
    return spawn(repo)


@pytest.fixture
def root(job):
    return Path(job.path)


def run(folder, commands):
    """git commands, parted by semicolons. `work` makes a commit. Gives the first such commit."""
    made = []
    for words in map(str.split, commands.split(";")):
        if words == ["work"]:
            made.append(commit(folder, f"work {len(made)}"))
        else:
            git(folder, *LOCAL_CLONES, *words)
    return made[0] if made else None


@pytest.mark.parametrize(
    ("commands", "kept"),
    [
        ("checkout -b topic; work; checkout job", ["topic"]),
        ("checkout -b topic; work; checkout job; branch -D topic", [SAVED]),
        ("work; checkout -b topic", ["topic"]),
        ("work; branch -m renamed", ["renamed"]),
        ("work; checkout -b other main; branch -D job", [SAVED]),
        ("work; tag mark; reset --hard main", ["refs/tags/mark"]),
        ("work; branch backup; reset --hard main", ["backup"]),
        ("work; update-ref refs/worktree/mine HEAD; reset --hard main", [SAVED]),
        ("checkout --detach; work; checkout --orphan fresh; reset --hard", [SAVED]),
        ("checkout --detach; work; rebase main job", [SAVED]),
        ("checkout --detach; work; symbolic-ref HEAD refs/heads/job; reset --hard", [SAVED]),
    ],
)
def test_the_ref_that_holds_a_commit_is_named(repo, job, root, commands, kept):
    made = run(root, commands)
    assert remove(job, force=False) == kept
    assert git(repo, "rev-parse", kept[0]) == made


@pytest.mark.parametrize(
    "commands",
    [
        "work; commit --amend -m Better",
        "work; reset --hard main; work",
        "work; rebase --force-rebase --signoff main",
    ],
)
def test_a_commit_that_was_rewritten_or_reset_away_is_not_work(job, root, commands):
    run(root, commands)
    assert remove(job, force=False) == ["job"]


def test_a_commit_left_for_an_orphan_branch_is_saved_though_logs_are_off(repo):
    git(repo, "config", "core.logAllRefUpdates", "false")
    job = spawn(repo)
    made = run(job.path, "checkout --detach; work; checkout --orphan fresh")
    edits = commit_edits(job, "Edits")
    assert [git(repo, "rev-parse", ref) for ref in remove(job, force=False)] == [edits, made]


def test_its_stashes_are_saved_and_the_shared_list_is_left_alone(repo, job, root):
    for folder, text in ((root, "first"), (repo, "the person's"), (root, "second")):
        (folder / "README.md").write_text(text)
        git(folder, "stash")
    kept = remove(job, force=False)
    assert [git(repo, "show", f"{ref}:README.md") for ref in kept] == ["second", "first"]
    assert len(git(repo, "stash", "list").splitlines()) == 3


@pytest.mark.parametrize("switch", ["checkout main", "checkout -b topic", "checkout --orphan fresh"])
def test_edits_are_never_committed_on_another_branch(repo, job, root, switch):
    git(repo, "checkout", "--detach")
    run(root, switch)
    (root / "new").write_text("new")
    branches = git(repo, "for-each-ref", "refs/heads")
    with pytest.raises(CodedError, match="not on its own branch"):
        check_committable(job, stays=True)

    made = commit_edits(job, "Edits")
    assert git(repo, "for-each-ref", "refs/heads") == branches
    assert remove(job, force=False) == [SAVED]
    assert (git(repo, "rev-parse", SAVED), git(repo, "show", f"{SAVED}:new")) == (made, "new")


def test_a_version_that_only_the_index_has_gets_a_commit_of_its_own(repo, job, root):
    (root / "README.md").write_text("staged")
    git(root, "add", ".")
    (root / "README.md").write_text("newer")
    commit_edits(job, "Edits")
    assert [git(repo, "show", f"{at}:README.md") for at in ("job^", "job")] == ["staged", "newer"]


def test_a_staged_version_is_saved_beside_a_conflict(repo, job, root):
    (root / "README.md").write_text("stashed")
    run(root, "stash; work")
    git(root, "stash", "pop", check=False)
    (root / "new").write_text("staged")
    git(root, "add", "new")
    (root / "new").write_text("newer")
    assert SAVED in remove(job, force=True)
    assert git(repo, "show", f"{SAVED}^2:new") == "staged"


@pytest.mark.parametrize(
    ("commands", "path"),
    [("update-index --skip-worktree README.md", "README.md"), ("clone -q . copy", "copy/")],
)
def test_what_a_commit_would_leave_out_is_refused_beforehand(job, root, commands, path):
    run(root, commands)
    (root / "README.md").write_text("edited")
    with pytest.raises(CodedError) as caught:
        check_committable(job, wholly=True)
    assert caught.value.details["paths"] == [path]


def test_a_sparse_checkout_has_no_edits_but_those_made_in_it(repo, job, root):
    for name in ("in", "out"):
        (root / name).mkdir()
        (root / name / "file").write_text(name)
    run(root, "add .; commit -m Folders; sparse-checkout set --sparse-index in")
    (root / "out").mkdir()
    (root / "out/new").write_text("outside")
    assert refusal(job, force=False) == ["out/new"]
    assert remove(job, force=True) == ["job", SAVED]
    assert git(repo, "diff", "--name-status", "job", SAVED) == "A\tout/new"


@pytest.mark.parametrize("landing", ["merge --squash job; commit -m Squashed", "cherry-pick job^ job"])
def test_a_branch_whose_changes_were_copied_counts_as_merged(repo, job, root, landing):
    run(root, "work; work")
    git(repo, "commit", "--allow-empty", "-m", "Meanwhile")
    assert Survey(str(repo)).prune(apply=False)[0] == []
    run(repo, landing)
    assert [row["branch"] for row in Survey(str(repo)).prune(apply=False)[0]] == ["job"]
    commit(repo, "changed again")
    assert remove(job, force=False) == []
    assert git(repo, "branch", "--list", "job") == ""


@pytest.mark.parametrize(("ours", "theirs"), [(["a b\n"], "a  b\n"), (["a\n", "more\n"], "a\n")])
def test_a_branch_with_any_change_of_its_own_is_not_merged(repo, job, root, ours, theirs):
    for text in ours:
        commit(root, text)
    git(repo, "commit", "--allow-empty", "-m", "Meanwhile")
    commit(repo, theirs)
    assert remove(job, force=False) == ["job"]


def test_a_worktree_moved_by_hand_is_refused_until_git_is_told(job, root):
    moved = root.rename(root.with_name("moved"))
    with pytest.raises(CodedError, match="worktree repair"):
        remove(job, force=True)
    git(moved, "worktree", "repair")
    assert if_kept(job) == [str(moved), "job"]
    assert remove(job, force=False) == ["job", str(moved)]


@pytest.mark.parametrize("options", ["--depth 1 --branch v1", "--depth 1", "--branch v1", "--mirror"])
def test_an_untouched_clone_in_an_ignored_folder_goes(job, root, tmp_path, options):
    run(make_repo(tmp_path / "lib"), "checkout --detach; work; tag v1; checkout main")
    git(root, "clone", *options.split(), f"file://{tmp_path}/lib", "build/lib")
    assert remove(job, force=False) == []


def test_a_shallow_clone_with_a_commit_and_a_bare_repository_are_refused(repo, job, root):
    run(root, f"clone --depth 1 file://{repo} build/lib; init --bare build/x.git; push build/x.git job")
    commit(root / "build/lib", "mine")
    assert refusal(job, force=True) == ["build/lib", "build/x.git"]


@pytest.fixture
def nested(repo, tmp_path):
    """A worktree with the submodule `lib`, which has the submodule `deep`."""
    run(make_repo(tmp_path / "lib"), f"submodule add {make_repo(tmp_path / 'deep')} deep; commit -m Deep")
    run(repo, f"submodule add {tmp_path}/lib lib; commit -m Lib")
    job = spawn(repo)
    run(job.path, "submodule update --init --recursive")
    return job


@pytest.mark.parametrize(
    ("path", "commands"),
    [
        ("lib", "work; checkout HEAD^"),
        ("lib", "work; tag mark; reset --hard HEAD^"),
        ("lib", "work; -C .. commit -am Bump; reset --hard HEAD^; -C .. checkout start"),
        ("lib/deep", "rm README.md; stash"),
        ("lib/deep", "worktree add --detach ../../../outside"),
    ],
)
def test_work_in_a_submodule_is_refused_though_it_looks_clean(nested, path, commands):
    git(nested.path, "branch", "start")
    run(Path(nested.path, path), commands)
    assert git(nested.path, "status", "--porcelain") == ""
    assert refusal(nested, force=True) == [path]


def test_a_submodule_commit_goes_once_the_main_checkouts_copy_has_it(repo, nested):
    lib = Path(nested.path, "lib")
    made = run(lib, "work; -C .. commit -am Bump")
    [as_listed] = Survey(str(repo)).linked
    assert refusal(nested, force=True) == refusal(as_listed, force=True) == ["lib"]
    git(repo / "lib", "fetch", lib, f"{made}:refs/heads/rescued")
    assert remove(nested, force=False) == ["job"]


def test_a_hidden_edit_in_a_submodule_is_refused_and_without_it_all_goes(nested):
    deep = Path(nested.path, "lib/deep")
    git(deep, "update-index", "--assume-unchanged", "README.md")
    (deep / "README.md").write_text("hidden")
    assert refusal(nested, force=True) == ["lib/deep"]
    run(deep, "update-index --no-assume-unchanged README.md; checkout .")
    assert remove(nested, force=False) == []


def test_large_files_outlive_the_worktree(repo):
    run(repo, "lfs install --local; lfs track *.bin; add .; commit -m Track")
    job = spawn(repo)
    Path(job.path, "committed.bin").write_text("committed")
    run(job.path, "add .; commit -m Large")
    Path(job.path, "edited.bin").write_text("edited")
    assert remove(job, force=True) == ["job", SAVED]
    assert git(repo, "show", f"{SAVED}:edited.bin").startswith("version https://git-lfs")
    git(repo, "checkout", SAVED)
    assert [(repo / name).read_text() for name in ("committed.bin", "edited.bin")] == ["committed", "edited"]


def test_the_only_git_crypt_key_is_refused_and_edits_are_saved_encrypted(repo, job, root, tmp_path):
    (root / ".gitattributes").write_text("secret filter=git-crypt\n")
    (root / "secret").write_text("committed")
    run(root, "crypt init; add .; commit -m Secret")
    (root / "secret").write_text("edited")
    assert refusal(job, force=True) == [f"{repo}/.git/worktrees/job/git-crypt/keys/default"]

    run(root, f"crypt export-key {tmp_path}/key; -C {repo} crypt unlock {tmp_path}/key")
    assert remove(job, force=True) == ["job", SAVED]
    assert git(repo, "grep", "--count", "GITCRYPT", SAVED) == f"{SAVED}:secret:1"
    git(repo, "checkout", SAVED)
    assert (repo / "secret").read_text() == "edited"


REMOVE = """
import json, sys
from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.worktrees import Worktree, remove
try:
    print(json.dumps({"kept": remove(Worktree.from_dict(json.loads(sys.argv[1])), force=True)}))
except CodedError as error:
    print(json.dumps({error.code: error.details.get("paths")}))
"""


def remove_unprivileged(job):
    command = [*UNPRIVILEGED, sys.executable, "-c", REMOVE, json.dumps(job.to_dict())]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


@pytest.mark.parametrize("closed", ["notes", "notes/file"])
def test_what_cannot_be_read_is_refused(job, root, closed):
    (root / "notes").mkdir()
    (root / "notes/file").write_text("mine")
    (root / closed).chmod(0)
    assert remove_unprivileged(job) == {"worktree-dirty": [closed]}
    (root / closed).chmod(0o700)
    assert (root / "notes/file").read_text() == "mine"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder to another user")
def test_another_users_folder_is_refused_unless_it_is_empty(job, root):
    for name in ("theirs", "read-only"):
        (root / "build" / name / "inner").mkdir(parents=True)
    (root / "build/read-only").chmod(0o500)
    shutil.chown(root / "build/theirs", 12345)
    assert remove_unprivileged(job) == {"worktree-dirty": ["build/theirs"]}
    assert os.listdir(root.parent) == ["job"]

    (root / "build/theirs/inner").rmdir()
    shutil.chown(root / "build/read-only/inner", 12345)
    assert remove_unprivileged(job) == {"kept": []}
    assert not root.parent.exists()


def test_the_same_edit_at_another_place_is_no_squash(repo):
    block = "a\nb\nc\nverify={}\nd\ne\nf\n"

    def write(folder, first, second):
        (folder / "twins").write_text(block.format(first) + "between\n" + block.format(second))
        git(folder, "add", "twins")
        git(folder, "commit", "-m", "twins")

    write(repo, "no", "no")
    job = spawn(repo)
    write(Path(job.path), "yes", "no")
    write(repo, "no", "yes")

    assert remove(job, force=False) == ["job"]


def test_a_branch_that_the_unit_committed_on_is_named_also_when_edits_are_committed_for_it(job, root):
    run(root, "checkout -b topic; work")
    (root / "left").write_text("over")

    commit_edits(job, "Edits left\n")

    assert remove(job, force=False) == ["topic", SAVED]


def test_a_side_branch_that_was_rebased_merged_and_deleted_leaves_nothing_behind(job, root, repo):
    run(root, "checkout -b topic; work")
    git(repo, "commit", "--allow-empty", "-m", "meanwhile")
    run(root, "rebase main; checkout job; merge topic; branch -d topic")

    assert remove(job, force=False) == ["job"]
