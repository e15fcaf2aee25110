-- The public Lua API. See :help chimera-api.
local M = {}

---Optional: takes the same table as vim.g.chimera, and wins over it.
---@param options? chimera.Config
function M.setup(options)
  local config = require("chimera._config")
  config.options = options
  local _, problems = config.get()
  if problems[1] then
    vim.notify("Chimera: " .. table.concat(problems, " "), vim.log.levels.WARN)
  elseif package.loaded["chimera._server"] then
    require("chimera._server").send_settings()
  end
end

---Runs one of the server's commands. With no callback, a failure is shown in the chat.
---@param command string Such as "chimera.status".
---@param args? table|string The command's one argument.
---@param callback? chimera.Callback
function M.execute(command, args, callback)
  vim.validate("command", command, "string")
  vim.validate("args", args, { "table", "string" }, true)
  vim.validate("callback", callback, "function", true)
  if callback then
    require("chimera._server").execute(command, args, callback)
  else
    require("chimera._session").run(command, args)
  end
end

---@class chimera.AskOptions
---@field context? chimera.Context[] By default the current file.
---@field sessionId? string By default the session that the chat shows.
---@field open? boolean False leaves the chat closed.
---@field on_done? chimera.Callback Gets the result of chimera.run when the turn has ended.

---Starts a turn, or joins the running one.
---@param prompt string
---@param opts? chimera.AskOptions
function M.ask(prompt, opts)
  vim.validate("prompt", prompt, "string")
  vim.validate("opts", opts, "table", true)
  opts = opts or {}
  vim.validate("opts.on_done", opts.on_done, "function", true)
  local chat = require("chimera._chat")
  if opts.open ~= false then
    chat.open()
  end
  chat.send({
    prompt = prompt,
    context = opts.context or { require("chimera._chat.context").current() },
    sessionId = opts.sessionId,
    wait = opts.on_done ~= nil,
  }, opts.on_done or function(err)
    if err then
      chat.fail(err)
    end
  end)
end

---Answers an approval or a question.
---@param response chimera.Response
---@param callback? chimera.Callback Gets whether the request was still open.
function M.respond(response, callback)
  vim.validate("response", response, "table")
  M.execute("chimera.respond", response, callback)
end

---What the agent is doing, the model, mode, context used and cost. Empty until the server runs.
---@return string
function M.statusline()
  return require("chimera._state").summary()
end

return M
