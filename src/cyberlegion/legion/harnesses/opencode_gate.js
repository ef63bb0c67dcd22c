// cyberlegion's plugin for an OpenCode unit whose access is limited: asks the gate before each tool call.
//
// It fails closed. The launch denies every tool, and only this plugin lifts that lock. A call then runs
// only if the gate says so. It shares nothing with our other plugin, of which an older copy may be loaded.

import { execFile } from "node:child_process"

// `gate`: its program and arguments. `patienceMs`: how long it may take. `lock`: the key of the launch's
// rule. `unattended`: the gate alone decides. `relays`: a dialog that OpenCode raises goes to the owner.
const SETTINGS = {}

// All that OpenCode asks about when no settings say otherwise.
const NEVER_ASK = { read: "allow", external_directory: "allow", doom_loop: "allow" }
const FAILED = { outcome: "deny", reason: "Denied, since cyberlegion could not be run to judge this call." }

export const CyberlegionGate = async ({ client, directory }) => {
  let servers = []
  // Tool calls that have not ended, and dialogs that are open. Aborting one's `over` ends its gate.
  const calls = new Map()
  const dialogs = new Map()
  const keyOf = (sessionID, callID) => `${sessionID} ${callID}`

  function askGate({ tool, args, sessionID }, over, dialog) {
    const [program, ...words] = SETTINGS.gate
    const payload = { tool, args, dialog, servers, session_id: sessionID, cwd: directory }
    const options = { cwd: directory, timeout: SETTINGS.patienceMs, signal: over.signal }
    return new Promise((resolve, reject) => {
      const child = execFile(program, words, options, (error, text) => (error ? reject(error) : resolve(text)))
      child.stdin.on("error", () => {}).end(JSON.stringify(payload))
    })
      .then(JSON.parse)
      .catch(() => FAILED)
  }

  async function unlock(config) {
    servers = Object.keys(config.mcp ?? {})
    const agents = Object.values(config.agent)
    if (SETTINGS.unattended) {
      config.permission = { ...NEVER_ASK }
      config.agent.build.permission = {}
      // What a subagent is denied is part of its role, and can't strand the unit.
      for (const agent of agents) agent.permission = withoutAsking(agent.permission ?? {})
    } else if (SETTINGS.relays) {
      // Rejecting one dialog rejects the others of its session, which would end the turn.
      config.experimental = { ...config.experimental, continue_loop_on_deny: true }
    }
    for (const each of [config, ...agents]) delete each.permission?.[SETTINGS.lock]
  }

  // What is thrown here becomes the result of that call alone, and the turn goes on.
  async function beforeTool({ tool, sessionID, callID }, { args }) {
    // This one only tells the model that its call was malformed.
    if (tool === "invalid") return
    const call = { tool, args, sessionID, over: new AbortController() }
    calls.set(keyOf(sessionID, callID), call)
    const { outcome, reason } = await askGate(call, call.over, false)
    if (call.over.signal.aborted) throw new Error("The turn was interrupted.")
    if (outcome !== "allow" && outcome !== "pass") throw new Error(reason)
  }

  function end(open, key) {
    open.get(key)?.over.abort()
    open.delete(key)
  }

  function reply(kind, id, body) {
    return client._client.post({ url: `/${kind}/${id}/reply`, body })
  }

  async function relayPermission({ id, sessionID, permission, metadata, tool }) {
    const call = calls.get(keyOf(sessionID, tool?.callID)) ?? { tool: permission, args: metadata, sessionID }
    const dialog = { id, sessionID, call, over: new AbortController() }
    dialogs.set(id, dialog)
    // One call may raise two dialogs, as for a command that names a file outside the project.
    const { outcome, reason } = call.allowed ? { outcome: "allow" } : await askGate(call, dialog.over, true)
    if (dialog.over.signal.aborted) return
    if (outcome === "allow") {
      call.allowed = true
      await reply("permission", id, { reply: "once" })
    } else if (outcome === "deny") {
      dialog.denial = reason
      await rejectDenied(sessionID)
    }
  }

  // A rejection takes the session's other dialogs with it, and any call that goes on may yet raise one.
  // So it waits until only denied calls are left, as the model would have to in any case.
  async function rejectDenied(sessionID) {
    const open = [...dialogs.values()].filter((dialog) => dialog.sessionID === sessionID)
    if (!open.length || !open.every((dialog) => dialog.denial)) return
    const goesOn = (call) => call.sessionID === sessionID && !open.some((dialog) => dialog.call === call)
    // No call ends while OpenCode asks whether the model is in a loop.
    if ([...calls.values()].some(goesOn) && !open.some(({ call }) => call.tool === "doom_loop")) return
    for (const { id } of open) dialogs.delete(id)
    const named = ({ call, denial }) => `${call.tool} ${JSON.stringify(call.args).slice(0, 200)}: ${denial}`
    const message = open.length === 1 ? open[0].denial : open.map(named).join("\n")
    await reply("permission", open[0].id, { reply: "reject", message })
  }

  async function relayQuestion({ id, sessionID, questions, tool }) {
    const call = calls.get(keyOf(sessionID, tool?.callID))
    // Leaving plan mode is a question too, to which any words would mean yes.
    if (call?.tool !== "question") return
    const { outcome, reason } = await askGate(call, call.over, true)
    if (call.over.signal.aborted || outcome !== "deny") return
    await reply("question", id, { answers: questions.map(() => [reason]) })
  }

  async function onEvent({ type, properties }) {
    const { part, sessionID } = properties
    if (type === "message.part.updated" && ["completed", "error"].includes(part.state?.status)) {
      end(calls, keyOf(part.sessionID, part.callID))
      await rejectDenied(part.sessionID)
    } else if (type === "session.status" && properties.status.type === "idle") {
      endAll((each) => each.sessionID === sessionID)
    } else if (type === "permission.replied") {
      end(dialogs, properties.requestID)
      await rejectDenied(sessionID)
    } else if (type === "permission.asked" && SETTINGS.relays) await relayPermission(properties)
    else if (type === "question.asked" && SETTINGS.relays) await relayQuestion(properties)
  }

  function endAll(isOver) {
    for (const open of [calls, dialogs]) {
      for (const [key, each] of open) if (isOver(each)) end(open, key)
    }
  }

  return {
    config: unlock,
    "tool.execute.before": beforeTool,
    // If an answer can't be given, the dialog stays for the person.
    event: async ({ event }) => void onEvent(event).catch(() => {}),
    dispose: async () => endAll(() => true),
  }
}

function withoutAsking(rules) {
  if (typeof rules === "string") return rules === "ask" ? "allow" : rules
  return Object.fromEntries(Object.entries(rules).map(([key, rule]) => [key, withoutAsking(rule)]))
}
