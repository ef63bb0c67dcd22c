"""A release's own code, taken from git and installed as pip would lay it out."""

import os
import shutil
import subprocess
import sysconfig
import tomllib
import venv
from pathlib import Path

import psutil

from tests.support.folders import copy_live

ROOT = Path(__file__).parents[2]


def has_commit(commit):
    found = subprocess.run(["git", "-C", ROOT, "cat-file", "-e", f"{commit}^{{commit}}"], capture_output=True)
    return found.returncode == 0


def extract(commit, folder):
    """That commit's tree, in `folder`."""
    archive = subprocess.run(["git", "-C", ROOT, "archive", commit], capture_output=True, check=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


class Installation:
    """A virtual environment with the package of `tree`. It borrows the dependencies of the tests' own."""

    def __init__(self, folder, tree):
        venv.create(folder, symlinks=True)
        self.bin = folder / "bin"
        self.python = self.bin / "python"
        packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
        # Python reads no .pth file in a folder that is added so, which keeps the editable install out.
        (packages / "dependencies.pth").write_text(f"{Path(psutil.__file__).parents[1]}\n")
        self.package = packages / "cyberlegion"
        self._install(tree)

    def upgrade(self):
        """Replace the files with the working tree's, under whatever is running from them."""
        shutil.rmtree(self.package)
        self._install(ROOT)

    def cli(self, caller):
        """The same caller, who runs this installation's program and has it first on PATH."""
        path = f"{self.bin}{os.pathsep}{caller.env['PATH']}"
        return caller.but(program=str(self.bin / Path(caller.program).name), PATH=path)

    def _install(self, tree):
        copy_live(tree / "src" / "cyberlegion", self.package)
        shutil.copytree(tree / "plugin", self.package / "plugin")
        for name, entry in tomllib.loads((tree / "pyproject.toml").read_text())["project"]["scripts"].items():
            module, function = entry.split(":")
            (self.bin / name).write_text(f"#!{self.python}\nfrom {module} import {function}\n{function}()\n")
            (self.bin / name).chmod(0o755)
