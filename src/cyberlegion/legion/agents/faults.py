"""What is wrong with a definition: each fault has a line, a cause and a fix."""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError

MAX_REPORTED = 20


class Fault(Exception):
    """One fault. `line` counts from 1, and is None when the file as a whole is at fault."""

    def __init__(self, line: int | None, problem: str, fix: str) -> None:
        super().__init__(problem)
        self.line = line
        self.problem = problem
        self.fix = fix


class InvalidDefinition(CodedError):
    """A file that is no definition. `name` is the one it declares, where that much could be read."""

    def __init__(self, path: str, faults: list[Fault], name: str | None = None) -> None:
        faults = sorted(faults, key=lambda fault: fault.line or 0)
        first = faults[0]
        place = f"{path}, line {first.line}" if first.line else path
        more = f" (and {len(faults) - 1} more)" if len(faults) > 1 else ""
        rows = [
            {"line": each.line, "problem": each.problem, "fix": each.fix} for each in faults[:MAX_REPORTED]
        ]
        super().__init__(
            "invalid-definition",
            f"{place}: {first.problem}; {first.fix}{more}",
            ["cyberlegion agent list"],
            details={"path": path, "faults": rows},
        )
        self.name = name
