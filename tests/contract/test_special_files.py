"""A pipe, device or folder in place of a file is refused at once. A message's body may come from a pipe."""

import os

import pytest

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.text import MIB, read_body
from cyberlegion.legion.agents import definition
from cyberlegion.legion.wiring.settings_file import SettingsFile
from cyberlegion.mux import templates
from cyberlegion.mux.worktrees import includes

MAKERS = {"fifo": os.mkfifo, "folder": os.mkdir, "device": lambda path: os.symlink(os.devnull, path)}
READERS = {
    "a.json": (lambda path: templates.find(str(path), "/", {}), "path-not-found"),
    "a.md": (definition.load, "invalid-definition"),
    "settings.json": (lambda path: SettingsFile(str(path)), "invalid-config"),
    ".worktreeinclude": (lambda path: includes.patterns(str(path.parent)), "path-not-found"),
}


@pytest.mark.parametrize("kind", MAKERS)
@pytest.mark.parametrize("name", READERS)
def test_only_a_regular_file_is_read(tmp_path, name, kind):
    read, code = READERS[name]
    MAKERS[kind](tmp_path / name)

    with pytest.raises(CodedError, match="regular file") as caught:
        read(tmp_path / name)
    assert caught.value.code == code


def test_template_validate_refuses_a_pipe(legion):
    os.mkfifo(legion.cwd / "pipe")

    done = legion.but(program="cyber-mux").run("template", "validate", "--file", "pipe")
    assert (done.returncode, "it is a pipe" in done.stdout) == (1, True)


def test_a_body_is_read_from_a_pipe():
    reading, writing = os.pipe()
    with open(reading, "rb"):
        with open(writing, "w") as pipe:
            pipe.write("piped")
        assert read_body(f"/dev/fd/{reading}", MIB) == "piped"
