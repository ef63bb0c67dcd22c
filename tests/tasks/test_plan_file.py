"""A plan's text is read as it was written, or each fault is named with its line."""

import json

import pytest

from cyberlegion.legion.tasks import plan_file


def values(text):
    plan = plan_file.read(text)
    assert plan.faults == []
    return {key: task.values for key, task in plan.tasks.items()}


def test_scalars_stay_as_written_and_a_string_is_a_list_of_one():
    tasks = values(
        """tasks:
        - {key: 1.10, title: null, brief: 0o17, model: null, after: null}
        - {key: no, title: 1e3, after: 1.10, command: false, changes: No, deadline: 1.5h}
        - {key: on, after: [no, 1.10], harness: Claude, args: [007, ""]}
        """
    )
    assert tasks["1.10"] == {"key": "1.10", "title": "null", "brief": "0o17"}
    expected = {"title": "1e3", "after": ["1.10"], "command": "false", "changes": False, "deadline": 5400}
    assert tasks["no"] == {"key": "no", **expected}
    assert tasks["on"] == {"key": "on", "after": ["no", "1.10"], "harness": "claude", "args": ["007", ""]}


@pytest.mark.parametrize("options", [{}, {"indent": "\t"}, {"ensure_ascii": False, "separators": ",:"}])
def test_json_is_read_with_tabs_and_any_character(options):
    task = {"key": "a", "brief": ' null\t"😀" \u2028 \x7f \x85 \\u0041 / é #1\n', "attempts": 2}
    text = json.dumps({"tasks": [task | {"title": None}]}, **options)
    assert values(text) == {"a": task}


def test_anchors_and_merge_keys_give_the_nearest_value():
    tasks = values(
        """
        x-fast: &fast {model: haiku, attempts: 1}
        x-slow: &slow {model: opus, harness: claude}
        tasks:
        - &a {key: a, <<: [*fast, *slow], attempts: 2}
        - {<<: *a, key: b}
        """
    )
    assert tasks["b"] == {"key": "b", "model": "haiku", "harness": "claude", "attempts": 2}


BOMB = "x-0: &0 [a]\n" + "".join(f"x-{n + 1}: &{n + 1} [*{n}, *{n}, *{n}]\n" for n in range(50))
BIG = f"x-a: &a {{brief: {'b' * 500_000}}}\ntasks:\n" + "".join(
    f"- {{<<: *a, key: k{n}}}\n" for n in range(99)
)
FAULTS = [
    ("", None, "empty"),
    ("- a", 1, "must be keys with values"),
    ("tasks: []", 1, "no tasks"),
    ("tasks: {a: b}", 1, "must be a list"),
    ("tasks:\n- key: a\n  title: Fix: it\n", 3, "can't be read as YAML"),
    ("tasks:\n- key: a\n  title: 'Fix\n- key: b\n", 3, "can't be read as YAML"),
    ("tasks:\n- key: a\n\ttitle: b", 3, "tab"),
    ("```yaml\ntasks:\n- key: a\n```", 1, "Markdown"),
    ('{\n// mine\n"tasks": []}', 2, "comments"),
    ("name:\xa0a\ntasks:\n- key: a", 1, "no-break"),
    ("tasks:\n- key: a\n---\ntasks:\n- key: b", 3, "second document"),
    ("tasks:\n- key: a\n  title: \x1b", 3, "control character"),
    ("tasks:\n- key: a\n  brief: *b", 3, "no anchor"),
    ('tasks:\n- key: a\n  brief: "\\0"', 3, "NUL"),
    ("tasks:\n- key: a\n  check: ! grep TODO a", 3, "for a tag"),
    ("tasks:\n- key: a\n  title: Fix é #12 today", 3, "drops the rest"),
    ("tasks:\n- {key: a, title: One, two}", 2, "comma"),
    ("tasks:\n- key: a\n  key: b", 3, "on line 2 already"),
    ("tasks:\n- key: a\n- key: A", 3, "on line 2 has the key"),
    ("tasks:\n- title: a", 2, "has no key"),
    ("tasks:\n- key: a\n  depends_on: b", 3, "did you mean 'after'"),
    ("tasks:\n- key: a\n  command: [a, b]", 3, "not a list"),
    *((f"tasks:\n- key: '{key}'", 2, "suit a branch") for key in ("-a", "a b", "a/b", "a..b", "a.lock", "")),
    ("tasks: " + "[" * 500 + "]" * 500, 1, "nested"),
    ("tasks:\n- &a {key: a, <<: *a}", None, "refer to themselves"),
    (BOMB + "tasks: [{key: a, after: *50}]", 50, "not a list"),
    (BIG, None, "expand to over"),
    ("tasks:\n" + "- a\n" * 10_001, 10_002, "over 10,000"),
]


@pytest.mark.parametrize(("text", "line", "words"), FAULTS, ids=[case[2] for case in FAULTS])
def test_a_fault_is_named_with_its_line(text, line, words):
    [fault] = set(plan_file.read(text).faults)
    assert words in f"{fault.problem}; {fault.fix}"
    assert fault.line == line
