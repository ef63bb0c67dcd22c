"""The plain value that describes a worktree. It can be stored before the worktree exists."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass


@dataclass
class Worktree:
    """`base` is the commit it starts at, and `new_branch` says that the branch is ours to make.

    `name` names the refs that its work is saved under. `source` is the checkout whose ignored files
    and submodules it gets copies of. `remote` has the branch that a new one tracks, if any.
    """

    main: str
    path: str
    branch: str
    base: str
    new_branch: bool
    name: str = ""
    source: str = ""
    remote: str = ""

    def __post_init__(self) -> None:
        self.name = self.name or os.path.basename(self.path)
        self.source = self.source or self.main

    def to_dict(self) -> dict[str, str | bool]:
        return asdict(self)

    @classmethod
    def from_dict(cls, values: Mapping[str, object]) -> Worktree:
        main, path, branch, base = (str(values[field]) for field in ("main", "path", "branch", "base"))
        name, source, remote = (str(values.get(field) or "") for field in ("name", "source", "remote"))
        return cls(main, path, branch, base, bool(values["new_branch"]), name, source, remote)
