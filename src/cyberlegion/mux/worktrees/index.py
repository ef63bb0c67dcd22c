"""Asking git what differs in a checkout, in a way that no setting or mark in the index can hide."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from cyberlegion.mux.git import Git, records

# Writing a throwaway index must leave no shared part in the repository, and is no news for a hook.
_ALONE = ("-c", "core.splitIndex=false", "-c", f"core.hooksPath={os.devnull}")


def status(git: Git) -> list[tuple[str, str]]:
    """Each edit as git's two-letter code and a path."""
    options = ["--porcelain=v1", "-z", "--untracked-files=all", "--ignore-submodules=none", "--no-renames"]
    rows = git.paths("-c", "core.fsmonitor=", "status", *options, to="look for edits")
    return [(row[:2], row[3:]) for row in rows]


@contextmanager
def candid_index(git: Git, git_dir: str) -> Iterator[Git]:
    """git with a throwaway copy of the index, in which no file is exempt from comparison."""
    with tempfile.TemporaryDirectory(prefix="cyber-mux-") as folder:
        index = os.path.join(folder, "index")
        git = git.using(GIT_INDEX_FILE=index)
        if os.path.exists(os.path.join(git_dir, "index")):
            # With its time: git rereads the files that were written in the same instant as the index.
            shutil.copy2(os.path.join(git_dir, "index"), index)
        elif git.commit_of("HEAD"):
            git.run(*_ALONE, "read-tree", "HEAD", to="look for edits")
        rows = [(row[0], row[2:]) for row in git.paths("ls-files", "-z", "-v", to="look for edits")]
        assumed = [path for tag, path in rows if tag in "hs"]
        # A sparse checkout marks the files that it leaves out in the same way.
        skipped = [
            path for tag, path in rows if tag in "Ss" and os.path.lexists(os.path.join(git.folder, path))
        ]
        for flag, paths in (("--no-assume-unchanged", assumed), ("--no-skip-worktree", skipped)):
            if paths:
                git.run(
                    *_ALONE, "update-index", flag, "-z", "--stdin", stdin=records(paths), to="look for edits"
                )
        yield git
