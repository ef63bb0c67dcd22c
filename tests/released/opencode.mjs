// Plays OpenCode for the plugins named in the arguments: a prompt, two commands that ask leave, and an
// idle turn. It prints what the plugins did, as JSON, once one of them has started a turn.
// Its file's name makes cyberlegion take this process for the harness.

import { pathToFileURL } from "node:url"

const [allowed, ...files] = process.argv.slice(2)
const sessionID = "ses_1"
const approved = []
let started
const turn = new Promise((resolve) => (started = resolve))
const client = {
  session: {
    get: async () => ({ data: {} }),
    promptAsync: async ({ body }) => started(body.parts[0].text),
  },
  postSessionIdPermissionsPermissionId: async ({ path }) => (approved.push(path.permissionID), {}),
}

const plugins = []
for (const file of files) {
  const { Cyberlegion } = await import(pathToFileURL(file))
  plugins.push(await Cyberlegion({ client, directory: process.cwd() }))
}
const [hooks] = plugins
const event = (type, properties) => hooks.event({ event: { type, properties: { sessionID, ...properties } } })

async function prompt() {
  const parts = []
  await hooks["chat.message"]({ sessionID }, { message: { id: "m", model: {} }, parts })
  return parts.map(({ text }) => text).join("\n")
}

await event("permission.asked", { id: "mail", permission: "bash", metadata: { command: allowed } })
await event("permission.asked", { id: "other", permission: "bash", metadata: { command: "ls" } })
await prompt()
await event("session.status", { status: { type: "busy" } })
await event("session.status", { status: { type: "idle" } })
const doorbell = await turn
console.log(JSON.stringify({ approved, doorbell, shown: await prompt() }))
