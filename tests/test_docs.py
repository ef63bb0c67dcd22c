"""The manual is true to the code: its reference is current, its commands parse, its links resolve."""

import re
import shlex
from pathlib import Path
from urllib.parse import unquote

import pytest

from cyberlegion.commands import PROGRAMS
from cyberlegion.commands.call import Call
from cyberlegion.contract.errors import CodedError
from cyberlegion.frontends.cli import reference
from cyberlegion.frontends.cli.parser import ParsedLine

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

FENCE = re.compile(r"^ *(`{3,})(\w*).*?\n(.*?)^ *\1 *$", re.MULTILINE | re.DOTALL)
SHELLS = ("sh", "bash", "zsh", "fish", "shell")
QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\[\s\S]"""
# A program where a shell would run it, and its words up to the next operator, redirection or comment.
COMMAND = re.compile(
    rf"""(?:^|[(|;&`]|\b(?:do|then|if|until|while|exec)\ )[ \t]*(?:\$\ )?(?:\w+=\S*\ +)*(?:[\w.~/-]*/)?
    (?=({"|".join(PROGRAMS)})(?![^\s)])
    ((?:{QUOTED}|\$\([^()]*\)|<[\w-]+>|(?!\ \#|\ \d>)[^\n|;&<>()`'"\\])*))""",
    re.MULTILINE | re.VERBOSE,
)


def commands(text):
    """Each command of ours in a fenced block. Outside a shell's block, one starts its line."""
    for _, language, block in FENCE.findall(text):
        for found in COMMAND.finditer(block):
            if language in SHELLS or re.fullmatch(r"(\$ )?", block[: found.start(1)].rpartition("\n")[2]):
                words = re.sub(r"\$\([^()]*\)", "VALUE", found[2].replace("\\\n", ""))
                yield [found[1], *shlex.split(words)]


def fault(command):
    request = ParsedLine(PROGRAMS[command[0]])
    try:
        request.parse(command[1:])
        if not (request.wants_help or request.wants_version):
            Call(request.program, request.path, request.values, print).check()
    except CodedError as error:
        return f"{shlex.join(command)}: {error.message}"
    return None


def anchors(page):
    """As GitHub makes them, with a number after a heading that repeats."""
    text = FENCE.sub("", page.read_text())
    found = set(re.findall(r'<a (?:id|name)="(.*?)"', text))
    for heading in re.findall(r"^#+ +(.*)", text, re.MULTILINE):
        slug = re.sub(r"\]\(.*?\)|[^\w -]", "", heading.strip().lower()).replace(" ", "-")
        found.add(next(name for name in (slug, *(f"{slug}-{n}" for n in range(1, 99))) if name not in found))
    return found


def broken_links(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text()))
    for groups in re.findall(r'\]\(([^)\s]+)|^\[.+?\]: +(\S+)|(?:src|href)="(.*?)"', prose, re.MULTILINE):
        link = "".join(groups)
        if re.match(r"[a-z]+:", link):
            continue
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
            yield link


def test_the_reference_is_current():
    is_current = (ROOT / "docs" / "reference.md").read_text() == reference.page() + "\n"
    assert is_current, "docs/reference.md is stale; run scripts/reference"


def test_the_reference_lists_the_variables_that_the_source_names():
    source = "".join(path.read_text() for path in ROOT.glob("src/**/*.py") if path.name != "reference.py")
    named = set(re.findall(r'"(CYBER(?:LEGION_[A-Z]|_MUX)[A-Z_]*)"', source))
    # A mark on our own git processes, which nobody else sets or reads.
    named.remove("CYBER_MUX_GIT_FOR")
    listed = {name for name in reference.VARIABLES if name.startswith("CYBER")}
    assert listed == named, "mend VARIABLES in frontends/cli/reference.py, then run scripts/reference"


@each_page
def test_every_command_in_a_fenced_block_parses(page):
    assert [problem for command in commands(page.read_text()) if (problem := fault(command))] == []


@each_page
def test_every_relative_link_and_anchor_resolves(page):
    assert list(broken_links(page)) == []


def test_the_checks_find_what_is_wrong(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `b`, c\n[x](#a-b-c) [x](#nowhere) ![x](absent.png) [x](page.md) [x](https://example.com)\n"
        "```sh\n"
        'pip install cyberlegion\nid="$(A=b cyberlegion mail mint --wrong)" # cyberlegion\n'
        "$ .venv/bin/cyber-mux submit a \\\n  'x | y' 2>/dev/null && cyberlegion mail read\n"
        "```\n"
    )
    found = list(commands(page.read_text()))

    assert [command[1:] for command in found] == [
        ["mail", "mint", "--wrong"],
        ["submit", "a", "x | y"],
        ["mail", "read"],
    ]
    assert [bool(fault(command)) for command in found] == [True, False, True]
    assert list(broken_links(page)) == ["#nowhere", "absent.png"]
