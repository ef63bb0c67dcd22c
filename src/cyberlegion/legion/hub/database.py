"""The connection to a hub: opening, creating and upgrading it, and turning SQLite's errors into ours.

Reading never creates a hub; a missing one reads as empty. The database appears under its name only
once it is whole, so an empty or foreign file there is damage and is never overwritten.

A `Hub` always speaks to the file that is at its path now. SQLite would go on with one that was moved
or deleted, where a write is lost; so the file is checked before each read and each transaction, and
again before each commit.
"""

from __future__ import annotations

import os
import time

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.text import reason
from cyberlegion.legion.hub import schema
from cyberlegion.legion.hub.ids import mint

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3
    from collections.abc import Callable, Sequence
    from typing import Any
else:
    # The package adds only adapters for dates, and loading `datetime` for them is about 4% of a send.
    import _sqlite3 as sqlite3

FILE_NAME = "hub.db"
_DOCTOR = ["cyberlegion mux doctor"]


class Hub:
    """`patience` is how many seconds to wait for another writer. `sandboxed` says that the caller may be.

    A process that merely serves a hub passes `creates=False`, or it would put an empty one in the way
    of a restore. `generation` counts the files that this object has seen at its path.
    """

    def __init__(
        self, root: str, *, patience: float = 60, sandboxed: bool = False, creates: bool = True
    ) -> None:
        self.root = root
        self.path = os.path.join(root, FILE_NAME)
        self.generation = 0
        self._patience = patience
        self.sandboxed = sandboxed
        self._creates = creates
        self._connection: sqlite3.Connection | None = None
        self._file: tuple[int, int] | None = None
        self._pinned = False
        self._durable = True
        self._lacks_additions = False
        self._after_commit: list[Callable[[], object]] = []

    def pin(self) -> None:
        """From now on, raise `hub-replaced` rather than go on with another file: for a caller whose
        memory holds what is true of this one only."""
        self._live(create=True)
        self._pinned = True

    def exists(self) -> bool:
        """False also in the middle of a restore, when a record that is missing has not gone."""
        return self._find_file() is not None

    def was_replaced(self) -> bool:
        """Since it was last used."""
        return self._find_file() != self._file

    def rows(self, sql: str, *parameters: object) -> list[sqlite3.Row]:
        connection = self._live(create=False)
        return self._execute(connection, sql, parameters) if connection else []

    def value(self, sql: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    def change(self, sql: str, *parameters: object) -> list[sqlite3.Row]:
        """Run one writing statement, in the current transaction or else in its own."""
        with self.transaction():
            return self.rows(sql, *parameters)

    def transaction(self, *, durable: bool = True) -> Transaction:
        """Holds the write lock from the start. A nested one is part of the outer.

        A durable one is on disk when it ends. Any other is atomic too, but a power cut may undo it.
        """
        connection = self._live(create=True)
        assert connection
        if connection.in_transaction:
            return Transaction(None)
        if self._lacks_additions:
            self._add_to_schema()
        if durable != self._durable:
            self._run(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._durable = durable
        return Transaction(self)

    def after_commit(self, action: Callable[[], object]) -> None:
        """Do this once the current transaction has committed, and not if it is rolled back."""
        assert self._connection and self._connection.in_transaction
        self._after_commit.append(action)

    def create_from(self, original: Hub) -> None:
        """Make this hub as a copy of another, as that is at one instant."""
        original.rows("SELECT 1")
        self._create(original)

    def version(self) -> tuple[int, int]:
        """A value that changes whenever anyone, this connection included, has written."""
        return self.value("PRAGMA data_version"), self._connection.total_changes if self._connection else 0

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def folder(self, *names: str) -> str:
        """A private folder inside the hub, made if need be."""
        path = self.root
        try:
            for name in names:
                path = os.path.join(path, name)
                os.makedirs(path, 0o700, exist_ok=True)
        except OSError as error:
            raise self.unwritable(reason(error)) from None
        return path

    def is_writable(self) -> bool:
        return os.access(self.path, os.W_OK)

    def check_writable(self) -> None:
        """Raise what a write would be refused with, as far as permissions tell. Changes nothing."""
        place = self.path
        while not os.path.lexists(place):
            place = os.path.dirname(place)
        if not os.access(place, os.W_OK):
            raise self.unwritable("it is read-only")
        self.rows("SELECT 1")

    def unwritable(self, cause: str) -> CodedError:
        if self.sandboxed and not os.access(self.root, os.W_OK):
            message = (
                f"this sandbox can't write the hub at {self.root}; start the agent with --add-dir for it"
            )
            return CodedError("sandbox-denied", message, _DOCTOR)
        message = f"can't write the hub at {self.root}: {cause}; free some space or make the folder writable"
        return CodedError("hub-unwritable", message, _DOCTOR)

    def _live(self, *, create: bool) -> sqlite3.Connection | None:
        """The connection to the file that is at the path now."""
        if self._connection and self._connection.in_transaction:
            return self._connection
        file = self._find_file()
        if file != self._file:
            if self._pinned:
                raise self.replaced()
            # SQLite sees that the file has moved, and leaves the log of its successor alone.
            self.close()
        if file is None and create:
            if not self._creates:
                raise self.replaced()
            self._create()
            file = self._find_file()
        if file != self._file:
            self._file = file
            self.generation += 1
        if file and not self._connection:
            self._connection = self._connect(self.path)
            try:
                self._check_and_upgrade()
            except BaseException:
                self.close()
                raise
        return self._connection

    def _find_file(self) -> tuple[int, int] | None:
        try:
            found = os.stat(self.path)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise self.unwritable(reason(error)) from None
        return found.st_dev, found.st_ino

    def replaced(self) -> CodedError:
        message = f"the hub at {self.root} was moved or replaced just now, so this was not written; try again"
        return CodedError("hub-replaced", message, _DOCTOR)

    def _run(self, sql: str, *parameters: object) -> Any:
        """The first value that a statement gives on the open connection, whichever file that is of."""
        assert self._connection
        rows = self._execute(self._connection, sql, parameters)
        return rows[0][0] if rows else None

    def _begin(self) -> None:
        self._run("BEGIN IMMEDIATE")
        try:
            self._check_format()
        except BaseException:
            self._end(commit=False)
            raise

    def _end(self, *, commit: bool) -> None:
        actions, self._after_commit = self._after_commit, []
        try:
            if commit:
                if self._find_file() != self._file:
                    raise self.replaced()
                self._run("COMMIT")
        finally:
            # After some errors SQLite has rolled back by itself.
            if self._connection and self._connection.in_transaction:
                self._run("ROLLBACK")
        if commit:
            for action in actions:
                action()

    def _connect(self, path: str) -> sqlite3.Connection:
        if tuple(map(int, sqlite3.sqlite_version.split("."))) < (3, 35):
            message = (
                f"this Python has SQLite {sqlite3.sqlite_version}, and a hub needs 3.35 or later; "
                "install cyberlegion with a Python that has a newer one, such as uv's or conda-forge's"
            )
            raise CodedError("sqlite-too-old", message, _DOCTOR)
        try:
            # SQLite's own wait is kept short so that Ctrl-C is heard; `_execute` tries again.
            connection = sqlite3.connect(
                path, timeout=min(self._patience, 0.1), isolation_level=None, check_same_thread=False
            )
        except sqlite3.Error as error:
            raise self._coded(error) from None
        connection.row_factory = sqlite3.Row
        return connection

    def _check_and_upgrade(self) -> None:
        if self._run("PRAGMA application_id") != schema.APPLICATION_ID:
            raise self.corrupt()
        self._check_format()
        self._run("PRAGMA synchronous = FULL")
        # On macOS a plain fsync stops at the drive's cache.
        self._run("PRAGMA fullfsync = ON")
        self._durable = True
        self._lacks_additions = self._additions() < schema.ADDITIONS_KNOWN
        # A hub that we may only read is read as it is.
        if self._lacks_additions and self.is_writable():
            self._add_to_schema()
        elif self._lacks_additions and not self._run("SELECT 1 FROM sqlite_master WHERE name = 'texts'"):
            for statement in schema.UNTIL_UPGRADED:
                self._run(statement)

    def _additions(self) -> int:
        return self._run("SELECT value FROM settings WHERE name = ?", schema.ADDITIONS_COUNT) or 0

    def _add_to_schema(self) -> None:
        with Transaction(self):
            for statement in _additions_from(self._additions()):
                self._run(statement)
        self._lacks_additions = False

    def _check_format(self) -> None:
        if (version := self._run("PRAGMA user_version")) > schema.FORMAT:
            message = (
                f"the hub at {self.root} has schema {version}, and this cyberlegion knows up to "
                f"{schema.FORMAT}; upgrade cyberlegion"
            )
            raise CodedError("hub-too-new", message, ["cyberlegion --version"])

    def _create(self, original: Hub | None = None) -> None:
        import fcntl

        try:
            os.makedirs(self.root, 0o700, exist_ok=True)
            folder = os.open(self.root, os.O_RDONLY)
            try:
                fcntl.flock(folder, fcntl.LOCK_EX)
                if not os.path.exists(self.path):
                    self._build(original)
                    os.fsync(folder)
            finally:
                os.close(folder)
        except OSError as error:
            raise self.unwritable(reason(error)) from None

    def _build(self, original: Hub | None) -> None:
        draft = self.path + ".new"
        # A folder that already holds someone's files keeps its mode.
        if not os.listdir(self.root):
            os.chmod(self.root, 0o700)
        os.close(os.open(draft, os.O_CREAT | os.O_TRUNC | os.O_WRONLY, 0o600))
        connection = self._connect(draft)
        try:
            self._execute(connection, "PRAGMA journal_mode = OFF", ())
            if original and original._connection:
                original._connection.backup(connection)
            else:
                header = (
                    f"PRAGMA application_id = {schema.APPLICATION_ID}",
                    f"PRAGMA user_version = {schema.FORMAT}",
                )
                for statement in ("BEGIN", *header, *schema.TABLES, *_additions_from(0), "COMMIT"):
                    self._execute(connection, statement, ())
            self._execute(connection, "PRAGMA journal_mode = WAL", ())
        except BaseException as error:
            os.unlink(draft)
            raise (self._coded(error) if isinstance(error, sqlite3.Error) else error) from None
        finally:
            connection.close()
        self._set_aside_stale_log()
        os.rename(draft, self.path)

    def _set_aside_stale_log(self) -> None:
        """SQLite would replay the log of a database that was moved away into the new one.

        It may hold the last mail of that database, so it is kept.
        """
        log, index = self.path + "-wal", self.path + "-shm"
        if os.path.exists(log):
            os.rename(log, f"{log}.orphan-{mint()}")
        if os.path.exists(index):
            os.unlink(index)

    def _execute(
        self, connection: sqlite3.Connection, sql: str, parameters: Sequence[object]
    ) -> list[sqlite3.Row]:
        deadline = time.monotonic() + self._patience
        while True:
            try:
                return connection.execute(sql, parameters).fetchall()
            except UnicodeEncodeError:
                message = "a name or path that is not valid UTF-8 can't be stored; rename it"
                raise CodedError("invalid-text", message) from None
            except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
                raise
            except sqlite3.Error as error:
                if _primary_code(error) not in _CONTENDED or time.monotonic() >= deadline:
                    raise self._coded(error) from None
                time.sleep(0.001)

    def _coded(self, error: sqlite3.Error) -> Exception:
        code = _primary_code(error)
        if code in _CONTENDED:
            from cyberlegion.legion.hub import holders

            return holders.busy(self.path, holders.find(self.path))
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return self.corrupt()
        if code in _UNWRITABLE:
            return self.unwritable(_UNWRITABLE[code])
        return error

    def corrupt(self) -> CodedError:
        message = (
            f"{self.path} is damaged or is not a hub; restore a backup, or move it aside to start afresh"
        )
        return CodedError("hub-corrupt", message, _DOCTOR)


class Transaction:
    def __init__(self, hub: Hub | None) -> None:
        self._hub = hub

    def __enter__(self) -> None:
        if self._hub:
            self._hub._begin()

    def __exit__(self, failure: object, *_: object) -> None:
        if self._hub:
            self._hub._end(commit=not failure)


_CONTENDED = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL)
_UNWRITABLE = {
    sqlite3.SQLITE_FULL: "the disk is full",
    sqlite3.SQLITE_IOERR: "the disk is full or failing",
    sqlite3.SQLITE_READONLY: "it is read-only",
    sqlite3.SQLITE_CANTOPEN: "its files can't be opened for writing",
    sqlite3.SQLITE_PERM: "permission denied",
}


def _primary_code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _additions_from(count: int) -> list[str]:
    from cyberlegion.legion.hub.additions import ADDITIONS

    return [
        statement
        for number, addition in enumerate(ADDITIONS[count:], count + 1)
        for statement in (
            *addition,
            f"INSERT OR REPLACE INTO settings VALUES ('{schema.ADDITIONS_COUNT}', {number})",
        )
    ]
