-- A review by the model. The server shows its findings as diagnostics; this lists them.
local chat = require("chimera._chat")
local context = require("chimera._chat.context")
local server = require("chimera._server")
local session = require("chimera._session")
local state = require("chimera._state")
local ui = require("chimera._ui")
local M = { plain = {}, with_text = {} } ---@type chimera.Subcommands

---@param result { turnId?: string, status: string, findings: table[], output?: string, error?: string }
local function show(result)
  if not result.turnId then
    return -- There was nothing to review, and the server has said so.
  elseif result.status == "cancelled" then
    return ui.notify("The review was stopped.")
  elseif result.status ~= "completed" then
    return chat.fail(result.error or "The review reached a limit.")
  end
  local items = vim.tbl_map(function(finding)
    return { filename = finding.path, lnum = finding.line, text = finding.message }
  end, result.findings)
  if #items == 0 then
    -- A small model may describe a fault in its summary without reporting it.
    chat.open()
    return chat.tell(vim.trim("The review marked no lines. " .. (result.output or "")))
  end
  vim.fn.setqflist({}, " ", { title = "Chimera review", items = items })
  ui.notify(ui.counted(#items, "finding") .. ". :copen lists them.")
end

function M.with_text.review(path)
  local win = context.window()
  local file = path == "%" and win and vim.api.nvim_buf_get_name(vim.api.nvim_win_get_buf(win))
  if path == "%" and (file or "") == "" then
    return ui.notify("This buffer is not a file.", true)
  end
  local uri = path ~= "" and vim.uri_from_fname(file or vim.fs.abspath(vim.fs.normalize(path)))
    or nil
  ui.notify("Reviewing…")
  state.asked_reviews = state.asked_reviews + 1
  server.execute("chimera.review", { uri = uri, wait = true }, function(err, result)
    state.asked_reviews = state.asked_reviews - 1
    if err then
      chat.fail(err)
    else
      show(result)
    end
  end)
end

function M.plain.dismiss()
  session.run("chimera.review.dismiss")
end

return M
