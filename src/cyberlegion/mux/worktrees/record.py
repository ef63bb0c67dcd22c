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
    `source_branch` is the branch that `source` was on, and `base_name` is `base` as it was given.
    `token` tells it from a later worktree at the same path. A record without one goes by the path alone.
    """

    main: str
    path: str
    branch: str
    base: str
    new_branch: bool
    name: str = ""
    source: str = ""
    remote: str = ""
    source_branch: str = ""
    base_name: str = ""
    token: str = ""

    def __post_init__(self) -> None:
        self.name = self.name or os.path.basename(self.path)
        self.source = self.source or self.main

    def to_dict(self) -> dict[str, str | bool]:
        return asdict(self)

    @classmethod
    def from_dict(cls, values: Mapping[str, object]) -> Worktree:
        main, path, branch, base = (str(values[field]) for field in ("main", "path", "branch", "base"))
        optional = ("name", "source", "remote", "source_branch", "base_name", "token")
        rest = (str(values.get(field) or "") for field in optional)
        return cls(main, path, branch, base, bool(values["new_branch"]), *rest)
