"""A branch to move, the commit to move it to, and pictures of a checkout to compare."""

import os
import shutil
from pathlib import Path

from tests.support.git import git


def put(root, files):
    """None deletes, and a `Path` makes a symlink."""
    for name, content in files.items():
        path = Path(root, name)
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif os.path.lexists(path):
            path.unlink()
        if content is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(content) if isinstance(content, Path) else path.write_text(content)


def candidate(repo, files):
    """The tip of a clean checkout, and a child of it with those changes that no branch has."""
    old = git(repo, "rev-parse", "HEAD")
    put(repo, files)
    git(repo, "-c", "core.sparseCheckout=false", "add", "--all", "--force")
    git(repo, "commit", "--quiet", "--message=Work")
    new = git(repo, "rev-parse", "HEAD")
    git(repo, "reset", "--quiet", "--hard", old)
    return old, new


def on_disk(root):
    found = {}
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(folder, name) for name in folders + names if name != ".git"):
            content = path.readlink() if path.is_symlink() else None if path.is_dir() else path.read_text()
            found[str(path.relative_to(root))] = content
    return found


def picture(repo):
    return git(repo, "rev-parse", "HEAD"), git(repo, "ls-files", "--stage", "-v"), on_disk(repo)


def status(repo):
    return git(repo, "--no-optional-locks", "status", "--porcelain", "-uall", "--no-renames").splitlines()


def leftovers(repo):
    common = Path(repo, git(repo, "rev-parse", "--git-common-dir"))
    return [*common.rglob("*.lock"), *common.rglob("move.json")]
