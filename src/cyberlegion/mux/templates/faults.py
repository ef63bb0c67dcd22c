"""What is wrong with a template: each fault has a JSON path, a cause and a fix."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from cyberlegion.contract.errors import CodedError, command_line

TOP = "$"


class Fault(NamedTuple):
    at: str
    problem: str
    fix: str


def invalid(path: str, faults: Sequence[Fault]) -> CodedError:
    first = faults[0]
    place = path if first.at == TOP else f"{path}, at {first.at}"
    more = f" (and {len(faults) - 1} more)" if len(faults) > 1 else ""
    return CodedError(
        "invalid-template",
        f"{place}: {first.problem}; {first.fix}{more}",
        [command_line("cyber-mux template validate --file", path)],
        details={"path": path, "faults": [fault._asdict() for fault in faults]},
    )


def inside(at: str, key: str) -> str:
    """The JSON path of a key of the object at `at`."""
    key = key if len(key) <= 80 else f"{key[:77]}..."
    return key if at == TOP else f"{at}.{key}"
