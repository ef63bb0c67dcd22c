"""The variables of a set-up or a check: those of whoever started the lander, since the hub stores none.

What would make the check act as that unit, or test another checkout than the bench, is taken out.
"""

from __future__ import annotations

import glob
import os
from collections.abc import Mapping, MutableMapping

from cyberlegion.legion.lifecycle import launch_files, ports
from cyberlegion.legion.wake import lander_start
from cyberlegion.mux import repository

BENCH_VARIABLE = "CYBERLEGION_BENCH"
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH")


def disown(env: MutableMapping[str, str]) -> None:
    panes = ("TMUX", "TMUX_PANE", "HERDR_PANE_ID")
    for name in (*launch_files.identity_variables(), *panes, *repository.REDIRECTING):
        env.pop(name, None)


def for_bench(inherited: Mapping[str, str], repo: str, onto: str, bench: str) -> dict[str, str]:
    env = dict(inherited)
    disown(env)

    def in_bench(path: str) -> str | None:
        """The same place in the bench, if the path is in a checkout of this repository."""
        checkout = repository.locate(path) if os.path.isabs(path) else None
        if not checkout or checkout.main != repo:
            return None
        return os.path.normpath(os.path.join(bench, os.path.relpath(os.path.realpath(path), checkout.root)))

    for name in _SEARCH_PATHS:
        if name in env:
            paths = env[name].split(os.pathsep)
            twins = [in_bench(path) for path in paths]
            # The starter's tools serve where the bench has none. The starter's code never does.
            kept = [path for path, twin in zip(paths, twins, strict=True) if name == "PATH" or not twin]
            env[name] = os.pathsep.join(dict.fromkeys([*filter(None, twins), *kept]))
    # Python would import an editable install from the checkout that it was made in.
    if sources := [twin for path in _editable_sources(inherited) if (twin := in_bench(path))]:
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [*dict.fromkeys(sources), env.get("PYTHONPATH")]))
    # A set-up must not install the bench into someone's own environment.
    for name in ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"):
        if in_bench(env.get(name, "")):
            del env[name]
    return env | {
        "PWD": bench,
        BENCH_VARIABLE: bench,
        launch_files.MAIN_VARIABLE: repo,
        launch_files.PORT_VARIABLE: str(ports.of_lander(lander_start.key(repo, onto))),
    }


def _editable_sources(env: Mapping[str, str]) -> list[str]:
    """The folders that the `.pth` files of the Python environments on PATH add to the import path."""
    prefixes = dict.fromkeys(os.path.dirname(path) for path in env.get("PATH", "").split(os.pathsep))
    return [
        line
        for prefix in filter(os.path.isabs, prefixes)
        for file in sorted(glob.glob(f"{glob.escape(prefix)}/lib/python*/site-packages/*.pth"))
        for line in repository.read_note(file).splitlines()
    ]
