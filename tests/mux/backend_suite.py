"""What every backend must do. A backend's tests inherit `BackendSuite` and give it `start_rig`."""

import json
import os
import sys
from abc import ABC, abstractmethod

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.backends import backend_of
from cyberlegion.mux.backends.base import Backend
from cyberlegion.mux.keys import NAMES, parse
from cyberlegion.mux.panes import PLACEMENTS, PaneRef, Split
from tests.support.waiting import until

RECORDER = """
import os, sys, tty
tty.setraw(0)
os.write(1, sys.argv[2].encode() + b"recording")
with open(sys.argv[1], "wb", buffering=0) as file:
    while data := os.read(0, 65536):
        file.write(data)
"""
REPORTER = """
import json, os, sys
with open(sys.argv[1] + ".part", "w") as file:
    json.dump({"argv": sys.argv[2:], "env": dict(os.environ), "cwd": os.getcwd()}, file)
os.rename(sys.argv[1] + ".part", sys.argv[1])
sys.stdin.read()
"""
AWKWARD = [
    "a b",
    "tab\there",
    "end;",
    "#{pane_id}",
    "#(touch ran)",
    "a#[b##[#S",
    "-n",
    "v1.2:x",
    "日本 $HOME ~'\"\\",
]


class Rig(ABC):
    """A private server with one pane, and the things a person could do to it."""

    backend: Backend
    first: str
    tells_cursor = True

    @abstractmethod
    def focused(self) -> str:
        """The id of the pane that the person looks at."""

    @abstractmethod
    def restart(self) -> None: ...

    @abstractmethod
    def stop(self) -> None: ...


class Recorder:
    """A pane that writes down every byte it gets."""

    def __init__(self, rig, file, *, at="tab", beside=None, bracketed=False):
        self.backend, self.file = rig.backend, file
        argv = [sys.executable, "-c", RECORDER, str(file), "\x1b[?2004h" if bracketed else ""]
        self.ref = rig.backend.open(at, beside=beside or rig.first, cwd=str(file.parent), argv=argv).ref
        until(lambda: file.exists() and "recording" in self.backend.read(self.ref, 1)[0], "the recorder")

    def received(self):
        """All that came before a mark sent now, so that nothing can still be on its way."""
        self.backend.send_text(self.ref, "<mark>")
        until(lambda: self.file.read_bytes().endswith(b"<mark>"), "the mark to arrive")
        return self.file.read_bytes().removesuffix(b"<mark>")


def code_of(action, *args, **options):
    with pytest.raises(CodedError) as caught:
        action(*args, **options)
    return caught.value.code


def report_of(rig, folder, at, *args, **options):
    """Open a pane, and give it with the arguments, variables and folder that its program saw."""
    file = folder / f"{os.urandom(4).hex()}.json"
    options.setdefault("cwd", str(folder))
    options.setdefault("beside", rig.first)
    pane = rig.backend.open(at, argv=[sys.executable, "-c", REPORTER, str(file), *args], **options)
    until(file.exists, "the program's report")
    return pane, json.loads(file.read_text())


def printing(rig, folder, text):
    """A pane that has printed `text`, which ends in END."""
    argv = [sys.executable, "-c", "import sys; print(sys.argv[1]); input()", text]
    ref = rig.backend.open("tab", beside=rig.first, cwd=str(folder), argv=argv).ref
    until(lambda: "END" in rig.backend.read(ref, None)[0], "the output")
    return ref


def ids(backend):
    return [pane.ref.id for pane in backend.panes()]


def operations(backend):
    return [
        backend.pane,
        backend.screen,
        backend.layout,
        backend.focus,
        backend.close,
        lambda ref: backend.read(ref, 5),
        lambda ref: backend.send_text(ref, "text"),
        lambda ref: backend.send_text(ref, ""),
        lambda ref: backend.paste(ref, "text"),
        lambda ref: backend.send_keys(ref, ["enter"]),
        lambda ref: backend.notify(ref, "text"),
    ]


class BackendSuite:
    @pytest.fixture
    def rig(self, start_rig):
        return start_rig()

    @pytest.fixture
    def recorder(self, rig, tmp_path):
        return Recorder(rig, tmp_path / "received")

    def test_an_opened_pane_is_listed_and_reachable_by_its_ref(self, rig, tmp_path):
        opened = rig.backend.open("tab", beside=rig.first, cwd=str(tmp_path), label="cat", argv=["cat"])
        stored = PaneRef(*opened.ref.as_list())
        until(lambda: backend_of(stored).pane(stored).command == "cat", "cat to start")
        listed = {pane.ref: pane for pane in rig.backend.panes()}[stored]
        assert (listed.label, listed.cwd, listed.dead) == ("cat", str(tmp_path), False)
        for field in ("key", "label", "cwd", "command", "tab", "workspace", "pid"):
            assert getattr(listed, field) == getattr(opened, field)
        assert rig.backend.version()[0].isdigit()

    @pytest.mark.parametrize("at", PLACEMENTS)
    def test_it_opens_beside_the_caller_while_the_person_looks_elsewhere(self, rig, tmp_path, at):
        (caller,) = rig.backend.panes()
        assert rig.focused() == caller.ref.id
        elsewhere = rig.backend.open("workspace", beside=None, cwd=str(tmp_path))
        rig.backend.focus(elsewhere.ref)
        assert rig.focused() == elsewhere.ref.id

        pane = rig.backend.open(at, beside=caller.ref.id, cwd=str(tmp_path))
        assert rig.focused() == elsewhere.ref.id
        assert pane.workspace != elsewhere.workspace
        assert (pane.workspace == caller.workspace) == (at != "workspace")
        assert (pane.tab == caller.tab) == at.startswith("pane:")

    def test_focus_moves_only_when_asked(self, rig, tmp_path):
        assert rig.focused() == rig.first
        panes = [rig.backend.open(at, beside=rig.first, cwd=str(tmp_path)) for at in PLACEMENTS]
        assert rig.focused() == rig.first
        for pane in panes:
            rig.backend.focus(pane.ref)
            assert rig.focused() == pane.ref.id

    @pytest.mark.parametrize("at", ["tab", "pane:right", "workspace"])
    def test_folder_label_arguments_and_variables_are_literal(self, rig, tmp_path, at):
        for text in [*AWKWARD, "two\nlines"]:
            folder = tmp_path / text
            folder.mkdir()
            pane, seen = report_of(
                rig, tmp_path, at, text, "", ";", cwd=str(folder), label=text, env={"V": text}
            )
            assert (seen["cwd"], seen["argv"], seen["env"]["V"]) == (str(folder), [text, "", ";"], text)
            listed = rig.backend.pane(pane.ref)
            assert (listed.label, listed.cwd) == (text, str(folder))
            rig.backend.close(pane.ref)
        assert not list(tmp_path.rglob("ran"))

    def test_long_arguments_and_variables_arrive(self, rig, tmp_path):
        long = "é'#;" * 10_000
        _, seen = report_of(rig, tmp_path, "tab", long, env={"V": long})
        assert seen["argv"] == [long]
        assert seen["env"]["V"] == long

    @pytest.mark.parametrize("name", ["my program; $x", "a=b"])
    def test_a_lone_argument_is_a_program_and_not_shell_code(self, rig, tmp_path, name):
        (tmp_path / name).write_text("#!/bin/sh\n: > started\n")
        (tmp_path / name).chmod(0o755)
        rig.backend.open("tab", beside=rig.first, cwd=str(tmp_path), argv=[f"./{name}"])
        assert until((tmp_path / "started").exists, "the program to run")

    def test_path_and_shell_can_be_set(self, rig, tmp_path):
        env = {"PATH": "/only/here:/usr/bin:/bin", "SHELL": "/some/shell"}
        assert report_of(rig, tmp_path, "tab", env=env)[1]["env"].items() >= env.items()

        ref = rig.backend.open("tab", beside=rig.first, cwd=str(tmp_path), env=env).ref
        rig.backend.send_text(ref, 'echo "<$PATH>"\n')
        assert until(lambda: f"<{env['PATH']}>" in rig.backend.read(ref, None)[0], "the shell's PATH")

    def test_a_variable_reaches_no_later_pane(self, rig, tmp_path):
        first, seen = report_of(rig, tmp_path, "workspace", env={"WHO": "first"})
        assert seen["env"]["WHO"] == "first"
        for at in ("tab", "pane:down"):
            assert "WHO" not in report_of(rig, tmp_path, at, beside=first.ref.id)[1]["env"]

    @pytest.mark.parametrize("at", PLACEMENTS)
    def test_the_program_is_the_root_process_and_cannot_change_its_label(self, rig, tmp_path, at):
        argv = ["sh", "-c", r'printf "\033]2;other\007<%s>" $$; read line']
        pane = rig.backend.open(at, beside=rig.first, cwd=str(tmp_path), label="mine", argv=argv)
        until(lambda: rig.backend.read(pane.ref, None)[0].endswith(">"), "the program's pid")
        assert rig.backend.read(pane.ref, None) == (f"<{pane.pid}>", False)
        assert rig.backend.pane(pane.ref).label == "mine"

    def test_a_layout_has_each_split_with_its_ratio(self, rig, tmp_path):
        (first,) = rig.backend.panes()
        assert rig.backend.layout(first.ref) == rig.first
        right = rig.backend.open("pane:right", beside=rig.first, cwd=str(tmp_path), ratio=0.7).ref
        down = rig.backend.open("pane:down", beside=right.id, cwd=str(tmp_path), ratio=0.25).ref
        outer = rig.backend.layout(down)
        inner = outer.second
        assert isinstance(inner, Split)
        assert (outer.direction, outer.first) == ("right", rig.first)
        assert (inner.direction, inner.first, inner.second) == ("down", right.id, down.id)
        assert [outer.ratio, inner.ratio] == pytest.approx([0.7, 0.25], abs=0.02)

    @pytest.mark.parametrize("at", ["tab", "workspace"])
    def test_a_tab_is_named_by_its_title_or_else_its_label(self, rig, tmp_path, at):
        names = [{}, {"label": "pane"}, {"label": "pane", "title": "tab"}]
        refs = [rig.backend.open(at, beside=rig.first, cwd=str(tmp_path), **each).ref for each in names]
        seen = [(pane.label, pane.tab_label) for pane in map(rig.backend.pane, refs)]
        assert seen == [(None, None), ("pane", "pane"), ("pane", "tab")]

    def test_two_workspaces_can_share_a_label(self, rig, tmp_path):
        panes = [rig.backend.open("workspace", beside=None, cwd=str(tmp_path), label="twin") for _ in "12"]
        assert panes[0].workspace != panes[1].workspace
        assert [rig.backend.pane(pane.ref).label for pane in panes] == ["twin", "twin"]

    @pytest.mark.parametrize("at", ["tab", "pane:down", "workspace"])
    def test_a_program_that_ends_at_once_still_opened(self, rig, tmp_path, at):
        pane = rig.backend.open(at, beside=rig.first, cwd=str(tmp_path), label="quick", argv=["true"])
        assert pane.label == "quick"

        def live():
            return [(each.ref.id, each.label) for each in rig.backend.panes() if not each.dead]

        until(lambda: len(live()) == 1, "the pane to go")
        assert live() == [(rig.first, None)]

    @pytest.mark.parametrize(
        ("wrong", "code"),
        [
            ({"cwd": "/no/such/folder"}, "path-not-found"),
            ({"cwd": ""}, "path-not-found"),
            ({"argv": ["no-such-program"]}, "harness-not-found"),
            ({"argv": ["echo", "x" * 200_000]}, "too-large"),
            ({"env": {"A=B": "c"}}, "usage-error"),
            ({"label": "a\0b"}, "usage-error"),
            ({"at": "sideways"}, "usage-error"),
            ({"beside": "%99"}, "pane-not-found"),
            ({"beside": "%99", "at": "pane:right"}, "pane-not-found"),
            ({"beside": ""}, "pane-not-found"),
            ({"beside": None}, "no-mux"),
        ],
    )
    def test_a_refused_open_opens_nothing(self, rig, tmp_path, wrong, code):
        options = {"at": "tab", "beside": rig.first, "cwd": str(tmp_path), **wrong}
        assert code_of(rig.backend.open, **options) == code
        assert ids(rig.backend) == [rig.first]

    def test_text_arrives_byte_for_byte(self, rig, recorder):
        texts = [*AWKWARD, ";", "hi\\;", "-R", "Enter", "", "🙂", "a\nb\r\n\x1b[A\x03", "long é " * 30_000]
        for text in texts:
            rig.backend.send_text(recorder.ref, text)
        assert recorder.received() == "".join(texts).encode()

    def test_any_text_arrives_byte_for_byte(self, rig, recorder):
        pieces = st.text() | st.text(st.characters(max_codepoint=127)) | st.sampled_from(AWKWARD)
        sent = bytearray()

        @settings(max_examples=60, suppress_health_check=[HealthCheck.too_slow])
        @given(st.lists(pieces, max_size=4).map("".join))
        def check(text):
            rig.backend.send_text(recorder.ref, text)
            sent.extend(text.encode())
            until(lambda: recorder.file.stat().st_size >= len(sent), "the text to arrive")
            assert recorder.file.read_bytes() == sent

        check()
        assert recorder.received() == sent

    def test_a_paste_is_bracketed_only_on_request_and_cannot_end_itself(self, rig, recorder, tmp_path):
        asking = Recorder(rig, tmp_path / "asking", bracketed=True)
        for pane in (recorder, asking):
            rig.backend.paste(pane.ref, "a\r\nb\x1b[20\x1b[201~1~c")
        assert recorder.received() == b"a\rbc"
        assert asking.received() == b"\x1b[200~a\rbc\x1b[201~"

    def test_keys_arrive_as_a_terminal_sends_them(self, rig, recorder):
        sent = {
            "Enter": b"\r",
            "ESC": b"\x1b",
            "tab": b"\t",
            "shift+tab": b"\x1b[Z",
            "backspace": b"\x7f",
            "space": b" ",
            "up": b"\x1b[A",
            "pageup": b"\x1b[5~",
            "delete": b"\x1b[3~",
            "insert": b"\x1b[2~",
            "F5": b"\x1b[15~",
            "ctrl+c": b"\x03",
            "C-A": b"\x01",
            "alt+x": b"\x1bx",
            "ctrl+up": b"\x1b[1;5A",
            **{char: char.encode() for char in "A;-^#\\é"},
        }
        rig.backend.send_keys(recorder.ref, list(sent))
        assert recorder.received() == b"".join(sent.values())

    def test_no_accepted_key_is_typed_as_its_name(self, rig, recorder):
        for name in [*NAMES, *"z@[\\]^_"]:
            for held in ("", "ctrl+", "alt+", "ctrl+alt+"):
                try:
                    parse([held + name])
                except CodedError:
                    continue
                rig.backend.send_keys(recorder.ref, [held + name, "|"])
        for sent in recorder.received().split(b"|")[:-1]:
            assert len(sent) == 1 or sent.startswith(b"\x1b")

    def test_one_unknown_key_stops_them_all(self, rig, recorder):
        assert code_of(rig.backend.send_keys, recorder.ref, ["a", "Entr"]) == "usage-error"
        assert recorder.received() == b""

    def test_read_gives_the_last_lines_and_says_if_there_are_more(self, rig, tmp_path):
        lines = [*(f"line {number}" for number in range(500)), "", "wide " * 100 + "END"]
        ref = printing(rig, tmp_path, "\n".join(lines))
        assert rig.backend.read(ref, 3) == ("\n".join(lines[-3:]), True)
        assert rig.backend.read(ref, len(lines)) == ("\n".join(lines), False)
        assert rig.backend.read(ref, None) == ("\n".join(lines), False)

    def test_read_never_cuts_a_wrapped_line(self, rig, tmp_path):
        line = "x" * 60_000 + "END"
        assert rig.backend.read(printing(rig, tmp_path, f"first\n{line}"), 1) == (line, True)

    def test_screen_keeps_styles_cursor_and_title(self, rig, tmp_path):
        screen = rig.backend.screen(
            printing(rig, tmp_path, "\x1b]2;a title\x07\x1b[?25l\x1b[2mdim\x1b[0m\nEND")
        )
        assert screen.rows[0].startswith("\x1b[2mdim")
        assert screen.rows[1].endswith("END")
        assert (screen.title, screen.agent_status) == ("a title", None)
        cursor = ((0, 2), False) if rig.tells_cursor else (None, None)
        assert (screen.cursor, screen.cursor_visible) == cursor

    def test_close_ends_that_pane_alone(self, rig, recorder):
        rig.backend.close(recorder.ref)
        assert ids(rig.backend) == [rig.first]
        assert {code_of(operation, recorder.ref) for operation in operations(rig.backend)} == {
            "pane-not-found"
        }

    def test_closing_the_last_pane_succeeds(self, rig):
        (last,) = rig.backend.panes()
        rig.backend.close(last.ref)
        assert code_of(rig.backend.pane, last.ref) in ("no-mux", "pane-not-found")

    @pytest.mark.parametrize("id", ["", "%99", "work", "worker-long", "%", "%1}"])
    def test_an_id_that_names_no_pane_touches_none(self, rig, tmp_path, id):
        worker = rig.backend.open("tab", beside=rig.first, cwd=str(tmp_path), label="worker-long").ref
        ref = PaneRef(worker.mux, worker.socket, worker.instance, id)
        assert {code_of(operation, ref) for operation in operations(rig.backend)} == {"pane-not-found"}
        assert ids(rig.backend) == [rig.first, worker.id]

    def test_the_same_id_on_another_server_is_a_stranger(self, rig, recorder, start_rig, tmp_path):
        other = start_rig()
        stranger = Recorder(other, tmp_path / "stranger")
        assert stranger.ref.id == recorder.ref.id
        assert other.backend.pane(stranger.ref).key != rig.backend.pane(recorder.ref).key
        assert {code_of(operation, recorder.ref) for operation in operations(other.backend)} == {
            "pane-not-found"
        }
        backend_of(recorder.ref).send_text(recorder.ref, "mine")
        assert (recorder.received(), stranger.received()) == (b"mine", b"")

    def test_the_same_id_after_a_restart_is_a_stranger(self, rig, recorder, tmp_path):
        rig.restart()
        stranger = Recorder(rig, tmp_path / "stranger")
        assert stranger.ref.id == recorder.ref.id
        backend = backend_of(recorder.ref)
        assert {code_of(operation, recorder.ref) for operation in operations(backend)} == {"pane-not-found"}
        assert stranger.received() == b""

    def test_a_server_that_is_down_is_no_empty_list(self, rig, recorder, tmp_path):
        rig.stop()
        assert code_of(rig.backend.panes) == code_of(rig.backend.version) == "no-mux"
        assert {code_of(operation, recorder.ref) for operation in operations(rig.backend)} == {"no-mux"}
        assert code_of(rig.backend.open, "tab", beside=rig.first, cwd=str(tmp_path)) == "no-mux"
