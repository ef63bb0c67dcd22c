"""Which file a name means."""

import json
import os

import pytest

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.agents import catalog


def write(folder, stem, matter=""):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{stem}.md"
    path.write_text(f"---\n{matter}\n---\nBody.\n", encoding="utf-8")
    return path


def failure(*arguments):
    with pytest.raises(CodedError) as caught:
        catalog.find(*arguments)
    return caught.value


@pytest.fixture
def repo(tmp_path):
    (tmp_path / "repo/.git").mkdir(parents=True)
    return tmp_path / "repo"


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def agents(repo):
    return repo / ".agents/agents"


def test_each_folder_shadows_those_after_it(tmp_path, repo, home):
    cwd = repo / "a/b"
    bases = [cwd, repo / "a", repo, home]
    paths = [write(base / kind / "agents", "x") for base in bases for kind in (".agents", ".claude")]
    write(tmp_path / ".agents/agents", "x")
    for path in paths:
        assert catalog.find("x", cwd, home).path == str(path)
        assert [each.path for each in catalog.scan(cwd, home)[0]] == [str(path)]
        path.unlink()
    assert failure("x", cwd, home).code == "agent-not-found"


def test_outside_a_repository_parents_are_not_searched(tmp_path, home):
    write(tmp_path / ".agents/agents", "above")
    write(tmp_path / "work/.claude/agents", "here")
    write(home / ".agents/agents", "mine")
    assert [each.name for each in catalog.scan(tmp_path / "work", home)[0]] == ["here", "mine"]


def test_a_linked_worktree_is_its_own_root(repo, home, agents):
    write(agents, "outer")
    write(repo / "tree/.agents/agents", "inner")
    (repo / "tree/.git").write_text("gitdir: elsewhere\n")
    assert [each.name for each in catalog.scan(repo / "tree/src", home)[0]] == ["inner"]


def test_a_folder_reached_twice_is_read_once(repo, agents):
    write(agents, "bad", "warm: maybe")
    (repo / ".claude").symlink_to(".agents")
    assert len(catalog.scan(repo, repo)[1]) == 1


def test_name_or_stem(repo, home, agents):
    first = write(agents, "a", "name: b")
    second = write(agents, "b", "name: c")
    found = [catalog.find(name, repo, home).path for name in "abc"]
    assert found == [str(first), str(first), str(second)]


def test_an_accent_matches_in_either_form(repo, home, agents):
    write(agents, "cafe\u0301", "model: m")
    assert catalog.find("caf\u00e9", repo, home).model == "m"


def test_a_name_shared_in_one_folder_is_not_guessed(repo, home, agents):
    paths = [write(agents, stem, "name: twin") for stem in "ab"]
    error = failure("twin", repo, home)
    assert error.code == "invalid-definition"
    assert all(str(path) in error.message for path in paths)
    assert catalog.find("b", repo, home).path == str(paths[1])
    own = write(agents, "twin")
    assert catalog.find("twin", repo, home).path == str(own)


@pytest.mark.parametrize("name", ["stem", "declared"])
def test_a_broken_file_does_not_fall_through(repo, home, agents, name):
    broken = write(agents, "stem", "name: declared\nwarm: maybe")
    write(home / ".agents/agents", name)
    error = failure(name, repo, home)
    assert (error.code, error.details["path"]) == ("invalid-definition", str(broken))
    assert catalog.scan(repo, home)[0] == []


def test_bad_files_hide_nothing(repo, home, agents):
    write(agents, "good")
    write(agents, "._good", "warm: maybe")
    os.mkfifo(agents / "fifo.md")
    (agents / "dangling.md").symlink_to("nowhere")
    (agents / "loop.md").symlink_to("loop.md")
    (agents / "folder.md").mkdir()
    (agents / "binary.md").write_bytes(b"\0\xff")
    (agents / "huge.md").write_bytes(b"x" * 2**21)
    good, broken = catalog.scan(repo, home)
    assert [each.name for each in good] == ["good"]
    codes = dict.fromkeys(["fifo", "dangling", "loop", "folder", "binary"], "invalid-definition")
    codes["huge"] = "too-large"
    assert {each.name: each.error.code for each in broken} == codes
    assert {name: failure(name, repo, home).code for name in codes} == codes


def test_a_folder_that_cannot_be_listed_is_reported(repo, home, agents):
    agents.parent.mkdir()
    agents.symlink_to("agents")
    write(home / ".agents/agents", "mine")
    assert [each.path for each in catalog.scan(repo, home)[1]] == [str(agents)]
    assert catalog.find("mine", repo, home).name == "mine"


@pytest.mark.parametrize("name", ["../outside", "sub/inner", "", "*"])
def test_a_name_is_never_a_path(repo, home, agents, name):
    write(agents.parent, "outside")
    write(agents / "sub", "inner")
    assert failure(name, repo, home).code == "agent-not-found"


def test_an_unknown_name_is_given_close_ones(repo, home, agents):
    write(agents, "reviewer")
    write(agents, "planner")
    error = failure("REVEIWER", repo, home)
    assert "'reviewer'" in error.message
    assert error.candidates == [{"name": "reviewer"}]
    assert error.help == ["cyberlegion agent list"]


def test_a_given_folder_is_the_only_one(repo, home, agents):
    write(agents, "usual")
    write(repo / "other", "special")
    assert catalog.find("special", repo, home, "other").name == "special"
    assert failure("usual", repo, home, "other").help == ["cyberlegion agent list --dir other"]
    assert failure("usual", repo, home, "missing").code == "path-not-found"


def names(*arguments):
    good, broken = catalog.scan(*arguments)
    return [each.name for each in [*good, *broken]]


def test_subfolders_are_searched_after_their_folder_and_a_loop_is_read_once(tmp_path, repo, home, agents):
    top = write(agents, "x")
    write(agents / "a", "x", "name: x")
    write(agents / "a/b", "deep", "model: m")
    write(tmp_path / "elsewhere", "linked", "name: linked")
    (agents / "link").symlink_to(tmp_path / "elsewhere")
    (agents / "a/loop").symlink_to(agents)

    assert names(repo, home) == ["deep", "linked", "x"]
    assert catalog.find("x", repo, home).path == str(top)


def test_notes_are_neither_listed_nor_broken(repo, home, agents):
    write(agents, "README", "title: Agents")
    write(agents / "docs", "guide", "title: Guide")
    write(agents / "writers", "readme", "name: readme")
    for name, text in (("Readme.de.md", ""), ("docs/notes.md", "# Notes"), ("bare.md", "Review.")):
        (agents / name).write_text(text)

    assert names(repo, home) == ["bare", "readme"]


def install(claude, name, settings):
    root = claude / "plugins/cache/market" / name / "1"
    (root / "agents").mkdir(parents=True)
    (root / "agents/helper.md").write_text("Read ${CLAUDE_PLUGIN_ROOT}/guide.")
    (root / "agents/README.md").write_text("# About")
    for file, key, value in (
        (claude / "plugins/installed_plugins.json", "plugins", [{"installPath": str(root)}]),
        (settings, "enabledPlugins", True),
    ):
        old = json.loads(file.read_text())[key] if file.exists() else {}
        file.parent.mkdir(exist_ok=True)
        file.write_text(json.dumps({key: {**old, f"{name}@market": value}}))
    return root


def test_a_plugin_counts_where_it_is_switched_on_and_comes_last(tmp_path, repo, home, agents):
    claude, env = tmp_path / "moved", {"CLAUDE_CONFIG_DIR": str(tmp_path / "moved")}
    root = install(claude, "mine", claude / "settings.json")
    install(claude, "ours", repo / ".claude/settings.json")
    write(claude / "agents", "top")

    assert names(repo, home, None, env) == ["mine:helper", "ours:helper", "top"]
    assert "'mine:helper' or 'ours:helper'" in failure("helper", repo, home, None, env).message
    assert catalog.find("helper", tmp_path, home, None, env).instructions == f"Read {root}/guide."
    (repo / ".claude/settings.local.json").write_text('{"enabledPlugins": {"mine@market": false}}')
    own = write(agents, "helper")
    assert names(repo, home, None, env) == ["helper", "ours:helper", "top"]
    assert catalog.find("helper", repo, home, None, env).path == str(own)


@pytest.mark.parametrize("text", ["{", "[]", '{"plugins": []}', '{"plugins": {"a@market": [1, {}]}}'])
def test_a_damaged_list_of_plugins_hides_nothing_else(repo, home, agents, text):
    write(agents, "good")
    install(home / ".claude", "a", home / ".claude/settings.json")
    (home / ".claude/plugins/installed_plugins.json").write_text(text)
    assert names(repo, home) == ["good"]
