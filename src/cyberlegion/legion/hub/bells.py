"""How one process wakes another: each listener holds a FIFO in `bells/<unit>/`, and a ring writes to all.

A ring carries nothing but "look at the hub again". FIFOs rather than sockets or signals, because
they cross Codex's sandbox, and because the kernel then says who is alive: one with no reader can't
be opened for writing.
"""

from __future__ import annotations

import errno
import os

from cyberlegion.contract.text import reason
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint

# The roles in which a process listens. A ring to the waiting hook means "start a turn", which is for
# the watcher alone to say, so it is rung only by name.
WATCHER, WAITING_HOOK, WAITER, STREAM, SPAWNER = "watcher", "rewake", "await", "stream", "spawner"
# A caller that is about to wait on the thread in its note.
RESERVER = "reserve"
# A gate that waits for the owner, and a person who waits for it to take their answer.
GATE, ANSWERER = "gate", "answer"
# The folder where those listen who follow tasks, and the role of a plan's runner there.
TASKS, RUNNER = "tasks", "runner"

_RING, _DISMISSAL = b"!", b"x"
_NOTE = ".note"


class Listener:
    """Listens for a unit in some role. Start listening before looking, and no ring is missed.

    `note` is left for ringers to read. If the hub is replaced, it moves to the new one.
    """

    def __init__(self, hub: Hub, unit: str, role: str, note: str | None = None) -> None:
        self.name = f"{role}-{mint()}"
        self.dismissed = False
        self._hub = hub
        self._unit = unit
        self._note = note
        self._path = _path(hub, unit, self.name)
        self._generation = hub.generation
        self._descriptor = self._make()

    def _make(self) -> int:
        # Under its real name the FIFO must already have its reader, or a ringer would sweep it away.
        draft = os.path.join(self._hub.folder("bells", file_name(self._unit)), f".{self.name}")
        try:
            os.mkfifo(draft, 0o600)
            descriptor = os.open(draft, os.O_RDWR | os.O_NONBLOCK)
            if self._note is not None:
                with open(self._path + _NOTE, "w", encoding="utf-8") as file:
                    file.write(self._note)
            os.rename(draft, self._path)
        except OSError as error:
            _remove(draft)
            raise self._hub.unwritable(reason(error)) from None
        return descriptor

    def follow_hub(self) -> bool:
        """True if it had to move, and so may have missed a ring. Its descriptor keeps its number."""
        if self._generation == self._hub.generation or not self._hub.exists():
            return False
        descriptor = self._make()
        os.dup2(descriptor, self._descriptor, inheritable=False)
        os.close(descriptor)
        self._generation = self._hub.generation
        return True

    def fileno(self) -> int:
        return self._descriptor

    def wait(self, seconds: float | None) -> bool:
        """Block until rung, for at most `seconds`. True if it was rung."""
        import select

        if self.follow_hub():
            return True
        poll = select.poll()
        poll.register(self._descriptor, select.POLLIN)
        if not poll.poll(None if seconds is None else max(seconds, 0) * 1000):
            return False
        heard = os.read(self._descriptor, 65536)
        self.dismissed |= _DISMISSAL in heard
        return _RING in heard

    def close(self) -> None:
        if self._descriptor >= 0:
            _remove(self._path)
            os.close(self._descriptor)
            self._descriptor = -1

    def __enter__(self) -> Listener:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def ring(hub: Hub, unit: str, role: str = "") -> None:
    """Wake the unit's listeners, or only those in one role. Never fails: they also look by themselves."""
    for name in _names(hub, unit, role):
        if role or not name.startswith(WAITING_HOOK):
            _reach(_path(hub, unit, name), _RING)


def dismiss(hub: Hub, unit: str, name: str) -> None:
    """Ask one listener to give up its place."""
    _reach(_path(hub, unit, name), _DISMISSAL)


def listeners(hub: Hub, unit: str, role: str) -> list[str]:
    """The names of the live listeners in that role."""
    return [name for name in _names(hub, unit, role) if is_listening(hub, unit, name)]


def has_listener(hub: Hub, unit: str, role: str) -> bool:
    """Unlike `listeners` it sweeps no dead one away, so it suits a hub that must stay as it is."""
    return any(_reach(_path(hub, unit, name), b"", sweep=False) for name in _names(hub, unit, role))


def is_listening(hub: Hub, unit: str, name: str) -> bool:
    return _reach(_path(hub, unit, name), b"")


def note(hub: Hub, unit: str, name: str) -> str | None:
    try:
        with open(_path(hub, unit, name) + _NOTE, encoding="utf-8") as file:
            return file.read()
    except OSError:
        return None


def file_name(unit: str) -> str:
    """A unit's id as a file name. Ours are safe as they are; an imported one may be any text."""
    return unit if unit.isascii() and unit.isalnum() else "_" + unit.encode().hex()[:240]


def _names(hub: Hub, unit: str, role: str) -> list[str]:
    try:
        names = os.listdir(_path(hub, unit, ""))
    except OSError:
        return []
    return [name for name in names if "." not in name and (not role or name.startswith(f"{role}-"))]


def _path(hub: Hub, unit: str, name: str) -> str:
    return os.path.join(hub.root, "bells", file_name(unit), name)


def _reach(path: str, data: bytes, *, sweep: bool = True) -> bool:
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    except OSError as error:
        if sweep and error.errno == errno.ENXIO:
            _remove(path)
        return False
    try:
        if data:
            os.write(descriptor, data)
    except OSError:
        pass  # Full, so it has been rung already; or its reader has just left.
    finally:
        os.close(descriptor)
    return True


def _remove(path: str) -> None:
    for leftover in (path, path + _NOTE):
        try:
            os.unlink(leftover)
        except OSError:
            pass
