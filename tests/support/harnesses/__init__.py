"""How each pinned harness is made ready to talk to the scripted model, one module each."""

from tests.support.harnesses.claude import Claude
from tests.support.harnesses.codex import Codex
from tests.support.harnesses.copilot import Copilot
from tests.support.harnesses.gemini import Gemini
from tests.support.harnesses.opencode import OpenCode

HARNESSES = {harness.name: harness for harness in (Claude, Codex, Copilot, Gemini, OpenCode)}
