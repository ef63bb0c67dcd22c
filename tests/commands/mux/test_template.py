"""`cyber-mux template` and `open --template`, on a real multiplexer."""

import json
import random
from pathlib import Path

import pytest

from tests.support.waiting import until


@pytest.fixture
def mux(legion, tmux, repo):
    (repo / "app" / "ünï").mkdir(parents=True)
    return legion.but(program="cyber-mux", cwd=repo, **tmux.env_of(tmux.first_pane))


def put(mux, name, *, user=False, **content):
    folder = Path(mux.env["HOME"], ".config/cyber-mux") if user else mux.cwd / ".cyber-mux"
    path = folder / "templates" / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"name": name, **content}))
    return path


def split(direction, ratio, first, second):
    return {"type": "split", "direction": direction, "ratio": ratio, "first": first, "second": second}


def apply(mux, name, *flags):
    return [pane["id"] for pane in mux.json("open", "--template", name, "--at", "workspace", *flags)["panes"]]


def boxes(tmux, panes):
    shown = "#{pane_left} #{pane_top} #{pane_width} #{pane_height}"
    return [tuple(map(int, tmux.run("display-message", "-p", "-t", pane, shown).split())) for pane in panes]


def random_tree(chance, depth):
    if depth == 0 or (depth < 3 and chance.random() < 0.3):
        return {}
    halves = [random_tree(chance, depth - 1) for _ in range(2)]
    return split(chance.choice(["right", "down"]), chance.uniform(0.3, 0.7), *halves)


SHAPES = {
    "tiled": {"panes": [{}] * 7},
    "columns": {"panes": [{}] * 6, "arrange": "even-horizontal"},
    "sliver": {"root": split("down", 0.001, {}, split("right", 0.999, {}, {}))},
    **{f"seed{seed}": {"root": random_tree(random.Random(seed), 4)} for seed in range(4)},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_apply_save_apply_gives_the_same_geometry(mux, tmux, shape):
    put(mux, "one", **SHAPES[shape])
    first = apply(mux, "one")
    before = boxes(tmux, first)
    tmux.run("resize-pane", "-Z", "-t", first[-1])
    mux.json("template", "save", "two", "--from", first[0])
    assert boxes(tmux, apply(mux, "two")) == before


@pytest.mark.parametrize("shape", ["tiled", pytest.param("seed0", marks=pytest.mark.lengthy)])
def test_programs_see_the_same_sizes_after_a_round_trip_on_any_multiplexer(legion, server, repo, shape):
    name = "tmux" if "TMUX" in server.env_of(server.first_pane) else "herdr"
    mux = legion.but(program="cyber-mux", cwd=repo, CYBER_MUX=name, **server.env_of(server.first_pane))

    def sizes(panes):
        for pane in panes:
            mux.json("submit", pane, f"stty size > '{repo / pane}'")
        until(lambda: all((repo / pane).exists() and (repo / pane).read_text() for pane in panes), "sizes")
        return [int(cells) for pane in panes for cells in (repo / pane).read_text().split()]

    put(mux, "one", **SHAPES[shape])
    first = apply(mux, "one")
    mux.json("template", "save", "two", "--from", first[0])
    assert sizes(apply(mux, "two")) == pytest.approx(sizes(first), abs=1)


def test_a_ratio_is_the_share_of_first_to_the_cell(mux, tmux):
    # A status line on the top border would take a row.
    tmux.run("set-option", "-g", "pane-border-status", "off")
    put(mux, "one", root=split("right", 0.333, split("down", 0.8, {}, {}), {}))
    assert boxes(tmux, apply(mux, "one")) == [(0, 0, 66, 39), (0, 40, 66, 10), (67, 0, 133, 50)]


def test_commands_run_in_their_folder_and_leave_a_shell_but_are_never_saved(mux, tmux):
    worker = {"label": "job", "dir": "app/ünï", "env": {"A": "#{x} $y;", "B": "own"}}
    tabs = [
        {"label": "code", "panes": [{"label": "top"}, {**worker, "command": 'echo "$A $B" > out'}]},
        {"panes": [{}]},
        {"label": "logs #1", "root": {"dir": "app"}},
    ]
    put(mux, "dev", tabs=tabs)
    apply(mux, "dev", "--env", "B=flag")
    out = mux.cwd / "app/ünï/out"
    until(lambda: out.exists() and out.read_text() == "#{x} $y; flag\n", "the command to run")
    mux.json("submit", "job", "echo $((6 * 7))")
    mux.json("wait", "job", "--regex", "42$")

    saved = mux.but(cwd=mux.cwd / "app").json("template", "save", "copy", "--from", "job")
    assert (saved["tabs"], "2 more" in saved["warnings"][0]) == (1, True)
    assert saved["help"] == ["cyber-mux template save copy --from job --workspace --force --format json"]
    assert "help" not in mux.json(*saved["help"][0].split()[1:])
    pane = {"type": "pane"}
    code = split("right", 0.503, {**pane, "label": "top"}, {**pane, "label": "job", "dir": "app/ünï"})
    assert mux.but(LC_ALL="C").json("template", "show", "copy")["tabs"] == [
        {"label": "code", "root": code},
        {"root": pane},
        {"label": "logs #1", "root": {**pane, "dir": "app"}},
    ]


@pytest.mark.parametrize(("pane", "at"), [({"comand": "x"}, "comand"), ({"dir": "absent"}, "dir")])
def test_a_fault_is_named_with_its_path_before_anything_opens(mux, tmux, pane, at):
    put(mux, "dev", root=split("right", 0.5, {}, pane))
    error = mux.error("open", "--template", "dev")
    assert (error["code"], error["details"]["faults"][0]["at"]) == ("invalid-template", f"root.second.{at}")
    # Ids are handed out in order, so not even a pane that was closed again came before this one.
    assert mux.json("open")["pane"] == "%1"


def test_a_failure_midway_closes_what_was_opened(mux, tmux):
    put(mux, "dev", root=split("down", 0.99, {}, split("down", 0.5, {}, {})))
    error = mux.error("open", "--template", "dev")
    assert (error["code"], error["details"]["at"]) == ("mux-failed", "root.second.second")
    assert tmux.run("list-panes", "-a", "-F", "#{pane_id}") == tmux.first_pane


def test_list_shows_sources_shadows_and_broken_files(mux):
    put(mux, "dev", panes=[{}])
    put(mux, "dev", user=True, panes=[{}, {}])
    put(mux, "bad", user=True, panes=[{}])
    put(mux, "bad").write_text("{")
    listed = mux.json("template", "list")
    assert [(row["name"], row["source"], row["shadowed"]) for row in listed["templates"]] == [
        ("bad", "user", True),
        ("dev", "repo", False),
        ("dev", "user", True),
    ]
    assert [row["name"] for row in listed["broken"]] == ["bad"]
    assert mux.json("template", "validate", "dev")["panes"] == 1
    assert mux.error("template", "show", "bad")["code"] == "invalid-template"
    assert mux.error("template", "show", "deb")["candidates"] == [{"name": "dev"}]


def test_a_name_is_never_a_path_and_a_huge_file_is_refused(mux):
    path = put(mux, "dev", panes=[{}])
    assert mux.error("template", "show", "../templates/dev")["code"] == "template-not-found"
    assert mux.error("template", "save", "../x")["code"] == "usage-error"
    path.write_text(path.read_text() + " " * 2**20)
    assert mux.error("template", "validate", "--file", path)["code"] == "too-large"


def test_save_overwrites_only_with_force_and_names_what_it_left_out(mux):
    path = put(mux, "dev", panes=[{"command": "precious"}])
    assert mux.error("template", "save", "dev")["code"] == "template-exists"
    assert "precious" in path.read_text()
    assert "shadows it" in mux.json("template", "save", "dev", "--to", "user")["warnings"][-1]

    for _ in range(2):
        mux.json("open", "--at", "pane:down", "--label", "twin")
    warnings = " ".join(mux.json("template", "save", "dev", "--force")["warnings"])
    assert ("got no dir" in warnings, "repeats the label 'twin'" in warnings) == (True, True)
    assert mux.json("template", "validate", "dev")["panes"] == 3
    assert list(path.parent.iterdir()) == [path]


def test_edit_changes_what_was_asked_and_keeps_the_rest(mux):
    def windows(panes):
        return (json.dumps({"Name": "dev", "panes": panes}, indent="\t") + "\n").replace("\n", "\r\n")

    path = put(mux, "dev")
    path.write_bytes(
        windows([{"label": "a.b", "Command": "x", "dir": "app"}, {"label": "c"}]).encode("utf-16")
    )
    assert [row["pane"] for row in mux.json("template", "edit", "dev")["panes"]] == ["1", "c"]

    changes = ["a.b.label=new", "a.b.command=make a.dir=b", "1.dir=", "c.env.Port=80"]
    assert mux.json("template", "edit", "dev", *(f"--set={each}" for each in changes))["changed"]
    edited = [{"label": "new", "Command": "make a.dir=b"}, {"label": "c", "env": {"Port": "80"}}]
    assert path.read_bytes() == windows(edited).encode("utf-16")

    for change, code in {
        "2.label=new": "invalid-template",
        "9.dir=x": "usage-error",
        "2": "usage-error",
    }.items():
        assert mux.error("template", "edit", "dev", "--set", "1.dir=app", "--set", change)["code"] == code
        assert path.read_bytes() == windows(edited).encode("utf-16")


def test_edit_mends_a_fault_by_its_json_path(mux):
    put(mux, "dev", root=split("right", 70, {}, {}))
    mux.json("template", "edit", "dev", "--set", "root.ratio=0.7")
    assert mux.json("template", "show", "dev")["root"]["ratio"] == 0.7
