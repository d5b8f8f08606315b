// An OpenCode plugin that sends imbridge a permission request for every tool call.
//
// OpenCode's own requests miss some calls (a command that is only a redirection), leave out
// arguments, and never reach the client from a subagent. A plugin's hook has none of these gaps.
// It runs in the process that speaks ACP, so it shares that process's standard streams.

import { readFileSync } from "node:fs"
import { createInterface } from "node:readline"

const OPTIONS = [
  { optionId: "allow", kind: "allow_once", name: "Allow" },
  { optionId: "deny", kind: "reject_once", name: "Deny" },
]
const MOST_ATTEMPTS = 3
const OWN_AGENTS = ["build", "plan", "general", "explore", "title", "summary", "compaction"]
const waiting = new Map()
let replies

function send(message) {
  process.stdout.write(JSON.stringify({ jsonrpc: "2.0", ...message }) + "\n")
}

function receive(line) {
  let message
  try {
    message = JSON.parse(line)
  } catch {
    return // the rest of a line that began before we listened
  }
  waiting.get(message.id)?.(message.result)
  waiting.delete(message.id)
}

function requestPermission(sessionId, toolCall) {
  // No sooner: plugins load before OpenCode reads its input, and would take the first messages.
  replies ??= createInterface({ input: process.stdin, terminal: false }).on("line", receive)
  const id = crypto.randomUUID()
  const params = { sessionId, toolCall, options: OPTIONS }
  return new Promise((resolve) => {
    waiting.set(id, resolve)
    send({ id, method: "session/request_permission", params })
  })
}

function report(sessionId, update) {
  send({ method: "session/update", params: { sessionId, update } })
}

function reportPlan({ sessionID, todos }) {
  const entries = todos
    .filter(({ status }) => status !== "cancelled")
    .map(({ content, status }) => ({ content, status, priority: "medium" }))
  report(sessionID, { sessionUpdate: "plan", entries })
}

function reportMeta(sessionID, _meta) {
  const content = { type: "text", text: "" }
  report(sessionID, { sessionUpdate: "agent_message_chunk", content, _meta })
}

function reportStep({ sessionID, reason, cost, tokens: { input, output, reasoning, cache } }) {
  const totalTokens = input + output + reasoning + cache.read + cache.write
  reportMeta(sessionID, { usage: { totalTokens, costUsd: cost }, cutOff: reason === "length" })
}

// The owner's denials stand. OpenCode need not ask again about what the gate has allowed.
function withoutAsking(rules) {
  if (typeof rules === "string") return rules === "ask" ? "allow" : rules
  return Object.fromEntries(Object.entries(rules).map(([key, rule]) => [key, withoutAsking(rule)]))
}

// OpenCode reads the file behind each `@path` of a subagent's prompt, unless it is quoted as code.
function withoutMentions(prompt) {
  return prompt.replace(/(?<![\w`])@[^\s`]*/g, "`$&`").replace(/(?<![\w`])@/g, "`@")
}

function addSubagents(config) {
  const given = JSON.parse(readFileSync(new URL("../subagents.json", import.meta.url), "utf8"))
  config.agent ??= {}
  for (const { name, description, prompt } of given) {
    if (!OWN_AGENTS.includes(name)) config.agent[name] ??= { mode: "subagent", description, prompt }
  }
}

export const ImbridgeGate = async ({ client }) => ({
  config: async (config) => {
    config.permission = { "*": "allow", ...withoutAsking(config.permission ?? {}) }
    for (const tool of ["question", "skill", ...JSON.parse(process.env.IMBRIDGE_UNKNOWN_TOOLS)]) {
      config.permission[tool] = "deny"
    }
    for (const agent of Object.values(config.agent ?? {})) {
      if (agent.permission) agent.permission = withoutAsking(agent.permission)
    }
    addSubagents(config)
    // Formatters and language servers would run the repository's programs after an edit.
    Object.assign(config, { formatter: false, lsp: false, snapshot: false, shell: "bash" })
    Object.assign(config, { share: "disabled", mcp: {} })
    send({ method: "_imbridge/gate", params: {} })
  },

  "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
    const toolCall = { toolCallId: callID, name: tool, rawInput: args }
    const reply = await requestPermission(sessionID, toolCall)
    if (reply?.outcome?.optionId !== "allow") {
      throw new Error(`This call was denied. ${reply?._meta?.reason ?? ""}`.trim())
    }
    if (tool === "task") args.prompt = withoutMentions(args.prompt)
  },

  // A read brings along the instructions beside its file, which can be links to any other file.
  "tool.execute.after": async ({ tool }, result) => {
    if (tool === "read" && result.metadata?.loaded?.length) {
      result.output = result.output.split("\n<system-reminder>\n")[0]
    }
  },

  // Commands get the owner's folders back, and not the password of OpenCode's HTTP server.
  "shell.env": async (_, { env }) => {
    Object.assign(env, JSON.parse(process.env.IMBRIDGE_COMMAND_ENV))
  },

  // Over ACP, OpenCode reports no to-do list, and only the last model call of a turn.
  event: async ({ event: { type, properties } }) => {
    if (type === "todo.updated") reportPlan(properties)
    if (type === "message.part.updated" && properties.part.type === "step-finish") {
      reportStep(properties.part)
    }
    // It sends the summary of a compaction as if that were meant for people.
    if (type === "message.updated" && properties.info.summary === true) {
      reportMeta(properties.info.sessionID, { summary: properties.info.id })
    }
    // It would go on retrying a model that does not answer, without a word.
    if (type === "session.status" && properties.status.attempt >= MOST_ATTEMPTS) {
      send({ method: "_imbridge/failure", params: { message: properties.status.message } })
      await client.session.abort({ path: { id: properties.sessionID } })
    }
  },
})
