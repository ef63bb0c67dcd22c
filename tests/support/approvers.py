"""Asking the approvers that are ours about commands: Copilot's hook, and OpenCode's plugin under node."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support import recordings
from tests.support.system import unavailable

# Loads the plugins as OpenCode does, with a client that only notes what they approve.
_OPENCODE = """
import { readFileSync } from "node:fs"
const approved = []
const note = async ({ path }) => (approved.push(path.permissionID), {})
const client = { postSessionIdPermissionsPermissionId: note }
const plugins = []
for (const file of process.argv.slice(1)) plugins.push(await (await import(file)).Cyberlegion({ client }))
for (const [id, command] of JSON.parse(readFileSync(0, "utf8")).entries()) {
  const properties = { id, sessionID: "session", permission: "bash", metadata: { command } }
  for (const plugin of plugins) await plugin.event?.({ event: { type: "permission.asked", properties } })
}
process.once("beforeExit", () => console.log(JSON.stringify(approved)))
"""


def opencode_approves(plugins, commands):
    """The commands that plugins with these texts approve, each as often as it was approved."""
    if not (node := shutil.which("node")):
        unavailable("node not found")
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{index}.mjs") for index in range(len(plugins))]
        for file, text in zip(files, plugins, strict=True):
            file.write_text(text)
        argv = [node, "--input-type=module", "-e", _OPENCODE, *files]
        printed = subprocess.check_output(argv, input=json.dumps(commands), text=True, env={})
    return [commands[index] for index in json.loads(printed)]


def copilot_request(command):
    return recordings.payload("copilot-permissionRequest", toolName="bash", toolInput={"command": command})


def copilot_approves(caller, command):
    """Runs the hook that `init` put in the caller's folder."""
    hooks = json.loads((caller.cwd / ".github/hooks/cyberlegion-allow-mail.json").read_text())["hooks"]
    [hook] = hooks["permissionRequest"]
    request = json.dumps(copilot_request(command))
    printed = subprocess.check_output(["bash", "-c", hook["bash"]], input=request, text=True, env=caller.env)
    return bool(printed) and json.loads(printed) == {"behavior": "allow"}
