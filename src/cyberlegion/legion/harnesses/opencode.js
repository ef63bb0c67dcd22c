// cyberlegion's plugin for OpenCode: runs its hook commands, and brings what they print to the model.
// `cyberlegion init` writes and removes its copies of this file, so changes to one do not last.
//
// Nothing here throws into OpenCode, and no hook holds it up for longer than PATIENCE_MS.
// Of several copies, the first does the work and the others only add their settings to it.

import { spawn } from "node:child_process"

// `hooks`: a shell command for each event. `model` and `effort`: what a unit was spawned with.
// `granted`: the starts of commands that need no asking. `plainArguments`: the pattern of what may follow.
// A copy from 0.1.0 has no pattern, and says `allowed` for `granted` and `hooks.doorbell` for `hooks.wait`.
const SETTINGS = {}

const PATIENCE_MS = 10_000
const START_A_TURN = 2

export const Cyberlegion = async ({ client, directory }) => {
  const copies = (globalThis[Symbol.for("cyberlegion")] ??= new WeakMap())
  const earlier = copies.get(client) ?? {}
  const granted = [...(earlier.granted ?? []), ...(SETTINGS.granted ?? [])]
  if (earlier.plainArguments) {
    Object.assign(earlier, SETTINGS, { granted })
    return {}
  }
  const settings = { ...earlier, ...SETTINGS, granted }
  copies.set(client, settings)
  // A copy from 0.1.0 approves too much, so this one takes over. Without its settings it does nothing.
  for (const key of Object.keys(earlier)) delete earlier[key]

  const created = new Set()
  // The conversation that was last prompted. OpenCode does not tell a plugin which one is on screen.
  let current = null
  let firstChoice = null
  let waitingHook = null
  let queue = Promise.resolve()

  function run(command, payload) {
    const child = spawn("/bin/sh", ["-c", command], { cwd: directory })
    const result = { stdout: "", stderr: "" }
    for (const stream of ["stdout", "stderr"]) {
      child[stream].setEncoding("utf8").on("data", (text) => (result[stream] += text))
    }
    child.stdin.on("error", () => {}).end(JSON.stringify({ ...payload, cwd: directory }))
    const ended = new Promise((resolve) => {
      child.on("error", () => resolve(result)).on("close", (status) => resolve({ ...result, status }))
    })
    return { child, ended }
  }

  // One at a time, so that the hub learns of events in the order in which they happened.
  function hook(event, session, source, error) {
    const next = queue.then(async () => {
      const { child, ended } = run(settings.hooks[event], { session_id: session.id, source, error })
      let timer
      const late = new Promise((resolve) => (timer = setTimeout(resolve, PATIENCE_MS)))
      const result = await Promise.race([ended, late])
      clearTimeout(timer)
      if (!result) child.kill()
      return result?.status === 0 ? result.stdout.trim() : ""
    })
    return (queue = next.catch(() => ""))
  }

  // With the agent of the last prompt, since the default one may be allowed more.
  function startTurn(session, text) {
    const body = { ...session.choice, parts: [{ type: "text", text }] }
    return client.session.promptAsync({ path: { id: session.id }, body })
  }

  function startWaitingHook(session) {
    if (waitingHook || session !== current) return
    const command = settings.hooks.wait ?? settings.hooks.doorbell
    const mine = (waitingHook = run(command, { session_id: session.id }))
    mine.ended.then(
      safely(async ({ status, stderr }) => {
        if (waitingHook !== mine) return
        waitingHook = null
        if (status === START_A_TURN) await startTurn(session, stderr.trim())
      }),
    )
  }

  function endWaitingHook() {
    waitingHook?.child.kill()
    waitingHook = null
  }

  // What the spawner chose holds until a person picks something else. Left to itself, OpenCode would
  // put its default in place of a model that it lacks, and it has no flag for effort.
  async function choose(message) {
    const picked = JSON.stringify(message.model)
    if (picked !== (firstChoice ??= picked)) return ""
    if (settings.model) {
      const [providerID, ...rest] = settings.model.split("/")
      message.model = { ...message.model, providerID, modelID: rest.join("/") }
    }
    if (!settings.effort) return ""
    const { providers } = (await client.config.providers()).data
    const model = providers.find(({ id }) => id === message.model.providerID)?.models[message.model.modelID]
    if (!model?.variants?.[settings.effort]) return `Work with this level of effort: ${settings.effort}.`
    message.model = { ...message.model, variant: settings.effort }
    return ""
  }

  async function onPrompt({ sessionID: id }, { message, parts }) {
    if (!settings.hooks) return
    if (id !== current?.id) {
      if ((await client.session.get({ path: { id } })).data.parentID) return
      endWaitingHook()
      current = { id, starts: !created.delete(id) ? "resume" : current ? "clear" : "startup" }
    }
    const session = current
    const source = session.starts
    session.starts = null
    const effort = await safely(choose)(message)
    const { variant, ...model } = message.model
    session.choice = { agent: message.agent, model, variant }
    const news = await hook(source ? "start" : "prompt", session, source)
    const text = [source && effort, news].filter(Boolean).join("\n")
    if (text) {
      // Parts are ordered by id, so this one follows the prompt's own.
      const part = { id: `${parts.at(-1)?.id ?? `prt_${message.id}`}z`, sessionID: id, messageID: message.id }
      parts.push({ ...part, type: "text", text, synthetic: true })
    }
  }

  async function afterTool({ sessionID }, result) {
    const isText = typeof result?.output === "string"
    if (sessionID !== current?.id || !(isText || Array.isArray(result?.content))) return
    const text = await hook("tool", current)
    if (text && isText) result.output += `\n\n${text}`
    else if (text) result.content.push({ type: "text", text })
  }

  async function onIdle(session) {
    session.busy = false
    const text = await hook(session.failed ? "interrupt" : "stop", session, undefined, session.failed || undefined)
    if (text) await startTurn(session, text)
    else startWaitingHook(session)
  }

  // A rule in OpenCode's settings can't do this: its wildcard would match `> file` as well.
  async function approve({ id, sessionID, permission, metadata }) {
    if (permission !== "bash") return false
    const { command } = metadata
    const plain = new RegExp(`^(?:${settings.plainArguments})$`, "u")
    const covers = (start) => command.startsWith(start) && plain.test(command.slice(start.length))
    if (![...settings.granted, ...(settings.allowed ?? [])].some(covers)) return false
    const answer = { path: { id: sessionID, permissionID: id }, body: { response: "once" } }
    return !(await client.postSessionIdPermissionsPermissionId(answer)).error
  }

  async function onEvent({ event: { type, properties } }) {
    if (type === "session.created" && !properties.info.parentID) created.add(properties.info.id)
    if (type === "permission.asked" && (await safely(approve)(properties))) return
    if (!current || properties?.sessionID !== current.id) return
    if (type === "permission.asked" || type === "question.asked") await hook("permission", current)
    else if (type === "session.error") current.failed = summary(properties.error)
    else if (type === "session.compacted") current.starts = "compact"
    else if (type === "session.deleted") endWaitingHook()
    else if (type === "session.status" && properties.status.type !== "idle") {
      Object.assign(current, { busy: true, failed: false })
    } else if (type === "session.status" && (current.busy || current.failed)) await onIdle(current)
  }

  return {
    "chat.message": safely(onPrompt),
    "tool.execute.after": safely(afterTool),
    event: async (input) => void safely(onEvent)(input),
    dispose: safely(endWaitingHook),
  }
}

// Without the response's headers, and short enough to be read whole.
function summary(error) {
  const { message, statusCode, isRetryable, responseBody } = error?.data ?? {}
  const cut = (text) => (typeof text === "string" ? text.slice(0, 4000) : undefined)
  return { name: error?.name, message: cut(message), statusCode, isRetryable, responseBody: cut(responseBody) }
}

function safely(action) {
  return async (...args) => {
    try {
      return await action(...args)
    } catch {
      // The mail stays unread, and the turn goes on.
    }
  }
}
