"""Puts a Python process on the product's path for macOS, as it starts.

`environment` makes a Python that does so by itself, whatever variables it is given. The product has no
switch of its own. If it reads /proc all the same, it is refused, and the read is noted in `TRESPASSES`.
"""

import errno
import os
import select
import sys
from importlib.machinery import PathFinder

TRESPASSES = os.path.join(sys.prefix, "trespasses")
_MISSING = {
    "os": "pidfd_open waitid pipe2 fdatasync eventfd memfd_create sched_getaffinity O_PATH O_TMPFILE",
    "select": "epoll",
}
is_on = False


def turn_on():
    global is_on
    if is_on:
        return
    is_on = True
    for module, names in _MISSING.items():
        for name in names.split():
            vars(__import__(module)).pop(name, None)
    sys.meta_path.insert(0, _Finder)
    sys.addaudithook(_audit)
    # These raise no audit event.
    os.readlink = _guarded(os.readlink)
    os.path.exists = _guarded(os.path.exists)
    os.isatty, select.poll = _isatty, _Poll


def _isatty(descriptor):
    """macOS goes by the kind of device, so a terminal that has hung up is still one."""
    try:
        os.get_terminal_size(descriptor)
    except OSError as error:
        return error.errno == errno.EIO
    return True


class _Poll:
    """On macOS, to ask for POLLHUP is to ask about reading: a socket that is only written to has hung up."""

    def __init__(self, make=select.poll):
        self._poll = make()
        self.unregister = self._poll.unregister

    def register(self, descriptor, events=select.POLLIN | select.POLLOUT):
        is_reading = events & (select.POLLIN | select.POLLHUP)
        self._poll.register(descriptor, events | select.POLLRDHUP if is_reading else events)

    def poll(self, timeout=None):
        return [
            (descriptor, events ^ select.POLLRDHUP | select.POLLHUP if events & select.POLLRDHUP else events)
            for descriptor, events in self._poll.poll(timeout)
        ]


class _Finder:
    """Adjusts two modules as they are imported."""

    @staticmethod
    def find_spec(name, path, _target=None):
        adjust = {"cyberlegion.mux.processes": _leave_proc, "psutil": _confine_psutil}.get(name)
        if not adjust or not (spec := PathFinder.find_spec(name, path)):
            return None
        run = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (run(module), adjust(module))
        return spec


def _leave_proc(processes):
    from . import kernel

    processes._HAS_PROC = False
    if hasattr(processes, "_boot_session"):
        # Version 0.1.0, which asks psutil for all else.
        processes._boot_session = lambda: kernel._value(b"kern.bootsessionuuid")[:-1].decode()
        processes.namespace = lambda: ""
        return
    from cyberlegion.mux import darwin

    darwin._libc = kernel.Libc
    processes.darwin = darwin


def _confine_psutil(psutil):
    from . import kernel

    cwd = psutil.Process.cwd

    def confined(process):
        if kernel.is_out_of_reach(process.pid):
            raise psutil.AccessDenied(process.pid)
        return cwd(process)

    psutil.Process.cwd = confined


def _audit(event, arguments):
    if event in ("open", "os.listdir", "os.scandir"):
        _check(arguments[0])
    elif event == "os.kill":
        from . import kernel

        if kernel.is_out_of_reach(arguments[0]):
            raise PermissionError(1, "Operation not permitted")


def _guarded(function):
    def guarded(path, **options):
        _check(path)
        return function(path, **options)

    return guarded


def _check(path):
    if not isinstance(path, str | bytes | os.PathLike) or not f"{os.fsdecode(path)}/".startswith("/proc/"):
        return
    frame = sys._getframe(2)
    while frame:
        module = frame.f_globals.get("__name__", "")
        # `realpath` gets there by way of /dev/stdin.
        if module.startswith(("psutil", "posixpath", "tests", __package__)):
            return
        if module.startswith("cyberlegion"):
            with open(TRESPASSES, "a") as file:
                file.write(f"{module} read {os.fsdecode(path)}\n")
            raise FileNotFoundError(2, "No such file or directory", path)
        frame = frame.f_back
