"""Copying a folder in which other processes are at work."""

import shutil
from contextlib import suppress


def copy_live(source, target):
    """Leaves out a file that goes meanwhile, such as half-written bytecode, and a hub's pipes."""
    return shutil.copytree(source, target, ignore=shutil.ignore_patterns("bells"), copy_function=_copy)


def _copy(source, target):
    with suppress(FileNotFoundError):
        shutil.copy2(source, target)
