-- Which conversation the chat shows, and the choices that outlast a restart of the server.
local chat = require("chimera._chat")
local server = require("chimera._server")
local state = require("chimera._state")
local transcript = require("chimera._transcript")
local ui = require("chimera._ui")
local M = {}

local REDRAWN_MESSAGES = 2000

---The model and mode that the user picked.
---@type table<string, string>
local picked = {}

---Runs a command for the user, who is shown any failure.
---@param command string
---@param argument any
---@param on_result? fun(result: any)
function M.run(command, argument, on_result)
  server.execute(command, argument, function(err, result)
    if err then
      chat.fail(err)
    elseif on_result then
      on_result(result)
    end
  end)
end

---@param status chimera.Status
function M.set_status(status)
  state.status = status
  for key in pairs(picked) do
    picked[key] = status[key]
  end
  chat.welcome()
  state.changed()
end

---@param id? string
function M.switch(id)
  state.session, state.todos, state.queued = id, {}, 0
  transcript.clear()
  chat.welcome()
  state.changed()
end

---@param message table
local function replay(message)
  if message.role == "user" then
    transcript.prompt(message.content)
  elseif message.role == "assistant" then
    transcript.stream("text", message.content or "")
    for _, call in ipairs(message.toolCalls or {}) do
      transcript.tool_begin(call.id, call.title or call.name)
    end
  elseif message.role == "tool" then
    transcript.tool_end(message.toolCallId, message.isError and "error" or "ok", message.content)
  else
    transcript.notice(message.content)
  end
end

---@param id string
function M.resume(id)
  M.run("chimera.session.resume", { sessionId = id }, function(session)
    -- Drawn out of sight, so that no window scrolls and folds along with each message.
    local had_focus = vim.startswith(vim.bo.filetype, "chimera")
    chat.close()
    M.switch(session.sessionId)
    local skipped = math.max(0, #session.messages - REDRAWN_MESSAGES)
    if skipped > 0 then
      transcript.notice(("%d earlier messages are not shown."):format(skipped))
    end
    vim.iter(session.messages):skip(skipped):each(replay)
    state.todos = session.todos or {}
    transcript.todos(state.todos)
    if had_focus then
      chat.focus()
    else
      chat.open()
    end
  end)
end

---@param prompt string
---@param on_choice fun(id: string)
function M.pick(prompt, on_choice)
  M.run("chimera.session.list", nil, function(sessions)
    if #sessions == 0 then
      return ui.notify("This project has no sessions yet.")
    end
    vim.ui.select(sessions, {
      prompt = prompt,
      format_item = function(session)
        return ("%s  %s"):format(session.updatedAt:sub(1, 10), ui.one_line(session.title or "", 60))
      end,
    }, function(session)
      if session then
        on_choice(session.sessionId)
      end
    end)
  end)
end

---@param key "model"|"mode"
---@param value? string
function M.configure(key, value)
  if value then
    M.run("chimera.configure", { [key] = value }, function(status)
      picked[key] = value
      M.set_status(status)
      ui.notify(("The %s is %s."):format(key, status[key]))
    end)
  end
end

---Gives a server that has just started what the one before it knew.
---@param on_ready function
function M.restore(on_ready)
  if next(picked) then
    M.run("chimera.configure", picked)
  end
  if state.session then
    server.execute("chimera.session.resume", { sessionId = state.session }, function(err)
      if err then
        state.session = nil
      end
    end)
  end
  server.execute("chimera.status", nil, function(_, status)
    if status then
      M.set_status(status)
    end
    on_ready()
  end)
end

return M
