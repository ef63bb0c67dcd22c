"""Requests that wait for the person."""

from tests.support.gates import Asker


def test_a_request_is_read_to_its_end_and_the_answer_goes_to_the_one_that_was_shown(top, owner):
    unit = Asker(owner, handle="fixer")
    first = unit.ask("touch a\x1b[2K\u202e" + "\n" * 40 + "x" * 150 + ";TAIL")
    second, third = unit.ask("touch b"), unit.ask("touch c")
    view = top(owner)
    view.see("Waiting for your answer: 3")
    assert "fixer" in view.lines()[2]

    view.press("p")
    view.see(first.id, r"touch a\u001b[2K\u202e", "there is more")
    view.press("y", "space", "space")
    view.see(";TAIL", "y allow once")
    assert view.text().count("x") >= 150
    assert first.is_waiting
    view.press("y")
    view.see("Allowed Bash for fixer", "Waiting for your answer: 2")
    assert first.verdict() == "allow"

    view.press("tab", "tab", "enter")
    view.see(second.id, "y allow once")
    owner.json("approval", "deny", second.id)
    view.press("y")
    view.see("was denied already")
    assert third.is_waiting

    view.press("escape")
    view.see("Waiting for your answer: 1")
    view.press("p", "d", "y", "space", "b", "enter")
    view.see("Denied Bash for fixer")
    assert third.verdict() == "Denied by your owner: y b"
    view.until(lambda shown: "Waiting for your answer" not in shown, "the list to go")
    assert view.app.focused is view.app.board.units
