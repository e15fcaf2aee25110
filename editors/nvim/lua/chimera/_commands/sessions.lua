-- The subcommands for sessions, and for the model and mode of the one in view.
local changes = require("chimera._changes")
local chat = require("chimera._chat")
local session = require("chimera._session")
local state = require("chimera._state")
local ui = require("chimera._ui")
local M = { plain = {}, with_text = {} } ---@type chimera.Subcommands
local plain, with_text = M.plain, M.with_text

---@return table
local function this_session()
  return { sessionId = state.session }
end

---@param prompt string
---@param query string
---@param on_choice fun(id: string)
local function pick(prompt, query, on_choice)
  session.run("chimera.session.list", { query = query ~= "" and query or nil }, function(sessions)
    if #sessions == 0 then
      return ui.notify(query == "" and "This project has no sessions yet." or "No session matches.")
    end
    ui.pick(prompt, sessions, function(each)
      local doing = each.state ~= "idle" and ("[%s] "):format(each.state) or ""
      return ("%s %s%s"):format(each.updatedAt:sub(1, 10), doing, each.title)
    end, function(each)
      on_choice(each.sessionId)
    end)
  end)
end

function plain.new()
  session.run("chimera.session.new", nil, function(result)
    session.switch(result.sessionId)
    session.run("chimera.status", this_session(), session.set_status)
    chat.open()
  end)
end

function with_text.sessions(query)
  pick("Resume a session", query, session.resume)
end

function plain.resume()
  session.run("chimera.session.list", nil, function(sessions)
    if sessions[1] then
      session.resume(sessions[1].sessionId)
    else
      ui.notify("This project has no sessions yet.")
    end
  end)
end

function plain.delete()
  pick("Delete a session", "", function(id)
    session.run("chimera.session.delete", { sessionId = id }, function()
      if id == state.session then
        session.switch(nil)
      end
      ui.notify("The session is deleted.")
    end)
  end)
end

function plain.compact()
  ui.notify("Compacting…")
  session.run("chimera.session.compact", this_session(), function(result)
    ui.notify(result.compacted and "The history is compacted." or "There is too little to compact.")
  end)
end

function with_text.model(name)
  if name ~= "" then
    return session.configure("model", name)
  end
  session.run("chimera.models", this_session(), function(names)
    if #names == 0 then
      return ui.notify("The provider lists no models. Use :Chimera model {name}.", true)
    end
    ui.pick("Model", names, tostring, function(choice)
      session.configure("model", choice)
    end)
  end)
end

function with_text.mode(name)
  if name ~= "" then
    return session.configure("mode", name)
  end
  session.run("chimera.status", this_session(), function(status)
    ui.pick("Mode", status.modes, function(mode)
      return ("%s: %s"):format(mode.id, mode.description)
    end, function(mode)
      session.configure("mode", mode.id)
    end)
  end)
end

function with_text.rename(title)
  ---@param text? string
  local function rename(text)
    if text and text ~= "" then
      session.run("chimera.session.rename", { sessionId = state.session, title = text }, function()
        ui.notify("The session is renamed.")
      end)
    end
  end
  if title == "" then
    vim.ui.input({ prompt = "Title: " }, rename)
  else
    rename(title)
  end
end

---@param session_id string
---@param prompt { turnId: string }
local function rewind(session_id, prompt)
  local ways = { "The conversation and the files", "Only the conversation" }
  ui.pick("Take back what?", ways, tostring, function(way)
    local argument = { sessionId = session_id, turnId = prompt.turnId, files = way == ways[1] }
    session.run("chimera.session.rewind", argument, function(outcome)
      session.resume(outcome.sessionId, outcome.prompt, function()
        changes.tell(outcome)
      end)
    end)
  end)
end

function plain.rewind()
  session.run("chimera.session.resume", this_session(), function(stored)
    local prompts = {}
    for _, message in ipairs(stored.messages) do
      if message.role == "user" and message.turnId ~= (prompts[1] or {}).turnId then
        table.insert(prompts, 1, message)
      end
    end
    if not prompts[1] then
      return ui.notify("This session has no prompt yet.")
    end
    ui.pick("Go back to before", prompts, function(prompt)
      return prompt.content
    end, function(prompt)
      rewind(stored.sessionId, prompt)
    end)
  end)
end

return M
