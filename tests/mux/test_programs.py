import os
import signal
import sys

import pytest

from cyberlegion.mux.processes import inspect
from cyberlegion.mux.programs import run, which


def test_large_input_and_both_outputs_do_not_deadlock():
    data = os.urandom(3_000_000)
    echo = "import os\nwhile data := os.read(0, 500): os.write(1, data); os.write(2, data)"
    finished = run([sys.executable, "-c", echo], data)
    assert (finished.status, finished.stdout, finished.stderr) == (0, data, data)


def test_status_and_environment():
    finished = run(["/bin/sh", "-c", 'echo "$V$HOME"; exit 3'], b"unread" * 99_999, {"V": "v"})
    assert (finished.status, finished.stdout.decode()) == (3, "v\n")


def test_a_missing_program_raises():
    with pytest.raises(FileNotFoundError):
        run(["no-such-program"])


def test_a_timeout_ends_the_program(tmp_path):
    with pytest.raises(TimeoutError):
        run(["sh", "-c", 'echo $$ > "$0"; exec sleep 600', str(tmp_path / "pid")], timeout=1)
    assert inspect(int((tmp_path / "pid").read_text())) is None


def test_something_left_in_the_background_is_not_waited_for():
    pid = int(run(["sh", "-c", "sleep 600 & echo $!"], timeout=600).stdout)
    assert not inspect(pid).zombie
    os.kill(pid, signal.SIGKILL)


def test_an_inherited_file_is_not_passed_on():
    with open(os.devnull) as file:
        os.set_inheritable(file.fileno(), True)
        assert run([sys.executable, "-c", f"import os; os.fstat({file.fileno()})"]).status == 1


def test_which_finds_only_programs(tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "text").touch()
    (tmp_path / "tool").touch(0o755)
    found = [which(name, str(tmp_path)) for name in ("folder", "text", "", "tool")]
    assert found == [None, None, None, str(tmp_path / "tool")]
