"""Running git, and what its failures mean.

git acts on the repository that it is given here, whatever variables the caller inherited. An error's
message is in our words, and what git or its hooks and filters said is in its details.
"""

from __future__ import annotations

import fcntl
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.text import reason
from cyberlegion.mux import programs
from cyberlegion.mux.repository import REDIRECTING, Checkout

# Failures are told apart by their English wording. A mere look must not rewrite the index.
_SETTINGS = {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
_TIMEOUT_SECONDS = 30 * 60
_OUTPUT_CHARS = 2000

_DENIED = ("Read-only file system", "Operation not permitted", "Permission denied", "insufficient permission")
_IF_DENIED = "run this outside the sandbox or, if there is none, correct the folder's permissions"
_CAUSES = {
    "No space left": "the disk is full",
    "dubious ownership": "another user owns the repository, and it is not listed in safe.directory",
    "cannot use bare repository": "safe.bareRepository forbids it here; run this from one of its worktrees",
    "external filter": "a filter, such as git-lfs or git-crypt, failed",
    ".lock': File exists": "another git process holds a lock, or left one behind",
}


class Git:
    """git in one folder. With `git_dir` it searches for no repository, so it can't find an outer one.

    `env` is laid over our own variables, and None in it unsets one.
    """

    def __init__(
        self, folder: str, git_dir: str | None = None, env: Mapping[str, str | None] | None = None
    ) -> None:
        self.folder = folder
        self._git_dir = git_dir
        self._env = dict(env or {})

    def using(self, **env: str) -> Git:
        """The same, with more variables set."""
        return Git(self.folder, self._git_dir, self._env | env)

    def at(self, folder: str, git_dir: str | None = None) -> Git:
        """git in another folder, with the same variables."""
        return Git(folder, git_dir, self._env)

    def run(self, *args: str, to: str, stdin: bytes = b"") -> str:
        """What the command prints. `to` completes "git failed to ..." if it fails."""
        finished = self.attempt(*args, stdin=stdin)
        if finished.status != 0:
            raise failure(finished, to)
        return os.fsdecode(finished.stdout).removesuffix("\n")

    def paths(self, *args: str, to: str) -> list[str]:
        """The records of a command that ends each with NUL."""
        return self.run(*args, to=to).split("\0")[:-1]

    def lines(self, *args: str, to: str) -> list[str]:
        """Only a line feed ends one: a ref's name may hold other characters that Python breaks at."""
        return [line for line in self.run(*args, to=to).split("\n") if line]

    def ask(self, *args: str) -> str | None:
        """What the command prints, or None if it fails, for questions that git answers by failing."""
        finished = self.attempt(*args)
        return os.fsdecode(finished.stdout).removesuffix("\n") if finished.status == 0 else None

    def ignores_case(self) -> bool:
        """Whether git found, when it made the repository, that its disk does."""
        return self.ask("config", "--bool", "core.ignoreCase") == "true"

    def commit_of(self, revision: str) -> str | None:
        """The id of the commit that `revision` names, if it names one."""
        if not revision or revision.startswith(("-", "^")) or "\0" in revision:
            return None
        # A search such as `:/words` would take a suffix for part of its pattern.
        name = self.ask("rev-parse", "--verify", "--quiet", revision) if ":" in revision else revision
        return self.ask("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}") if name else None

    def command(self, *args: str) -> tuple[list[str], dict[str, str]]:
        """The arguments and the environment that run git here."""
        place = [f"--git-dir={self._git_dir}", f"--work-tree={self.folder}"] if self._git_dir else []
        env = {name: value for name, value in os.environ.items() if name not in REDIRECTING}
        return ["git", "-C", self.folder, *place, *args], overlaid(env | _SETTINGS, self._env)

    def attempt(self, *args: str, stdin: bytes = b"") -> programs.Finished:
        argv, env = self.command(*args)
        try:
            return programs.run(argv, stdin, env, timeout=_TIMEOUT_SECONDS)
        except FileNotFoundError:
            install = "xcode-select --install" if sys.platform == "darwin" else "sudo apt install git"
            message = f"git is not installed, or not on PATH; run `{install}`"
            raise CodedError("git-failed", message, ["cyber-mux doctor"]) from None
        except TimeoutError:
            raise CodedError("git-failed", "git did not finish within 30 minutes") from None
        except OSError as error:
            raise CodedError("git-failed", f"git can't be run: {reason(error)}") from None


def overlaid(env: Mapping[str, str], changes: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in {**env, **changes}.items() if value is not None}


def records(paths: Iterable[str]) -> bytes:
    """Paths as the input of a command run with `-z --stdin`."""
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def of_repository(checkout: Checkout) -> Git:
    """git at the top of that checkout. A bare repository is named, as `safe.bareRepository` may demand."""
    return Git(checkout.root, env={"GIT_DIR": checkout.git_dir} if checkout.root == checkout.git_dir else {})


def is_bare(checkout: Checkout) -> bool:
    """Whether it has no files checked out, even if its repository is a folder named `.git`."""
    return of_repository(checkout).ask("rev-parse", "--is-bare-repository") == "true"


def failure(finished: programs.Finished, to: str) -> CodedError:
    # ssh words a refused key as "Permission denied (publickey)", which is no fault of a folder.
    complaint = finished.stderr.decode(errors="replace").replace("Permission denied (", "")
    if any(sign in complaint for sign in _DENIED):
        message = f"git was not allowed to {to}; {_IF_DENIED}"
        return CodedError("sandbox-denied", message, details=what_it_said(finished))
    cause = next((f": {cause}" for sign, cause in _CAUSES.items() if sign in complaint), "")
    return CodedError("git-failed", f"git failed to {to}{cause}", details=what_it_said(finished))


def what_it_said(finished: programs.Finished) -> dict[str, object]:
    """The details of a failure: both ends of the output, escaped, and without the login of any URL."""
    text = (finished.stderr.strip() or finished.stdout.strip()).decode(errors="backslashreplace")
    text = re.sub(r"://[^/\s]+@", "://", text.replace("\r\n", "\n"))
    half = _OUTPUT_CHARS // 2
    # An escape only lengthens the text, so what is cut before escaping would be cut after it too.
    if len(text) > 2 * _OUTPUT_CHARS:
        text = text[:_OUTPUT_CHARS] + text[-_OUTPUT_CHARS:]
    text = "".join(each if each.isprintable() or each in "\n\t" else ascii(each)[1:-1] for each in text)
    if len(text) > _OUTPUT_CHARS:
        text = f"{text[:half]}\n…\n{text[-half:]}"
    return {"gitStatus": finished.status, "gitOutput": text}


def in_full(error: CodedError) -> str:
    """An error's message and what git said, for a row that has no place for details."""
    said = error.details.get("gitOutput")
    return f"{error.message}; git said: {said}" if said else error.message


def require_writable(folder: str) -> None:
    if not os.access(folder, os.W_OK):
        raise CodedError("sandbox-denied", f"{folder} is read-only here; {_IF_DENIED}")


@contextmanager
def locked(common_dir: str, *, to_read: bool = False) -> Iterator[None]:
    """Take turns with our other processes. git dies on reading a worktree that is being added.

    The lock is on the folder itself, so it leaves no file behind and ends with its holder. Readers share it.
    """
    folder = os.open(common_dir, os.O_RDONLY)
    try:
        try:
            fcntl.flock(folder, fcntl.LOCK_SH if to_read else fcntl.LOCK_EX)
        except OSError:
            # Some network file systems can't lock a folder. git's own locks still keep the data safe.
            pass
        yield
    finally:
        os.close(folder)
