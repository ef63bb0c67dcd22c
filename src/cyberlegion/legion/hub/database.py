"""The connection to a hub: opening, creating and upgrading it, and turning SQLite's errors into ours.

Reading never creates a hub; a missing one reads as empty. The database appears under its name only
once it is whole, so an empty or foreign file there is damage and is never overwritten.
"""

from __future__ import annotations

import os
import sqlite3
import time

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.text import reason
from cyberlegion.legion.hub import schema
from cyberlegion.legion.hub.ids import mint

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

FILE_NAME = "hub.db"
_DOCTOR = ["cyberlegion mux doctor"]


class Hub:
    """`patience` is how many seconds to wait for another writer. `sandboxed` only words the errors."""

    def __init__(self, root: str, *, patience: float = 60, sandboxed: bool = False) -> None:
        self.root = root
        self.path = os.path.join(root, FILE_NAME)
        self._patience = patience
        self._sandboxed = sandboxed
        self._connection: sqlite3.Connection | None = None
        self._durable = True

    def rows(self, sql: str, *parameters: object) -> list[sqlite3.Row]:
        connection = self._connection or self._open(create=False)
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
        if not self._connection:
            self._open(create=True)
        assert self._connection
        if self._connection.in_transaction:
            return Transaction(None)
        if durable != self._durable:
            self.rows(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._durable = durable
        return Transaction(self)

    def create_from(self, original: Hub) -> None:
        """Make this hub as a copy of another, as that is at one instant."""
        original.rows("SELECT 1")
        self._create(original)

    def version(self) -> tuple[int, int]:
        """A value that changes whenever anyone, this connection included, has written."""
        return self.value("PRAGMA data_version"), self._connection.total_changes if self._connection else 0

    def abandon(self) -> None:
        """Roll back, unless SQLite has done so itself."""
        if self._connection and self._connection.in_transaction:
            self.rows("ROLLBACK")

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

    def check_writable(self) -> None:
        """Raise what a write would be refused with, as far as permissions tell. Changes nothing."""
        place = self.path
        while not os.path.lexists(place):
            place = os.path.dirname(place)
        if not os.access(place, os.W_OK):
            raise self.unwritable("it is read-only")
        self.rows("SELECT 1")

    def unwritable(self, cause: str) -> CodedError:
        if self._sandboxed and not os.access(self.root, os.W_OK):
            message = (
                f"this sandbox can't write the hub at {self.root}; start the agent with --add-dir for it"
            )
            return CodedError("sandbox-denied", message, _DOCTOR)
        message = f"can't write the hub at {self.root}: {cause}; free some space or make the folder writable"
        return CodedError("hub-unwritable", message, _DOCTOR)

    def _open(self, *, create: bool) -> sqlite3.Connection | None:
        try:
            os.stat(self.path)
        except FileNotFoundError:
            if not create:
                return None
            self._create()
        except OSError as error:
            raise self.unwritable(reason(error)) from None
        connection = self._connection = self._connect(self.path)
        try:
            self._check_and_upgrade()
        except BaseException:
            self.close()
            raise
        return connection

    def _connect(self, path: str) -> sqlite3.Connection:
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
        if self.value("PRAGMA application_id") != schema.APPLICATION_ID:
            raise self.corrupt()
        version = self._known_version()
        self.rows("PRAGMA synchronous = FULL")
        # On macOS a plain fsync stops at the drive's cache.
        self.rows("PRAGMA fullfsync = ON")
        self._durable = True
        if version < len(schema.MIGRATIONS):
            with self.transaction():
                for statement in _statements_from(self._known_version()):
                    self.rows(statement)

    def _known_version(self) -> int:
        version: int = self.value("PRAGMA user_version")
        if version > len(schema.MIGRATIONS):
            message = (
                f"the hub at {self.root} has schema {version}, and this cyberlegion knows up to "
                f"{len(schema.MIGRATIONS)}; upgrade cyberlegion"
            )
            raise CodedError("hub-too-new", message, ["cyberlegion --version"])
        return version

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
                marked = f"PRAGMA application_id = {schema.APPLICATION_ID}"
                for statement in ("BEGIN", marked, *_statements_from(0), "COMMIT"):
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
            message = f"another process holds the hub at {self.root}; resume or end it if it is suspended"
            return CodedError("hub-busy", message, _DOCTOR)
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
            self._hub.rows("BEGIN IMMEDIATE")

    def __exit__(self, failure: object, *_: object) -> None:
        if self._hub:
            try:
                if not failure:
                    self._hub.rows("COMMIT")
            finally:
                self._hub.abandon()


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


def _statements_from(version: int) -> list[str]:
    steps = [statement for migration in schema.MIGRATIONS[version:] for statement in migration]
    return [*steps, f"PRAGMA user_version = {len(schema.MIGRATIONS)}"]
