-- Lists a review's findings. The server shows them as diagnostics itself.
local chat = require("chimera._chat")
local ui = require("chimera._ui")
local M = {}

---@param result { turnId?: string, status: string, findings: table[], output?: string, error?: string }
function M.show(result)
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
  ui.notify(("%d finding%s. :copen lists them."):format(#items, #items == 1 and "" or "s"))
end

return M
