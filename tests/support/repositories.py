"""The matrix of repositories: the layouts, formats and settings that people really have.

Each kind is a clean checkout of `main` with a `README.md`. Mark a test with `every_repository`, and
its `repo` fixture is each in turn. `REPOSITORIES=all`, or a list of names, chooses the kinds.
"""

import functools
import os
import shutil
from pathlib import Path

import pytest

from tests.support.git import git, make_repo
from tests.support.system import unavailable

LOCAL = ("-c", "protocol.file.allow=always")
KINDS = {}


def kind(build):
    """`build` gets a path that does not exist yet, and gives the checkout if that is elsewhere."""
    KINDS[build.__name__] = build
    return build


def build(name, root):
    root = Path(root).resolve()
    return KINDS[name](root) or root


def commit(checkout, files, message="Add files"):
    for name, text in files.items():
        path = Path(checkout, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    git(checkout, "add", "--", *files)
    git(checkout, "commit", "--quiet", "--message", message)
    return git(checkout, "rev-parse", "HEAD")


def add_submodule(parent, source, path):
    git(parent, *LOCAL, "submodule", "add", source, path)
    git(parent, *LOCAL, "submodule", "update", "--init", "--recursive")
    git(parent, "commit", "--quiet", "--message", f"Add {path}")


def upstream(root, name="origin"):
    """A repository of two commits to clone, out of the way of `root`."""
    source = make_repo(root.parent / "remotes" / name)
    commit(source, {"docs/guide.md": f"The guide of {name}.\n"})
    git(source, "config", "uploadpack.allowFilter", "true")
    return source


def require(present, what):
    if not present:
        unavailable(f"this needs {what}")


@functools.cache
def git_version():
    return tuple(map(int, git("/", "version").split()[2].split(".")[:2]))


def require_git(*version):
    if git_version() < version:
        pytest.skip("this needs a newer git, on which scripts/test-git-2.51 runs it")


@kind
def plain(root):
    make_repo(root)


@kind
def submodules(root):
    """`lib` has the submodule `inner`."""
    lib = upstream(root, "lib")
    add_submodule(lib, upstream(root, "inner"), "inner")
    add_submodule(make_repo(root), lib, "lib")


@kind
def inside_submodule(root):
    add_submodule(make_repo(root), upstream(root), "lib")
    return root / "lib"


@kind
def linked(root):
    git(make_repo(root), "checkout", "--detach")
    git(root, "worktree", "add", root.parent / "linked", "main")
    return root.parent / "linked"


@kind
def dot_bare(root):
    git(root.parent, "clone", "--bare", upstream(root), root / ".bare")
    (root / ".git").write_text("gitdir: ./.bare\n")
    git(root, "worktree", "add", "main", "main")
    return root / "main"


@kind
def bare_dot_git(root):
    git(root.parent, "clone", "--bare", upstream(root), root / ".git")
    git(root, "worktree", "add", "main", "main")
    return root / "main"


@kind
def explicit_bare(root):
    """The setting counts only in a user's own file. This one is in the HOME of `scratch_env`."""
    git(root.parent, "clone", "--bare", upstream(root), f"{root}.git")
    git(f"{root}.git", "worktree", "add", root, "main")
    (root.parent / "home").mkdir(exist_ok=True)
    git(root, "config", "--file", root.parent / "home/.gitconfig", "safe.bareRepository", "explicit")


@kind
def separate_git_dir(root):
    git(root.parent, "clone", f"--separate-git-dir={root.parent}/remotes/.store", upstream(root), root)


@kind
def core_worktree(root):
    separate_git_dir(root)
    git(root, "config", "core.worktree", root)


@kind
def sparse(root):
    git(root.parent, "clone", "--sparse", upstream(root), root)


@kind
def partial(root):
    git(root.parent, "clone", "--filter=blob:none", upstream(root).as_uri(), root)


@kind
def shallow(root):
    git(root.parent, "clone", "--depth=1", upstream(root).as_uri(), root)


@kind
def sha256(root):
    git(root.parent, "init", "--initial-branch=main", "--object-format=sha256", root)
    commit(root, {"README.md": "A repository for tests.\n"})


@kind
def reftable(root):
    require_git(2, 45)
    git(root.parent, "clone", "--ref-format=reftable", upstream(root), root)


@kind
def relative_paths(root):
    require_git(2, 48)
    git(make_repo(root), "config", "worktree.useRelativePaths", "true")


@kind
def crypt(root):
    """Unlocked. `a.secret` is stored encrypted."""
    require(shutil.which("git-crypt"), "git-crypt")
    git(make_repo(root), "crypt", "init")
    commit(root, {".gitattributes": "*.secret filter=git-crypt diff=git-crypt\n", "a.secret": "hush\n"})


@kind
def lfs(root):
    """`a.big` is stored as a pointer."""
    require(shutil.which("git-lfs"), "git-lfs")
    git(make_repo(root), "lfs", "install", "--local")
    commit(root, {".gitattributes": "*.big filter=lfs diff=lfs merge=lfs -text\n", "a.big": "large\n"})


@kind
def settings(root):
    """Settings that change what git prints, or does besides what it was asked."""
    git(root.parent, "clone", upstream(root), root)
    for setting in (
        *("color.ui=always", "column.ui=always", "core.abbrev=5", "core.quotePath=true", "log.decorate=full"),
        *("log.showSignature=true", "format.pretty=oneline", "status.showUntrackedFiles=no"),
        *("status.branch=true", "status.showStash=true", "diff.noprefix=true", "diff.ignoreSubmodules=all"),
        *("branch.autoSetupMerge=always", "branch.autoSetupRebase=always", "branch.sort=-committerdate"),
        *("worktree.guessRemote=true", "submodule.recurse=true", "submodule.propagateBranches=true"),
        *("core.splitIndex=true", "core.untrackedCache=true", "core.logAllRefUpdates=false"),
    ):
        git(root, "config", *setting.split("="))


def chosen():
    """The kinds that this run asks for, if it asks."""
    names = os.environ.get("REPOSITORIES") or ("all" if os.environ.get("THOROUGH") else "")
    return list(KINDS) if names == "all" else names.split()


def _over(*by_default):
    return pytest.mark.parametrize("repo", chosen() or by_default, indirect=True)


# By default a cheap core, and for a slow test the plain kind alone.
every_repository = _over("plain", "submodules", "dot_bare")
every_repository_if_thorough = _over("plain")
