"""Checking one commit in the bench: the set-up, the shared check, and then each entry's own.

A command that changes tracked files is red, whatever its status: what passed is then not what would land.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import suppress

from cyberlegion.contract.times import duration
from cyberlegion.legion.landing import environment, succession
from cyberlegion.legion.landing.batching import Setback
from cyberlegion.legion.landing.record import Cause, Checks, Landing
from cyberlegion.mux import shell_command
from cyberlegion.mux.git import Git
from cyberlegion.mux.landing.bench import Bench
from cyberlegion.mux.landing.plain_git import checkout_of, plain_git

# Of each command's output. An entry's log has at most three.
_LOG_CHARACTERS = 16_000


class Checker:
    """`look_up` is called often while a command runs, and stops it by raising."""

    def __init__(
        self,
        repo: str,
        onto: str,
        bench: Bench,
        on_start: Callable[[int], None],
        look_up: Callable[[list[Landing]], None],
    ) -> None:
        self._bench = bench
        self._on_start = on_start
        self._look_up = look_up
        self._env = environment.for_bench(os.environ, repo, onto, bench.path)
        # By own check, and under None the set-up's and the shared check's.
        self._logs: dict[str | None, list[str]] = {}

    def run(
        self, commit: str, checks: Checks, entries: Sequence[Landing], watched: list[Landing]
    ) -> Setback | None:
        self._logs = {}
        own_checks = dict.fromkeys(entry.own_check for entry in entries if entry.own_check)
        if entries and not (checks.check or own_checks):
            return None
        steps: list[tuple[str, str | None, str | None]] = [
            ("the set-up", checks.setup, None),
            ("the check", checks.check, None),
            *(("its own check", command, command) for command in own_checks),
        ]
        self._bench.prepare(commit)
        shared_files: set[str] = set()
        try:
            for name, command, own in steps:
                if not command:
                    continue
                if how := self._execute(command, own, checks.timeout, watched):
                    return Setback(Cause.RED, f"{name} {how}", (), self._log(own), own)
                changed, untracked = self._differences(commit)
                if changed:
                    why = f"{name} changed tracked files, so what passed is not what would land"
                    return Setback(Cause.RED, why, changed, self._log(own), own)
                if own:
                    self._remove(untracked - shared_files)
                else:
                    shared_files = untracked
        finally:
            succession.end_strays(self._bench.path)
        return None

    def log_of(self, entry: Landing) -> str | None:
        """Its part of the last run."""
        return self._log(entry.own_check) or None

    def _log(self, own: str | None) -> str:
        return "\n".join(part for key in dict.fromkeys([None, own]) for part in self._logs.get(key, ()))

    def _execute(self, command: str, own: str | None, timeout: float, watched: list[Landing]) -> str | None:
        """How it failed, if it did."""

        def is_cancelled() -> bool:
            self._look_up(watched)
            return False

        self._look_up(watched)
        outcome = shell_command.run(
            command,
            self._bench.path,
            self._env,
            timeout,
            on_start=self._on_start,
            is_cancelled=is_cancelled,
        )
        tail = outcome.tail if len(outcome.tail) <= _LOG_CHARACTERS else "…" + outcome.tail[-_LOG_CHARACTERS:]
        self._logs.setdefault(own, []).append(f"$ {command[:1000]}\n{tail}".rstrip("\n"))
        if outcome.timed_out:
            return f"was ended after {duration(timeout)} (cyberlegion.checkTimeout)"
        return f"exited with status {outcome.status}" if outcome.status else None

    def _differences(self, commit: str) -> tuple[list[str], set[str]]:
        """The tracked paths that are no longer as in the commit, and the files that are not ignored."""
        git = plain_git(checkout_of(self._bench.path))
        options = ("-z", "--untracked-files=all", "--ignore-submodules=untracked", "--no-renames")
        records = git.paths("status", "--porcelain=v2", "--branch", *options, to="look at the checked files")
        untracked = {record[2:] for record in records if record.startswith("? ")}
        if f"# branch.oid {commit}" in records and all(record[0] in "#?" for record in records):
            return [], untracked
        options = ("-z", "--name-only", "--ignore-submodules=untracked", "--no-renames")
        diff = ("-c", "diff.autoRefreshIndex=true", "diff", *options, commit, "--")
        # A file whose line ends were never normalised differs from its commit as soon as it is checked out.
        candidates = git.paths(*diff, to="look at the checked files")
        return [path for path in candidates if not self._is_verbatim(git, commit, path)], untracked

    def _is_verbatim(self, git: Git, commit: str, path: str) -> bool:
        blob = git.ask("hash-object", "--no-filters", "--", path)
        return blob is not None and blob == git.ask("rev-parse", f"{commit}:{path}")

    def _remove(self, paths: set[str]) -> None:
        """What one entry's own check left must not make the next one's pass."""
        for path in paths:
            with suppress(OSError):
                os.unlink(os.path.join(self._bench.path, path))
