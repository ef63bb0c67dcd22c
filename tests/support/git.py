"""Real git repositories, untouched by the configuration of whoever runs the tests."""

import os
import subprocess
from pathlib import Path


def git(path: Path | str, *args: Path | str, check: bool = True) -> str:
    """What git prints when run in `path`, without the last line end."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_EDITOR": "true"}
    identity = ["-c", "user.name=Tester", "-c", "user.email=tester@example.invalid"]
    done = subprocess.run(
        ["git", "-C", path, *identity, *args],
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 or not check, f"git {args} failed: {done.stderr}"
    return done.stdout.rstrip("\n")


def make_repo(path: Path | str) -> Path:
    """A repository on `main` with one commit, of `README.md`. It has no identity configured."""
    root = Path(path).resolve()
    root.mkdir(parents=True, exist_ok=True)
    git(root, "init", "--quiet", "--initial-branch=main")
    (root / "README.md").write_text("A repository for tests.\n")
    git(root, "add", "README.md")
    git(root, "commit", "--quiet", "--message=Begin")
    return root
