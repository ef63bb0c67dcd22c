"""Where this copy of `cyberlegion` is. An agent's shell may have another PATH than ours."""

from __future__ import annotations

import os
import sys

from cyberlegion.contract.errors import command_line

_NAME = "cyberlegion"


def executable() -> list[str]:
    """The words that run it from anywhere."""
    started_as = [sys.argv[0]] if sys.argv and os.path.basename(sys.argv[0]) == _NAME else []
    for path in (os.path.join(os.path.dirname(sys.executable), _NAME), *started_as, *_on_path()):
        if os.path.isfile(path) and os.access(path, os.X_OK):
            return [os.path.abspath(path)]
    return [sys.executable, "-P", "-m", _NAME]


def absolute() -> str:
    """`executable` as the start of a shell command."""
    return command_line("", *executable()).lstrip()


def as_typed() -> str:
    """The bare name if the caller's PATH has it, else `absolute`."""
    return _NAME if any(os.path.isfile(path) for path in _on_path()) else absolute()


def load_whole() -> None:
    """For a process that runs for days: the package may be upgraded under it, and a module imported
    then would be of another version."""
    import pkgutil
    from importlib import import_module

    for name in ("contract", "mux", "legion", "commands"):
        package = import_module(f"{_NAME}.{name}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            try:
                import_module(module.name)
            except ModuleNotFoundError as error:
                # One that needs an extra which is not installed won't be wanted later either.
                if (error.name or _NAME).startswith(_NAME):
                    raise


def _on_path() -> list[str]:
    return [os.path.join(folder, _NAME) for folder in os.get_exec_path() if os.path.isabs(folder)]
