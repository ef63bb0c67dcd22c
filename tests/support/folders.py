"""Copying a folder in which other processes are at work."""

import os
import shutil
from contextlib import suppress


def copy_live(source, target, *left_out):
    """Leaves out those names, pipes, and a file that goes meanwhile, such as half-written bytecode."""
    return shutil.copytree(source, target, ignore=shutil.ignore_patterns(*left_out), copy_function=_copy)


def _copy(source, target):
    if os.path.isfile(source):
        with suppress(FileNotFoundError):
            shutil.copy2(source, target)
