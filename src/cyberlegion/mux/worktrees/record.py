"""The plain value that describes a worktree. It can be stored before the worktree exists."""

from __future__ import annotations

import os
from collections.abc import Mapping


class Worktree:
    """`base` is the commit it starts at, and `new_branch` says that the branch is ours to make.

    `name` names the refs that its work is saved under. `source` is the checkout whose ignored files
    it gets copies of.
    """

    __slots__ = ("main", "path", "branch", "base", "new_branch", "name", "source")

    def __init__(
        self,
        main: str,
        path: str,
        branch: str,
        base: str,
        new_branch: bool,
        name: str | None = None,
        source: str | None = None,
    ) -> None:
        self.main = main
        self.path = path
        self.branch = branch
        self.base = base
        self.new_branch = new_branch
        self.name = name or os.path.basename(path)
        self.source = source or main

    def to_dict(self) -> dict[str, str | bool]:
        return {field: getattr(self, field) for field in self.__slots__}

    @classmethod
    def from_dict(cls, values: Mapping[str, object]) -> Worktree:
        main, path, branch, base = (str(values[field]) for field in ("main", "path", "branch", "base"))
        name, source = (str(values.get(field) or "") for field in ("name", "source"))
        return cls(main, path, branch, base, bool(values["new_branch"]), name, source)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Worktree) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash(self.path)

    def __repr__(self) -> str:
        return f"Worktree({self.path!r}, {self.branch!r})"
