"""Running git, and what its failures mean.

git acts on the repository that it is given here, whatever variables the caller inherited. Its own
words never reach an error.
"""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.text import reason
from cyberlegion.mux import programs

# A caller that runs from a git hook or alias inherits these.
_SCRUBBED = frozenset(
    f"GIT_{name}"
    for name in (
        *("DIR", "WORK_TREE", "INDEX_FILE", "COMMON_DIR", "PREFIX", "NAMESPACE", "IMPLICIT_WORK_TREE"),
        *("OBJECT_DIRECTORY", "ALTERNATE_OBJECT_DIRECTORIES", "QUARANTINE_PATH", "SHALLOW_FILE", "CONFIG"),
        *("LITERAL_PATHSPECS", "GLOB_PATHSPECS", "NOGLOB_PATHSPECS", "ICASE_PATHSPECS"),
    )
)
# Failures are told apart by their English wording. A mere look must not rewrite the index.
_SETTINGS = {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
_TIMEOUT_SECONDS = 30 * 60

_DENIED = ("Read-only file system", "Operation not permitted", "Permission denied", "insufficient permission")
_IF_DENIED = "run this outside the sandbox or, if there is none, correct the folder's permissions"
_CAUSES = {
    "No space left": "the disk is full",
    "dubious ownership": "another user owns the repository, and it is not listed in safe.directory",
    ".lock': File exists": "another git process holds a lock, or left one behind",
}


class Git:
    """git in one folder. With `git_dir` it searches for no repository, so it can't find an outer one."""

    def __init__(self, folder: str, git_dir: str | None = None, env: Mapping[str, str] | None = None) -> None:
        self.folder = folder
        self._git_dir = git_dir
        self._env = dict(env or {})

    def using(self, **env: str) -> Git:
        """The same, with more variables set."""
        return Git(self.folder, self._git_dir, self._env | env)

    def run(self, *args: str, to: str, stdin: bytes = b"") -> str:
        """What the command prints. `to` completes "git failed to ..." if it fails."""
        finished = self.attempt(*args, stdin=stdin)
        if finished.status != 0:
            raise failure(finished, to)
        return os.fsdecode(finished.stdout).removesuffix("\n")

    def paths(self, *args: str, to: str) -> list[str]:
        """The records of a command that ends each with NUL."""
        return self.run(*args, to=to).split("\0")[:-1]

    def ask(self, *args: str) -> str | None:
        """What the command prints, or None if it fails, for questions that git answers by failing."""
        finished = self.attempt(*args)
        return os.fsdecode(finished.stdout).removesuffix("\n") if finished.status == 0 else None

    def commit_of(self, revision: str) -> str | None:
        """The id of the commit that `revision` names, if it names one."""
        if not revision or revision.startswith(("-", "^")) or "\0" in revision:
            return None
        # A search such as `:/words` would take a suffix for part of its pattern.
        name = self.ask("rev-parse", "--verify", "--quiet", revision) if ":" in revision else revision
        return self.ask("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}") if name else None

    def attempt(self, *args: str, stdin: bytes = b"") -> programs.Finished:
        place = [f"--git-dir={self._git_dir}", f"--work-tree={self.folder}"] if self._git_dir else []
        env = {name: value for name, value in os.environ.items() if name not in _SCRUBBED}
        argv = ["git", "-C", self.folder, *place, *args]
        try:
            return programs.run(argv, stdin, env | _SETTINGS | self._env, timeout=_TIMEOUT_SECONDS)
        except FileNotFoundError:
            raise CodedError("git-failed", "git is not installed, or not on PATH; install it") from None
        except TimeoutError:
            raise CodedError("git-failed", "git did not finish within 30 minutes") from None
        except OSError as error:
            raise CodedError("git-failed", f"git can't be run: {reason(error)}") from None


def records(paths: Iterable[str]) -> bytes:
    """Paths as the input of a command run with `-z --stdin`."""
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def failure(finished: programs.Finished, to: str) -> CodedError:
    complaint = finished.stderr.decode(errors="replace")
    if any(sign in complaint for sign in _DENIED):
        return CodedError("sandbox-denied", f"git was not allowed to {to}; {_IF_DENIED}")
    cause = next((f": {cause}" for sign, cause in _CAUSES.items() if sign in complaint), "")
    return CodedError("git-failed", f"git failed to {to}{cause}")


def require_writable(folder: str) -> None:
    if not os.access(folder, os.W_OK):
        raise CodedError("sandbox-denied", f"{folder} is read-only here; {_IF_DENIED}")


@contextmanager
def locked(common_dir: str) -> Iterator[None]:
    """Take turns with our other processes. git dies on reading a worktree that is being added.

    The lock is on the folder itself, so it leaves no file behind and ends with its holder.
    """
    folder = os.open(common_dir, os.O_RDONLY)
    try:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
        except OSError:
            # Some network file systems can't lock a folder. git's own locks still keep the data safe.
            pass
        yield
    finally:
        os.close(folder)
