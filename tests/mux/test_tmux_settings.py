"""A tmux that the person has set up their own way, and versions that differ from the one at hand."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.backends import default_backend
from cyberlegion.mux.backends.tmux import geometry
from cyberlegion.mux.ending import end, family
from tests.mux.backend_suite import Recorder, code_of, ids, printing
from tests.mux.test_tmux import TmuxRig


@pytest.fixture
def rig(start_tmux):
    return TmuxRig(start_tmux())


@pytest.fixture
def demanding(start_tmux):
    return TmuxRig(start_tmux(demanding=True))


def sizes(rig, panes, name="pane_width"):
    return [int(rig.show(pane, name)) for pane in panes]


def split(rig, at="pane:right", **options):
    return rig.backend.open(at, beside=rig.first, cwd="/", argv=["cat"], **options).ref.id


def test_hooks_and_aliases_change_nothing_that_we_open_type_or_read(demanding, tmp_path):
    backend = demanding.backend
    hooks = demanding.server.run("show-options", "-gH")
    recorder = Recorder(demanding, tmp_path / "received")
    beside = backend.open("pane:right", beside=recorder.ref.id, cwd="/", argv=["cat"], ratio=0.7).ref
    printer = printing(demanding, tmp_path, "END")
    assert ids(backend) == [demanding.first, recorder.ref.id, beside.id, printer.id]
    assert backend.layout(beside).ratio == pytest.approx(0.7, abs=0.01)
    assert demanding.focused() == demanding.first

    backend.send_keys(recorder.ref, ["k"])
    backend.paste(recorder.ref, "p")
    assert recorder.received() == b"kp"
    assert backend.read(beside, None) == ("", False)
    assert backend.read(printer, None) == ("END", False)
    assert "".join(backend.screen(printer).rows) == "END"
    backend.close(beside)
    assert beside.id not in ids(backend)

    # Nothing of ours is left among the options, and hooks on events still run.
    after = demanding.server.run("show-options", "-gH")
    assert set(after.splitlines()) ^ set(hooks.splitlines()) == {"@linked yes"}


def test_a_closed_pane_is_gone_though_a_slow_hook_holds_its_window(rig):
    rig.server.run("set-hook", "-g", "window-linked", "run-shell 'sleep 60'")
    ref = rig.backend.open("tab", beside=rig.first, cwd="/", argv=["cat"]).ref
    rig.backend.close(ref)
    assert code_of(rig.backend.pane, ref) == "pane-not-found"
    assert code_of(rig.backend.send_text, ref, "") == "pane-not-found"
    assert code_of(rig.backend.paste, ref, "text") == "pane-not-found"
    assert rig.server.run("list-buffers") == ""


def test_a_workspace_outlives_destroy_unattached_and_so_does_the_one_that_focus_leaves(demanding):
    pane = demanding.backend.open("workspace", beside=None, cwd="/", label="kept")
    assert ids(demanding.backend) == [pane.ref.id, demanding.first]
    demanding.backend.focus(pane.ref)
    assert demanding.focused() == pane.ref.id
    assert ids(demanding.backend) == [pane.ref.id, demanding.first]
    assert demanding.server.run("show-options", "-gv", "destroy-unattached") == "on"
    assert demanding.server.run("show-options", "-sv", "exit-unattached") == "on"


def test_a_server_that_we_start_outlives_exit_unattached(tmp_path, monkeypatch):
    (tmp_path / ".tmux.conf").write_text("set -s exit-unattached on\nset -g destroy-unattached on\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    with tempfile.TemporaryDirectory(dir="/tmp") as sockets:
        monkeypatch.setenv("TMUX_TMPDIR", sockets)
        backend = default_backend()
        pane = backend.open("workspace", beside=None, cwd="/", label="kept", argv=["cat"])
        try:
            assert pane.ref.socket.startswith(os.path.realpath(sockets))
            assert backend.pane(pane.ref).label == "kept"
        finally:
            end(family(int(pane.ref.instance.split("-")[0])), grace=0.2)


def test_splits_share_the_width_until_there_is_too_little(rig):
    rig.server.run("resize-window", "-t", rig.first, "-x", "140")
    panes = [rig.first, *(split(rig) for _ in range(4))]
    assert sizes(rig, panes) == [28, 27, 27, 27, 27]
    panes.append(split(rig))
    before = rig.show(rig.first, "window_layout")
    with pytest.raises(CodedError, match="too small to split"):
        split(rig)
    assert rig.show(rig.first, "window_layout") == before


def test_splits_share_the_height_and_keep_a_zoom(rig):
    panes = [rig.first, split(rig, "pane:down")]
    rig.server.run("resize-pane", "-Z", "-t", rig.first)
    panes += [split(rig, "pane:down") for _ in range(3)]
    assert (rig.show(rig.first, "window_zoomed_flag"), rig.show(rig.first, "pane_active")) == ("1", "1")
    rig.server.run("resize-pane", "-Z", "-t", rig.first)
    assert min(sizes(rig, panes, "pane_height")) >= 8


def test_sharing_leaves_the_persons_panes_and_asked_for_ratios_alone(rig):
    theirs = rig.server.run("split-window", "-dhbP", "-F", "#{pane_id}", "-l", "30", "-t", rig.first)
    sized = split(rig, ratio=0.75)
    before = sizes(rig, [theirs, sized])
    panes = [rig.first, *(split(rig) for _ in range(3))]
    assert sizes(rig, [theirs, sized]) == before
    assert max(sizes(rig, panes)) - min(sizes(rig, panes)) <= 3


def test_splits_made_at_once_share_too(rig):
    with ThreadPoolExecutor(4) as pool:
        panes = list(pool.map(lambda _: split(rig), range(4)))
    assert sizes(rig, [rig.first, *panes]) == [40, 39, 39, 39, 39]


@pytest.mark.parametrize(
    ("printed", "tiled"),
    [
        (
            "e741,120x40,0,0{60x40,0,0,0,59x40,61,0,1,28x8,21,11,2}<28x8,21,11,2>",
            "f91d,120x40,0,0{60x40,0,0,0,59x40,61,0,1}",
        ),
        ("0000,120x40,0,0[120x40,0,0,0,28x8,-2,11,2]<28x8,-2,11,2>", "0000,120x40,0,0,0"),
        ("0000,120x40,0,0,0<28x8,21,11,2,9x9,1,1,3>", "0000,120x40,0,0,0"),
    ],
)
def test_a_floating_pane_is_no_part_of_a_layout(printed, tiled):
    assert repr(geometry.tree(printed)) == repr(geometry.tree(tiled))
    assert geometry.sharing(printed, "%2", "right", {"%0"}) == {}


def test_a_server_with_no_session_survives_and_opens_a_full_sized_workspace(start_tmux):
    rig = TmuxRig(start_tmux(demanding=False))
    rig.server.run("set-option", "-s", "exit-empty", "off")
    (last,) = rig.backend.panes()
    rig.backend.close(last.ref)
    assert code_of(rig.backend.send_keys, last.ref, ["enter"]) == "pane-not-found"
    pane = rig.backend.open("workspace", beside=None, cwd="/")
    assert sizes(rig, [pane.ref.id]) == [200]
