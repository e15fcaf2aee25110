-- What each of the server's notifications does to the display.
local chat = require("chimera._chat")
local requests = require("chimera._requests")
local session = require("chimera._session")
local state = require("chimera._state")
local transcript = require("chimera._chat.transcript")
local ui = require("chimera._ui")
local M = {}

local REDRAWN_EVENTS = 6000
local ENDINGS = {
  completed = "Done. :Chimera shows the answer.",
  cancelled = "Stopped.",
  failed = "The turn failed.",
  limit = "The turn reached a limit.",
}

---For every session.
---@type table<string, fun(event: any)>
local any = {}
---For the session that the chat shows.
---@type table<string, fun(event: any)>
local shown = {}

any.approvalRequest = requests.add
any.userQuestion = requests.add
any.statusChanged = session.set_status

function any.requestResolved(event)
  requests.remove(event.requestId)
end

function any.turnBegin(event)
  state.turns[event.sessionId] = event.turnId
  state.changed()
end

function any.turnEnd(event)
  if event.sessionId == state.session and not chat.is_visible() then
    local failed = event.status == "failed" or event.status == "limit"
    ui.notify(event.error or ENDINGS[event.status], failed)
  end
  state.turns[event.sessionId] = nil
  state.changed()
  state.emit("ChimeraTurnEnd", event)
end

function shown.notice(event)
  chat.tell(event.text, event.level)
end

function shown.turnBegin(event)
  state.queued = 0
  transcript.prompt(event.prompt)
end

function shown.promptJoined(event)
  state.queued = math.max(0, state.queued - 1)
  transcript.prompt(event.prompt)
  state.changed()
end

function shown.textDelta(event)
  transcript.stream("text", event.text)
end

function shown.thinkingDelta(event)
  transcript.stream("thinking", event.text)
end

function shown.toolBegin(event)
  local title = event.title ~= "" and event.title or event.toolName
  transcript.tool_begin(event.callId, title, event.parentCallId ~= nil)
end

function shown.toolOutput(event)
  transcript.tool_output(event.callId, event.text)
end

function shown.toolEnd(event)
  transcript.tool_end(event.callId, event.status, event.result)
end

function shown.todoUpdate(event)
  state.todos = event.items
  transcript.todos(event.items)
  state.changed()
end

function shown.statusUpdate(event)
  state.status.contextTokens = event.contextTokens
  state.status.maxTokens = event.maxTokens
  state.status.totalCost = event.totalCost
  state.status.priceKnown = event.metadata.price_known
  state.changed()
end

function shown.turnEnd(event)
  state.queued = 0
  transcript.cancel_tools()
  if event.status ~= "completed" then
    local level = event.status == "cancelled" and "info" or "error"
    transcript.notice(event.error or ENDINGS[event.status], level)
  end
end

---@param name string
---@param event table
function M.receive(name, event)
  -- A review has a session of its own, which never becomes the server's current one.
  if name == "turnBegin" and not state.session and event.sessionId == state.status.sessionId then
    state.session = event.sessionId
  end
  if shown[name] and (event.sessionId == state.session or name == "notice") then
    shown[name](event)
  end
  if any[name] then
    any[name](event)
  end
end

---Draws a stored conversation.
---@param events { type: string }[]
function M.replay(events)
  local skipped = math.max(0, #events - REDRAWN_EVENTS)
  if skipped > 0 then
    transcript.notice("The start of this session is not shown.")
  end
  for _, event in ipairs(vim.list_slice(events, skipped + 1)) do
    if shown[event.type] then
      shown[event.type](event)
    end
  end
end

---@param reason string
---@param died boolean
function M.disconnected(reason, died)
  local turns = state.turns
  state.turns, state.queued, state.died = {}, 0, died
  transcript.cancel_tools()
  requests.remove()
  if died then
    chat.tell(reason, "error")
  end
  for id, turn in pairs(turns) do
    state.emit("ChimeraTurnEnd", {
      sessionId = id,
      turnId = turn,
      status = "failed",
      error = reason,
      output = "",
      steps = 0,
      changedFiles = {},
    })
  end
end

return M
