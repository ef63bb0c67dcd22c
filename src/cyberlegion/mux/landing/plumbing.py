"""git as it is run in someone's checkout: with none of their hooks, and to its end even if we are killed."""

from __future__ import annotations

import os
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import IO

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.git import Git, failure
from cyberlegion.mux.programs import Finished

_SETTINGS = (
    *("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=", "-c", "core.useBuiltinFSMonitor=false"),
    *("-c", "submodule.recurse=false", "-c", "core.ignoreStat=false"),
    # A replacement ref would write other files than those that were checked.
    "--no-replace-objects",
)
_TIMEOUT_SECONDS = 30 * 60


class Plumbing(Git):
    """Each git gets the descriptors in `holding`, so a lock on one lasts until the last git has ended."""

    def __init__(
        self, folder: str, git_dir: str | None, env: Mapping[str, str | None], holding: tuple[int, ...] = ()
    ) -> None:
        super().__init__(folder, git_dir, env)
        self._holding = holding

    def on_index(self, index: str, *settings: str) -> Plumbing:
        """The same with another index file, and with those boolean settings off."""
        env = self._env | {"GIT_INDEX_FILE": index}
        if settings:
            env["GIT_CONFIG_PARAMETERS"] = " ".join(f"'{name}=false'" for name in settings)
        return Plumbing(self.folder, self._git_dir, env, self._holding)

    def start(self, *args: str, stdin: int, stdout: int, stderr: int) -> subprocess.Popen[bytes]:
        argv, env = self.command(*_SETTINGS, *args)
        return subprocess.Popen(
            argv,
            env=env,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            bufsize=0,
            pass_fds=self._holding,
            start_new_session=True,
        )

    def attempt(self, *args: str, stdin: bytes = b"") -> Finished:
        # Files, since our death would cut a pipe short: git would act on half of its input, or die writing.
        with (
            tempfile.TemporaryFile() as given,
            tempfile.TemporaryFile() as out,
            tempfile.TemporaryFile() as err,
        ):
            given.write(stdin)
            given.seek(0)
            status = _wait(self.start(*args, stdin=given.fileno(), stdout=out.fileno(), stderr=err.fileno()))
            return Finished(status, _contents(out), _contents(err))


class RefUpdate:
    """A compare-and-swap of one ref in two steps. Between them nobody else can move it, or a HEAD on it."""

    def __init__(self, process: subprocess.Popen[bytes], answers: int, complaints: IO[bytes]) -> None:
        self._process = process
        self._answers = answers
        self._complaints = complaints

    def prepare(self, ref: str, old: str, new: str) -> bool:
        """Whether the ref is at `old`, and now locked."""
        return self._ask(f"start\nupdate {ref} {new} {old}\nprepare\n", b"prepare: ok")

    def commit(self) -> None:
        if not self._ask("commit\n", b"commit: ok"):
            raise self.failure()

    def failure(self) -> CodedError:
        return failure(Finished(_wait(self._process), b"", _contents(self._complaints)), "move the branch")

    def _ask(self, request: str, wanted: bytes) -> bool:
        assert self._process.stdin
        heard = b""
        # A terminal whose other end is closed gives an error on Linux, and an end of file on macOS.
        with suppress(OSError):
            self._process.stdin.write(os.fsencode(request))
            while wanted not in heard and (more := os.read(self._answers, 256)):
                heard += more
        return wanted in heard


@contextmanager
def ref_update(git: Plumbing, reason: str) -> Iterator[RefUpdate]:
    """An update that is not committed is dropped, also by our death."""
    # git 2.33.0 keeps its answers in a buffer, unless they go to a terminal.
    answers, its_end = os.openpty()
    with open(answers, "rb", buffering=0), tempfile.TemporaryFile() as complaints:
        with open(its_end, "wb", buffering=0):
            args = ("-c", "core.filesRefLockTimeout=2000", "-c", "reftable.lockTimeout=2000", "update-ref")
            process = git.start(
                *args,
                "-m",
                reason,
                "--stdin",
                stdin=subprocess.PIPE,
                stdout=its_end,
                stderr=complaints.fileno(),
            )
        with process:
            yield RefUpdate(process, answers, complaints)


def _wait(process: subprocess.Popen[bytes]) -> int:
    deadline = threading.Timer(_TIMEOUT_SECONDS, process.terminate)
    deadline.daemon = True
    deadline.start()
    try:
        return process.wait()
    finally:
        deadline.cancel()
        # An interruption must not let us tidy up under a git that is still writing.
        process.wait()


def _contents(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read()
