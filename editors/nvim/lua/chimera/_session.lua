-- Which conversation the chat shows, and the choices that outlast a restart of the server.
local chat = require("chimera._chat")
local server = require("chimera._server")
local state = require("chimera._state")
local transcript = require("chimera._chat.transcript")
local ui = require("chimera._ui")
local unsent = require("chimera._chat.unsent")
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
  if state.session and status.sessionId ~= state.session then
    -- A script has used another session, so the server speaks of that one.
    return server.execute("chimera.status", { sessionId = state.session }, function(_, own)
      if own and own.sessionId == state.session then
        M.set_status(own)
      end
    end)
  end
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
  state.session, state.todos, state.queue, state.has_changes = id, {}, {}, false
  state.await_model(false)
  transcript.clear()
  chat.welcome()
  state.changed()
end

---@param id string
---@param prompt? string For the user to edit and send.
---@param on_shown? fun()
function M.resume(id, prompt, on_shown)
  M.run("chimera.session.resume", { sessionId = id }, function(session)
    M.switch(session.sessionId)
    require("chimera._events").replay(session.events)
    state.todos = session.todos
    if
      not vim.iter(session.events):any(function(event)
        return event.type == "todoUpdate"
      end)
    then
      transcript.todos(state.todos)
    end
    chat.open()
    require("chimera._requests.panel").update()
    unsent.give_back(session.sessionId, { prompt })
    M.run("chimera.status", { sessionId = id }, M.set_status)
    if on_shown then
      on_shown()
    end
  end)
end

function M.retry()
  M.run("chimera.retry", { sessionId = state.session })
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
