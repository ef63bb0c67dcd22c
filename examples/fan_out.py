"""Fan out and collect, on the Python API: one unit for each Python file counts its functions.

Run it from any terminal, in a git repository. The same file is the lead and, given `work`, each worker.
"""

import ast
import sys
from pathlib import Path

from cyberlegion import Legion


def lead() -> None:
    with Legion() as legion:
        files = sorted(path.name for path in Path().glob("*.py"))
        worker = [sys.executable, str(Path(__file__).resolve()), "work"]
        units = [legion.spawn(name, harness="command", args=worker) for name in files]
        try:
            for name, reply in zip(files, legion.wait_all(units, timeout=60), strict=True):
                print(f"{name}: {reply.body}")
        finally:
            legion.close(*units)


def work() -> None:
    with Legion() as legion:
        brief = legion.wait(legion.whoami())
        tree = ast.parse(Path(brief.body).read_text())
        names = [node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
        legion.reply(brief, f"{len(names)} functions: {', '.join(names)}")


if __name__ == "__main__":
    work() if sys.argv[1:] == ["work"] else lead()
