"""What a folder lacks before a worktree or a plan can start from it, each with its remedy."""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.git import Git
from cyberlegion.mux.repository import locate


def no_repository(folder: str) -> CodedError:
    fix = "run this from one, or make one with `git init` and commit your files"
    return CodedError("not-a-repository", f"{folder} is not in a git repository; {fix}")


def no_commit(folder: str) -> CodedError:
    fix = "make one with `git add . && git commit --allow-empty -m 'First commit'`"
    return CodedError("not-a-repository", f"{folder} has no commit yet; {fix}")


def problem(folder: str) -> str | None:
    """For `doctor`."""
    checkout = locate(folder)
    if checkout is None:
        return no_repository(folder).message
    try:
        return None if Git(checkout.root).commit_of("HEAD") else no_commit(checkout.root).message
    except CodedError as error:
        return error.message
