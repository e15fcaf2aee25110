-- Which conversation the chat shows, and the choices that outlast a restart of the server.
local chat = require("chimera._chat")
local server = require("chimera._server")
local state = require("chimera._state")
local transcript = require("chimera._chat.transcript")
local ui = require("chimera._ui")
local M = {}

---The model and mode that the user picked for the session in view.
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
  picked = id == state.session and picked or {}
  state.session, state.todos, state.queued = id, {}, 0
  transcript.clear()
  chat.welcome()
  state.changed()
end

---@param id string
function M.resume(id)
  M.run("chimera.session.resume", { sessionId = id }, function(session)
    -- Drawn out of sight, so that no window scrolls and folds along with each message.
    local had_focus = vim.startswith(vim.bo.filetype, "chimera")
    chat.close()
    M.switch(session.sessionId)
    require("chimera._events").replay(session.events)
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
    ui.pick(prompt, sessions, function(session)
      return ("%s  %s"):format(session.updatedAt:sub(1, 10), session.title)
    end, function(session)
      on_choice(session.sessionId)
    end)
  end)
end

---Gives the session in view the picked settings, and begins one if there is none.
---@param call chimera.Call
---@param settings table<string, string>
---@return string? problem
local function configure(call, settings)
  state.session = state.session or (select(2, call("chimera.session.new")) or {}).sessionId
  local argument = vim.tbl_extend("error", settings, { sessionId = state.session })
  local err, status = call("chimera.configure", argument)
  if status then
    picked = vim.tbl_extend("force", picked, settings)
    M.set_status(status)
  end
  return err
end

---@param key "model"|"mode"
---@param value string
function M.configure(key, value)
  server.in_sequence(function(call)
    local err = configure(call, { [key] = value })
    if err then
      return chat.fail(err)
    end
    ui.notify(("This session's %s is %s."):format(key, state.status[key]))
  end)
end

---Gives a server that has just started what the one before it knew.
---@param call chimera.Call
function M.restore(call)
  local wanted = vim.deepcopy(picked)
  state.died = false
  if state.session and call("chimera.session.resume", { sessionId = state.session }) then
    state.session = nil
  end
  if next(wanted) then
    configure(call, wanted)
  end
  local _, status = call("chimera.status")
  if status then
    M.set_status(status)
  end
end

return M
