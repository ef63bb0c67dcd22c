"""What a harness is asked to start a unit with, and the launch that it answers with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

# Linux refuses a single argument of 128 KiB.
LONGEST_ARGUMENT = 128 * 1024 - 1


@dataclass(frozen=True, kw_only=True)
class Order:
    """What a unit is to be started with.

    `cwd` is its folder, or while its worktree is yet to be made, the main checkout. `folder` is
    where its `Launch.files` will be, `resume` the session to continue, and `env` the spawner's
    environment with the unit's own variables.
    """

    hub: str
    cwd: str
    folder: str
    handle: str
    prompt: str | None
    resume: str | None
    model: str | None
    effort: str | None
    instructions: str | None
    args: Sequence[str]
    env: Mapping[str, str]


@dataclass
class Launch:
    """A program and its arguments, the files that they name, and the session id if we know it.

    `links` are symbolic links among those files. A target that ends in `/` is a folder, made if need be.
    """

    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    session: str | None = None
