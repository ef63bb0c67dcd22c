"""Running commands where mounts or process ids differ from ours. Linux only."""

import functools
import os
import shutil
import subprocess

import pytest

from cyberlegion.mux import processes
from tests.support.system import require_linux, unavailable

# Root, without its capabilities, is bound by modes and owners like anyone.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []


def unshare(*flags):
    """The words that start a command in new namespaces."""
    require_linux("namespaces")
    words = [shutil.which("unshare") or "unshare", *(["--map-root-user"] if os.geteuid() else []), *flags]
    if reason := _why_not(*words):
        unavailable(reason)
    return words


def without_processes(cli):
    """The same caller in a pid namespace of its own, as in Codex's sandbox on Linux."""
    if not processes._HAS_PROC:
        pytest.skip("macOS has no pid namespaces")
    return behind(cli, *unshare("--pid", "--fork", "--mount-proc"))


def after_mounting(cli, script):
    """The same caller, each of whose commands follows `script` in a fresh mount namespace."""
    return behind(cli, *unshare("--mount"), "sh", "-ec", f'{script}\nexec "$@"', "sh")


def behind(cli, *words):
    """The same caller, with its commands started by another program."""
    other = cli.but()
    other.prefix = [*cli.prefix, *map(str, words)]
    return other


@functools.cache
def _why_not(*words):
    try:
        done = subprocess.run([*words, "true"], capture_output=True, text=True)
    except FileNotFoundError:
        return "there is no `unshare` on this machine"
    return f"can't make a namespace: {done.stderr.strip()}" if done.returncode else None
