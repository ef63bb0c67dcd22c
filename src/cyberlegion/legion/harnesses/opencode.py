from cyberlegion.legion.harnesses.base import Harness


class OpenCode(Harness):
    name = "opencode"


HARNESS = OpenCode()
