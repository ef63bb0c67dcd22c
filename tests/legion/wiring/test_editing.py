"""Whatever the layout of a user's settings, adding our entries and removing them gives the same bytes."""

import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cyberlegion.contract import jsonc
from cyberlegion.contract.errors import CodedError
from cyberlegion.legion import harnesses
from cyberlegion.legion.harnesses.allowance import MAIL
from cyberlegion.legion.harnesses.wiring import Site
from cyberlegion.legion.wiring.editing import Editor
from cyberlegion.legion.wiring.wiring_up import Plan

THEIR_HOOK = '{ "hooks" : [ { "command" : "curl\\u0020http://a/*b*/" } ] }'
# Each space stands for any gap.
LAYOUTS = [
    " { } ",
    ' { "tools" : [ "a" , 1.50 , 1e3 ] } ',
    ' { "hooks" : { } , "z" : "\\"//" } ',
    ' { "hooks" : { "AfterTool" : [ ] } } ',
    f' {{ "hooks" : {{ "AfterTool" : [ {THEIR_HOOK} ] , "Other" : [ ] }} }} ',
]
GAPS = ["", " ", "\n", "\n\t", "\r\n  ", ' // a, "b ]  \n', "/* } */", "\n  // c\r\n", " /* d\n */ "]


def parsed(text):
    return json.loads(jsonc.without_comments(text))


def init(project, harness="gemini", *, remove=False, user=False, grant=(), dry_run=False):
    site = Site(None if user else str(project), {"HOME": str(project.parent / "home")})
    rows = Plan(harnesses.load(harness), site, grant=grant, remove=remove).carry_out(dry_run=dry_run)
    return rows[-1]["status"]


def written(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


@settings(max_examples=1000 if os.environ.get("THOROUGH") else 40)
@given(st.sampled_from(LAYOUTS), st.data())
def test_any_layout_comes_back(tmp_path_factory, layout, data):
    text = "".join(data.draw(st.sampled_from(GAPS)) if each == " " else each for each in layout)
    project = tmp_path_factory.getbasetemp() / "layouts"
    file = written(project / ".gemini/settings.json", text)

    assert (init(project), init(project)) == ("added", "unchanged")
    wired = file.read_bytes().decode()
    assert set(harnesses.load("gemini").events) <= set(parsed(wired)["hooks"])
    remaining = iter(wired)
    assert all(character in remaining for character in text)
    assert init(project, remove=True) == "removed"
    assert file.read_bytes().decode() == text


@pytest.mark.parametrize(
    ("harness", "name", "text"),
    [
        ("claude", ".claude/settings.local.json", '{\n  "permissions": {"allow": ["a", "b"], "deny": []}\n}'),
        ("claude", ".claude/settings.local.json", '{\n  "permissions": {\n    "allow": []\n  }\n}\n'),
        ("codex", ".codex/hooks.json", "{}\n"),
        ("codex", ".codex/hooks.json", "{\n}\n"),
        ("cursor", ".cursor/hooks.json", '{\n  "version": 1,\n  "hooks": {}\n}\n'),
    ],
)
def test_so_do_the_files_of_other_harnesses(tmp_path, harness, name, text):
    file = written(tmp_path / "shop" / name, text)
    init(tmp_path / "shop", harness, grant=[MAIL])
    assert "cyberlegion" in json.dumps(json.loads(file.read_text()))
    init(tmp_path / "shop", harness, remove=True)
    assert file.read_text() == text


def test_a_comment_stays_beside_its_setting_and_one_among_our_hooks_outlives_them(tmp_path):
    file = written(tmp_path / ".gemini/settings.json", '{\n  "vim": true // for now\n}\n')
    init(tmp_path)
    assert file.read_text().startswith('{\n  "vim": true, // for now\n  "hooks": {\n    "SessionStart": [\n')

    file.write_text(file.read_text().replace('"command",', '"command", // slow?', 1))
    init(tmp_path, remove=True)
    assert [comment[0] for comment in jsonc.comments(file.read_text())] == ["// for now", "// slow?"]
    assert "cyberlegion" not in file.read_text()


@given(st.lists(st.integers(0, 4)), st.lists(st.integers(0, 4)), st.data())
def test_any_change_to_a_list_is_made_and_loses_no_comment(old, new, data):
    layout = json.dumps({"a": [[item] for item in old]}, indent=0).replace(",", "\n,")
    text = "".join(data.draw(st.sampled_from(GAPS)) if each == "\n" else each for each in layout)
    editor = Editor(text)
    editor.change_to({"a": [[item] for item in new]})

    assert parsed(editor.text) == {"a": [[item] for item in new]}
    assert [it[0] for it in jsonc.comments(editor.text)] == [it[0] for it in jsonc.comments(text)]


@pytest.mark.parametrize("text", ['{"a": 1, // b\n}', '{"a": 1} /* open', "// only this\n"])
def test_what_gemini_could_not_read_is_refused_untouched(tmp_path, text):
    file = written(tmp_path / ".gemini/settings.json", text)
    with pytest.raises(CodedError) as caught:
        init(tmp_path)
    assert (caught.value.code, file.read_text()) == ("invalid-config", text)


@pytest.mark.parametrize("user", [False, True])
def test_geminis_policy_goes_only_with_the_last_that_uses_it(tmp_path, user):
    one, two, gone = tmp_path / "one", tmp_path / "two 100%\né", tmp_path / "gone"
    policy = tmp_path / "home/.gemini/policies/cyberlegion.toml"
    init(one, grant=[MAIL])
    init(two, grant=[MAIL], user=user)
    init(gone, grant=[MAIL])
    (gone / ".gemini/settings.json").unlink()

    assert init(one, remove=True, dry_run=True) == init(one, remove=True) == "kept-shared"
    assert 'decision = "allow"' in policy.read_text()
    assert init(two, user=user) == "unchanged"
    assert init(two, remove=True, user=user) == "removed"
    assert not policy.exists()


def test_a_policy_that_lists_no_project_stays_for_one_that_gemini_knows(tmp_path):
    one, two = tmp_path / "one", tmp_path / "two"
    init(two)
    init(one, grant=[MAIL])
    written(tmp_path / "home/.gemini/projects.json", json.dumps({"projects": {str(two): "two"}}))

    assert (init(one, remove=True), init(two, remove=True)) == ("kept-shared", "removed")
