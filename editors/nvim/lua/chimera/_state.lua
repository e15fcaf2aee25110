-- What the server last said about itself, and the one line that sums it up.
local M = {}

---@type chimera.Status
M.status = {}
---The session that the chat shows.
---@type string?
M.session = nil
---The running turns' ids, by session.
---@type table<string, string>
M.turns = {}
---The open approvals and questions, oldest first.
---@type chimera.Request[]
M.requests = {}
---@type chimera.Todo[]
M.todos = {}
---How many prompts are waiting to join the running turn.
M.queued = 0
M.died = false

---@param name string
---@param data? table
function M.emit(name, data)
  vim.api.nvim_exec_autocmds("User", { pattern = name, data = data, modeline = false })
end

function M.changed()
  M.emit("ChimeraStatus", M.status)
  vim.cmd("redrawstatus!")
end

---@param tokens integer
---@return string
local function thousands(tokens)
  return tokens < 1000 and tostring(tokens) or ("%.0fk"):format(tokens / 1000)
end

---@return string?
local function activity()
  if M.died then
    return "server stopped"
  elseif M.requests[1] then
    return M.requests[1].question and "answer needed" or "approval needed"
  end
  return next(M.turns) and "working" or nil
end

---@return string
function M.summary()
  local status, parts = M.status, { activity() }
  if status.mode then
    vim.list_extend(parts, { status.model or "no model", status.mode })
  end
  if (status.contextTokens or 0) > 0 then
    local window = (status.maxTokens or 0) > 0 and "/" .. thousands(status.maxTokens) or ""
    table.insert(parts, thousands(status.contextTokens) .. window)
    table.insert(parts, status.priceKnown and ("$%.2f"):format(status.totalCost) or "$?")
  end
  -- Some status lines expand % items in what they are given, and others do not.
  return (table.concat(parts, " · "):gsub("[%%%c]", ""))
end

return M
