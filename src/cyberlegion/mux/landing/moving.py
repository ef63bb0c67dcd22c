"""One move of a branch with its checkouts, and what becomes of one that was cut off.

    1. Lock each checkout's index, as git would, and look for an overlap.
    2. Have git lock the ref at `old`, and the HEAD that is on it. Now nobody can commit or switch.
    3. Write the files, with a draft of the index.
    4. Put the draft in the index's place.
    5. Move the ref. This is the point of no return.
    6. Unlock.

The journal is written ahead of each change. A move that was cut off after step 3 is finished, if the
checkouts are provably as it left them. Any other is taken back.
"""

from __future__ import annotations

import os
from collections.abc import Mapping

from cyberlegion.mux.landing import files, overlap
from cyberlegion.mux.landing.checkouts import Checkouts, Obstacle, Place
from cyberlegion.mux.landing.journal import Journal, Move, Step, identity
from cyberlegion.mux.landing.overlap import Change
from cyberlegion.mux.landing.plumbing import Plumbing, ref_update
from cyberlegion.mux.repository import read_note

_REFLOG = "land: fast-forward"


def in_the_way(place: Place, paths: list[str]) -> Obstacle:
    return Obstacle(f"uncommitted files in {place.root} are in the way; commit or move them", tuple(paths))


class Mover:
    """`turn` is the descriptor from `journal.turn()`."""

    def __init__(self, common_dir: str, ref: str, checkouts: Checkouts, journal: Journal, turn: int) -> None:
        self._common_dir = common_dir
        self._ref = ref
        self._checkouts = checkouts
        self._journal = journal
        self._turn = turn
        self._repository = Plumbing(common_dir, None, {"GIT_DIR": common_dir}, (turn,))

    def make(self, move: Move, changes: Mapping[str, Change]) -> Obstacle | bool:
        """False if the branch or a HEAD has moved meanwhile. Whatever happens, call `settle` next."""
        self._journal.write(move)
        if held := self._lock(move):
            return held
        in_index = {}
        for place in move.places:
            in_index[place] = overlap.staged(self._git(place), move.old)
            if paths := overlap.overlap(self._git(place), changes, in_index[place]):
                return in_the_way(place, paths) if self._checkouts.find() == move.places else False
        outcome = self._with_ref_locked(move, changes, in_index)
        if outcome is True:
            self._close(move)
        return outcome

    def settle(self, finish: bool) -> Obstacle | None:
        """Leave no move half made. An obstacle is someone else's lock, and leaves it for the next call."""
        move = self._journal.read()
        if move is None:
            return None
        self._remove_ref_locks(move)
        try:
            made = self._is_made(move) or (finish and self._finish(move))
            if not made and (held := self._take_back(move)):
                return held
        finally:
            self._journal.unlock(self._locks(move))
        self._journal.forget()
        return None

    def _with_ref_locked(
        self, move: Move, changes: Mapping[str, Change], in_index: Mapping[Place, Mapping[str, Change]]
    ) -> Obstacle | bool:
        """Steps 2 to 5, or without 3 if the files are written."""
        with ref_update(self._git(move.places[0]) if move.places else self._repository, _REFLOG) as update:
            if not update.prepare(self._ref, move.old, move.new):
                if self._repository.commit_of(self._ref) != move.old:
                    return False
                if lock := next(filter(os.path.exists, self._ref_locks(move)), None):
                    return _held(lock)
                raise update.failure()
            move.ref_locks = {path: identity(path) for path in self._ref_locks(move)}
            self._journal.jot(move)
            if self._checkouts.find() != move.places:
                return False
            if move.step is Step.LOCKING:
                for place in move.places:
                    if refusal := self._write(move, place, changes, in_index[place]):
                        return refusal
                move.step = Step.WRITTEN
            self._journal.write(move)
            for place in move.places:
                self._journal.publish_draft(place)
            update.commit()
        return True

    def _write(
        self, move: Move, place: Place, changes: Mapping[str, Change], in_index: Mapping[str, Change]
    ) -> Obstacle | None:
        root = place.root
        clean = {path: each.old for path, each in changes.items() if each.old and overlap.exists(root, path)}
        keep = {}
        if os.path.exists(os.path.join(place.git_dir, "info", "sparse-checkout")):
            keep = {
                path: each.new for path, each in in_index.items() if each.new and overlap.exists(root, path)
            }
        git = self._git(place).on_index(self._journal.begin_draft(place))
        move.step = Step.WRITING
        move.present[place.git_dir] = list(clean)
        self._journal.write(move)
        if files.write(git, move.old, move.new, clean, keep):
            return None
        # Someone saved a file after we had looked.
        del move.present[place.git_dir]
        self._journal.write(move)
        return in_the_way(place, overlap.overlap(self._git(place), changes, in_index))

    def _is_made(self, move: Move) -> bool:
        if move.step is not Step.WRITTEN:
            return False
        return self._repository.ask("merge-base", "--is-ancestor", move.new, self._ref) is not None

    def _finish(self, move: Move) -> bool:
        # While our locks stand, no index can have changed.
        if move.step is not Step.WRITTEN or not all(map(self._journal.holds, self._locks(move))):
            return False
        return self._checkouts.find() == move.places and self._with_ref_locked(move, {}, {}) is True

    def _take_back(self, move: Move) -> Obstacle | None:
        places = [
            place
            for place in move.places
            if place.git_dir in move.present and os.path.isdir(place.root) and os.path.isdir(place.git_dir)
        ]
        if not places:
            return None
        changes = overlap.between(self._repository, move.old, move.new)
        cut = move.step is Step.WRITING
        if not cut:
            # Every file was written, so one that is missing now was deleted by the person.
            for place in places:
                paths = move.present[place.git_dir]
                paths[:] = [
                    path for path in paths if not changes[path].new or overlap.exists(place.root, path)
                ]
            move.step = Step.WRITING
            self._journal.write(move)
        for place in places:
            lock = os.path.join(place.git_dir, "index.lock")
            if not self._journal.lock(lock):
                return _held(lock)
            git = self._git(place).on_index(self._journal.begin_draft(place))
            if not git.commit_of("HEAD"):
                # They have begun a new history from these files, which makes them theirs.
                continue
            committed = overlap.between(git, move.old, "HEAD")
            ours = {path: change for path, change in changes.items() if path not in committed}
            files.take_back(git, ours, set(move.present[place.git_dir]), cut)
            self._journal.publish_draft(place)
        return None

    def _close(self, move: Move) -> None:
        self._journal.unlock(self._locks(move))
        self._journal.forget()

    def _lock(self, move: Move) -> Obstacle | None:
        return next((_held(path) for path in self._locks(move) if not self._journal.lock(path)), None)

    def _locks(self, move: Move) -> list[str]:
        """Those that we take ourselves. git locks the HEAD of the first checkout only."""
        indexes = [os.path.join(place.git_dir, "index.lock") for place in move.places]
        return indexes + [os.path.join(place.git_dir, "HEAD.lock") for place in move.places[1:]]

    def _ref_locks(self, move: Move) -> list[str]:
        """Those that git takes in step 2, the ref's own first."""
        git_dir = move.places[0].git_dir if move.places else self._common_dir
        if os.path.isdir(os.path.join(self._common_dir, "reftable")):
            return [
                os.path.join(each, "reftable", "tables.list.lock") for each in (self._common_dir, git_dir)
            ]
        locks = [os.path.join(self._common_dir, f"{self._ref}.lock")]
        if read_note(git_dir, "HEAD") == f"ref: {self._ref}":
            locks.append(os.path.join(git_dir, "HEAD.lock"))
        return locks

    def _remove_ref_locks(self, move: Move) -> None:
        """Those of a git of ours that was killed."""
        stale = {path for path, known in move.ref_locks.items() if known and identity(path) == known}
        own, *heads = self._ref_locks(move)
        if read_note(own) == move.new:
            # Killed before we had noted them. Another's lock on that HEAD needs the ref's, or names a ref.
            stale |= {own, *(path for path in heads if os.path.exists(path) and not read_note(path))}
        for path in sorted(stale, key=lambda path: path == own):
            os.unlink(path)

    def _git(self, place: Place) -> Plumbing:
        return Plumbing(place.root, place.git_dir, {}, (self._turn,))


def _held(lock: str) -> Obstacle:
    return Obstacle(
        f"another git process holds {lock}; let it finish or, if none runs, delete that file", lock=lock
    )
