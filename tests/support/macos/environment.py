"""Makes a virtual environment that has this one's packages and commands, and starts with the switch on.

python -m tests.support.macos.environment FOLDER
"""

import site
import sys
import sysconfig
import venv
from pathlib import Path

_ROOT = Path(__file__).parents[3]


def make(folder):
    """Gives its `bin`."""
    venv.create(folder, clear=True, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    # This environment may itself be one of these.
    ours = [path for path in sys.path if path.endswith("site-packages")] or site.getsitepackages()
    lines = [f"import site; site.addsitedir({path!r})" for path in ours]
    lines.append(
        f"import sys; sys.path.append({str(_ROOT)!r}); "
        "import tests.support.macos.switch as switch; sys.path.pop(); switch.turn_on()"
    )
    (packages / "macos.pth").write_text("\n".join(lines) + "\n")
    for name, entry in (("cyberlegion", "legion"), ("cyber-mux", "mux")):
        script = folder / "bin" / name
        script.write_text(
            f"#!{folder}/bin/python\nimport sys\n"
            f"from cyberlegion.frontends.entry import {entry}\nsys.exit({entry}())\n"
        )
        script.chmod(0o755)
    return folder / "bin"


if __name__ == "__main__":
    make(Path(sys.argv[1]).absolute())
