"""The commands in the skills' text."""

import re
import subprocess
from pathlib import Path

import toon_format

ROOT = Path(__file__).parents[2]
SKILLS = {path.parent.name: path.read_text() for path in sorted(ROOT.glob("plugin/skills/*/SKILL.md"))}
APOSTROPHE = "'\"'\"'"
_BLOCK = re.compile(r"(?ms)^```sh\n(.*?)^```")


def commands(text):
    return [command for block in _BLOCK.findall(text) for command in block.splitlines() if command]


def command_lines(text):
    """Those in the prose too."""
    inline = re.findall(r"`(cyberlegion\s[^`]+)`", _BLOCK.sub("", text))
    return commands(text) + inline


def recipe(skill, heading):
    """The commands between that heading and the next."""
    return commands(re.search(rf"(?ms)^#+ {re.escape(heading)}\n(.*?)(?=^#|\Z)", SKILLS[skill])[1])


def fill(command, **placeholders):
    """An apostrophe is written as the skills say."""
    return re.sub(r"\b[A-Z]{2,}\b", lambda found: placeholders[found[0]].replace("'", APOSTROPHE), command)


def run(caller, command, **placeholders):
    """What the command prints, decoded, when a shell runs it in the place of that `Cli`."""
    argv = [*caller.prefix, "sh", "-c", fill(command, **placeholders)]
    done = subprocess.run(argv, env=caller.env, cwd=caller.cwd, capture_output=True, text=True, input="")
    assert done.returncode == 0, done.stdout + done.stderr
    return toon_format.decode(done.stdout)
